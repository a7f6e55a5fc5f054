"""Solvers of ``minimise loss(A x) + penalty(x)``, which say how close they came."""

from ._driver import Result
from ._fista import fista
from ._solve import solve

__all__ = ["Result", "fista", "solve"]
