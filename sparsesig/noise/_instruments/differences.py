"""Noise levels from differences of neighbours, for scenes made of smooth objects.

They need no flat region, so they hold however crowded the objects are."""

import math
from collections.abc import Iterable

import numpy as np

from ..._core.arrays import Array
from ..._core.imaging.samples import MEDIAN_SIZE
from .._model import NoiseModel

_FOURTH = np.array([1, -4, 6, -4, 1]) / math.sqrt(70)
_FEWEST_DIFFERENCES = 400
_FEWEST_IN_BIN = 100


def first_difference_noise(images: Iterable[Array]) -> float:
    """From one difference along every axis, of images that are NaN where they do not count."""
    finest = [np.zeros(1)]
    for values in images:
        for axis in np.flatnonzero(np.array(values.shape) > 1):
            values = np.diff(values, axis=axis) / math.sqrt(2)
        finest.append(np.abs(values[~np.isnan(values)]))
    sizes = np.concatenate(finest)
    # Where few photons arrive, most differences are zero and the rest are a step or two.
    steps = np.minimum(sizes, 2 * sizes[sizes > 0].min(initial=sizes.max()))
    unit = steps.max() or 1.0
    least = unit * math.sqrt(np.mean((steps / unit) ** 2))
    return float(max(np.median(sizes) / MEDIAN_SIZE, least))


def fourth_difference_noise(frame: Array, spot: Array, *, counts: bool) -> float | None:
    """The level, or for `counts` its ratio to Poisson's, of a frame of spots like `spot`.

    It is None if the frame is too small, or if spots so narrow would reach the differences.
    """
    differences = _filtered(frame, _FOURTH)
    # Flat and clipped regions hold no noise, and so would hide it.
    usable = np.abs(differences) > 1e-12 * np.nanmax(np.abs(frame))
    if counts:
        differences = differences / np.sqrt(_filtered(frame, _FOURTH**2) + 3 / 8)
    if np.count_nonzero(usable) < _FEWEST_DIFFERENCES:
        return None
    level = float(np.median(np.abs(differences[usable]))) / MEDIAN_SIZE
    leak = np.linalg.norm(_filtered(np.pad(spot, 4), _FOURTH)) / np.linalg.norm(spot)
    signal = np.nanstd(np.sqrt(frame) * 2 if counts else frame)
    return level if leak * signal < 0.4 * level else None


def shot_noise(images: Iterable[Array]) -> NoiseModel | None:
    """Variance against brightness, from fourth differences, or None if they are too few.

    Bins are by value as well as by count, since bright pixels may be few. Sharp objects only add to
    a bin, so the gain is a low one of the slopes that lead to the bins from the darkest.
    """
    pairs = np.hstack([np.zeros((2, 0)), *(_sizes_and_means(image) for image in images)])
    sizes, means = pairs[:, np.argsort(pairs[1])]
    if len(means) < _FEWEST_DIFFERENCES:
        return None
    by_value = np.searchsorted(means, np.linspace(means[0], means[-_FEWEST_IN_BIN], 9))
    ends = [len(means) // 8]
    for end in sorted({*by_value, *(len(means) * np.arange(2, 9) // 8)}):
        if end - ends[-1] >= _FEWEST_IN_BIN:
            ends.append(end)
    bins = list(map(slice, [0, *ends], ends))
    levels = np.array([np.median(means[part]) for part in bins])
    variances = np.array([np.median(sizes[part]) / MEDIAN_SIZE for part in bins]) ** 2
    # A median of n of these overlapping differences gives the variance to about 5 / sqrt(n).
    shares = 5 / np.sqrt(np.diff([0, *ends]))
    errors = shares * variances
    rises, runs = (variances - variances[0])[1:], (levels - levels[0])[1:]
    doubts, gain = np.hypot(errors[1:], errors[0]), 0.0
    chance = variances[0] * np.hypot(shares[1:], shares[0])
    if np.any((rises > 4 * chance) & (runs > 0)):
        weights = (runs / np.maximum(doubts, 1e-6 * doubts.max())) ** 2
        slopes = np.divide(rises, runs, out=np.zeros_like(runs), where=runs > 0)
        gain = max(float(np.quantile(slopes, 0.4, weights=weights, method="inverted_cdf")), 0.0)
    middle = np.searchsorted(ends, len(means) // 2) + 1
    offset = float(np.median((variances - gain * levels)[:middle]))
    return NoiseModel(gain=gain, offset=offset, intensity=float(np.median(means)))


def _sizes_and_means(image: Array) -> Array:
    sizes, means = np.abs(_filtered(image, _FOURTH)), _filtered(image, _FOURTH**2)
    usable = (sizes > 1e-12 * np.abs(means)) & (max(image.shape) > len(_FOURTH))
    return np.array([sizes[usable], means[usable]])


def _filtered(frame: Array, stencil: Array) -> Array:
    """Correlate every axis that is long enough, leaving out the borders."""
    from scipy import ndimage  # denoising should not wait for this import

    margin = len(stencil) // 2
    for axis in np.flatnonzero(np.array(frame.shape) > 2 * margin):
        frame = ndimage.correlate1d(frame, stencil, axis)
        frame = frame[(slice(None),) * axis + (slice(margin, -margin),)]
    return frame
