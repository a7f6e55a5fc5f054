"""Unpenalised fits: on a support, and as a pilot for adaptive penalties."""

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array, as_array
from ...losses import Loss
from ...operators._internal import OperatorLike
from ...penalties import L1, ElasticNet, Ridge
from .._framework.columns import dense_columns, knows_columns, restricted
from .._framework.least_squares import whitened
from .._framework.problem import Problem
from .._methods import choose, run
from .lam_max import largest_lam

_MOST_DENSE_ENTRIES = 20_000_000


def refit(
    A: OperatorLike,
    y: ArrayLike | Loss,
    x: ArrayLike,
    *,
    nonnegative: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
) -> Array:
    """Minimise the loss alone over the entries where `x` is not zero, to undo the shrinkage.

    If the columns in use are dependent, it returns a minimiser near `x`.

    Parameters
    ----------
    A, y, tol, max_iter
        As for `sparsesig.solve`.
    x : array
        A sparse solution.
    nonnegative : bool
        Keep the entries from becoming negative.

    Returns
    -------
    ndarray
        Zero wherever `x` is, and real if `x` is.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> ss.solvers.refit(np.eye(3), [3.0, 0.5, -2.0], [2.0, 0.0, -1.0])
    array([ 3.,  0., -2.])
    """
    x = as_array(x, "x")
    problem = Problem(A, y, L1(0.0, nonnegative=nonnegative), real=x.dtype.kind != "c")
    x = problem.start(as_array(x, "x", shape=problem.A.in_shape)).x
    support, plain = np.flatnonzero(x), whitened(problem)
    if not len(support):
        return x
    small = len(support) * problem.loss.y.size <= _MOST_DENSE_ENTRIES
    if plain and small and knows_columns(plain[0]) and problem.A._n_tasks == 1 and not nonnegative:
        B, b = plain
        columns, residual = dense_columns(B, support), (b - B._forward(x)).ravel()
        if problem.real:
            columns, residual = _real_rows(columns, residual)
        lengths = np.linalg.norm(columns, axis=0)
        lengths[lengths == 0] = 1
        x.flat[support] += np.linalg.lstsq(columns / lengths, residual)[0] / lengths
        return x
    part = Problem(restricted(problem.A, x != 0), problem.loss, problem.penalty, real=problem.real)
    return run(choose(part), part, x0=x, tol=tol, max_iter=max_iter).x


def _real_rows(columns: Array, data: Array) -> tuple[Array, Array]:
    if columns.dtype.kind != "c":
        return columns, data.real
    return np.concatenate([columns.real, columns.imag]), np.concatenate([data.real, data.imag])


def fit_pilot(
    A: OperatorLike, y: ArrayLike | Loss, *, mu: float | None = None, real: bool = False
) -> Array:
    """A first estimate of x, from which the adaptive penalties take their weights.

    It is a lightly penalised elastic net, at a hundredth of `lam_max`, if there are more unknowns
    than data. Otherwise it is a ridge fit close to the unpenalised one.

    Parameters
    ----------
    A, y, real
        As for `sparsesig.solve`.
    mu : float, optional
        The ridge strength; by default a thousandth of the loss's mean curvature along a column.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> pilot = ss.solvers.fit_pilot(np.eye(2), [4.0, 0.5])
    >>> ss.solve(np.eye(2), [4.0, 0.5], ss.penalties.AdaptiveLasso(1.0, pilot)).x.round(2)
    array([3.75, 0.  ])
    """
    problem = Problem(A, y, L1(1.0), real=real)
    if mu is None:
        norms = problem.A._column_norms()
        mean_square = problem.operator_norm**2 if norms is None else float(np.mean(norms**2))
        mu = 1e-3 * problem.typical_curvature * mean_square
    wide = np.prod(problem.A.in_shape) > np.prod(problem.A.out_shape)
    pilot = problem.with_penalty(ElasticNet(largest_lam(problem) / 100, mu) if wide else Ridge(mu))
    return run(choose(pilot), pilot).x
