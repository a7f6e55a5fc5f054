"""Losses: how far a prediction ``A x`` is from the data that they hold."""

from ._base import Loss
from ._least_squares import LeastSquares

__all__ = ["LeastSquares", "Loss"]
