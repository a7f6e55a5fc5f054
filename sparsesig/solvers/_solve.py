"""The front door to the solvers."""

from numpy.typing import ArrayLike

from ..losses import Loss
from ..operators._base import OperatorLike
from ..penalties import Penalty
from ._driver import Callback, Result
from ._fista import fista


def solve(
    A: OperatorLike,
    y: ArrayLike | Loss,
    penalty: Penalty,
    *,
    x0: ArrayLike | None = None,
    real: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    progress: bool = False,
    workers: int | None = None,
) -> Result:
    """Minimise ``loss(A x) + penalty(x)``.

    Parameters
    ----------
    A : Operator, matrix or SciPy LinearOperator
        What was measured.
    y : array or Loss
        The data. An array means the loss ``0.5 * ||A x - y||**2``. Work is done in its precision.
    penalty : Penalty
    x0 : array, optional
        A warm start; zero by default.
    real : bool
        Keep x real although `A` or `y` is complex.
    tol : float, optional
        Stop when the duality gap is at most `tol` times the objective: by default 1e-6 in double
        precision and 1e-4 in single. A problem without a gap stops on stationarity.
    max_iter : int, optional
        The most iterations to do. The default depends on the algorithm.
    callback : callable, optional
        Called with a `Result` after each iteration. Return True to stop.
    progress : bool
        Show a progress bar.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.

    Returns
    -------
    Result

    Warns
    -----
    ConvergenceWarning
        If `max_iter` is reached first.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> A = np.random.default_rng(0).standard_normal((30, 100))
    >>> result = ss.solve(A, A[:, 7] - A[:, 42], ss.penalties.L1(0.5))
    >>> np.flatnonzero(result.x), result.converged
    (array([ 7, 42]), True)
    """
    return fista(
        A,
        y,
        penalty,
        x0=x0,
        real=real,
        tol=tol,
        max_iter=max_iter,
        callback=callback,
        progress=progress,
        workers=workers,
    )
