"""Majorisation-minimisation: a non-convex penalty as a sequence of weighted L1 norms."""

from collections.abc import Callable, Iterator

import numpy as np

from ..._core.arrays import Array
from ..._core.checks import as_tolerance
from ..._core.vectors import norm
from .._framework.driver import STATIONARITY, Certificate, Iterate, Result
from .._framework.problem import Point, Problem


def majorisation_obstacle(problem: Problem) -> str | None:
    """Why the problem does not suit this solver, if it does not."""
    if problem.penalty._majorant(np.zeros(problem.A.in_shape, problem.dtype)) is None:
        return f"{problem.penalty} has no weighted L1 norm as its tangent"
    return None


def majorisation_iterates(
    problem: Problem,
    start: Point,
    tol: float | None,
    solve: Callable[[Problem, Array | None, float], Result],
) -> Iterator[Iterate]:
    """Minimise the tangent at the current point, for as long as that lowers the objective."""
    tol = as_tolerance(tol, start.x)

    def minimised(tangent_at: Array, x0: Array | None) -> tuple[float, Result]:
        tangent = problem.penalty._majorant(tangent_at)
        assert tangent is not None
        result = solve(problem.with_penalty(tangent), x0, tol)
        return problem.objective(problem.point(result.x)), result

    x, objective = start.x, problem.objective(start)
    if not x.any():  # a steep penalty makes zero a local minimum, so look from farther off too
        lower, result = minimised(problem.back_projection().x, None)
        from_zero, other = minimised(x, None)
        if min(lower, from_zero) < objective:
            objective, x = (lower, result.x) if lower < from_zero else (from_zero, other.x)
    while True:
        lower, result = minimised(x, x)
        falls = lower < objective
        change = norm(result.x - x) / max(norm(x), norm(result.x)) if falls else 0.0
        certificate = Certificate(objective, max(change, result.optimality), STATIONARITY)
        yield Iterate(x, lambda certificate=certificate: certificate)  # type: ignore[misc]
        if not falls:
            return
        x, objective = result.x, lower
