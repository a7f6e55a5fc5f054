"""Orthonormal Fourier and cosine transforms."""

import math

import numpy as np
from scipy import fft

from .._core.arrays import Array
from .._core.checks import Axes, ShapeLike, as_axes, as_shape
from .._core.threads import fft_workers
from ._base import Unitary


class _Trigonometric(Unitary):
    """Equal when they are the same transform, so that spectra in one basis can be added."""

    def __init__(self, shape: ShapeLike, axes: Axes, variant: int = 0) -> None:
        self.in_shape = self.out_shape = as_shape(shape)
        self.axes = tuple(sorted(as_axes(axes, len(self.in_shape))))
        self._key = (self.in_shape, self.axes, variant)

    def _workers(self) -> int:
        return fft_workers(math.prod(self.in_shape))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Trigonometric) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


class Fourier(_Trigonometric):
    """The unitary discrete Fourier transform, with zero frequency first.

    Parameters
    ----------
    shape : int or tuple of int
    axes : int or tuple of int, optional
        The axes to transform; all by default.

    Examples
    --------
    >>> import sparsesig as ss
    >>> abs(ss.operators.Fourier(4)([1.0, 1.0, 1.0, 1.0]))
    array([2., 0., 0., 0.])
    """

    def __init__(self, shape: ShapeLike, *, axes: Axes = None) -> None:
        super().__init__(shape, axes)

    def _forward(self, x: Array) -> Array:
        return fft.fftn(x, axes=self.axes, norm="ortho", workers=self._workers())

    def _adjoint(self, y: Array) -> Array:
        return fft.ifftn(y, axes=self.axes, norm="ortho", workers=self._workers())

    def _real_spectral_product(self, x: Array, factors: Array) -> Array:
        """Half of the spectrum is enough."""
        options = {"axes": self.axes, "workers": self._workers()}
        half = fft.rfftn(x, **options)
        half *= np.broadcast_to(factors, x.shape)[tuple(map(slice, half.shape))]
        return fft.irfftn(half, [x.shape[axis] for axis in self.axes], overwrite_x=True, **options)


class DCT(_Trigonometric):
    """The orthonormal discrete cosine transform.

    Parameters
    ----------
    shape : int or tuple of int
    type : {2, 4}
        Type II has a constant atom; type IV is its own inverse.
    axes : int or tuple of int, optional
        The axes to transform; all by default.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.DCT(4)([1.0, 1.0, 1.0, 1.0]).round(12)
    array([2., 0., 0., 0.])
    """

    def __init__(self, shape: ShapeLike, *, type: int = 2, axes: Axes = None) -> None:
        if type not in (2, 4):
            raise ValueError(f"the DCT's type must be 2 or 4, not {type!r}")
        self.type = int(type)
        super().__init__(shape, axes, self.type)

    def _forward(self, x: Array) -> Array:
        return fft.dctn(x, self.type, axes=self.axes, norm="ortho", workers=self._workers())

    def _adjoint(self, y: Array) -> Array:
        return fft.idctn(y, self.type, axes=self.axes, norm="ortho", workers=self._workers())
