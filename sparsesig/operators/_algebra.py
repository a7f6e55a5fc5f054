"""Adjoints, multiples, sums and products of operators. They keep what is known of their parts."""

import cmath
import math
import numbers
from typing import Any

import numpy as np

from .._core.arrays import Array
from ._base import Entries, Operator
from ._spectrum import Spectrum


class Adjoint(Operator):
    def __init__(self, original: Operator) -> None:
        self.original = original
        self.in_shape, self.out_shape = original.out_shape, original.in_shape
        self._n_tasks = original._n_tasks

    @property
    def H(self) -> Operator:
        return self.original

    def _forward(self, x: Array) -> Array:
        return self.original._adjoint(x)

    def _adjoint(self, y: Array) -> Array:
        return self.original._forward(y)

    def _norm_bound(self) -> float | None:
        return self.original.norm_bound

    def _normal_spectrum(self) -> Spectrum | None:
        return self.original._outer_spectrum()

    def _outer_spectrum(self) -> Spectrum | None:
        return self.original._normal_spectrum()

    def _columns(self, indices: Array) -> Entries | None:
        return self.original._adjoint_columns(indices)

    def _adjoint_columns(self, indices: Array) -> Entries | None:
        return self.original._columns(indices)


class Scaled(Operator):
    def __init__(self, original: Operator, factor: complex) -> None:
        if not isinstance(factor, numbers.Complex):
            raise TypeError(
                f"an operator is scaled by a number, not by {type(factor).__name__}: "
                "use @ to compose or apply it"
            )
        if not cmath.isfinite(factor):
            raise ValueError(f"an operator's scale factor must be finite, not {factor}")
        self.original: Operator = original
        # A Python number leaves float32 arrays in float32.
        self.factor: complex = complex(factor) if factor.imag else float(factor.real)
        self.in_shape, self.out_shape = original.in_shape, original.out_shape
        self._n_tasks = original._n_tasks

    def _forward(self, x: Array) -> Array:
        return self.factor * self.original._forward(x)

    def _adjoint(self, y: Array) -> Array:
        return self.factor.conjugate() * self.original._adjoint(y)

    def _norm_bound(self) -> float | None:
        bound = self.original.norm_bound
        return None if bound is None else abs(self.factor) * bound

    def _normal_spectrum(self) -> Spectrum | None:
        return self._scaled(self.original._normal_spectrum())

    def _outer_spectrum(self) -> Spectrum | None:
        return self._scaled(self.original._outer_spectrum())

    def _scaled(self, spectrum: Spectrum | None) -> Spectrum | None:
        return spectrum and spectrum._scaled(abs(self.factor) ** 2)

    def _columns(self, indices: Array) -> Entries | None:
        return _times(self.factor, self.original._columns(indices))

    def _adjoint_columns(self, indices: Array) -> Entries | None:
        return _times(self.factor.conjugate(), self.original._adjoint_columns(indices))

    def _column_norms(self) -> Array | None:
        return _times(abs(self.factor), self.original._column_norms())

    def _gram(self, indices: Array) -> Entries | None:
        return _times(abs(self.factor) ** 2, self.original._gram(indices))

    def _candidates(self, violations: Array, count: int) -> Array | None:
        return self.original._candidates(violations, count)


def _times(factor: Any, entries: Entries | None) -> Entries | None:
    return None if entries is None else entries * factor


def flat_columns(A: Operator, indices: Array) -> Entries | None:
    """The columns of an operator that is to be combined with others, so must have one task."""
    return A._columns(indices) if A._n_tasks == 1 else None


class Sum(Operator):
    def __init__(self, left: Operator, right: Operator) -> None:
        if (left.in_shape, left.out_shape) != (right.in_shape, right.out_shape):
            raise ValueError(f"cannot add {left} and {right}: their shapes differ")
        self.left, self.right = left, right
        self.in_shape, self.out_shape = left.in_shape, left.out_shape

    def _forward(self, x: Array) -> Array:
        return self.left._forward(x) + self.right._forward(x)

    def _adjoint(self, y: Array) -> Array:
        return self.left._adjoint(y) + self.right._adjoint(y)

    def _norm_bound(self) -> float | None:
        left, right = self.left.norm_bound, self.right.norm_bound
        return None if left is None or right is None else left + right

    def _columns(self, indices: Array) -> Entries | None:
        left, right = flat_columns(self.left, indices), flat_columns(self.right, indices)
        return None if left is None or right is None else left + right


