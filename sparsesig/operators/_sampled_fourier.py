"""The measurements of magnetic resonance imaging."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from .._core.arrays import Array, as_array, as_mask, in_precision_of, read_only
from .._core.threads import fft_workers, map_threads
from ._base import Operator
from ._fourier import Fourier
from ._spectrum import Spectrum

# Coils go through all steps in groups of this size, which stay in one core's cache.
_GROUP_SAMPLES = 2**15
_ALL = slice(None)


class SampledFourier(Operator):
    """``mask * fftshift(fftn(ifftshift(x), norm="ortho"))``, on the full grid.

    Parameters
    ----------
    mask : array
        True, or not zero, where k-space is sampled. Zero frequency is at ``shape // 2``.
    coil_maps : array of shape (coils, *mask.shape), optional
        Each coil sees the image times its map, and the output gains a first axis of coils.

    Examples
    --------
    >>> import sparsesig as ss
    >>> abs(ss.operators.SampledFourier([0, 1, 1, 0])([1.0, 1.0, 1.0, 1.0]))
    array([0., 0., 2., 0.])
    """

    def __init__(self, mask: ArrayLike, *, coil_maps: ArrayLike | None = None) -> None:
        self.mask = read_only(as_mask(mask, "mask"))
        if not self.mask.any():
            raise ValueError("mask samples nothing: all its entries are zero")
        self.in_shape = self.mask.shape
        self.coil_maps = None if coil_maps is None else read_only(as_array(coil_maps, "coil_maps"))
        self.out_shape = self.in_shape if self.coil_maps is None else self.coil_maps.shape
        if self.coil_maps is not None and self.out_shape[1:] != self.in_shape:
            raise ValueError(
                f"coil_maps has shape {self.out_shape}, but must be one map for each coil, "
                f"of the mask's shape {self.in_shape}"
            )
        self._axes = tuple(range(-self.mask.ndim, 0))
        self._fourier = Fourier(self.out_shape, axes=self._axes)
        self._unshifted_mask = fft.ifftshift(self.mask)
        self._passed = self._unshifted_mask.astype(np.float32)
        self._thinned_axes = [a for a in self._axes if np.diff(self.mask, axis=a).any()] or [-1]
        if self.coil_maps is None:
            self._groups = [_ALL]
        else:
            step = max(1, _GROUP_SAMPLES // self.mask.size)
            self._groups = [slice(i, i + step) for i in range(0, len(self.coil_maps), step)]

    def _forward(self, x: Array) -> Array:
        def measure(coils: slice) -> Array:
            spectrum = self._fourier._forward(fft.ifftshift(self._to_coils(x, coils), self._axes))
            return fft.fftshift(spectrum, self._axes) * self.mask

        return np.concatenate(map_threads(measure, self._groups))

    def _adjoint(self, y: Array) -> Array:
        def share(coils: slice) -> Array:
            images = self._fourier._adjoint(fft.ifftshift(y[coils] * self.mask, self._axes))
            return self._from_coils(fft.fftshift(images, self._axes), coils)

        return reduce(np.add, map_threads(share, self._groups))

    def _normal(self, x: Array) -> Array:
        def share(coils: slice) -> Array:
            # A convolution needs no centring, nor a transform along lines that are sampled whole.
            images = self._to_coils(x, coils)
            options = {"axes": self._thinned_axes, "workers": fft_workers(images.size)}
            spectrum = fft.fftn(images, overwrite_x=images is not x, **options)
            spectrum *= in_precision_of(x, self._passed)
            return self._from_coils(fft.ifftn(spectrum, overwrite_x=True, **options), coils)

        return reduce(np.add, map_threads(share, self._groups))

    def _to_coils(self, x: Array, coils: slice = _ALL) -> Array:
        return x if self.coil_maps is None else x * in_precision_of(x, self.coil_maps[coils])

    def _from_coils(self, images: Array, coils: slice = _ALL) -> Array:
        if self.coil_maps is None:
            return images
        images *= in_precision_of(images, self.coil_maps[coils]).conj()
        return images[0] if len(images) == 1 else images.sum(axis=0)

    def _norm_bound(self) -> float:
        if self.coil_maps is None:
            return 1.0
        return float(np.linalg.norm(self.coil_maps.astype(complex), axis=0).max())

    def _normal_spectrum(self) -> Spectrum | None:
        if self.coil_maps is not None:
            return None
        return Spectrum(self._unshifted_mask.astype(float), self._fourier, real=False)

    def _outer_spectrum(self) -> Spectrum | None:
        return Spectrum(self.mask.astype(float)) if self.coil_maps is None else None
