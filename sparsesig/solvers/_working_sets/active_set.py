"""Working sets: solve on the few groups that matter, then let in those that are not stable.

The constants affect only the speed, and not what counts as a solution.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._core.arrays import Array
from ..._core.checks import as_tolerance
from ...penalties._internal import Conditions, CoordinateBlocks
from .._first_order.fista import fista_iterates
from .._framework.certificates import Certifier
from .._framework.columns import restricted
from .._framework.driver import Iterate
from .._framework.least_squares import is_real
from .._framework.problem import Point, Problem, Slope
from .working_set import WorkingSet

_FIRST_SIZE = 100
_MOST_GRADIENT_ROUNDS = 50
_SHORTLIST_SHARE = 0.9  # of the correlation that lets an entry in
_LONGEST_SHORTLIST = 0.05  # of all entries
_SHORTLIST_GAIN = 1e-3
_MOST_SHORTLIST_STEPS = 15


def active_set_obstacle(problem: Problem) -> str | None:
    """Why the problem does not suit this solver, if it does not."""
    if problem.penalty._blocks(np.zeros(0, np.intp), problem.A.in_shape) is None:
        return f"{problem.penalty} is not a sum of norms over disjoint groups"
    return None


def has_coordinates(problem: Problem) -> bool:
    """Whether the compiled coordinate descent applies: real numbers and a known Hessian."""
    if not is_real(problem):
        return False
    if problem.loss._plain:
        return True
    if (curvature := problem.curvature) and (curvature.centred or curvature.coupling is not None):
        return math.prod(problem.A.out_shape[1:]) == problem.A._n_tasks
    return curvature is not None


def coordinate_steps(problem: Problem) -> Array:
    """For each entry, the longest gradient step that is safe if it moves alone."""
    A, norms = problem.A, problem.A._column_norms()
    lengths = np.full(1, problem.operator_norm) if norms is None else np.repeat(norms, A._n_tasks)
    squares, n_samples = lengths**2, A.out_shape[0]
    if problem.has_intercept and math.prod(A.out_shape[1:]) == A._n_tasks:
        sums = A._adjoint(np.ones(A.out_shape, problem.precision)).ravel()
        rounding = 100 * np.finfo(problem.precision).eps * squares
        squares = np.maximum(squares - np.abs(sums) ** 2 / n_samples, 0) + rounding
    squares = problem.typical_curvature * squares
    steps = 1 / np.where(squares > 0, squares, squares.max() or 1)
    return np.array(np.broadcast_to(steps, math.prod(A.in_shape))).reshape(A.in_shape)


def active_set_iterates(problem: Problem, start: Point, tol: float | None) -> Iterator[Iterate]:
    """Each iteration takes one product with the whole adjoint, and works on the set otherwise."""
    # With unpenalised entries, the dual point is not the slope from which a shortlist is drawn.
    restricts = problem.restricted(np.zeros(1, np.intp)) is not None
    if restricts and problem.penalty._unpenalised(problem.A.in_shape) is None:
        return _shortlisted_iterates(problem, start, as_tolerance(tol, start.x))
    return _plain_iterates(problem, start)


def _plain_iterates(problem: Problem, start: Point) -> Iterator[Iterate]:
    solver, point, slope = _ActiveSet(problem), start, problem.slope_at(start)
    while True:
        yield solver.iterate(point, slope)
        point = solver.improved(point, slope)
        slope = problem.slope(point.prediction)


def _shortlisted_iterates(problem: Problem, start: Point, tol: float) -> Iterator[Iterate]:
    """Between whole products, solve among the entries that are in use, unstable or nearly so.

    The others add nothing to the objective or its dual, so the part's certificate is the whole's.
    """
    x, prediction, slope = start.x, start.prediction, problem.slope_at(start)
    steps = None if problem.penalty.convex else coordinate_steps(problem)
    while True:
        listed = problem.penalty._shortlist(x, slope.of_x, _SHORTLIST_SHARE)
        assert listed is not None
        if steps is not None:
            listed |= problem.penalty._entry_prox(-steps * slope.of_x, steps) != 0
        listed.flat[0] = True  # so that the part is never empty
        part = problem.restricted(entries := np.flatnonzero(listed))
        assert part is not None
        solver, point = _ActiveSet(part), Point(x.ravel()[entries], prediction)
        slope = slope.at(entries)
        first = solver.iterate(point, slope)
        yield first._replace(x=x)
        point = solver.improved(point, slope)
        # A long list costs as much as the whole, and will be much shorter after this one step.
        if len(entries) < _LONGEST_SHORTLIST * x.size:
            goal = max(tol / 2, _SHORTLIST_GAIN * min(first.certify().optimality, 1))
            for _ in range(_MOST_SHORTLIST_STEPS):
                slope = part.slope(point.prediction)
                if solver.iterate(point, slope).certify().optimality <= goal:
                    break
                point = solver.improved(point, slope)
        x, prediction = np.zeros(x.shape, x.dtype), point.prediction
        x.ravel()[entries] = point.x
        slope = problem.slope(prediction)


class _ActiveSet:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._certifier = problem, Certifier(problem)
        self._set, self._groups = WorkingSet(problem), np.zeros(0, np.intp)
        self._eps = float(np.finfo(problem.precision).eps)
        self._rounding = self._eps * float(np.abs(problem.slope_at_zero.of_x).max())
        self._damping = 1e-4
        self._has_coordinates = has_coordinates(problem)

    def iterate(self, point: Point, slope: Slope) -> Iterate:
        if self._certifier.has_gap:
            return self._certifier.iterate(point, slope, 0.0)
        return Iterate(
            point.x,
            lambda: self._certifier.stationary(point, self._conditions(point, slope).violations),
        )

    def improved(self, point: Point, slope: Slope) -> Point:
        conditions, penalty = self._conditions(point, slope), self._problem.penalty
        outside = float(np.max(conditions.violations, where=~conditions.active, initial=0))
        worst = float(
            np.max(conditions.violations, where=np.isfinite(conditions.violations), initial=0)
        )
        blocks = penalty._blocks(self._choose(conditions), point.x.shape)
        assert blocks is not None
        if not len(blocks.entries):
            return point
        # There is little to gain from accuracy while the set or the model is still wrong.
        share = 1e-3 if self._problem.loss._quadratic else 0.03
        accuracy = max(0.03 * min(outside, worst), share * worst, self._rounding)
        if blocks.code is None or not self._has_coordinates:
            return self._by_gradient(point, blocks, accuracy)
        if not self._problem.loss._quadratic:
            return self._by_newton(point, slope, blocks, accuracy)
        loss = self._problem.loss
        curvature = None if loss._plain else loss._curvature(point.prediction)
        values = self._set.descent(blocks, point.x, slope.of_x, curvature).run(accuracy)
        return self._set.point(blocks.entries, values)

    def _conditions(self, point: Point, slope: Slope) -> Conditions:
        """The stability conditions; without convexity, the stricter test of a coordinate step."""
        penalty = self._problem.penalty
        if penalty.convex:
            conditions = penalty._conditions(point.x, slope.of_x)
            assert conditions is not None
            return conditions
        steps = self._coordinate_steps
        moved = penalty._entry_prox((point.x - steps * slope.of_x).astype(point.x.dtype), steps)
        assert moved is not None
        violations = np.abs(moved - point.x) / steps
        return Conditions(violations, violations, point.x != 0)

    @cached_property
    def _coordinate_steps(self) -> Array:
        return coordinate_steps(self._problem)

    def _choose(self, conditions: Conditions) -> Array:
        """The groups in use, the least stable of the others, and recent ones if there is room."""
        active = np.flatnonzero(conditions.active)
        violations = np.where(conditions.active, 0, conditions.violations)
        n_unstable = int(np.count_nonzero(violations))
        count = min(max(len(active) // 2, _FIRST_SIZE), n_unstable + n_unstable // 2 + 10)
        entering = None
        if violations.shape == self._problem.A.in_shape:
            entering = self._problem.A._candidates(violations, count)
        if entering is None:
            scores = np.where(conditions.active, 0, conditions.thresholds).ravel()
            entering = np.argpartition(scores, -min(count, scores.size))[-count:]
            # Unpenalised groups, whose threshold is infinite, all join at once.
            entering = np.append(entering[scores[entering] > 0], np.flatnonzero(scores == np.inf))
        if n_unstable:
            entering = np.append(entering, violations.argmax())
        groups = np.union1d(active, entering).astype(np.intp)
        with_recent = np.union1d(groups, self._groups)
        self._groups = with_recent if len(with_recent) <= 1.1 * len(groups) + 50 else groups
        return self._groups

    def _by_newton(
        self, point: Point, slope: Slope, blocks: CoordinateBlocks, accuracy: float
    ) -> Point:
        """A proximal Newton step, with damping for where the loss is flat, and a line search."""
        problem = self._problem
        curvature = problem.loss._curvature(point.prediction)
        assert curvature is not None
        diagonal = curvature.diagonal + self._damping * problem.typical_curvature
        if problem.loss.smoothness and curvature.coupling is None:
            diagonal = np.minimum(diagonal, problem.loss.smoothness)
        descent = self._set.descent(
            blocks, point.x, slope.of_x, replace(curvature, diagonal=diagonal)
        )
        trial = self._set.point(blocks.entries, descent.run(accuracy))
        objective = problem.objective(point)
        leverage = np.abs(slope.of_prediction * point.prediction)
        ceiling = objective + 8 * self._eps * (objective + leverage.sum())  # its rounding error
        for halvings in range(30 if problem.penalty.convex else 1):
            if problem.objective(trial) <= ceiling:
                self._damping = min(max(self._damping * (4 if halvings else 0.1), 1e-10), 1e10)
                return trial
            trial = trial.extrapolated_from(point, -0.5)
        self._damping = min(100 * self._damping, 1e10)
        return point

    def _by_gradient(self, point: Point, blocks: CoordinateBlocks, accuracy: float) -> Point:
        """FISTA on the set's columns, for what has no kernel: complex data and group kernels."""
        problem, kept = self._problem, np.zeros(point.x.shape, bool)
        kept.ravel()[blocks.entries] = True
        part = Problem(
            restricted(problem.A, kept), problem.loss, problem.penalty, real=problem.real
        )
        for iterate in itertools.islice(
            fista_iterates(part, point), 10, 10 * _MOST_GRADIENT_ROUNDS, 10
        ):
            point = part.point(iterate.x)
            conditions = problem.penalty._conditions(point.x, part.slope(point.prediction).of_x)
            if conditions is None or conditions.violations.max() <= accuracy:
                break
        return point
