"""Problems that are just a prox, for penalties that have an algorithm of their own for it."""

import itertools
from collections.abc import Callable, Iterator

from ..._core.vectors import inner_of_differences
from ...operators._internal import isometry_gain
from ...penalties._internal import Approximation
from .._framework.certificates import relative_gap
from .._framework.driver import DUALITY_GAP, Certificate, Iterate
from .._framework.problem import Problem


def proximal_iterates(problem: Problem) -> Iterator[Iterate] | None:
    """If ``A^H A = c I``, least squares is ``c / 2 * ||x - v||**2`` plus a constant."""
    gain = isometry_gain(problem.A) if problem.loss._plain else None
    if not gain:
        return None
    v = problem.slope_at_zero.of_x / -gain
    if (approximations := problem.penalty._approximations(v, 1 / gain)) is None:
        return None
    best, y = problem.A._forward(v), problem.loss.y
    constant = 0.5 * inner_of_differences(best, y, best, y)
    measured_at, measured = 0, 0.0

    def iterate(count: int, measure: Callable[[], Approximation]) -> Iterate:
        def certify() -> Certificate:
            nonlocal measured_at, measured
            x, objective, gap = measure()
            objective = gain * objective + constant
            measured_at, measured = count, relative_gap(problem, gain * gap, objective)
            return Certificate(objective, measured, DUALITY_GAP, x)

        def forecast() -> float:
            """The gap seldom falls faster than the fourth power of the count."""
            return 0.0 if count >= 4 * measured_at else measured * (measured_at / count) ** 4

        return Iterate(v, certify, forecast)

    return itertools.starmap(iterate, enumerate(approximations))
