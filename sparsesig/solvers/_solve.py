"""`solve`, and the solvers that can be called by name."""

import logging

from numpy.typing import ArrayLike

from .._core.threads import using_workers
from ..losses import Loss
from ..operators._internal import OperatorLike
from ..penalties import Penalty
from ._framework.driver import Callback, Result
from ._framework.problem import Problem
from ._methods import ACTIVE_SET, FISTA, PRIMAL_DUAL, REWEIGHTED_L1, Method, checked, choose, run

_log = logging.getLogger(__name__)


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
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Minimise ``loss(A x) + penalty(x)``.

    It runs `primal_dual` for total variation and other penalties on a transform, `active_set` for
    sparsity on a matrix, and `fista` for the rest.

    Parameters
    ----------
    A : Operator, matrix or SciPy LinearOperator
        What was measured.
    y : array or Loss
        The data. An array means the loss ``0.5 * ||A x - y||**2``. Work is done in its precision.
    penalty : Penalty
        One of `sparsesig.penalties`, or your own.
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
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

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
    return _solve(None, A, y, penalty, x0, real, tol, max_iter, callback, progress, workers)


def fista(
    A: OperatorLike,
    y: ArrayLike | Loss,
    penalty: Penalty,
    *,
    x0: ArrayLike | None = None,
    real: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Minimise ``loss(A x) + penalty(x)`` by FISTA with adaptive restart.

    An iteration costs one product with `A` and one with its adjoint. The step follows the
    curvature that the run meets, so no norm bound is needed. Under a non-convex penalty the
    objective never rises.

    Parameters
    ----------
    A, y, penalty, x0, real, tol, max_iter, callback, workers, progress
        As for `sparsesig.solve`. `max_iter` is 10,000 by default.

    Returns
    -------
    Result

    References
    ----------
    Beck and Teboulle, "A fast iterative shrinkage-thresholding algorithm for linear inverse
    problems", SIAM Journal on Imaging Sciences 2(1), 2009.

    O'Donoghue and Candès, "Adaptive restart for accelerated gradient schemes", Foundations of
    Computational Mathematics 15(3), 2015.

    Examples
    --------
    >>> import sparsesig as ss
    >>> result = ss.solvers.fista(ss.operators.Identity(3), [3.0, 0.5, -2.0], ss.penalties.L1(1))
    >>> result.x, result.converged
    (array([ 2.,  0., -1.]), True)
    """
    return _solve(FISTA, A, y, penalty, x0, real, tol, max_iter, callback, progress, workers)


def active_set(
    A: OperatorLike,
    y: ArrayLike | Loss,
    penalty: Penalty,
    *,
    x0: ArrayLike | None = None,
    real: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Minimise ``loss(A x) + penalty(x)`` by coordinate descent on a growing working set.

    The penalty is a sum over entries or groups, convex or not. An iteration takes one product with
    the adjoint, lets in the groups that `stability` finds least stable, and solves on the set,
    using the operator's Gram entries or columns.

    Parameters
    ----------
    A, y, penalty, x0, real, tol, max_iter, callback, workers, progress
        As for `sparsesig.solve`. `max_iter` is 500 by default.

    Returns
    -------
    Result

    Notes
    -----
    Working sets and Anderson extrapolation are as in skglm. This package adds Newton steps on the
    support, and works on operators as well as matrices.

    References
    ----------
    Bertrand, Klopfenstein, Bannier, Gidel and Massias, "Beyond L1: faster and better sparse models
    with skglm", NeurIPS, 2022.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> A = np.random.default_rng(0).standard_normal((30, 100)) / 30**0.5
    >>> x = ss.solvers.active_set(A, 3 * A[:, 7], ss.penalties.MCP(0.5)).x
    >>> np.flatnonzero(x), x[7].round(3)
    (array([7]), np.float64(3.0))
    """
    return _solve(ACTIVE_SET, A, y, penalty, x0, real, tol, max_iter, callback, progress, workers)


def primal_dual(
    A: OperatorLike,
    y: ArrayLike | Loss,
    penalty: Penalty,
    *,
    x0: ArrayLike | None = None,
    real: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Minimise ``loss(A x) + penalty(x)`` for a convex penalty on transforms of x, such as TV.

    It is ADMM where one basis diagonalises all the operators, and linearises those that fall
    outside it. It sets its own step sizes. Denoising by TV runs a fused kernel on the dual, which
    has no use for `x0`.

    Parameters
    ----------
    A, y, penalty, x0, real, tol, max_iter, callback, workers, progress
        As for `sparsesig.solve`. `max_iter` is 20,000 by default.

    Returns
    -------
    Result

    References
    ----------
    Chambolle and Pock, "A first-order primal-dual algorithm for convex problems with applications
    to imaging", Journal of Mathematical Imaging and Vision 40(1), 2011.

    Examples
    --------
    >>> import sparsesig as ss
    >>> A = ss.operators.Mask([1, 1, 0, 1, 1])
    >>> ss.solvers.primal_dual(A, [4.0, 4.0, 0.0, 4.0, 9.0], ss.penalties.TV(1.0)).x.round(1)
    array([4.3, 4.3, 4.3, 4.3, 8. ])
    """
    return _solve(PRIMAL_DUAL, A, y, penalty, x0, real, tol, max_iter, callback, progress, workers)


def reweighted_l1(
    A: OperatorLike,
    y: ArrayLike | Loss,
    penalty: Penalty,
    *,
    x0: ArrayLike | None = None,
    real: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Minimise ``loss(A x) + penalty(x)`` for MCP, SCAD, Lp or LogSum by weighted lassos.

    Each iteration replaces the penalty by its tangent and solves that from the current point, so
    the objective never rises. It stops when x changes by at most `tol`, relatively. The penalty
    may be inside `Analysis`.

    Parameters
    ----------
    A, y, penalty, x0, real, tol, max_iter, callback, workers, progress
        As for `sparsesig.solve`. `max_iter` is 200 by default.

    Returns
    -------
    Result

    References
    ----------
    Candès, Wakin and Boyd, "Enhancing sparsity by reweighted l1 minimization", Journal of Fourier
    Analysis and Applications 14(5), 2008.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> ss.solvers.reweighted_l1(np.eye(2), [3.0, 0.5], ss.penalties.LogSum(1, eps=0.1)).x.round(3)
    array([2.634, 0.   ])
    """
    return _solve(
        REWEIGHTED_L1, A, y, penalty, x0, real, tol, max_iter, callback, progress, workers
    )


def _solve(
    method: Method | None,
    A: OperatorLike,
    y: ArrayLike | Loss,
    penalty: Penalty,
    x0: ArrayLike | None,
    real: bool,
    tol: float | None,
    max_iter: int | None,
    callback: Callback | None,
    progress: bool,
    workers: int | None,
) -> Result:
    with using_workers(workers):
        problem = Problem(A, y, penalty, real=real)
        method = choose(problem) if method is None else checked(method, problem)
        _log.debug("solving by %s", method.name)
        return run(
            method, problem, x0=x0, tol=tol, max_iter=max_iter, callback=callback, progress=progress
        )
