"""The noise of a signal, as the floor of its spectrogram: what each band keeps at quiet times.

The thresholds are judgements, tried on ``examples/benchmarks/robustness.py`` and on real captures.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from .._core.arrays import Array
from ._sampling import spread, thinned

_MOST_FRAMES = 600
_FEWEST_FRAMES = 24
_LEAST_PASSBAND = 10  # bands; a power law falls to a quarter in fewer
_LEAST_FALL = 2.5
_MOST_SHARE = 0.7  # of the record's variance; more than that is the signal itself


def white_floor(record: Array) -> float | None:
    """A bound on the variance of white noise that tones, chirps and cycles do not raise."""
    length = min(1 << max(len(record) // 6, 1).bit_length() - 1, 512)
    if length < 32 or len(power := _spectrogram(record, np.kaiser(length, 10))) < 4:
        return None
    return float(np.quantile(np.median(power, axis=0), 0.4) / math.log(2))


def filtered_floor(record: Array) -> Array | None:
    """Variances from zero frequency to the highest, if the noise has passed a low-pass filter."""
    for length in 64, 128, 256, 512, 1024:
        window = np.hanning(length + 2)[1:-1]
        if len(record) < length or len(power := _spectrogram(record, window)) < _FEWEST_FRAMES:
            return None
        quiet, usual = np.quantile(power, [0.2, 0.5], axis=0)
        floor = _smoothed(quiet / -math.log(0.8))
        low, top = np.median(floor[1:5]), np.array_split(floor[len(floor) // 2 :], 2)
        if not low > _LEAST_FALL * np.median(top[1]):
            return None
        passband = int(np.argmax(np.append(floor[1:], 0) < low / 4)) + 1
        if passband < _LEAST_PASSBAND:
            continue
        # The power of Gaussian noise is exponential; that of a tone is steadier, of events less so.
        scatter = np.median(usual[1:passband] / quiet[1:passband]) * math.log(0.8) / math.log(0.5)
        levels_off = 0.45 < np.median(floor[passband // 3 : 2 * passband // 3]) / low < 1.6
        stands_on_white = np.median(top[0]) < 1.5 * np.median(top[1]) > low / 100
        if not (0.75 < scatter < 1.4 and levels_off) or stands_on_white:
            return None
        floor = np.minimum(floor, np.median(floor[1 : passband // 2]))
        is_minor = floor.mean() < _MOST_SHARE * thinned(record, 1 << 14).var()
        return np.append(floor[1], floor) if is_minor else None
    return None


def _spectrogram(record: Array, window: Array) -> Array:
    """Powers as (frames, bands), from the first band above zero. White noise gives its variance."""
    frames = sliding_window_view(record, len(window))[:: len(window) // 2]
    frames = frames[spread(len(frames), _MOST_FRAMES)].astype(float)
    frames = frames[np.ptp(frames, axis=1) > 0]
    frames -= frames.mean(axis=1, keepdims=True)
    return np.abs(fft.rfft(frames * window)[:, 1:-1]) ** 2 / np.sum(window**2)


def _smoothed(floor: Array) -> Array:
    """A running median, which passes over the lines of steady tones."""
    return np.median(sliding_window_view(np.pad(floor, 3, "reflect"), 7), axis=1)
