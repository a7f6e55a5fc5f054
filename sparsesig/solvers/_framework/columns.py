"""An operator's columns, by the cheapest route that it offers."""

import math

import numpy as np
from scipy import sparse

from ..._core.arrays import Array
from ...operators import Mask, Matrix, Operator
from ...operators._internal import Entries

_FIRST = np.zeros(1, np.intp)


def knows_columns(A: Operator) -> bool:
    return A._columns(_FIRST) is not None


def knows_gram(A: Operator) -> bool:
    return A._gram(_FIRST) is not None


def columns_of(A: Operator, indices: Array) -> Entries:
    """The columns that the operator knows, or else its images of unit arrays."""
    if (known := A._columns(indices)) is not None:
        return known
    images = []
    for index in indices:
        unit = np.zeros(A.in_shape)
        unit.flat[index] = 1
        images.append(A._forward(unit).ravel())
    return np.array(images).reshape(len(indices), math.prod(A.out_shape)).T


def dense_columns(A: Operator, indices: Array) -> Array:
    """The columns in double precision."""
    columns = columns_of(A, indices)
    dense = columns.toarray() if sparse.issparse(columns) else columns
    return dense.astype(np.result_type(dense, float), copy=False)


def restricted(A: Operator, kept: Array) -> Operator:
    """`A` with the entries outside a mask ignored, at the cost of the kept columns if it can."""
    return _Columns(A, kept) if kept.any() and knows_columns(A) else A @ Mask(kept)


class _Columns(Operator):
    def __init__(self, A: Operator, kept: Array) -> None:
        self.in_shape, self.out_shape = A.in_shape, A.out_shape
        self._kept = kept.reshape(-1, A._n_tasks)
        self._features = np.flatnonzero(self._kept.any(axis=1))
        self._matrix = Matrix(A._columns(self._features), n_tasks=A._n_tasks)

    def _forward(self, x: Array) -> Array:
        chosen = x.reshape(self._kept.shape)[self._features] * self._kept[self._features]
        return self._matrix._forward(chosen).reshape(self.out_shape)

    def _adjoint(self, y: Array) -> Array:
        chosen = self._matrix._adjoint(y.reshape(self._matrix.out_shape))
        result = np.zeros(self._kept.shape, chosen.dtype)
        result[self._features] = chosen * self._kept[self._features]
        return result.reshape(self.in_shape)

    def _norm_bound(self) -> float | None:
        return self._matrix.norm_bound
