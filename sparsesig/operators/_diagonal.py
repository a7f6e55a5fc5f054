"""Operators that act on each entry alone."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array, as_mask, in_precision_of, read_only
from .._core.checks import ShapeLike, as_shape
from ._algebra import Product, Scaled
from ._base import Operator, Unitary
from ._spectrum import Spectrum


class Identity(Unitary):
    """The identity on arrays of `shape`.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.Identity(2)([3.0, 4.0])
    array([3., 4.])
    """

    def __init__(self, shape: ShapeLike) -> None:
        self.in_shape = self.out_shape = as_shape(shape)

    def _forward(self, x: Array) -> Array:
        return x

    def _adjoint(self, y: Array) -> Array:
        return y


class Diagonal(Operator):
    """Entry-by-entry multiplication.

    Parameters
    ----------
    values : array
        Real or complex factors.
    shape : tuple of int, optional
        The shape to act on, if `values` should be broadcast to it.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.Diagonal([2.0, -1.0])([3.0, 4.0])
    array([ 6., -4.])
    """

    def __init__(self, values: ArrayLike, *, shape: ShapeLike | None = None) -> None:
        self.values = read_only(as_array(values, "values"))
        self.in_shape = self.out_shape = as_shape(self.values.shape if shape is None else shape)
        try:
            np.broadcast_to(self.values, self.in_shape)
        except ValueError:
            raise ValueError(
                f"an array of shape {self.values.shape} does not broadcast to shape {self.in_shape}"
            ) from None

    def _forward(self, x: Array) -> Array:
        return x * in_precision_of(x, self.values)

    def _adjoint(self, y: Array) -> Array:
        return y * in_precision_of(y, self.values).conj()

    def _normal_spectrum(self) -> Spectrum:
        return Spectrum(np.abs(self.values).astype(float) ** 2)

    _outer_spectrum = _normal_spectrum

    def _entrywise_factors(self) -> Array:
        return np.broadcast_to(self.values, self.in_shape).ravel()


class Mask(Diagonal):
    """Keep the observed entries and set the others to zero.

    Parameters
    ----------
    observed : array
        True, or not zero, where an entry is kept.
    shape : tuple of int, optional
        The shape to act on, if `observed` should be broadcast to it.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.Mask([True, False])([3.0, 4.0])
    array([3., 0.])
    """

    def __init__(self, observed: ArrayLike, *, shape: ShapeLike | None = None) -> None:
        super().__init__(as_mask(observed, "observed"), shape=shape)

    def _normal(self, x: Array) -> Array:
        return self._forward(x)


def split_diagonal(A: Operator) -> tuple[Array, Operator]:
    """The factors that A puts on each of its outputs last, and the operator before them."""
    if isinstance(A, Diagonal):
        return A.values, Identity(A.in_shape)
    if isinstance(A, Scaled):
        factors, rest = split_diagonal(A.original)
        return A.factor * factors, rest
    if isinstance(A, Product):
        outer, left = split_diagonal(A.left)
        if isinstance(left, Identity):
            factors, rest = split_diagonal(A.right)
            return outer * factors, rest
        if left is not A.left:
            return outer, left @ A.right
    return np.ones(()), A
