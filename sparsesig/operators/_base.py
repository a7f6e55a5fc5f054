"""The operator protocol.

Combinations and matrices are subclasses of `Operator`, so they are imported where they are made.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._core.arrays import Array, Shape, as_array
from .._core.immutable import Immutable
from ._conv.circulant import Circulant
from ._spectrum import Spectrum

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

# An Operator, a NumPy or SciPy matrix, or a SciPy LinearOperator.
OperatorLike: TypeAlias = Any
# A two-dimensional array, or a SciPy sparse array.
Entries: TypeAlias = Any


class CrowdedError(ValueError):
    """Too many columns overlap for their Gram matrix to be held."""


class Operator(Immutable, ABC):
    """A linear map from arrays of `in_shape` to arrays of `out_shape`.

    ``A(x)`` applies it and ``A.H`` is its adjoint. Operators combine by ``@``, ``+``, ``-`` and
    scalar ``*`` and ``/``. Results keep the precision of the argument.

    A subclass sets the two shapes and defines ``_forward`` and ``_adjoint``. These receive
    C-contiguous floating-point arrays of the right shape, and must not write to them. It may also
    define ``_normal``, ``_norm_bound``, ``_normal_spectrum``, ``_outer_spectrum``,
    ``_nearby_spectrum``, ``_columns``, ``_column_norms``, ``_gram``, ``_candidates`` and
    ``_restricted``, which make solvers faster. Check it with `sparsesig.testing.check_operator`.

    Examples
    --------
    >>> import sparsesig as ss
    >>> class Reverse(ss.operators.Operator):
    ...     in_shape = out_shape = (3,)
    ...     def _forward(self, x):
    ...         return x[::-1].copy()
    ...     _adjoint = _forward
    >>> (2 * Reverse())([1.0, 2.0, 3.0])
    array([6., 4., 2.])
    """

    in_shape: Shape
    out_shape: Shape
    _encloses = False

    # Above 1, one matrix acts on each slice of the last axis, and the column hooks describe it.
    _n_tasks: int = 1

    __array_ufunc__ = None  # so that ``array @ operator`` and ``scalar * operator`` come here

    @abstractmethod
    def _forward(self, x: Array) -> Array:
        """``A x``."""

    @abstractmethod
    def _adjoint(self, y: Array) -> Array:
        """``A^H y``."""

    def _normal(self, x: Array) -> Array:
        """``A^H A x``."""
        return self._adjoint(self._forward(x))

    def _norm_bound(self) -> float | None:
        """A number that is guaranteed not to be below the largest singular value."""
        spectrum = self._normal_spectrum() or self._outer_spectrum()
        return None if spectrum is None else math.sqrt(np.max(spectrum.values))

    def _normal_spectrum(self) -> Spectrum | None:
        """``A^H A`` in a basis that diagonalises it."""
        return None

    def _outer_spectrum(self) -> Spectrum | None:
        """``A A^H`` in a basis that diagonalises it."""
        return None

    def _nearby_spectrum(self) -> Spectrum | None:
        """A matrix close to ``A A^H`` that a basis diagonalises, to precondition with."""
        return self._outer_spectrum()

    def _columns(self, indices: Array) -> Entries | None:
        """The flattened images of the unit arrays at these flat indices, side by side."""
        return None

    def _adjoint_columns(self, indices: Array) -> Entries | None:
        """The columns of ``A^H``, which are the conjugated rows of ``A``."""
        return None

    def _column_norms(self) -> Array | None:
        """The length of every column, as a flat array."""
        spectrum = self._normal_spectrum()
        if spectrum is None or not (spectrum.basis is None or spectrum._uniform is not None):
            return None
        return np.broadcast_to(np.sqrt(spectrum.values), self.in_shape).ravel()

    def _gram(self, indices: Array) -> Entries | None:
        """The inner products among these columns, if that is cheaper than forming them.

        `indices` are distinct, in any order. A sparse answer is kept sparse.
        """
        return None

    def _candidates(self, violations: Array, count: int) -> Array | None:
        """The flat indices that should join a working set, if not simply the `count` worst.

        `violations` has `in_shape`, and is positive where a zero entry is not optimal. The
        answer may have any length; the worst entry joins in any case.
        """
        return None

    def _restricted(self, indices: Array) -> Operator | None:
        """These columns as an operator on vectors, if its products cost less the fewer they are."""
        return None

    def _enclosing_circulant(self) -> Circulant | None:
        """A bound on ``A A^H`` in the Fourier domain. An operator with one sets `_encloses`."""
        return None

    def _entrywise_factors(self) -> Array | None:
        """The flat diagonal, if each entry is only multiplied by a number."""
        return None

    def _real_spectral_product(self, x: Array, factors: Array) -> Array:
        """``A^H diag(factors) A x`` for a real `x`, and `factors` that keep it real."""
        return np.ascontiguousarray(self._adjoint(self._forward(x) * factors).real)

    def __call__(self, x: ArrayLike) -> Array:
        x = as_array(x, f"the input of {type(self).__name__.lstrip('_')}", shape=self.in_shape)
        result = self._forward(x)
        return result.copy() if np.may_share_memory(result, x) else result

    @property
    def H(self) -> Operator:
        """The adjoint (conjugate transpose)."""
        from ._algebra import Adjoint

        return Adjoint(self)

    @cached_property
    def norm_bound(self) -> float | None:
        """A guaranteed upper bound on the spectral norm, or None if none is known."""
        return self._norm_bound()

    def to_scipy(self, dtype: DTypeLike | None = None) -> LinearOperator:
        """The same map on flat vectors, as a SciPy ``LinearOperator``.

        `dtype` is the type that SciPy is told; by default, that of the result for real input.
        """
        from scipy.sparse.linalg import LinearOperator

        return LinearOperator(
            (math.prod(self.out_shape), math.prod(self.in_shape)),
            matvec=lambda x: self(np.reshape(np.asarray(x), self.in_shape)).ravel(),
            rmatvec=lambda y: self.H(np.reshape(np.asarray(y), self.out_shape)).ravel(),
            dtype=self(np.zeros(self.in_shape)).dtype if dtype is None else dtype,
        )

    @overload
    def __matmul__(self, other: Operator) -> Operator: ...
    @overload
    def __matmul__(self, other: OperatorLike) -> Any: ...
    def __matmul__(self, other: OperatorLike) -> Any:
        """Compose with an operator or matrix. An array of `in_shape` is applied to instead."""
        from ._algebra import Product

        if isinstance(other, np.ndarray | list):
            is_matrix = np.ndim(other) == 2 and len(self.in_shape) == 1
            if not is_matrix:
                return self(other)
        return Product(self, as_operator(other))

    def __rmatmul__(self, other: OperatorLike) -> Operator:
        from ._algebra import Product

        return Product(as_operator(other), self)

    def __add__(self, other: OperatorLike) -> Operator:
        from ._algebra import Sum

        return Sum(self, as_operator(other))

    __radd__ = __add__

    def __sub__(self, other: OperatorLike) -> Operator:
        return self + -as_operator(other)

    def __rsub__(self, other: OperatorLike) -> Operator:
        return -self + other

    def __mul__(self, factor: complex) -> Operator:
        from ._algebra import Scaled

        return Scaled(self, factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: complex) -> Operator:
        return self * (1 / divisor)

    def __neg__(self) -> Operator:
        return self * -1

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lstrip('_')}: {self.in_shape} -> {self.out_shape}>"


def as_operator(A: OperatorLike) -> Operator:
    """Return `A` as an `Operator`.

    Parameters
    ----------
    A : Operator, 2-D array, SciPy sparse matrix, or an object with ``matvec`` and ``rmatvec``
        The last kind covers SciPy's and PyLops's ``LinearOperator``.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.as_operator([[1, 2, 3], [4, 5, 6]])
    <Matrix: (3,) -> (2,)>
    """
    if isinstance(A, Operator):
        return A
    from ._custom import Custom
    from ._matrix import Matrix

    if hasattr(A, "rmatvec"):
        return Custom(A.matvec, A.rmatvec, in_shape=A.shape[1], out_shape=A.shape[0])
    return Matrix(A)


class Unitary(Operator):
    """An operator whose adjoint is its inverse."""

    def _normal(self, x: Array) -> Array:
        return x

    def _normal_spectrum(self) -> Spectrum | None:
        return Spectrum(1.0)

    _outer_spectrum = _normal_spectrum
