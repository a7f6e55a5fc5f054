"""The one loop that runs every algorithm: stopping, callbacks, progress and the warning."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from ..._core.arrays import Array
from ..._core.checks import as_integer, as_tolerance
from ..._core.progress import progress_bar
from ..._core.warnings import ConvergenceWarning, warn

if TYPE_CHECKING:
    from .rounding import Rounding

DUALITY_GAP = "duality gap"
STATIONARITY = "stationarity"

_FAR = 1000  # a run this many tolerances away is checked less often


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a solver found, and how far it can be trusted.

    Attributes
    ----------
    x : ndarray
        The solution.
    converged : bool
        Whether `optimality` is at most the tolerance.
    n_iter : int
        The number of iterations done.
    objective : float
        ``loss(A x) + penalty(x)``.
    optimality : float
        How far x is from optimal, as a ratio without units.
    criterion : str
        What `optimality` measures. With "duality gap", the objective is proved to exceed its
        minimum by at most ``optimality * objective``. With "stationarity", it is the size of a
        proximal gradient step relative to the gradient at zero, which bounds nothing.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> result = ss.solve(np.eye(2), [3.0, 0.5], ss.penalties.L1(1))
    >>> result.x, result.objective, result.criterion
    (array([2., 0.]), 2.625, 'duality gap')
    """

    x: Array
    converged: bool
    n_iter: int
    objective: float
    optimality: float
    criterion: str

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        return (
            f"<Result: x of shape {self.x.shape}, {state} in {self.n_iter} iterations, "
            f"objective {self.objective:.6g}, relative {self.criterion} {self.optimality:.2g}>"
        )


Callback: TypeAlias = Callable[[Result], object]


class Certificate(NamedTuple):
    objective: float
    optimality: float
    criterion: str
    x: Array | None = None  # the point that is certified, if the iterate had to be finished first


class Iterate(NamedTuple):
    """What an algorithm yields, starting with its initial point. The functions run on demand.

    `forecast` is a cheap guess of the optimality, for algorithms whose certificate is costly.
    """

    x: Array
    certify: Callable[[], Certificate]
    forecast: Callable[[], float] | None = None


def drive(
    name: str,
    iterates: Iterator[Iterate],
    *,
    tol: float | None,
    max_iter: int,
    callback: Callback | None = None,
    progress: bool = False,
    longest_wait: int = 1,
    quiet: bool = False,
    rounding: "Rounding | None" = None,
) -> Result:
    """Run `iterates` until one is certified within `tol`.

    Checks thin out as the run grows, to one in `longest_wait` iterations, so that they add a
    bounded share to its cost and to its length. A `quiet` run leaves the warning to its caller.
    With `rounding`, gaps allow for it, and a run that it holds up ends early.
    """
    first = next(iterates)
    tol = as_tolerance(tol, first.x)
    max_iter = as_integer(max_iter, "max_iter", at_least=0)
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function, not {type(callback).__name__}")
    next_check, stall = 0, _Stall(patience=10 * longest_wait)
    with progress_bar(progress, name, max_iter) as bar:
        for n_iter, iterate in enumerate(itertools.chain([first], iterates)):
            bar.update(min(n_iter, 1))
            result = None
            if callback is not None and n_iter > 0:
                result = _result(iterate, n_iter, tol, rounding)
                answer = callback(_detached(result))
                if answer is True or answer is np.True_:
                    return _detached(result)
            if n_iter == max_iter:
                break
            if n_iter == next_check:
                optimality = iterate.forecast() if iterate.forecast else -math.inf
                if not optimality > tol:
                    result = result or _result(iterate, n_iter, tol, rounding)
                    if result.converged:
                        return _detached(result)
                    optimality = result.optimality
                if stall.is_seen(n_iter, optimality):
                    result = result or _result(iterate, n_iter, tol, rounding)
                    if stall.is_confirmed(result) and _is_held_up(result, tol, rounding):
                        break
                growth = n_iter if optimality > _FAR * tol else n_iter // 4
                next_check += min(1 + growth, longest_wait)
                bar.set_postfix_str(f"optimality {optimality:.1e}", refresh=False)
    result = _result(iterate, n_iter, tol, rounding)
    if not (result.converged or quiet):
        remedy = "raise max_iter or tol" if n_iter == max_iter else "raise tol"
        if stall.was_seen and _is_held_up(result, tol, rounding):
            remedy = (
                f"rounding in {result.x.dtype} prevents a proof, as the data is far larger than "
                "its misfit; subtract its offset, use double precision, or raise tol"
            )
        warn(
            f"{name} stopped after {n_iter} iterations with a relative {result.criterion} of "
            f"{result.optimality:.2g}, above tol={tol:g}: {remedy}",
            ConvergenceWarning,
        )
    return _detached(result)


class _Stall:
    """A run stalls if it triples in length without halving its distance from optimal."""

    def __init__(self, patience: int) -> None:
        self._patience, self._since, self._mark = patience, 0, math.inf
        self._objective, self.was_seen = math.inf, False

    def is_seen(self, n_iter: int, optimality: float) -> bool:
        if optimality < self._mark / 2:
            self._since, self._mark = n_iter, optimality
        elif n_iter >= max(3 * self._since, self._patience):
            self._since, self.was_seen = n_iter, True
            return True
        return False

    def is_confirmed(self, result: Result) -> bool:
        """Whether the objective, too, has hardly fallen since the last time that it was seen."""
        previous, self._objective = self._objective, result.objective
        return previous - result.objective < 1e-3 * abs(result.objective)


def _is_held_up(result: Result, tol: float, rounding: "Rounding | None") -> bool:
    """Whether rounding may be what keeps the gap above `tol`."""
    return (
        rounding is not None
        and result.criterion == DUALITY_GAP
        and tol > 0
        and rounding.may_prevent(tol, result.x, result.objective)
    )


def _detached(result: Result) -> Result:
    """The result with an x of its own, which the algorithm will not overwrite."""
    return replace(result, x=result.x.copy())


def _result(iterate: Iterate, n_iter: int, tol: float, rounding: "Rounding | None") -> Result:
    objective, optimality, criterion, finished = iterate.certify()
    if math.isnan(objective) or math.isnan(optimality):
        raise FloatingPointError(
            "the solver diverged or overflowed: check the operator's adjoint and norm bound with "
            "sparsesig.testing.check_operator"
        )
    x = iterate.x if finished is None else finished
    if rounding is not None and criterion == DUALITY_GAP and optimality <= tol:
        optimality += rounding.allowance(x, objective)
    return Result(x, bool(optimality <= tol), n_iter, objective, optimality, criterion)
