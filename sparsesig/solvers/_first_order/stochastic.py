"""Variance-reduced proximal stochastic gradient, for matrices with many rows."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from ..._core.checks import RandomSource, as_integer
from ..._core.threads import using_workers
from ..._core.vectors import add_scaled
from ...losses import Loss
from ...operators import Matrix, Operator
from ...operators._internal import OperatorLike, column_lengths
from ...penalties import Penalty
from .._framework.certificates import Certifier
from .._framework.columns import knows_columns
from .._framework.driver import Callback, Iterate, Result, drive
from .._framework.problem import Point, Problem
from .._methods import choose

_SMALLEST_BATCH = 64  # below this, Python's overhead outweighs the products


def stochastic_gradient(
    A: OperatorLike,
    y: ArrayLike | Loss,
    penalty: Penalty,
    *,
    batch_size: int | None = None,
    rng: RandomSource = 0,
    x0: ArrayLike | None = None,
    real: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Minimise ``loss(A x) + penalty(x)`` by proximal SVRG on batches of rows.

    An iteration takes the full gradient, which also gives the duality gap, and then one pass of
    batch steps corrected by it. The step is constant, and convergence is linear on tall data.

    Parameters
    ----------
    A, y, penalty, x0, real, tol, max_iter, callback, workers, progress
        As for `sparsesig.solve`. `A` is a matrix, and `max_iter` is 1,000 by default.
    batch_size : int, optional
        By default, the size at which a step can be half as long as a full gradient's.
    rng : int or numpy.random.Generator
        The source of batches and of their order.

    Returns
    -------
    Result

    References
    ----------
    Xiao and Zhang, "A proximal stochastic gradient method with progressive variance reduction",
    SIAM Journal on Optimization 24(4), 2014.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> A = np.random.default_rng(0).standard_normal((2000, 10))
    >>> np.flatnonzero(ss.solvers.stochastic_gradient(A, A[:, 7], ss.penalties.L1(100)).x)
    array([7])
    """
    with using_workers(workers):
        problem = Problem(A, y, penalty, real=real)
        if (obstacle := _obstacle(problem)) is not None:
            raise ValueError(f"stochastic_gradient needs {obstacle}: use {choose(problem).name}")
        size = None if batch_size is None else as_integer(batch_size, "batch_size")
        iterates = _iterates(problem, problem.start(x0), size, np.random.default_rng(rng))
        limit = 1000 if max_iter is None else max_iter
        return drive(
            "stochastic_gradient",
            iterates,
            tol=tol,
            max_iter=limit,
            callback=callback,
            progress=progress,
        )


def _obstacle(problem: Problem) -> str | None:
    if not knows_columns(problem.A.H) or len(problem.A.in_shape) > 1 + (problem.A._n_tasks > 1):
        return "the rows of a matrix"
    if not problem.loss.smoothness or problem.loss._rows(np.zeros(1, np.intp)) is None:
        return "a loss that is a sum of smooth terms, one for each row"
    return None if problem.penalty._has_prox() else "a penalty with a prox"


def _iterates(
    problem: Problem, point: Point, size: int | None, rng: np.random.Generator
) -> Iterator[Iterate]:
    A, count = problem.A, problem.A.out_shape[0]
    longest = max(
        float(column_lengths(A._adjoint_columns(rows)).max())
        for rows in np.array_split(np.arange(count), -(-count // 4096))
    )
    whole = problem.operator_norm**2 or 1.0
    size = min(size or max(math.ceil(count * longest**2 / whole), _SMALLEST_BATCH), count)
    batches = [np.sort(rows) for rows in np.array_split(rng.permutation(count), count // size)]
    parts = [(rows, _rows_of(A, rows), problem.loss._rows(rows)) for rows in batches]
    # The expected smoothness of a batch's gradient, scaled up to estimate the whole.
    step = 1 / (problem.typical_curvature * (whole + (len(batches) - 1) * longest**2))
    certifier = Certifier(problem)
    while True:
        slope = problem.slope(point.prediction)
        yield certifier.iterate(point, slope, step)
        x = point.x
        for index in rng.permutation(len(parts)):
            rows, matrix, loss = parts[index]
            assert loss is not None
            change = matrix._adjoint(loss._gradient(matrix._forward(x)) - slope.of_prediction[rows])
            estimate = add_scaled(slope.of_x, len(parts), change.real if problem.real else change)
            x = problem.penalty._prox(add_scaled(x, -step, estimate), step)
        point = problem.point(x)


def _rows_of(A: Operator, rows: ArrayLike) -> Operator:
    columns = A._adjoint_columns(np.asarray(rows))
    assert columns is not None
    return Matrix(columns.conj().T, n_tasks=A._n_tasks if A._n_tasks > 1 else None)
