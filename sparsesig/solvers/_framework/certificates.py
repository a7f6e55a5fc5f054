"""How far a point is from optimal: a duality gap where the problem has one, else stationarity."""

import math

import numpy as np

from ..._core.arrays import Array
from ..._core.vectors import add_scaled, inner, norm
from ...operators import Operator
from .columns import restricted
from .driver import DUALITY_GAP, STATIONARITY, Certificate, Iterate
from .linear import conjugate_gradients
from .problem import Point, Problem, Slope
from .rounding import is_exact_fit

_MOST_PROJECTION_STEPS = 200


def relative_gap(problem: Problem, gap: float, objective: float) -> float:
    if math.inf in (gap, objective):
        return math.inf
    return 0.0 if gap <= 0 or is_exact_fit(problem, objective) else gap / abs(objective)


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
            problem.penalty.convex
            and not (self._free is not None and self._free.all())
            and self._dual_bound(at_zero) is not None
        )

    def iterate(self, point: Point, slope: Slope, step: float) -> Iterate:
        """`slope` is taken at or near `point`, and `step` is a stable gradient step."""
        if not self.has_gap:
            return Iterate(point.x, lambda: self._stationarity(point, step))
        if self._free is None:
            return Iterate(point.x, lambda: self._gap(point, slope))
        return Iterate(
            point.x,
            lambda: self._gap_with_free_entries(point, slope),
            lambda: self._gap(point, slope).optimality,
        )

    def stationary(self, point: Point, residual: Array) -> Certificate:
        """`residual` is a proximal gradient step from `point`, divided by its step size."""
        size, scale = norm(residual), self._gradient_scale
        if size and not scale:
            scale = norm(point.x) * self.problem.typical_curvature * self.problem.operator_norm**2
        optimality = size / scale if size and scale else math.inf if size else 0.0
        return Certificate(self.problem.objective(point), optimality, STATIONARITY)

    def _dual_bound(self, slope: Slope) -> float | None:
        """A lower bound on the minimum: the better of the scaled and the unscaled dual point."""
        loss, penalty, bounds = self.problem.loss, self.problem.penalty, []
        correlation = -slope.of_x
        if (excess := penalty._dual_norm(correlation)) is not None:
            bounds.append((loss._conjugate(slope.of_prediction / max(1.0, excess)), 0.0))
        if (conjugate := penalty._conjugate(correlation)) is not None:
            bounds.append((loss._conjugate(slope.of_prediction), conjugate))
        # A Blockwise may mix norms with other penalties, and then has neither of those.
        if not bounds and (excess := penalty._excess(correlation)) is not None:
            scale = max(1.0, excess)
            within = penalty._conjugate_within(correlation / scale)
            bounds.append((loss._conjugate(slope.of_prediction / scale), within))
        return max((-first - second for first, second in bounds if first is not None), default=None)

    def _gap(self, point: Point, slope: Slope, rounding_error: float = 0.0) -> Certificate:
        """`rounding_error` is what the rounding left in a dual point could add to the bound."""
        objective, bound = self.problem.objective(point), self._dual_bound(slope)
        assert bound is not None
        gap = relative_gap(self.problem, objective - bound + rounding_error, objective)
        return Certificate(objective, gap, DUALITY_GAP)

    def _gap_with_free_entries(self, point: Point, slope: Slope) -> Certificate:
        """A dual point must be orthogonal to the columns that go unpenalised."""
        assert self._free is not None
        problem, free = self.problem, self._free
        if not problem.loss._quadratic:  # the correction must use the curvature at the same point
            slope = problem.slope(point.prediction)
        if problem.penalty.real:  # an entry resting on its bound may have a positive slope
            is_unbounded = np.equal(problem.penalty._free_sides(free.shape), 0)
            free = free & ((point.x != 0) | (slope.of_x < 0) | is_unbounded)
        if np.any(slope.of_x * free):
            slope = self._without_columns(point, slope, restricted(problem.A, free), free)
        violation = np.where(free, slope.of_x, np.minimum(slope.of_x.real, 0)) * self._free
        if norm(violation) > 100 * self._eps * self._gradient_scale:
            return Certificate(problem.objective(point), math.inf, DUALITY_GAP)
        return self._gap(point, slope, abs(inner(violation, point.x)))

    def _without_columns(self, point: Point, slope: Slope, part: Operator, free: Array) -> Slope:
        """The slope after a Newton step in the free entries, which keeps it in the dual domain."""
        problem = self.problem
        curvature = None if problem.loss._plain else problem.loss._curvature(point.prediction)

        def response(x: Array) -> Array:
            image = part._forward(x)
            return image if curvature is None else curvature.times(image)

        def hessian(x: Array) -> Array:
            product = part._adjoint(response(x))
            return np.ascontiguousarray(product.real) if problem.real else product

        target = slope.of_x * free
        tol = self._eps * self._gradient_scale / norm(target)
        shift = conjugate_gradients(hessian, target, tol=tol, max_iter=_MOST_PROJECTION_STEPS)
        projected = slope.of_prediction - response(shift)
        return Slope(projected, problem.adjoint(projected))

    def _stationarity(self, point: Point, step: float) -> Certificate:
        problem = self.problem
        gradient = problem.slope(point.prediction).of_x
        moved = problem.penalty._prox(add_scaled(point.x, -step, gradient), step) - point.x
        return self.stationary(point, moved / step)
