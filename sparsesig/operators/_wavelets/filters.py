"""What both wavelet transforms take from PyWavelets: filters, and how deep they can go."""

from typing import Any

import numpy as np
import pywt

from ..._core.arrays import Array
from ..._core.checks import as_integer

# PyWavelets tabulates some symlets to 11 digits; the discrete Meyer filter is good to 2.
_FILTER_ACCURACY = 1e-9


class FilterBank:
    """A wavelet's filters as (low, high) rows, ordered for correlation."""

    def __init__(self, wavelet: Any) -> None:
        if not isinstance(wavelet, pywt.Wavelet):
            if not isinstance(wavelet, str) or wavelet not in pywt.wavelist(kind="discrete"):
                raise ValueError(
                    f"unknown wavelet {wavelet!r}: choose one of pywt.wavelist(kind='discrete'), "
                    "such as 'haar', 'db4', 'sym8', 'coif2' or 'bior4.4'"
                )
            wavelet = pywt.Wavelet(wavelet)
        self.name: str = wavelet.name
        self.analysis: Array = np.array([wavelet.dec_lo[::-1], wavelet.dec_hi[::-1]])
        self.synthesis: Array = np.array([wavelet.rec_lo, wavelet.rec_hi])
        self.length: int = self.analysis.shape[1]
        if not self._reconstructs():
            raise ValueError(
                f"wavelet {self.name!r} has no exact inverse; 'sym20' or 'coif10' is as smooth"
            )
        self.orthogonal = bool(np.abs(self.analysis - self.synthesis).max() < _FILTER_ACCURACY)

    def _reconstructs(self) -> bool:
        response = sum(map(np.convolve, self.analysis[:, ::-1], self.synthesis), np.zeros(1))
        response[self.length - 1] -= 2
        return self.length % 2 == 0 and bool(np.abs(response).max() < _FILTER_ACCURACY)

    def checked_level(self, level: int | None, shortest: int) -> int:
        """`level`, or by default the deepest at which the filter still fits the coarse band."""
        deepest = (shortest - 1).bit_length()
        if level is None:
            return min(deepest, max(1, pywt.dwt_max_level(shortest, self.length)))
        if as_integer(level, "level", at_least=0) > deepest:
            raise ValueError(
                f"level {level} is too deep: an axis of length {shortest} allows at most {deepest}"
            )
        return int(level)
