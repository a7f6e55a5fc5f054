"""The algorithms for ``loss(A x) + penalty(x)``, what each needs, and which suits a problem."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from numpy.typing import ArrayLike

from ._first_order.fista import fista_iterates, fista_obstacle
from ._first_order.majorisation import majorisation_iterates, majorisation_obstacle
from ._first_order.primal_dual import primal_dual_iterates, primal_dual_obstacle
from ._first_order.proximal import proximal_iterates
from ._framework.columns import knows_columns, knows_gram
from ._framework.driver import Callback, Iterate, Result, drive
from ._framework.problem import Point, Problem
from ._framework.rounding import Rounding
from ._working_sets.active_set import active_set_iterates, active_set_obstacle


class Method(NamedTuple):
    name: str
    iterates: Callable[[Problem, Point, float | None], Iterator[Iterate]]
    obstacle: Callable[[Problem], str | None]
    max_iter: int
    longest_wait: int


def _round(problem: Problem, x0: ArrayLike | None, tol: float | None) -> Result:
    return run(choose(problem), problem, x0=x0, tol=tol, quiet=True)


FISTA = Method("fista", lambda p, start, _: fista_iterates(p, start), fista_obstacle, 10_000, 10)
ACTIVE_SET = Method("active_set", active_set_iterates, active_set_obstacle, 500, 1)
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
