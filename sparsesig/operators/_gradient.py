"""Finite differences."""

import numpy as np

from .._core.arrays import Array
from .._core.checks import Axes, ShapeLike, as_axes, as_choice, as_shape
from ._base import Operator
from ._fourier import DCT, Fourier
from ._spectrum import Spectrum


class Gradient(Operator):
    """Forward differences along each axis, stacked on a new first axis.

    Parameters
    ----------
    shape : int or tuple of int
    axes : int or tuple of int, optional
        The axes to difference; all by default.
    boundary : {"reflect", "periodic"}
        With "reflect", the last difference along an axis is zero.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.Gradient(4)([0.0, 1.0, 3.0, 3.0])
    array([[1., 2., 0., 0.]])
    """

    def __init__(self, shape: ShapeLike, *, axes: Axes = None, boundary: str = "reflect") -> None:
        self.in_shape = as_shape(shape)
        self.axes = as_axes(axes, len(self.in_shape))
        self.boundary = as_choice(boundary, "boundary", ("reflect", "periodic"))
        self.out_shape = (len(self.axes), *self.in_shape)

    def _forward(self, x: Array) -> Array:
        result = np.empty(self.out_shape, x.dtype)
        for component, axis in zip(result, self.axes, strict=True):
            source, target = x.swapaxes(0, axis), component.swapaxes(0, axis)
            np.subtract(source[1:], source[:-1], out=target[:-1])
            target[-1] = source[0] - source[-1] if self.boundary == "periodic" else 0
        return result

    def _adjoint(self, y: Array) -> Array:
        result = np.zeros(self.in_shape, y.dtype)
        for component, axis in zip(y, self.axes, strict=True):
            source, target = component.swapaxes(0, axis), result.swapaxes(0, axis)
            target[1:] += source[:-1]
            target[:-1] -= source[:-1]
            if self.boundary == "periodic":
                target[0] += source[-1]
                target[-1] -= source[-1]
        return result

    def _normal_spectrum(self) -> Spectrum:
        periodic = self.boundary == "periodic"
        values = np.zeros((1,) * len(self.in_shape))
        indices = np.indices(self.in_shape, sparse=True)
        for axis in self.axes:
            period = self.in_shape[axis] * (1 if periodic else 2)
            values = values + 4 * np.sin(np.pi * indices[axis] / period) ** 2
        return Spectrum(values, (Fourier if periodic else DCT)(self.in_shape, axes=self.axes))
