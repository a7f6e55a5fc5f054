"""A checked problem: the operator, loss and penalty, and the type of the unknown."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array, as_array, real_dtype
from ..._core.checks import is_on
from ..._core.vectors import extrapolate, norm, squared_norm
from ...losses import LeastSquares, Loss
from ...losses._internal import Curvature
from ...operators import as_operator
from ...operators._internal import OperatorLike
from ...penalties import Penalty
from .linear import norm_of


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

    def at(self, entries: Array) -> Slope:
        return Slope(self.of_prediction, self.of_x.ravel()[entries])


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
        self.penalty = penalty = penalty._for_operator(self.A)
        if self.loss.shape != self.A.out_shape:
            several = self.loss.shape[:-1] == self.A.out_shape
            hint = f": use Matrix(A, n_tasks={self.loss.shape[-1]})" if several else ""
            raise ValueError(f"y has shape {self.loss.shape}, but A gives {self.A.out_shape}{hint}")
        penalty._check_shape(self.A.in_shape)
        self.real = is_on(real, "real") or bool(penalty.real)
        self.precision = real_dtype(self.loss.y)
        # Zero stands for the loss's neutral prediction if the loss is infinite there.
        self.neutral = self.loss._neutral()
        self.slope_at_zero = self.slope(self.neutral)
        self.dtype = self.slope_at_zero.of_x.dtype
        probed = (
            self.A._adjoint(self.neutral)
            if self.loss.real and self.real
            else self.slope_at_zero.of_x
        )
        if self.loss.real and probed.dtype.kind == "c":
            raise TypeError(f"{type(self.loss).__name__} takes real predictions, but A is complex")

    def with_penalty(self, penalty: Penalty) -> Problem:
        """The same data under a penalty that fits the same unknown."""
        changed = copy.copy(self)
        changed.penalty = penalty
        return changed

    def restricted(self, entries: Array) -> Problem | None:
        """The problem in these entries alone, as a vector, if operator and penalty offer that."""
        A = self.A._restricted(entries)
        penalty = None if A is None else self.penalty._restricted(entries, self.A.in_shape)
        if A is None or penalty is None:
            return None
        part = self.with_penalty(penalty)
        part.A, part.slope_at_zero = A, self.slope_at_zero.at(entries)
        return part

    @cached_property
    def loss_at_zero(self) -> float:
        return self.loss._value(self.neutral)

    @cached_property
    def curvature(self) -> Curvature | None:
        """The loss's Hessian at the neutral prediction."""
        return self.loss._curvature(self.neutral)

    @property
    def has_intercept(self) -> bool:
        return not self.loss._plain and self.curvature is not None and self.curvature.centred

    @cached_property
    def operator_norm(self) -> float:
        """A bound on the norm of A or, if it has none, an estimate with a margin."""
        return norm_of(self.A, self.dtype)

    def start(self, x0: ArrayLike | None) -> Point:
        if x0 is not None:
            given = as_array(x0, "x0", shape=self.A.in_shape, real=self.dtype.kind != "c")
            point = self.point(given.astype(self.dtype))
        elif self.neutral.any():
            flat = self.point(np.ones(self.A.in_shape, self.dtype))
            level = float(self.neutral.mean()) / (float(flat.prediction.mean()) or 1)
            point = Point(level * flat.x, level * flat.prediction)
        else:
            zero = np.zeros_like(self.slope_at_zero.of_prediction)
            return Point(np.zeros(self.A.in_shape, self.dtype), zero)
        if not self.loss._differentiable_at(point.prediction):
            raise ValueError("the loss is infinite at the start: give an x0 with A x0 > 0")
        return point

    def slope_at(self, point: Point) -> Slope:
        at_zero = not (point.x.any() or self.neutral.any())
        return self.slope_at_zero if at_zero else self.slope(point.prediction)

    def back_projection(self) -> Point:
        """The best multiple of the first descent direction, which has the scale of the answer."""
        descent = -self.slope_at_zero.of_x
        if (size := norm(descent)) == 0 or self.neutral.any():
            return self.start(None)
        unit = self.point(descent / size)
        length = size / (self.typical_curvature * squared_norm(unit.prediction))
        return Point(length * unit.x, length * unit.prediction)

    @cached_property
    def typical_curvature(self) -> float:
        if self.loss.smoothness:
            return self.loss.smoothness
        curvature = self.loss._curvature(self.neutral + self.loss.y.mean())
        return 1.0 if curvature is None else float(curvature.diagonal.mean()) or 1.0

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
