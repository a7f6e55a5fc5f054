"""Sparse coefficients in a wavelet frame."""

from typing import TYPE_CHECKING

import numpy as np

from .._core.arrays import Array, Shape
from ._base import Prior

if TYPE_CHECKING:
    from ..operators import UndecimatedWavelet
    from ..penalties import Penalty

_THRESHOLD = 2.5
_LEVEL_RATIO = {1: 0.5, 2: 0.35}  # of the weights of a level and the next finer, by the axes


class Frame(Prior):
    """The L1 norm of translation-invariant wavelet coefficients.

    It is convex, so a reconstruction with it is certified; this is ``method="wavelet"`` there. As a
    denoiser it applies the non-negative garrote, which is cheap and less good than `Wavelet`.
    For a signal, a third of that comes from Haar's wavelet, which keeps steps sharp.

    References
    ----------
    Coifman and Donoho, "Translation-invariant de-noising", in Wavelets and Statistics, Springer,
    1995.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> wave = np.sin(np.arange(512) / 30)
    >>> noisy = np.random.default_rng(0).normal(wave, 0.3)
    >>> bool(np.std(ss.priors.Frame()(noisy, 0.3) - wave) < 0.1)
    True
    """

    _mixes_channels = True

    def _denoise(self, noisy: Array) -> Array:
        frame = _frame(noisy.shape, 0)
        if len(frame.axes) > 1:
            return _garrote(frame, noisy)
        steps = type(frame)(noisy.shape, "haar", level=frame.level, axes=frame.axes)
        return (2 * _garrote(frame, noisy) + _garrote(steps, noisy)) / 3

    def _penalty(
        self, shape: Shape, channel_axis: int | None, lam: float, nonnegative: bool
    ) -> "Penalty":
        from ..penalties import L1, Analysis  # the other priors should not wait for this import

        frame = _frame(shape, channel_axis)
        weights = _weights(frame, _LEVEL_RATIO[min(len(frame.axes), 2)])
        return Analysis(L1(lam, weights=weights), frame, nonnegative=nonnegative)


def _garrote(frame: "UndecimatedWavelet", noisy: Array) -> Array:
    per_level = 0.5 ** (len(frame.axes) / 2)  # the noise's fall from one level to the next
    limits = ((_THRESHOLD * per_level * _weights(frame, per_level)) ** 2).astype(noisy.dtype)
    bands = frame._forward(noisy)
    bands *= 1 - limits / np.maximum(bands**2, np.maximum(limits, 1e-35))
    return frame._adjoint(bands)


def _frame(shape: Shape, channel_axis: int | None) -> "UndecimatedWavelet":
    from ..operators import UndecimatedWavelet  # the first denoising should not wait for these

    space = [axis for axis in range(len(shape)) if axis != channel_axis]
    axes = [axis for axis in space if shape[axis] > 1] or space[:1]
    deepest = (min(shape[axis] for axis in axes) - 1).bit_length()
    wavelet, level = ("sym4", 5) if len(axes) == 1 else ("haar", 2)
    return UndecimatedWavelet(shape, wavelet, level=min(level, deepest), axes=axes)


def _weights(frame: "UndecimatedWavelet", ratio: float) -> Array:
    """1 on the finest level, times `ratio` for each coarser, and 0 on the coarse band."""
    if not frame.level:
        return frame.weights()
    return frame.weights(details=ratio ** np.arange(frame.level)[::-1])
