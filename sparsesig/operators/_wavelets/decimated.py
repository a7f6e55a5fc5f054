"""The critically sampled wavelet transform."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array, all_finite, as_array, as_floats, on_parts, require_finite
from ..._core.checks import Axes, ShapeLike, as_axes, as_nonnegative, as_shape
from .._base import Operator
from .._spectrum import Spectrum
from .filters import FilterBank
from .pyramid import Pyramid, analysis_taps, synthesis_taps


class Wavelet(Operator):
    """The periodized discrete wavelet transform, with its coefficients packed in one array.

    Where ``2**level`` divides the shape, the output is that of ``pywt.coeffs_to_array``. At an odd
    length the last sample joins the low band unfiltered, so the output always has the input's
    shape, and an orthogonal wavelet gives an orthonormal transform at any size.

    Parameters
    ----------
    shape : int or tuple of int
    wavelet : str or pywt.Wavelet
        Any orthogonal or biorthogonal wavelet of PyWavelets.
    level : int, optional
        By default, the deepest at which the filter fits the coarse band.
    axes : int or tuple of int, optional
        The axes to transform; all by default.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> W = ss.operators.Wavelet((61, 46), "bior4.4", level=2)
    >>> image = np.random.default_rng(0).random((61, 46))
    >>> np.allclose(W.inverse(W(image)), image)
    True
    """

    def __init__(
        self, shape: ShapeLike, wavelet: Any = "db4", *, level: int | None = None, axes: Axes = None
    ) -> None:
        self.in_shape = self.out_shape = as_shape(shape)
        self.axes = tuple(sorted(as_axes(axes, len(self.in_shape))))
        self._filters = FilterBank(wavelet)
        sizes = tuple(self.in_shape[axis] for axis in self.axes)
        self.level = self._filters.checked_level(level, min(sizes))
        self._sizes = [tuple(-(-n >> depth) for n in sizes) for depth in range(self.level + 1)]
        others = tuple(axis for axis in range(len(self.in_shape)) if axis not in self.axes)
        self._order = others + self.axes
        self._original_order = tuple(map(self._order.index, range(len(self._order))))
        self._is_reordered = self._order != tuple(range(len(self._order)))
        batch = math.prod(self.in_shape[axis] for axis in others)
        self._pyramid = Pyramid(batch, self._sizes)
        self._coarse_band = self.bands[0]
        self._forward_taps = _by_precision(analysis_taps(self._filters.analysis))
        self._adjoint_taps = _by_precision(synthesis_taps(self._filters.analysis))
        self._inverse_taps = _by_precision(synthesis_taps(self._filters.synthesis))

    def __call__(self, x: ArrayLike) -> Array:
        x = as_floats(x, "the input of Wavelet", shape=self.in_shape)
        coefficients = self._forward(x)
        # Any NaN or infinity reaches the coarse band, which saves a pass over all of x.
        if not all_finite(coefficients[self._coarse_band].flatten()):
            require_finite(x, "the input of Wavelet")
        return coefficients

    def inverse(self, coefficients: ArrayLike) -> Array:
        """The array with these coefficients. For an orthogonal wavelet this is ``W.H``."""
        coefficients = as_array(coefficients, "coefficients", shape=self.out_shape)
        return self._apply(self._pyramid.synthesise, self._inverse_taps, coefficients)

    @property
    def bands(self) -> list[tuple[slice, ...]]:
        """An index for each band: the coarse band, then the details from coarse to fine."""
        edges = [[slice(0, n) for n in self._sizes[-1]]]
        for low, whole in itertools.pairwise(reversed(self._sizes)):
            halves = [(slice(0, m), slice(m, n)) for m, n in zip(low, whole, strict=True)]
            edges += map(list, list(itertools.product(*halves))[1:])
        by_axis = [dict(zip(self.axes, band, strict=True)) for band in edges]
        return [
            tuple(band.get(i, slice(None)) for i in range(len(self._order))) for band in by_axis
        ]

    def weights(self, *, coarse: float = 0.0, details: ArrayLike = 1.0) -> Array:
        """A weight per coefficient for a penalty; by default the coarse band goes free.

        `details` is one number, or one per level from coarse to fine.
        """
        result = np.empty(self.out_shape)
        values = band_weights(coarse, details, self.level, len(self.axes))
        for band, value in zip(self.bands, values, strict=True):
            result[band] = value
        return result

    def _forward(self, x: Array) -> Array:
        return self._apply(self._pyramid.analyse, self._forward_taps, x)

    def _adjoint(self, y: Array) -> Array:
        return self._apply(self._pyramid.synthesise, self._adjoint_taps, y)

    def _normal_spectrum(self) -> Spectrum | None:
        return Spectrum(1.0) if self._filters.orthogonal else None

    _outer_spectrum = _normal_spectrum

    def _apply(
        self, direction: Callable[[Array, Array], Array], taps: dict[str, Array], x: Array
    ) -> Array:
        if self.level == 0:
            return x.copy()
        arranged = x.transpose(self._order) if self._is_reordered else x
        if not arranged.flags.carray:
            arranged = arranged.copy()
        transform = partial(direction, taps[x.dtype.char.lower()])
        result = on_parts(transform, arranged).reshape(arranged.shape)
        return result.transpose(self._original_order).copy() if self._is_reordered else result


def _by_precision(taps: Array) -> dict[str, Array]:
    """Keyed by a type's letter, which is the same in capitals for its complex twin."""
    return {letter: taps.astype(letter) for letter in "fd"}


def band_weights(coarse: float, details: ArrayLike, level: int, ndim: int) -> Array:
    """One weight per band, in the order of `Wavelet.bands`."""
    given = as_array(details, "details", real=True)
    if given.shape not in ((), (level,)) or given.min() < 0:
        raise ValueError(f"details must be one non-negative number or {level}, not {given}")
    per_band = np.repeat(np.broadcast_to(given, level), 2**ndim - 1)
    return np.append(as_nonnegative(coarse, "coarse"), per_band)
