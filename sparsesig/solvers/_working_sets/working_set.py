"""The columns or Gram entries of a working set, and the quadratic models built on them."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._core.arrays import Array
from ...losses._internal import Curvature
from ...operators._internal import Entries
from ...penalties._internal import CoordinateBlocks
from .._framework.columns import columns_of, knows_gram
from .._framework.problem import Point, Problem
from .coordinate import CoordinateDescent
from .coordinate_kernels import QuadraticModel

_LARGEST_GRAM = 4000
_NO_INDICES = np.zeros(0, np.int32)


class _Vectors(NamedTuple):
    data: Array
    indices: Array
    begins: Array
    ends: Array


class WorkingSet:
    """Holds dense columns, and their Gram matrix, from one iteration to the next.

    A least-squares model uses Gram entries, which make an update cost as much as the set is large.
    Other models use the columns, since their Hessian changes at every iteration.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, A = problem, problem.A
        self._n_tasks = A._n_tasks
        self._n_samples = math.prod(A.out_shape) // A._n_tasks
        self._slots = np.full(math.prod(A.in_shape) // A._n_tasks, -1)
        self._features = np.zeros(0, np.intp)
        self._asks_gram = problem.loss._plain and knows_gram(A)
        self._sparse: Entries | None = None
        # An intercept absorbs any shift of a column, so measure them all from the weightiest
        # sample. Far from zero, their products would otherwise cancel every digit.
        self._origin = None
        if problem.has_intercept and problem.curvature is not None:
            self._origin = int(self._by_task(problem.curvature.diagonal).sum(axis=0).argmax())
        self._rows = np.empty((0, self._n_samples))
        self._gram, self._gram_size = np.empty((0, 0)), 0

    def descent(
        self, blocks: CoordinateBlocks, x: Array, gradient: Array, curvature: Curvature | None
    ) -> CoordinateDescent:
        """Coordinate descent from x on `blocks`. No curvature means that of least squares."""
        features, tasks = np.divmod(blocks.entries, self._n_tasks)
        self._hold(np.unique(features))
        slots, count = self._slots[features], len(self._features)
        none = np.zeros((self._n_tasks, 0))
        diagonal = none if curvature is None else self._by_task(curvature.diagonal)
        coupling = (
            none
            if curvature is None or curvature.coupling is None
            else self._by_task(curvature.coupling)
        )
        means = np.zeros((len(slots), 0))
        if curvature is not None and curvature.centred:
            means = self._means(slots, tasks, diagonal, coupling) @ curvature.intercept_root
        gram = self._gram_matrix(diagonal)

        def hessian(on: Array) -> Array:
            if gram is None:
                part = self._hessian(slots[on], tasks[on], diagonal, coupling)
            else:
                part = _dense(gram[np.ix_(slots[on], slots[on])])
                if self._n_tasks > 1:
                    part *= tasks[on, None] == tasks[on]
            return part - means[on] @ means[on].T if means.size else part

        if gram is None:
            stored = _stored(
                self._rows if self._sparse is None else self._sparse, count, self._n_samples
            )
        else:
            stored = _stored(gram, count, count)
        model = QuadraticModel(
            *stored,
            gram is not None,
            slots,
            tasks,
            diagonal if gram is None else none,
            coupling,
            means,
        )
        is_sparse = self._sparse is not None or sparse.issparse(gram)
        factorises = not (is_sparse and len(slots) > 500)
        return CoordinateDescent(
            model,
            self._n_samples if gram is None else count,
            hessian if factorises else None,
            blocks,
            x.ravel()[blocks.entries].astype(float),
            gradient.ravel()[blocks.entries].astype(float),
        )

    def point(self, entries: Array, values: Array) -> Point:
        """The point that has `values` at `entries`, which are in the set, and zeros elsewhere."""
        problem = self._problem
        x = np.zeros(problem.A.in_shape, problem.dtype)
        x.ravel()[entries] = values
        if self._asks_gram:
            return problem.point(x)
        prediction = self._columns() @ x.reshape(-1, self._n_tasks)[self._features].astype(float)
        return Point(
            x, np.ascontiguousarray(prediction, problem.precision).reshape(problem.A.out_shape)
        )

    def _columns(self) -> Entries:
        return self._rows[: len(self._features)].T if self._sparse is None else self._sparse

    def _hold(self, features: Array) -> None:
        if self._asks_gram or self._sparse is not None:
            self._slots[self._features], self._features = -1, self._features[:0]
        else:
            self._drop_all_but(features)
        new, held = features[self._slots[features] < 0], len(self._features)
        self._features = np.append(self._features, new)
        self._slots[new] = np.arange(held, held + len(new))
        if self._asks_gram or not len(new):
            return
        columns = columns_of(self._problem.A, new)
        if sparse.issparse(columns):
            self._sparse = sparse.csc_array(columns, dtype=float)
            return
        if len(self._features) > len(self._rows):
            grown = np.empty((min(4 * len(self._features), len(self._slots)), self._n_samples))
            grown[:held], self._rows = self._rows[:held], grown
        rows = self._rows[held : len(self._features)]
        rows[:] = columns.T
        if self._origin is not None:
            rows -= rows[:, [self._origin]]

    def _drop_all_but(self, features: Array) -> None:
        """Move the last columns into the places of those that go, so that the rest stay put."""
        kept = np.isin(self._features, features)
        held, size = len(kept), int(kept.sum())
        if size == held:
            return
        holes, last = np.flatnonzero(~kept[:size]), size + np.flatnonzero(kept[size:])
        self._rows[holes] = self._rows[last]
        if self._gram_size == held:
            self._gram[holes, :held] = self._gram[last, :held]
            self._gram[:size, holes] = self._gram[:size, last]
        self._gram_size = size if self._gram_size == held else 0
        self._slots[self._features[~kept]] = -1
        self._features[holes] = self._features[last]
        self._features, self._slots[self._features[holes]] = self._features[:size], holes

    def _gram_matrix(self, diagonal: Array) -> Entries | None:
        """The Gram matrix in the top left corner of an array, if it is worth having."""
        if self._asks_gram:
            gram = self._problem.A._gram(self._features)
            return (
                sparse.csc_array(gram, dtype=float)
                if sparse.issparse(gram)
                else np.array(gram, float, order="C")
            )
        count, done = len(self._features), self._gram_size
        if (
            self._sparse is not None
            or not self._problem.loss._quadratic
            or np.any(diagonal != diagonal[:1])
            or count > min(2 * self._n_samples, _LARGEST_GRAM)
            or count == len(self._slots) > self._n_samples
        ):
            return None
        if count > len(self._gram):
            grown = np.empty((min(2 * count, len(self._slots)),) * 2)
            grown[:done, :done], self._gram = self._gram[:done, :done], grown
        new = self._rows[done:count]
        weighted = new * diagonal[0] if diagonal.size else new
        self._gram[done:count, done:count] = weighted @ new.T
        self._gram[done:count, :done] = weighted @ self._rows[:done].T
        self._gram[:done, done:count] = self._gram[done:count, :done].T
        self._gram_size = count
        return self._gram

    def _hessian(self, slots: Array, tasks: Array, diagonal: Array, coupling: Array) -> Array:
        """The loss's Hessian among these entries, from their columns."""
        rows, hessian = self._columns().T[slots], np.zeros((len(slots), len(slots)))
        for task in np.unique(tasks):
            own = np.flatnonzero(tasks == task)
            roots = rows[own] * np.sqrt(diagonal[task]) if diagonal.size else rows[own]
            hessian[np.ix_(own, own)] = _dense(roots @ roots.T)
        if coupling.size:
            coupled = rows * coupling[tasks]
            hessian -= _dense(coupled @ coupled.T)
        return hessian

    def _by_task(self, array: Array) -> Array:
        return np.array(array.reshape(-1, self._n_tasks).T, float, order="C")

    def _means(self, slots: Array, tasks: Array, diagonal: Array, coupling: Array) -> Array:
        """The Hessian between each entry and the intercept of each task."""
        rows, means = self._columns().T, np.zeros((len(slots), self._n_tasks))
        means[np.arange(len(slots)), tasks] = (rows @ diagonal.T)[slots, tasks]
        for task in range(self._n_tasks if coupling.size else 0):
            means[tasks == task] -= (rows @ (coupling[task] * coupling).T)[slots[tasks == task]]
        return means


def _dense(matrix: Entries) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _stored(matrix: Entries, count: int, length: int) -> _Vectors:
    """A sparse matrix's columns, or the first `length` entries of a dense one's first rows."""
    if sparse.issparse(matrix):
        bounds = matrix.indptr.astype(np.intp)
        indices = matrix.indices.astype(np.int32, copy=False)
        return _Vectors(matrix.data, indices, bounds[:-1], bounds[1:])
    begins = np.arange(count) * matrix.shape[1]
    return _Vectors(matrix.ravel(), _NO_INDICES, begins, begins + length)
