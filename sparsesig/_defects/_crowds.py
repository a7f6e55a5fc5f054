"""Outliers that come in crowds: salt and pepper, dropouts and garbled samples.

Too many touch to be judged one by one. But they strike without regard to the scene or to each
other, whereas a pixel of a stroke or of a clipped highlight has more of its kind beside it.

The thresholds are judgements, tried on ``examples/benchmarks/robustness.py`` and on real captures.
"""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array
from .._core.imaging.samples import known_medians, rounding_step, spread
from ._windows import windows_at

_SUBSAMPLE = 600
_SAMPLE_SIZE = 6000
_FAR = 5.0  # in deviations of the neighbours
_LEAST_SHARE = 0.008  # rarer ones seldom touch, and are found as lone pixels
_AT_ONCE = 1 << 16


class _Survey(NamedTuple):
    """Samples against their neighbours."""

    values: Array
    adjacent: Array
    backgrounds: Array
    deviations: Array


def impulses(image: Array) -> Array | bool:
    """True for the impulses, if there is a crowd of them."""
    if image.size < _SUBSAMPLE or min(image.shape[-2:]) < 5 or not _has_wild_samples(image):
        return False
    marks = np.zeros(image.shape, bool)
    extremes = np.fmin.reduce(image, None), np.fmax.reduce(image, None)
    shares = [_share_stuck_at(image, extreme) for extreme in extremes]
    for extreme, share in zip(extremes, shares, strict=True):
        if any(shares):  # a dark scene hides the pepper that comes with its salt
            marks |= _scattered(image == extreme, share or max(shares))
    if not marks.any():
        marks |= _garbled(image)
    return False if image.ndim == 1 and _recur(marks[:_SAMPLE_SIZE]) else marks


def _recur(marks: Array) -> bool:
    """Whether they come at steady intervals, as the peaks of a cycle do and accidents do not."""
    power = np.abs(np.fft.rfft(marks - marks.mean(), 2 * len(marks))) ** 2
    by_lag = np.fft.irfft(power)[: len(marks) // 4]
    return bool(by_lag[2:].max() > 0.7 * by_lag[0])


def _has_wild_samples(image: Array) -> bool:
    survey = _survey(image, spread(image.size, _SUBSAMPLE))
    return bool(np.mean(_heights(survey) > _FAR) > _LEAST_SHARE / 2)


def _share_stuck_at(image: Array, extreme: float) -> float:
    """How often a sample is at this end of the range although its neighbours are far from it."""
    if np.mean(image == extreme) < _LEAST_SHARE / 4:
        return 0.0
    survey = _survey(image, spread(image.size, _SAMPLE_SIZE), without=extreme)
    distances = np.abs(survey.backgrounds - extreme)
    far = distances > _FAR * survey.deviations
    hit = far & (survey.values == extreme)
    nearly = far & ~hit & (np.abs(survey.values - extreme) < distances / 16)  # the tail of noise
    if hit.sum() < 8 + 3 * nearly.sum():
        return 0.0
    share = hit.sum() / far.sum()
    return share if share < 0.4 and _by_chance(survey.adjacent == extreme, hit, far) else 0.0


def _scattered(stuck: Array, share: float) -> Array:
    """Without the places where more of them gather than chance would bring."""
    from scipy import ndimage, special

    reach = _reach(stuck)
    size = math.prod(2 * r + 1 for r in reach)
    sizes = [1] * (stuck.ndim - len(reach)) + [2 * r + 1 for r in reach]
    others = size * ndimage.uniform_filter(stuck.astype(np.float32), sizes, mode="mirror") - 1
    most = np.argmax(special.bdtrc(np.arange(size), size - 1, share) < 1e-5)
    return stuck & (others < most + 0.5)


def _garbled(image: Array) -> Array | bool:
    """Samples of any value that stand far from their neighbours."""
    survey = _survey(image, spread(image.size, _SAMPLE_SIZE))
    least = float(np.quantile(survey.deviations, 0.25, method="lower"))
    heights = _heights(survey, least)
    wild = heights > _FAR
    if wild.mean() < _LEAST_SHARE:
        return False
    rises = (survey.adjacent - survey.backgrounds[:, None]) / survey.deviations[:, None]
    signs = np.sign(survey.values - survey.backgrounds)[:, None]
    # Speckle and counts have a long tail too, but only upward, and it thins out.
    if np.mean(signs[wild] < 0) < 0.2 and np.median(heights[wild]) < 2 * _FAR:
        return False
    if not _by_chance(signs * rises > _FAR, wild, heights > 0):
        return False
    parts = np.array_split(np.arange(image.size), image.size // _AT_ONCE + 1)
    heights = np.concatenate([_heights(_survey(image, part), least) for part in parts])
    # The more of them there are, the less it takes to believe in one.
    return heights.reshape(image.shape) > 1 + math.sqrt(-2 * math.log(wild.mean()))


def _by_chance(neighbours_hit: Array, hit: Array, judged: Array) -> bool:
    """Whether a sample that is hit has no more such neighbours than any other has."""
    share, beside_hits = hit.sum() / judged.sum(), neighbours_hit[hit]
    usual = min(others.mean(), share) if (others := neighbours_hit[judged & ~hit]).size else 0
    return bool(beside_hits.mean() < 1.2 * usual + 0.03 + 3 * math.sqrt(share / beside_hits.size))


def _reach(image: Array) -> tuple[int, ...]:
    return (12,) if image.ndim == 1 else (2, 2)


def _heights(survey: _Survey, least_deviation: float = 0.0) -> Array:
    return np.abs(survey.values - survey.backgrounds) / survey.deviations.clip(least_deviation)


def _survey(image: Array, places: Array, without: float = math.nan) -> _Survey:
    coordinates = np.transpose(np.unravel_index(places, image.shape))
    windows = windows_at(image, coordinates, _reach(image), fills=False).reshape(len(places), -1)
    middle = windows.shape[1] // 2
    values, others = windows[:, middle], np.delete(windows, middle, axis=1)
    adjacent = windows[:, middle + np.array([-1, 1] if image.ndim == 1 else [-5, -1, 1, 5])]
    others[others == without] = np.nan
    backgrounds = known_medians(others)
    deviations = 1.4826 * known_medians(np.abs(others - backgrounds[:, None]))
    least = rounding_step(values[~np.isnan(values)]) or math.inf
    # Amid clipped samples, the few that are left show neither the background nor its spread.
    clipped = (others == np.fmin.reduce(values)) | (others == np.fmax.reduce(values))
    deviations[np.mean(np.isnan(others) | clipped, axis=1) > 0.5] = np.inf
    return _Survey(values, adjacent, backgrounds, np.maximum(deviations, least))
