"""The algorithms for ``loss(A x) + penalty(x)``, what each needs, and which suits a problem."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..operators._internal import CrowdedError
from ._first_order.fista import fista_iterates, fista_obstacle
from ._first_order.fourier import fourier_iterates, fourier_suits
from ._first_order.majorisation import majorisation_iterates, majorisation_obstacle
from ._first_order.primal_dual import primal_dual_iterates, primal_dual_obstacle
from ._first_order.proximal import proximal_iterates
from ._framework.columns import knows_columns, knows_gram
from ._framework.driver import Callback, Iterate, Result, drive
from ._framework.problem import Point, Problem
from ._framework.rounding import Rounding
from ._working_sets.active_set import active_set_iterates, active_set_obstacle

_DENSE_SHARE, _FEWEST_DENSE = 0.1, 500  # activations for each sample, and in all
_ROUGH_GAP = 0.02


class Method(NamedTuple):
    name: str
    iterates: Callable[[Problem, Point, float | None], Iterator[Iterate]]
    obstacle: Callable[[Problem], str | None]
    max_iter: int
    longest_wait: int


def _round(problem: Problem, x0: ArrayLike | None, tol: float | None) -> Result:
    return run(choose(problem), problem, x0=x0, tol=tol, quiet=True)


def _convolutional(problem: Problem, start: Point, tol: float | None) -> Iterator[Iterate]:
    """Active sets, then the Fourier method if the code grows dense, then active sets to finish."""
    x, most = start.x, max(_DENSE_SHARE * problem.loss.y.size, _FEWEST_DENSE)
    with suppress(CrowdedError):
        for iterate in active_set_iterates(problem, start, tol):
            yield iterate
            if np.count_nonzero(x := iterate.x) > most:
                break
    dense = fourier_iterates(problem, problem.point(x))
    for iterate in dense:
        yield iterate
        if iterate.certify().optimality < _ROUGH_GAP:
            break
    with suppress(CrowdedError):
        yield from active_set_iterates(problem, problem.point(iterate.x), tol)
    yield from dense


FISTA = Method("fista", lambda p, start, _: fista_iterates(p, start), fista_obstacle, 10_000, 10)
ACTIVE_SET = Method("active_set", active_set_iterates, active_set_obstacle, 500, 1)
CONVOLUTIONAL = Method("solve", _convolutional, active_set_obstacle, 1000, 1)
PRIMAL_DUAL = Method(
    "primal_dual",
    lambda p, start, _: proximal_iterates(p) or primal_dual_iterates(p, start),
    primal_dual_obstacle,
    20_000,
    10,
)
REWEIGHTED_L1 = Method(
    "reweighted_l1",
    lambda p, start, tol: majorisation_iterates(p, start, tol, _round),
    majorisation_obstacle,
    200,
    1,
)


def choose(problem: Problem) -> Method:
    """The rule that docs/solvers.md sets out."""
    A, penalty = problem.A, problem.penalty
    if penalty._terms(A.in_shape) is not None:
        preferred = [PRIMAL_DUAL, REWEIGHTED_L1, FISTA]
    elif fourier_suits(problem):
        preferred = [CONVOLUTIONAL, FISTA]
    elif knows_columns(A) or (problem.loss._plain and knows_gram(A)):
        preferred = [ACTIVE_SET, FISTA]
    else:
        preferred = [FISTA]
    for method in preferred:
        if method.obstacle(problem) is None:
            return method
    raise ValueError(f"no solver takes this problem: {preferred[0].obstacle(problem)}")


def checked(method: Method, problem: Problem) -> Method:
    if (obstacle := method.obstacle(problem)) is not None:
        raise ValueError(
            f"{method.name} cannot solve this, as {obstacle}: use {choose(problem).name}"
        )
    return method


def run(
    method: Method,
    problem: Problem,
    *,
    x0: ArrayLike | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    progress: bool = False,
    quiet: bool = False,
) -> Result:
    return drive(
        method.name,
        method.iterates(problem, problem.start(x0), tol),
        tol=tol,
        max_iter=method.max_iter if max_iter is None else max_iter,
        callback=callback,
        progress=progress,
        longest_wait=method.longest_wait,
        quiet=quiet,
        rounding=Rounding(problem),
    )
