"""How far a point is from optimal: a duality gap where the problem has one, else stationarity."""

import math

import numpy as np

from .._core.arrays import Array
from .._core.vectors import add_scaled, inner, norm
from ._driver import DUALITY_GAP, STATIONARITY, Certificate, Iterate
from ._linear import conjugate_gradients
from ._problem import Point, Problem, Slope

_MOST_PROJECTION_STEPS = 200


class Certifier:
    """Certifies the iterates of one problem.

    The loss's gradient at any point, scaled into the penalty's dual ball, is a dual point. So the
    slope that an algorithm has at hand serves, and the gap needs no product with the operator.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._eps = float(np.finfo(problem.precision).eps)
        self._free = problem.penalty._unpenalised(problem.A.in_shape)
        at_zero = problem.slope_at_zero
        self._gradient_scale = norm(at_zero.of_x)
        self.has_gap = (
            problem.penalty._dual_norm(at_zero.of_x) is not None
            and problem.loss._conjugate(at_zero.of_prediction) is not None
            and not (self._free is not None and self._free.all())
        )

    def iterate(self, point: Point, slope: Slope, step: float) -> Iterate:
        """`slope` is taken at or near `point`, and `step` is a stable gradient step."""
        if not self.has_gap:
            return Iterate(point.x, lambda: self._stationarity(point, step))
        if self._free is None:
            return Iterate(point.x, lambda: self._gap(point, slope))
        return Iterate(
            point.x,
            lambda: self._gap_with_free_entries(point, slope, step),
            lambda: self._gap(point, slope).optimality,
        )

    def _gap(self, point: Point, slope: Slope) -> Certificate:
        problem = self.problem
        objective = problem.objective(point)
        excess = problem.penalty._dual_norm(-slope.of_x)
        assert excess is not None
        conjugate = problem.loss._conjugate(slope.of_prediction / max(1.0, excess))
        assert conjugate is not None
        return Certificate(objective, self._relative(objective + conjugate, objective), DUALITY_GAP)

    def _relative(self, gap: float, objective: float) -> float:
        if gap == math.inf:
            return gap
        # An exact fit has no objective to compare with, so rounding error sets the floor.
        scale = max(abs(objective), self._eps * abs(self.problem.loss_at_zero))
        return 0.0 if gap <= 0 else gap / scale if scale else math.inf

    def _gap_with_free_entries(self, point: Point, slope: Slope, step: float) -> Certificate:
        """A dual point must be orthogonal to the columns that go unpenalised."""
        assert self._free is not None
        free = self._free
        if self.problem.penalty.real:  # an entry resting on its bound may have a positive slope
            free = free & ((point.x != 0) | (slope.of_x < 0))
        slope = self._without_columns(slope, free)
        violation = np.where(free, slope.of_x, np.minimum(slope.of_x.real, 0)) * self._free
        if norm(violation) > 100 * self._eps * self._gradient_scale:
            return self._stationarity(point, step)._replace(optimality=math.inf)
        return self._gap(point, slope)

    def _without_columns(self, slope: Slope, columns: Array) -> Slope:
        problem = self.problem
        if (size := norm(slope.of_x * columns)) == 0:
            return slope
        shift = conjugate_gradients(
            lambda x: problem.adjoint(problem.A._forward(x)) * columns,
            slope.of_x * columns,
            tol=self._eps * self._gradient_scale / size,
            max_iter=_MOST_PROJECTION_STEPS,
        )
        projected = slope.of_prediction - problem.A._forward(shift)
        return Slope(projected, problem.adjoint(projected))

    def _stationarity(self, point: Point, step: float) -> Certificate:
        problem = self.problem
        gradient = problem.slope(point.prediction).of_x
        moved = problem.penalty._prox(add_scaled(point.x, -step, gradient), step) - point.x
        size = math.sqrt(inner(moved, moved)) / step
        scale = self._gradient_scale or norm(point.x) / step
        return Certificate(problem.objective(point), size / scale if size else 0.0, STATIONARITY)
