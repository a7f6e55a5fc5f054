"""Convolution with a point-spread function."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from .._core.arrays import Array, Shape, as_array, read_only
from .._core.checks import Axes, ShapeLike, as_axes, as_choice, as_shape
from ._base import Operator
from ._convolution import cheapest_convolution
from ._fourier import DCT, Fourier
from ._spectrum import Spectrum

_PAD_MODES = {"reflect": "symmetric", "periodic": "wrap", "zero": "constant", "valid": None}


class Blur(Operator):
    """Convolution with `psf`, centred as in ``scipy.ndimage.convolve``.

    It is evaluated directly, one axis at a time or by FFT, whichever costs least.

    Parameters
    ----------
    shape : int or tuple of int
    psf : array
        Any real or complex kernel, with one axis for each of `axes`. It is not normalised.
    boundary : {"reflect", "periodic", "zero", "valid"}
        What lies beyond the edge. "reflect" repeats the edge sample (``d c b a | a b c d``).
        "valid" assumes nothing, and returns only the samples that need no neighbour outside.
    axes : int or tuple of int, optional
        The axes that `psf` spans; all by default.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.Blur(4, [1.0, 2.0, 3.0], boundary="zero")([0.0, 1.0, 0.0, 0.0])
    array([1., 2., 3., 0.])
    """

    def __init__(
        self, shape: ShapeLike, psf: ArrayLike, *, boundary: str = "reflect", axes: Axes = None
    ) -> None:
        self.in_shape = as_shape(shape)
        self.boundary = as_choice(boundary, "boundary", _PAD_MODES)
        self.axes = as_axes(axes, len(self.in_shape))
        psf = as_array(psf, "psf")
        if psf.ndim != len(self.axes):
            raise ValueError(
                f"psf has shape {psf.shape}, but {len(self.axes)} axes of shape {self.in_shape} "
                "are blurred: say which it spans with axes="
            )
        self.psf = read_only(psf.astype(np.result_type(psf, float)))
        expanded = self.psf.reshape(psf.shape + (1,) * (len(self.in_shape) - psf.ndim))
        self._kernel: Array = np.moveaxis(expanded, range(psf.ndim), self.axes)
        extents: Shape = self._kernel.shape
        if boundary == "valid":
            self._margins: list[tuple[int, int]] = [(0, 0)] * len(extents)
        else:
            self._margins = [((m - 1) // 2, m // 2) for m in extents]
        padded = tuple(n + sum(m) for n, m in zip(self.in_shape, self._margins, strict=True))
        self._padded_shape = padded
        self.out_shape = tuple(n - m + 1 for n, m in zip(padded, extents, strict=True))
        if min(self.out_shape) < 1:
            raise ValueError(
                f"psf has shape {psf.shape}, so boundary='valid' leaves nothing of {self.in_shape}"
            )
        self._convolution = cheapest_convolution(padded, self._kernel)

    def _forward(self, x: Array) -> Array:
        return self._convolution.valid(np.require(self._padded(x), requirements=["C", "W"]))

    def _adjoint(self, y: Array) -> Array:
        return self._folded(self._convolution.valid_adjoint(y))

    def _padded(self, x: Array) -> Array:
        mode = _PAD_MODES[self.boundary]
        return np.pad(x, self._margins, mode) if mode else x  # type: ignore[call-overload]

    def _folded(self, result: Array) -> Array:
        """The adjoint of `_padded`. It writes to its argument."""
        for axis, (before, _) in enumerate(self._margins):
            folded = _fold(result.swapaxes(0, axis), before, self.in_shape[axis], self.boundary)
            result = folded.swapaxes(0, axis)
        return np.ascontiguousarray(result)

    def _norm_bound(self) -> float:
        if (exact := super()._norm_bound()) is not None:
            return exact
        if self.boundary == "reflect":
            # Reflection counts edge samples more than once, so bound by row and column sums.
            magnitudes = Blur(self.in_shape, np.abs(self.psf), axes=self.axes)
            column_sum = magnitudes._adjoint(np.ones(self.out_shape)).max()
            return math.sqrt(np.abs(self.psf).sum() * column_sum)
        if self.psf.dtype.kind != "c" and self.psf.min() >= 0:
            return float(self.psf.sum())
        # The operator is a block of this circulant matrix.
        sizes = [
            self.in_shape[axis] + m - 1 for axis, m in zip(self.axes, self.psf.shape, strict=True)
        ]
        return float(np.abs(fft.fftn(self.psf, [fft.next_fast_len(n) for n in sizes])).max())

    def _normal_spectrum(self) -> Spectrum | None:
        if self.boundary == "periodic":
            return self._nearby_spectrum()
        if self.boundary == "reflect" and self.psf.dtype.kind != "c" and _is_symmetric(self.psf):
            return Spectrum(self._power(2), DCT(self.in_shape, axes=self.axes))
        return None

    _outer_spectrum = _normal_spectrum

    def _nearby_spectrum(self) -> Spectrum:
        return self._periodic_spectrum

    @cached_property
    def _periodic_spectrum(self) -> Spectrum:
        basis = Fourier(self.out_shape, axes=self.axes)
        return Spectrum(self._power(1), basis, real=self.psf.dtype.kind != "c")

    def _power(self, periods: int) -> Array:
        """The squared frequency response on a cycle of `periods` times the array's length."""
        response = self._kernel
        for axis in self.axes:
            size, taps = self.out_shape[axis], np.moveaxis(response, axis, -1)
            wrapped = np.zeros((*taps.shape[:-1], periods * size), taps.dtype)
            for start in range(0, taps.shape[-1], periods * size):
                part = taps[..., start : start + periods * size]
                wrapped[..., : part.shape[-1]] += part
            response = np.moveaxis(fft.fft(wrapped, overwrite_x=True)[..., :size], -1, axis)
        parts = np.ascontiguousarray(response)[..., None].view(float)
        parts *= parts
        return parts[..., 0] + parts[..., 1]


def unit_psf(value: ArrayLike, ndim: int) -> Array:
    """A user's ``psf=``, scaled to a sum of 1."""
    psf = as_array(value, "psf", real=True).astype(float)
    if psf.ndim != ndim:
        raise ValueError(
            f"psf has shape {psf.shape}, but data has {ndim} axes besides any channel_axis"
        )
    if not psf.sum() > 1e-6 * np.abs(psf).sum():
        raise ValueError(f"psf must have a positive sum, but its sum is {psf.sum():g}")
    return psf / psf.sum()


def _fold(padded: Array, before: int, size: int, boundary: str) -> Array:
    """The adjoint of padding the first axis: add each margin to where it came from, in place."""
    core = padded[before : before + size]
    if boundary in ("reflect", "periodic"):
        for copy in range(-before // size, -((before - len(padded)) // size)):
            start = before + copy * size
            first, last = max(start, 0), min(start + size, len(padded))
            target = core[::-1] if boundary == "reflect" and copy % 2 else core
            if copy != 0:
                target[first - start : last - start] += padded[first:last]
    return core


def _is_symmetric(psf: Array) -> bool:
    tolerance = 1e-14 * np.abs(psf).max()
    return all(
        psf.shape[axis] % 2 and np.abs(psf - np.flip(psf, axis)).max() <= tolerance
        for axis in range(psf.ndim)
    )
