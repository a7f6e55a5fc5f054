"""Losses: how far a prediction ``A x`` is from the data that they hold."""

from ._base import Loss
from ._classification import Logistic, Multinomial, SquaredHinge
from ._intercept import WithIntercept
from ._regression import Huber, LeastSquares, Poisson

__all__ = [
    "Huber",
    "LeastSquares",
    "Logistic",
    "Loss",
    "Multinomial",
    "Poisson",
    "SquaredHinge",
    "WithIntercept",
]
