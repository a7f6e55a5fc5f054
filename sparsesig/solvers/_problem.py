"""A checked problem: the operator, loss and penalty, and the type of the unknown."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array, real_dtype
from .._core.vectors import extrapolate
from ..losses import LeastSquares, Loss
from ..operators._base import OperatorLike, as_operator
from ..penalties import Penalty


class Point(NamedTuple):
    """An unknown and its prediction ``A x``, which is linear and so need never be recomputed."""

    x: Array
    prediction: Array

    def extrapolated_from(self, previous: Point, amount: float) -> Point:
        if amount == 0:
            return self
        return Point(
            extrapolate(self.x, previous.x, amount),
            extrapolate(self.prediction, previous.prediction, amount),
        )


class Slope(NamedTuple):
    """The loss's gradient with respect to the prediction, and with respect to the unknown."""

    of_prediction: Array
    of_x: Array


class Problem:
    """``minimise loss(A x) + penalty(x)``. It validates once, so algorithms call the hooks."""

    def __init__(
        self, A: OperatorLike, y: ArrayLike | Loss, penalty: Penalty, *, real: bool = False
    ) -> None:
        self.A = as_operator(A)
        self.loss = y if isinstance(y, Loss) else LeastSquares(y)
        if not isinstance(penalty, Penalty):
            raise TypeError(
                f"penalty must be a Penalty, such as sparsesig.penalties.L1(lam), not {penalty!r}"
            )
        self.penalty = penalty
        if self.loss.shape != self.A.out_shape:
            raise ValueError(f"y has shape {self.loss.shape}, but A gives {self.A.out_shape}")
        penalty._check_shape(self.A.in_shape)
        self.real = bool(real or penalty.real)
        self.precision = real_dtype(self.loss.y)
        self.slope_at_zero = self.slope(np.zeros(self.A.out_shape, self.precision))
        self.dtype = self.slope_at_zero.of_x.dtype

    @cached_property
    def loss_at_zero(self) -> float:
        return self.loss._value(np.zeros(self.A.out_shape, self.precision))

    def start(self, x0: ArrayLike | None) -> Point:
        if x0 is None:
            return self.point(np.zeros(self.A.in_shape, self.dtype))
        given = as_array(x0, "x0", shape=self.A.in_shape, real=self.dtype.kind != "c")
        return self.point(given.astype(self.dtype))

    def point(self, x: Array) -> Point:
        return Point(x, self.A._forward(x))

    def adjoint(self, u: Array) -> Array:
        """``A^H u``, or its real part if the unknown is real."""
        result = self.A._adjoint(u)
        return np.ascontiguousarray(result.real if self.real else result)

    def slope(self, prediction: Array) -> Slope:
        gradient = self.loss._gradient(prediction)
        return Slope(gradient, self.adjoint(gradient))

    def objective(self, point: Point) -> float:
        return float(self.loss._value(point.prediction) + self.penalty._value(point.x))
