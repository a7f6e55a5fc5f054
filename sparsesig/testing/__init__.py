"""Conformance checks for your own classes. Each raises an ``AssertionError`` that says why."""

from ._losses import check_loss
from ._operators import check_operator
from ._penalties import check_penalty
from ._priors import check_prior

__all__ = ["check_loss", "check_operator", "check_penalty", "check_prior"]
