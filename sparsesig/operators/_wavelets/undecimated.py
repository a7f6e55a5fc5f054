"""The translation-invariant wavelet transform."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array, on_parts
from ..._core.checks import Axes, ShapeLike, as_axes, as_shape
from ..._core.stencil import correlate_periodic
from .._base import Operator
from .._spectrum import Spectrum
from .decimated import band_weights
from .filters import FilterBank


class UndecimatedWavelet(Operator):
    """The periodic wavelet transform without subsampling: a tight frame at any size.

    ``W.H(W(x))`` is ``x``. Bands are stacked on a new first axis: the coarse band, then the details
    from coarse to fine, ``2**len(axes) - 1`` to a level. White noise of level ``sigma`` has level
    ``sigma / 2**(j * len(axes) / 2)`` in the bands of level ``j``, the finest being 1.

    Parameters
    ----------
    shape : int or tuple of int
    wavelet : str or pywt.Wavelet
        Any orthogonal wavelet of PyWavelets.
    level : int, optional
        By default, the deepest at which the filter fits, up to 4.
    axes : int or tuple of int, optional
        The axes to transform; all by default.

    References
    ----------
    Coifman and Donoho, "Translation-invariant de-noising", in Wavelets and Statistics, Springer,
    1995.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.UndecimatedWavelet((61, 46), "db2", level=2)
    <UndecimatedWavelet: (61, 46) -> (7, 61, 46)>
    """

    def __init__(
        self, shape: ShapeLike, wavelet: Any = "db4", *, level: int | None = None, axes: Axes = None
    ) -> None:
        self.in_shape = as_shape(shape)
        self.axes = tuple(sorted(as_axes(axes, len(self.in_shape))))
        filters = FilterBank(wavelet)
        if not filters.orthogonal:
            raise ValueError(
                f"wavelet {filters.name!r} is not orthogonal, so it has no tight frame"
            )
        depth = filters.checked_level(level, min(self.in_shape[axis] for axis in self.axes))
        self.level = min(depth, 4) if level is None else depth
        self._taps = filters.analysis / math.sqrt(2)
        self._shifts = np.arange(filters.length) + 1 - filters.length // 2
        self._per_level = 2 ** len(self.axes) - 1
        self.out_shape = (1 + self.level * self._per_level, *self.in_shape)

    @property
    def bands(self) -> list[tuple[slice, ...]]:
        """An index for each band: the coarse band, then the details from coarse to fine."""
        return [(slice(i, i + 1),) for i in range(self.out_shape[0])]

    def weights(self, *, coarse: float = 0.0, details: ArrayLike = 1.0) -> Array:
        """Weights for a penalty, which broadcast to the coefficients.

        By default the coarse band goes free. `details` is one number, or one per level from coarse
        to fine.
        """
        values = band_weights(coarse, details, self.level, len(self.axes))
        return values.reshape(-1, *(1,) * len(self.in_shape))

    def _forward(self, x: Array) -> Array:
        return on_parts(self._analyse, np.require(x, requirements=["C", "W"]))

    def _adjoint(self, y: Array) -> Array:
        return on_parts(self._synthesise, np.require(y, requirements=["C", "W"]))

    def _normal(self, x: Array) -> Array:
        return x

    def _normal_spectrum(self) -> Spectrum:
        return Spectrum(1.0)

    def _details(self, bands: Array, depth: int) -> Array:
        stop = len(bands) - depth * self._per_level
        return bands[stop - self._per_level : stop]

    def _analyse(self, image: Array) -> Array:
        bands = np.empty(self.out_shape, image.dtype)
        for depth in range(self.level):
            low = np.empty_like(image)
            self._split(image, [low, *self._details(bands, depth)], self.axes, depth)
            image = low
        bands[0] = image
        return bands

    def _synthesise(self, bands: Array) -> Array:
        image = bands[0]
        for depth in reversed(range(self.level)):
            image = self._merge([image, *self._details(bands, depth)], self.axes, depth)
        return image

    def _split(self, image: Array, out: list[Array], axes: tuple[int, ...], depth: int) -> None:
        half = len(out) // 2
        for taps, targets in zip(self._taps, (out[:half], out[half:]), strict=True):
            filtered = targets[0] if half == 1 else np.empty_like(image)
            correlate_periodic(image, axes[0], self._shifts << depth, taps, filtered)
            if half > 1:
                self._split(filtered, targets, axes[1:], depth)

    def _merge(self, bands: list[Array], axes: tuple[int, ...], depth: int) -> Array:
        if not axes:
            return bands[0]
        half, image = len(bands) // 2, np.empty_like(bands[0])
        for side, sources in enumerate((bands[:half], bands[half:])):
            part = self._merge(sources, axes[1:], depth)
            shifts = -self._shifts << depth
            correlate_periodic(part, axes[0], shifts, self._taps[side], image, add=side == 1)
        return image
