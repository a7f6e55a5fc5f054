"""Matching pursuits: take the column that best explains what is left, and repeat."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from ..._core.arrays import Array
from ..._core.checks import as_integer, as_nonnegative
from ..._core.threads import using_workers
from ..._core.vectors import norm
from ...losses import Loss
from ...operators._internal import OperatorLike, column_lengths
from ...penalties import L1
from .._framework.columns import columns_of, dense_columns
from .._framework.driver import STATIONARITY, Callback, Certificate, Iterate, Result, drive
from .._framework.least_squares import whitened
from .._framework.problem import Problem
from .span import Span

_MOST_PROBED_COLUMNS = 20_000


def matching_pursuit(
    A: OperatorLike,
    y: ArrayLike | Loss,
    *,
    n_nonzero: int | None = None,
    max_error: float = 0.0,
    tol: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Add the best multiple of one column at a time. A column may be taken again.

    Parameters
    ----------
    A, y, n_nonzero, max_error, tol, max_iter, callback, workers, progress
        As for `orthogonal_matching_pursuit`. `max_iter` is 10,000 by default.

    Returns
    -------
    Result
        As for `orthogonal_matching_pursuit`.

    References
    ----------
    Mallat and Zhang, "Matching pursuits with time-frequency dictionaries", IEEE Transactions on
    Signal Processing 41(12), 1993.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.solvers.matching_pursuit([[1.0, 0.6], [0.0, 0.8]], [1.0, 1.0], n_nonzero=2).x
    array([0.16, 1.4 ])
    """
    with using_workers(workers):
        iterates = _Pursuit(A, y, n_nonzero, max_error).plain()
        limit = 10_000 if max_iter is None else max_iter
        return drive(
            "matching_pursuit",
            iterates,
            tol=tol,
            max_iter=limit,
            callback=callback,
            progress=progress,
        )


def orthogonal_matching_pursuit(
    A: OperatorLike,
    y: ArrayLike | Loss,
    *,
    n_nonzero: int | None = None,
    max_error: float = 0.0,
    tol: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Add one column at a time, and refit all that were chosen by least squares.

    Parameters
    ----------
    A : Operator or matrix
        Real or complex, with columns of any length.
    y : array or Loss
        The data, or least squares with sample weights or an intercept.
    n_nonzero : int, optional
        Stop once this many columns are in use.
    max_error : float
        Stop once ``||A x - y||`` is at most this.
    tol : float, optional
        Stop once no unit column's correlation with the residual exceeds `tol` times ``||y||``.
    max_iter, callback, workers, progress
        As for `sparsesig.solve`.

    Returns
    -------
    Result
        `objective` is half the squared residual. `converged` says that a stopping rule was met,
        not that no better columns exist.

    References
    ----------
    Pati, Rezaiifar and Krishnaprasad, "Orthogonal matching pursuit: recursive function
    approximation with applications to wavelet decomposition", Asilomar Conference on Signals,
    Systems and Computers, 1993.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> A = np.random.default_rng(0).standard_normal((30, 100))
    >>> np.flatnonzero(ss.solvers.orthogonal_matching_pursuit(A, A[:, 7] - A[:, 42]).x)
    array([ 7, 42])
    """
    with using_workers(workers):
        iterates = _Pursuit(A, y, n_nonzero, max_error).orthogonal()
        limit = 1_000_000 if max_iter is None else max_iter
        return drive(
            "orthogonal_matching_pursuit",
            iterates,
            tol=tol,
            max_iter=limit,
            callback=callback,
            progress=progress,
        )


class _Pursuit:
    def __init__(
        self, A: OperatorLike, y: ArrayLike | Loss, n_nonzero: int | None, max_error: float
    ) -> None:
        problem = Problem(A, y, L1(0.0))
        if (plain := whitened(problem)) is None or problem.A._n_tasks > 1:
            raise ValueError("a pursuit needs least squares with one task: use active_set with L0")
        (self._A, data), self._dtype = plain, problem.dtype
        self._y = data.ravel().astype(np.result_type(problem.dtype, float))
        self._limit = (
            np.inf if n_nonzero is None else as_integer(n_nonzero, "n_nonzero", at_least=0)
        )
        self._max_error, norms = as_nonnegative(max_error, "max_error"), self._A._column_norms()
        if norms is None:
            indices = np.arange(np.prod(self._A.in_shape))
            if len(indices) > _MOST_PROBED_COLUMNS:
                raise ValueError(
                    f"A has over {_MOST_PROBED_COLUMNS:,} columns of unknown length: use solve"
                )
            batches = np.array_split(indices, -(-len(indices) // 256))
            norms = np.concatenate([column_lengths(columns_of(self._A, part)) for part in batches])
        self._norms = np.where(norms > 0, norms, np.inf)

    def plain(self) -> Iterator[Iterate]:
        x, residual = np.zeros(len(self._norms), self._y.dtype), self._y
        while True:
            best, correlation, iterate = self._examine(x, residual, int(np.count_nonzero(x)))
            yield iterate
            amount = correlation / self._norms[best]
            x[best] += amount
            residual = residual - amount * self._column(best)

    def orthogonal(self) -> Iterator[Iterate]:
        x, residual = np.zeros(len(self._norms), self._y.dtype), self._y
        span, support = Span(len(self._y), self._y.dtype.type), []
        for count in itertools.count():
            best, _, iterate = self._examine(x, residual, count)
            yield iterate
            if not span.add(self._column(best)):
                return
            support.append(best)
            inside = span.basis.conj() @ self._y
            x[support] = linalg.solve_triangular(span.triangle, inside, check_finite=False)
            residual = self._y - inside @ span.basis

    def _column(self, index: int) -> Array:
        return dense_columns(self._A, np.array([index]))[:, 0].astype(self._y.dtype)

    def _examine(self, x: Array, residual: Array, count: int) -> tuple[int, complex, Iterate]:
        """The best column, its correlation at unit length, and the iterate to report."""
        correlations = self._A._adjoint(residual.reshape(self._A.out_shape)).ravel() / self._norms
        best, size = int(np.abs(correlations).argmax()), norm(residual)
        done = count >= self._limit or size <= self._max_error
        optimality = 0.0 if done else float(abs(correlations[best])) / norm(self._y)
        certificate = Certificate(size**2 / 2, optimality, STATIONARITY)
        shaped = x.reshape(self._A.in_shape).astype(self._dtype)
        return best, correlations[best], Iterate(shaped, lambda: certificate)
