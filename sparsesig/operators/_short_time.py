"""The short-time Fourier transform."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from .._core.arrays import Array
from .._core.checks import ShapeLike, as_axis, as_integer, as_shape
from ._base import Operator
from ._spectrum import Spectrum


class ShortTimeFourier(Operator):
    """Spectra of overlapping windows of a signal: a tight frame at any length.

    ``S.H(S(x))`` is ``x``, and the coefficients have the energy of the signal. The transformed axis
    is replaced by two, frames and then frequencies, which are in the order of `numpy.fft.fftfreq`.
    The signal is taken to be zero beyond its ends, and every frame that touches it is kept. White
    noise of level ``sigma`` has level ``sigma * sqrt(hop / length)`` in a frame inside the signal.

    Parameters
    ----------
    shape : int or tuple of int
    length : int
        Of the window, in samples. It is also the number of frequencies.
    hop : int, optional
        The step from one frame to the next, at most `length`. By default it is a quarter of that.
    axis : int
        The axis of time.

    Attributes
    ----------
    window : ndarray
        Hann's window, scaled so that the frame is tight. If `hop` is over a third of `length`, or
        does not divide it, that changes its shape too.
    times : ndarray
        The middle of each frame, in samples.
    frequencies : ndarray
        In cycles per sample.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> S = ss.operators.ShortTimeFourier(1001, 64)
    >>> S
    <ShortTimeFourier: (1001,) -> (66, 64)>
    >>> tone = np.exp(2j * np.pi * 0.25 * np.arange(1001))
    >>> float(S.frequencies[np.abs(S(tone))[30].argmax()])
    0.25
    >>> np.allclose(S.H(S(tone)), tone)
    True
    """

    def __init__(
        self, shape: ShapeLike, length: int = 512, *, hop: int | None = None, axis: int = -1
    ) -> None:
        self.in_shape = as_shape(shape)
        self.axis = as_axis(axis, len(self.in_shape), "axis")
        self.length = as_integer(length, "length")
        self.hop = max(self.length // 4, 1) if hop is None else as_integer(hop, "hop")
        if self.hop > self.length:
            raise ValueError(f"hop must be at most length, {self.length}, but it is {hop}")
        self._frames = Frames(self.in_shape[self.axis], self.length, self.hop)
        before, after = self.in_shape[: self.axis], self.in_shape[self.axis + 1 :]
        self.out_shape = (*before, self._frames.count, self.length, *after)

    @property
    def window(self) -> Array:
        return self._frames.window.copy()

    @property
    def times(self) -> Array:
        return self._frames.starts + (self.length - 1) / 2

    @property
    def frequencies(self) -> Array:
        return fft.fftfreq(self.length)

    def _forward(self, x: Array) -> Array:
        spectra = fft.fft(self._frames.cut(np.moveaxis(x, self.axis, -1)), norm="ortho")
        return np.ascontiguousarray(np.moveaxis(spectra, (-2, -1), (self.axis, self.axis + 1)))

    def _adjoint(self, y: Array) -> Array:
        frames = fft.ifft(np.moveaxis(y, (self.axis, self.axis + 1), (-2, -1)), norm="ortho")
        return np.ascontiguousarray(np.moveaxis(self._frames.added(frames), -1, self.axis))

    def _normal(self, x: Array) -> Array:
        return x

    def _normal_spectrum(self) -> Spectrum:
        return Spectrum(1.0)


class Frames:
    """Windowed frames along the last axis, whose squared windows sum to 1 at every sample."""

    def __init__(self, size: int, length: int, hop: int) -> None:
        self.size, self.length, self.hop = size, length, hop
        self._lead = (length - 1) // hop * hop
        self.count = -(-(size + self._lead) // hop)
        hann = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
        phases = np.arange(length) % hop
        self.window = hann / np.sqrt(np.bincount(phases, hann**2))[phases]

    @property
    def starts(self) -> Array:
        return np.arange(self.count) * self.hop - self._lead

    def cut(self, signals: Array) -> Array:
        padded = np.zeros(
            (*signals.shape[:-1], (self.count - 1) * self.hop + self.length), signals.dtype
        )
        padded[..., self._lead : self._lead + self.size] = signals
        frames = sliding_window_view(padded, self.length, -1)[..., :: self.hop, :]
        return frames * self.window.astype(signals.real.dtype)

    def added(self, frames: Array) -> Array:
        """The adjoint of `cut`, and its inverse. It overwrites `frames`."""
        frames *= self.window.astype(frames.real.dtype)
        batch = frames.shape[:-2]
        hops = np.zeros((*batch, self.count + self._lead // self.hop, self.hop), frames.dtype)
        for shift, start in enumerate(range(0, self.length, self.hop)):
            part = frames[..., start : start + self.hop]
            hops[..., shift : shift + self.count, : part.shape[-1]] += part
        return hops.reshape(*batch, -1)[..., self._lead : self._lead + self.size]

    def spectra(self, signals: Array) -> Array:
        """The half that real signals need, scaled so that white noise keeps its level."""
        return fft.rfft(self.cut(signals * self.hop**-0.5), overwrite_x=True)

    def signals(self, spectra: Array) -> Array:
        """The inverse of `spectra`."""
        return self.added(fft.irfft(spectra, self.length)) * self.hop**0.5
