"""Penalties: what makes a solution sparse."""

from ._base import Penalty
from ._l1 import L1

__all__ = ["L1", "Penalty"]
