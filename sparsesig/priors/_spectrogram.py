"""The prior for sound."""

from functools import partial

from .._core.arrays import Array, Shape
from .._core.checks import as_integer
from ._base import Gaps, Prior, Shrinkage

_SHORTEST = 8


class Spectrogram(Prior):
    """A signal's energy lies in sparse clusters of time and frequency.

    Each coefficient of `sparsesig.operators.ShortTimeFourier` is shrunk by the energy of its
    neighbours in time, and that estimate guides a Wiener filter. It suits speech, music, tones and
    chirps, and is only for signals. The default of `sparsesig.denoise` blends it with `Wavelet`.

    Parameters
    ----------
    length : int, optional
        Of the window, in samples, from 8. By default, windows of 64 to 4,096 samples are blended at
        each time and frequency by Stein's estimate of their risk. A reconstruction has no such
        estimate, and takes the mean of 256 and 1,024.

    References
    ----------
    Kowalski, Siedenburg and Dörfler, "Social sparsity! Neighborhood systems enrich structured
    shrinkage operators", IEEE Transactions on Signal Processing, 2013.

    Ramani, Blu and Unser, "Monte-Carlo SURE: a black-box optimization of regularization parameters
    for general denoising algorithms", IEEE Transactions on Image Processing 17(9), 2008.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> chirp = np.sin(np.arange(4000) ** 2 / 4000)
    >>> noisy = np.random.default_rng(0).normal(chirp, 0.3)
    >>> bool(np.std(ss.priors.Spectrogram()(noisy, 0.3) - chirp) < 0.1)
    True
    """

    _mixes_channels = _is_thread_safe = True

    def __init__(self, length: int | None = None) -> None:
        self.length = None if length is None else as_integer(length, "length", at_least=_SHORTEST)

    def _denoise(self, noisy: Array) -> Array:
        from ._signals import LENGTHS, denoise_signals  # images should not wait for this import

        _require_signal(noisy.shape)
        return denoise_signals(noisy, (self.length,) if self.length else LENGTHS, wavelets=False)

    def _reach(self, ndim: int) -> int:
        return max(super()._reach(ndim), 2 * (self.length or 0) * (ndim == 1))

    def _in_rounds(self, shape: Shape, gaps: Gaps | None) -> Shrinkage:
        from ._signal_rounds import LENGTHS, shrunk_in_windows

        _require_signal(shape)
        return partial(shrunk_in_windows, lengths=(self.length,) if self.length else LENGTHS)

    def __repr__(self) -> str:
        return f"Spectrogram({self.length or ''})"


def _require_signal(shape: Shape) -> None:
    if sum(n > 1 for n in shape[1:]) > 1:
        raise ValueError(
            f"the Spectrogram prior is for signals, but the data has shape {shape[1:]}: "
            "pass channel_axis= if one axis holds channels"
        )
