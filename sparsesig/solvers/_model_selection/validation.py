"""The held-out loss of each fold along a grid of lam."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ..._core.arrays import Array
from ..._core.threads import map_threads, single_threaded_blas
from ...losses import Loss
from .._framework.columns import dense_columns, knows_columns
from .._framework.problem import Problem
from .._working_sets.gram_path import dense_least_squares
from .sampling import Fold

_ENTRIES_FOR_THREADS = 200_000  # below this, threads only contend for the interpreter


def held_out_curves(
    problem: Problem,
    folds: list[Fold],
    fits: Callable[[Problem, Array, Array | None], Iterable[Array]],
) -> Callable[[Array], Array]:
    """A function from lams to each fold's loss for each unit of held-out weight.

    Each call goes on from the solutions at which the last one ended.
    """
    loss, A = problem.loss, problem.A
    weights = loss._sample_weights()

    def mass(mask: Array) -> float:
        if weights is None:
            return float(mask.sum())
        return float(np.sum(mask * weights.reshape(*mask.shape, -1).mean(axis=-1), dtype=float))

    # A fold with nothing to score, or nothing to learn from, says nothing about lam.
    if not (folds := [fold for fold in folds if mass(fold.train) and mass(fold.test)]):
        raise ValueError("no fold has weight both in its training and in its held-out samples")
    total = mass(np.ones_like(folds[0].train))

    latest: list[Array | None] = [None] * len(folds)

    def curve(index: int, lams: Array) -> Array:
        fold = folds[index]
        train, test = loss._weighted(1.0 * fold.train), loss._weighted(1.0 * fold.test)
        if train is None or test is None:
            raise ValueError(f"validation needs a loss that takes sample weights, unlike {loss}")
        part = Problem(A, train, problem.penalty, real=problem.real)

        def solutions() -> Iterator[Array]:
            for x in fits(part, lams * mass(fold.train) / total, latest[index]):
                latest[index] = x
                yield x

        return _losses(part, test, solutions()) / mass(fold.test)

    def curves(lams: Array) -> Array:
        if not knows_columns(A) or math.prod(A.in_shape + A.out_shape) < _ENTRIES_FOR_THREADS:
            return np.array([curve(index, lams) for index in range(len(folds))])
        with single_threaded_blas():
            return np.array(map_threads(lambda index: curve(index, lams), range(len(folds))))

    return curves


def _losses(part: Problem, test: Loss, fits: Iterable[Array]) -> Array:
    trained, held_out = dense_least_squares(part), test._curvature(part.neutral)
    if trained is None or held_out is None:
        return np.array([test._held_out_value(part.A._forward(x), part.loss) for x in fits])
    # Least squares is scored for the whole grid in one product.
    coefs = np.array(list(fits))
    used = np.flatnonzero(coefs.any(axis=0))
    columns, y = dense_columns(part.A, used), part.loss.y.astype(float)
    rows = np.flatnonzero(held_out.diagonal)
    residuals = coefs[:, used] @ columns[rows].T - y[rows]
    if trained.centred:
        shares = trained.diagonal / trained.diagonal.sum(dtype=float)
        residuals -= (coefs[:, used] @ (shares @ columns) - shares @ y)[:, None]
    return residuals**2 @ held_out.diagonal[rows] / 2
