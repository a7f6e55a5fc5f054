"""Dense and sparse matrices as operators."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._core.arrays import (
    Array,
    Shape,
    as_numbers,
    on_parts,
    real_dtype,
    require_finite,
    working_dtype,
)
from .._core.checks import ShapeLike, as_integer, as_shape
from ._base import Entries, Operator

# Up to this many entries an exact norm costs less than searching for a step.
_EXACT_NORM_ENTRIES = 40_000


class Matrix(Operator):
    """Multiplication by a dense or sparse matrix.

    Parameters
    ----------
    array : 2-D array or SciPy sparse matrix
        A large dense matrix is shared, not copied: do not change it while the operator is in use.
    n_tasks : int, optional
        Act on arrays of shape ``(columns, n_tasks)`` instead of on vectors.
    in_shape, out_shape : tuple of int, optional
        Act on arrays of `in_shape`, with a column for each entry in C order, and give arrays of
        `out_shape`. Image priors need this to treat a system matrix's unknown as an image.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.Matrix([[1.0, 2.0], [0.0, 1.0]])([1.0, 1.0])
    array([3., 1.])
    """

    def __init__(
        self,
        array: Any,
        *,
        n_tasks: int | None = None,
        in_shape: ShapeLike | None = None,
        out_shape: ShapeLike | None = None,
    ) -> None:
        self._array: Any = _as_sparse(array) if sparse.issparse(array) else _as_dense(array)
        self._by_precision = {real_dtype(self._array): self._array}
        tasks = () if n_tasks is None else (as_integer(n_tasks, "n_tasks"),)
        rows, columns = self._array.shape
        if tasks and not (in_shape is None and out_shape is None):
            raise ValueError("n_tasks cannot be combined with in_shape or out_shape")
        self.in_shape = (*_shape_of(in_shape, columns, "in_shape", "columns"), *tasks)
        self.out_shape = (*_shape_of(out_shape, rows, "out_shape", "rows"), *tasks)
        self._n_tasks, self._flat = tasks[0] if tasks else 1, (-1, *tasks)

    def _forward(self, x: Array) -> Array:
        return _multiply(self._like(x), x.reshape(self._flat)).reshape(self.out_shape)

    def _adjoint(self, y: Array) -> Array:
        matrix, y = self._like(y), y.reshape(self._flat)
        if matrix.dtype.kind == "c":
            return _multiply(matrix.T, y.conj()).conj().reshape(self.in_shape)
        return _multiply(matrix.T, y).reshape(self.in_shape)

    def _norm_bound(self) -> float | None:
        rows, columns = self._array.shape
        if rows * columns > _EXACT_NORM_ENTRIES:
            return None
        dense = self._array.toarray() if sparse.issparse(self._array) else self._array
        return float(np.linalg.norm(dense.astype(np.result_type(dense, float)), 2))

    def _columns(self, indices: Array) -> Entries:
        if sparse.issparse(self._array):
            return self._array[:, indices]
        if self._array.flags.f_contiguous:
            return self._array.T[indices].T
        return self._array.take(indices, axis=1)

    def _adjoint_columns(self, indices: Array) -> Entries:
        return self._by_rows[indices].conj().T

    @cached_property
    def _by_rows(self) -> Any:
        return self._array.tocsr() if sparse.issparse(self._array) else self._array

    def _column_norms(self) -> Array:
        return column_lengths(self._array)

    def _like(self, x: Array) -> Any:
        """The matrix in the precision of `x`, converted at most once."""
        precision = real_dtype(x)
        if precision not in self._by_precision:
            is_complex = self._array.dtype.kind == "c"
            dtype = np.result_type(precision, np.complex64) if is_complex else precision
            self._by_precision[precision] = self._array.astype(dtype)
        return self._by_precision[precision]


def column_lengths(matrix: Entries) -> Array:
    if sparse.issparse(matrix):
        return np.sqrt(abs(matrix).astype(float).power(2).sum(axis=0))
    parts = (matrix.real, matrix.imag) if matrix.dtype.kind == "c" else (matrix,)
    return np.sqrt(sum(np.einsum("ij,ij->j", part, part, dtype=float) for part in parts))


def _shape_of(shape: ShapeLike | None, count: int, name: str, counted: str) -> Shape:
    shape = (count,) if shape is None else as_shape(shape, name)
    if math.prod(shape) != count:
        raise ValueError(f"{name} is {shape}, but the matrix has {count} {counted}")
    return shape


def _multiply(matrix: Any, x: Array) -> Array:
    if matrix.dtype.kind == "c":
        return np.ascontiguousarray(matrix @ x)
    # NumPy would make a complex copy of a real matrix for each product.
    return on_parts(lambda part: np.ascontiguousarray(matrix @ part), x)


def _as_dense(value: Any) -> Array:
    array = as_numbers(value, "the matrix")
    _require_two_axes(array)
    if np.ma.is_masked(value):
        raise ValueError("the matrix must be finite, but some of its entries are masked")
    shared = array.size > _EXACT_NORM_ENTRIES and array.flags.forc and array.flags.aligned
    array = array.astype(working_dtype(array.dtype), copy=not shared)
    flat = array.ravel("K")
    with np.errstate(all="ignore"):
        if not np.isfinite(np.vdot(flat, flat)):  # one fast pass clears nearly every matrix
            require_finite(array, "the matrix")
    return array


def _as_sparse(value: Any) -> Any:
    _require_two_axes(value)
    if 0 in value.shape:
        raise ValueError(f"the matrix is empty: its shape is {value.shape}")
    array = sparse.csc_array(value, dtype=working_dtype(value.dtype), copy=True)
    array.sum_duplicates()
    require_finite(array.data, "the matrix")
    return array


def _require_two_axes(array: Any) -> None:
    if array.ndim != 2:
        raise ValueError(f"a matrix must have two axes, but this one has shape {array.shape}")