class Product(Operator):
    def __init__(self, left: Operator, right: Operator) -> None:
        if left.in_shape != right.out_shape:
            raise ValueError(
                f"cannot compose {left} with {right}: the first takes shape {left.in_shape}, "
                f"but the second gives shape {right.out_shape}"
            )
        self.left, self.right = left, right
        self.in_shape, self.out_shape = right.in_shape, left.out_shape

    def _forward(self, x: Array) -> Array:
        return self.left._forward(np.ascontiguousarray(self.right._forward(x)))

    def _adjoint(self, y: Array) -> Array:
        return self.right._adjoint(np.ascontiguousarray(self.left._adjoint(y)))

    def _normal(self, x: Array) -> Array:
        inner = self.left._normal(np.ascontiguousarray(self.right._forward(x)))
        return self.right._adjoint(np.ascontiguousarray(inner))

    def _norm_bound(self) -> float | None:
        left, right = self.left.norm_bound, self.right.norm_bound
        return None if left is None or right is None else left * right

    def _normal_spectrum(self) -> Spectrum | None:
        return _sandwich(self.left._normal_spectrum(), self.right)

    def _outer_spectrum(self) -> Spectrum | None:
        return _sandwich(self.right._outer_spectrum(), self.left.H)

    def _nearby_spectrum(self) -> Spectrum | None:
        if (exact := self._outer_spectrum()) or (factors := self.left._entrywise_factors()) is None:
            return exact
        nearby = self.right._nearby_spectrum()
        return nearby and nearby._scaled(float(np.abs(factors).max()) ** 2)

    def _columns(self, indices: Array) -> Entries | None:
        if (factors := self.right._entrywise_factors()) is not None:
            return _times(factors[indices], flat_columns(self.left, indices))
        if (factors := self.left._entrywise_factors()) is not None:
            return _times(factors[:, None], flat_columns(self.right, indices))
        return None

    def _column_norms(self) -> Array | None:
        if (factors := self.right._entrywise_factors()) is not None and self.left._n_tasks == 1:
            return _times(np.abs(factors), self.left._column_norms())
        if (gain := isometry_gain(self.left)) is not None and self.right._n_tasks == 1:
            return _times(math.sqrt(gain), self.right._column_norms())
        return super()._column_norms()

    def _gram(self, indices: Array) -> Entries | None:
        if (factors := self.right._entrywise_factors()) is not None and self.left._n_tasks == 1:
            chosen = factors[indices]
            return _times(chosen.conj()[:, None], _times(chosen, self.left._gram(indices)))
        if (gain := isometry_gain(self.left)) is not None and self.right._n_tasks == 1:
            return _times(gain, self.right._gram(indices))
        return None

    def _candidates(self, violations: Array, count: int) -> Array | None:
        owner = self.right if self.right._entrywise_factors() is None else self.left
        return owner._candidates(violations, count)


def isometry_gain(A: Operator) -> float | None:
    """The number ``c`` if ``A^H A`` is known to be ``c`` times the identity."""
    spectrum = A._normal_spectrum()
    return None if spectrum is None else spectrum._uniform


def _sandwich(middle: Spectrum | None, side: Operator) -> Spectrum | None:
    """The spectrum of ``side^H @ middle @ side``, where the parts give it away."""
    if middle is None or (normal := side._normal_spectrum()) is None:
        return None
    if middle._uniform is not None:
        return normal._scaled(middle._uniform)
    outer = side._outer_spectrum()
    if outer is None or not normal._uniform == outer._uniform == 1:
        return None
    stays_real = side._forward(np.zeros(side.in_shape, np.float32)).dtype.kind != "c"
    basis = side if middle.basis is None else middle.basis @ side
    return Spectrum(middle.values, basis, middle.real and stays_real)
