"""Solutions over a range of lam."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array, as_array
from ..._core.checks import as_choice, as_integer, as_nonnegative, as_positive, as_tolerance
from ..._core.progress import progress_bar
from ..._core.threads import using_workers
from ...losses import Loss
from ...operators._internal import OperatorLike
from ...penalties import L1, Penalty
from .._framework.least_squares import is_real, lasso_weights, whitened
from .._framework.problem import Problem
from .._methods import choose, run
from .._pursuits.homotopy import Homotopy
from .._working_sets.active_set import coordinate_steps
from .._working_sets.gram_path import GramPath
from .lam_max import largest_lam

_FEWEST_LAMS_FOR_GRAM = 5


@dataclass(frozen=True, eq=False)
class Path:
    """Solutions at falling values of lam.

    Attributes
    ----------
    lams : ndarray
        The strengths, largest first.
    coefs : ndarray
        ``coefs[i]`` is the solution at ``lams[i]``.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> ss.solvers.lasso_path(np.eye(2), [3.0, 1.0]).coefs
    array([[0., 0.],
           [2., 0.],
           [3., 1.]])
    """

    lams: Array
    coefs: Array = field(repr=False)

    def at(self, lam: float) -> Array:
        """The solution at any lam within the path, by interpolation: exact for `lasso_path`.

        Parameters
        ----------
        lam : float
            A strength that is not below the last of `lams`.

        Returns
        -------
        ndarray
        """
        lam = as_nonnegative(lam, "lam")
        if lam < self.lams[-1] or (lam > self.lams[0] and self.coefs[0].any()):
            raise ValueError(
                f"lam={lam:g} is outside the path, {self.lams[-1]:g} to {self.lams[0]:g}"
            )
        if (below := int(np.count_nonzero(self.lams > lam))) == 0:
            return self.coefs[0].copy()
        share = float((lam - self.lams[below]) / (self.lams[below - 1] - self.lams[below]))
        return share * self.coefs[below - 1] + (1 - share) * self.coefs[below]


def lasso_path(
    A: OperatorLike,
    y: ArrayLike | Loss,
    *,
    method: str = "lasso",
    weights: ArrayLike | None = None,
    nonnegative: bool = False,
    lam_min: float = 0.0,
) -> Path:
    """The exact, piecewise linear path of the lasso, from `lam_max` down.

    Parameters
    ----------
    A : Operator or matrix
        What was measured. It must be real.
    y : array or Loss
        Real data, or least squares with sample weights or an intercept.
    method : {"lasso", "lars"}
        Plain least angle regression never drops a variable, so it leaves the lasso's path when a
        coefficient crosses zero.
    weights : array, optional
        Positive factors, as for `sparsesig.penalties.L1`.
    nonnegative : bool
        Also require ``x >= 0``.
    lam_min : float
        Stop at the first knot that is not above this.

    Returns
    -------
    Path
        One row for each knot, where variables enter or leave.

    References
    ----------
    Efron, Hastie, Johnstone and Tibshirani, "Least angle regression", Annals of Statistics 32(2),
    2004.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> path = ss.solvers.lasso_path(np.eye(2), [3.0, -1.0])
    >>> path.lams, path.at(0.5)
    (array([3., 1., 0.]), array([ 2.5, -0.5]))
    """
    drops = as_choice(method, "method", ("lasso", "lars")) == "lasso"
    if nonnegative and not drops:
        raise ValueError("nonnegative=True needs method='lasso', since plain LARS never drops")
    problem = Problem(A, y, L1(1.0, weights=weights, nonnegative=nonnegative))
    if (path := exact_path(problem, drops, as_nonnegative(lam_min, "lam_min"))) is None:
        raise ValueError("lasso_path needs real least squares and positive weights: use grid_path")
    return path


def exact_path(problem: Problem, drops: bool = True, lam_min: float = 0.0) -> Path | None:
    """The homotopy, if the problem is a real lasso."""
    shape, plain = problem.A.in_shape, whitened(problem)
    weights = lasso_weights(problem.penalty._with_lam(1.0), shape)
    if plain is None or weights is None or not is_real(problem):
        return None
    B, b = plain
    if B._n_tasks > 1:
        return None
    noise = float(np.finfo(problem.precision).eps)
    path = Homotopy(
        B,
        b.ravel().astype(float),
        weights,
        nonnegative=problem.penalty.real,
        drops=drops,
        noise=noise,
    )
    lams, rows = [], []
    for knot in path.knots():
        lams.append(knot.lam)
        rows.append(knot.dense(len(weights)).reshape(shape))
        if knot.lam <= lam_min:
            break
    return Path(np.array(lams), np.array(rows, problem.dtype))


def grid_path(
    A: OperatorLike,
    y: ArrayLike | Loss,
    penalty: Penalty,
    *,
    lams: ArrayLike | None = None,
    n_lams: int = 50,
    lam_min: float | None = None,
    real: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Path:
    """Solve at each lam of a grid, from the largest down, starting from the answer before.

    Parameters
    ----------
    A, y, real, tol, max_iter, workers, progress
        As for `sparsesig.solve`.
    penalty : Penalty
        Its own lam is ignored.
    lams : 1-D array, optional
        By default, `n_lams` values in geometric steps from `lam_max` to `lam_min`.
    n_lams : int
        The length of the default grid.
    lam_min : float, optional
        Where the default grid ends: unless given, at a hundredth of `lam_max` if there are more
        unknowns than data, and otherwise at a thousandth.

    Returns
    -------
    Path

    References
    ----------
    Friedman, Hastie and Tibshirani, "Regularization paths for generalized linear models via
    coordinate descent", Journal of Statistical Software 33(1), 2010.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> ss.solvers.grid_path(np.eye(2), [3.0, 1.0], ss.penalties.MCP(1), lams=[2.0, 0.25]).coefs
    array([[1.5, 0. ],
           [3. , 1. ]])
    """
    with using_workers(workers):
        problem = Problem(A, y, penalty, real=real)
        grid, rows = lam_grid(problem, lams, n_lams, lam_min), []
        with progress_bar(progress, "grid_path", len(grid), "lam") as bar:
            for x in solutions(problem, grid, tol, max_iter):
                rows.append(x)
                bar.update()
        return Path(grid, np.array(rows))


def solutions(
    problem: Problem,
    lams: Collection[float],
    tol: float | None,
    max_iter: int | None,
    x0: Array | None = None,
    whole: GramPath | None = None,
) -> Iterator[Array]:
    """The warm-started solution at each lam. `whole` is from `shared_gram`, to be reused."""
    worthwhile = whole is not None or _is_long(lams, max_iter)
    shortcut = GramPath.of(problem, whole) if worthwhile else None
    gap = as_tolerance(tol, problem.loss.y)
    for lam in lams:
        if shortcut is None or (x := shortcut.solve(float(lam), gap)) is None:
            shortcut, step = None, problem.with_penalty(problem.penalty._with_lam(lam))
            x = run(choose(step), step, x0=x0, tol=tol, max_iter=max_iter).x
        x0 = x
        yield x


def shared_gram(problem: Problem, lams: Collection[float], max_iter: int | None) -> GramPath | None:
    """The Gram matrix of all the samples, if the folds would each need most of it."""
    whole = GramPath.of(problem) if _is_long(lams, max_iter) else None
    return whole if whole is not None and whole.complete else None


def _is_long(lams: Collection[float], max_iter: int | None) -> bool:
    return len(lams) >= _FEWEST_LAMS_FOR_GRAM and max_iter is None


def lam_grid(
    problem: Problem,
    lams: ArrayLike | None,
    n_lams: int,
    lam_min: float | None,
    n_data: int | None = None,
) -> Array:
    """The falling lams to try. `n_data` stands for the data's size in choosing the lowest."""
    problem.penalty._with_lam(1.0)  # refuses a constraint, which has no lam
    if lams is not None:
        given = as_array(lams, "lams", real=True).astype(float)
        if given.ndim != 1 or given.min() < 0:
            raise ValueError("lams must be a 1-D array of values that are not negative")
        return np.unique(given)[::-1]
    n_lams = as_integer(n_lams, "n_lams")
    lam_min = None if lam_min is None else as_positive(lam_min, "lam_min")
    try:
        top = largest_lam(problem, rough=True)
    except ValueError as error:
        raise ValueError(f"give lams, as there is no default: {error}") from None
    if not problem.penalty.convex and problem.slope_at_zero.of_x.any():
        top = _holding_zero(problem, top)
    if lam_min is None:
        wide = np.prod(problem.A.in_shape) > (n_data or problem.loss.y.size)
        lam_min = top * (1e-2 if wide else 1e-3)
    return np.geomspace(top, lam_min, n_lams) if top > lam_min else np.array([lam_min])


def _holding_zero(problem: Problem, lam: float) -> float:
    """Raise lam until no coordinate step can jump away from zero, if it could before."""
    steps, shape = coordinate_steps(problem), problem.A.in_shape
    moves = -steps * problem.slope_at_zero.of_x
    free = problem.penalty._with_lam(1.0)._unpenalised(shape)
    moves = moves if free is None else moves * ~free
    if lam == 0:  # under an infinite slope, start from what the best single entry gains
        gains = np.abs(moves) ** 2 / steps
        cost = problem.penalty._with_lam(1.0)._value(np.abs(moves) * (gains == gains.max()))
        lam = float(gains.max()) / (4 * cost) if cost else 0.0
    while lam and np.any(problem.penalty._with_lam(lam * (1 + 1e-6))._entry_prox(moves, steps)):
        lam *= 1.1
    return lam
