"""Conformance checks for your own classes. Each raises an ``AssertionError`` that says why."""

from ._operators import check_operator

__all__ = ["check_operator"]
