"""What a trace shows before any event is sought."""

import math

import numpy as np
from scipy import fft, ndimage

from .._core.arrays import Array
from ..noise import estimate_noise
from ..noise._internal import first_difference_noise

_EXCERPT = 2**15
_WHITE = 1.2  # the ratio of the levels that first and second differences give
_LONE = 6
_SKEWED = 5.0  # standard errors
_DETAIL = 200  # samples on each side, whose median is the level without events
_SEGMENT = 128
_CLIFF = 60  # a fall in power within an octave; a pulse with a rise gives 16 at most


def excerpt(trace: Array, least: float = 0) -> Array:
    """The liveliest stretch of a long trace, which is enough to estimate from."""
    parts = np.array_split(trace, math.ceil(len(trace) / max(_EXCERPT, 2 * least)))
    lag = len(parts[0]) // 500 + 1
    liveliness = [(np.nansum((p[lag:] - p[:-lag]) ** 2), np.sum(p == p)) for p in parts]
    return parts[liveliness.index(max(liveliness))].astype(float)


def noise_level(trace: Array, is_slow: bool) -> float:
    """If a slow pulse leaves the differences white, they tell it, in a fraction of the time."""
    known = excerpt(trace[trace == trace])
    first, second = (first_difference_noise([np.diff(known, n)]) for n in (0, 1))
    if is_slow and first < _WHITE * second / math.sqrt(3):
        return second / math.sqrt(3)
    return estimate_noise(known).sigma


def oversampling(trace: Array) -> int:
    """The step between samples with independent noise, if `trace` was interpolated or smoothed."""
    segments = trace[: len(trace) // _SEGMENT * _SEGMENT].reshape(-1, _SEGMENT)
    if not len(segments := segments[~np.isnan(segments).any(axis=1)]):
        return 1
    centred = segments - segments.mean(axis=1, keepdims=True)
    power = np.mean(np.abs(fft.rfft(centred * np.hanning(_SEGMENT))) ** 2, axis=0)
    # The least power so far, which passes over hum and other tones.
    floor = np.minimum.accumulate(power[1:])
    frequencies = np.arange(4, _SEGMENT // 4 + 1)
    cliffs = frequencies[floor[frequencies - 1] > _CLIFF * floor[2 * frequencies - 1]]
    if not len(cliffs):
        return 1
    edge = 1 + np.argmax(floor < floor[cliffs[0] - 1] / 4)
    return max(math.floor(_SEGMENT / 2 / edge + 0.5), 1)


def direction(trace: Array) -> int:
    """-1 if the events clearly point down: the trace then falls fast, and its dips outweigh."""
    known = excerpt(trace[trace == trace])
    lags = [lag for lag in (1, 3, 9, 27) if 8 * lag < len(known)]
    if min((_skew(known[lag:] - known[:-lag], lag) for lag in lags), default=0) > -_SKEWED:
        return 1
    size = min(_DETAIL, len(known) // 4)
    detail = (known - ndimage.median_filter(known, 2 * size + 1))[size:-size]
    return -1 if _skew(detail, 2) < -_SKEWED else 1


def _skew(values: Array, run: int) -> float:
    """In standard errors, for values that stay alike over a `run` of samples."""
    scores = (values - values.mean()) / (values.std() or 1)
    return float(np.mean(scores**2 * scores)) * math.sqrt(len(values) / (6 * run))


def is_silent(trace: Array, decay: float) -> bool:
    """Whether neither one event stands out of the noise, nor many faint ones make it smoother."""
    known, size = trace[trace == trace], math.ceil(decay)
    detail = known - ndimage.uniform_filter1d(known, 8 * size + 32)
    if not (energy := detail @ detail):
        return True
    smoothness = detail[1:] @ detail[:-1] / energy * math.sqrt(len(detail))
    strongest = ndimage.uniform_filter1d(detail, size, mode="constant").max()
    strongest *= math.sqrt(size * len(detail) / energy)
    return bool(smoothness < 3 and strongest < 0.5 + math.sqrt(2 * math.log(len(detail))))


def lone_samples(trace: Array) -> Array:
    """Where the trace jumps far and is back at the next sample, which no pulse does."""
    before, after = np.append(trace[1], trace[:-1]), np.append(trace[1:], trace[-2])
    across = np.abs(after - before)
    usual = np.median(known) if len(known := across[across == across]) else 0
    return np.abs(trace - (before + after) / 2) > _LONE * np.maximum(across, usual)
