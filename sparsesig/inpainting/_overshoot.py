"""Check restored peaks against the intact samples, and lower them if they stand too high.

The way in which the values thin out toward a limit says how far they go on beyond it, whatever
bent the signal. That estimate is rough, so it yields to a model that proves more precise on samples
that are hidden from it.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from .._core.arrays import Array

_GROWTHS = np.array([1.1, 1.2, 1.4, 1.7])  # of the count of samples above a level, as it is lowered
_FEWEST = 6  # samples between two such levels
_TRIAL_SAMPLES = 4096
_PRECISE = 0.3  # the model's squared error over the squared excess, at which both count alike


def checked_peaks(
    restore: Callable[[Array, float, float], Array], line: Array, low: float, high: float
) -> Array:
    """``restore(line, low, high)``, of a line that is clipped at those limits."""
    peaks = restore(line, low, high)
    for sign, limit in (1, high), (-1, low):
        if not (is_clipped := line == limit).any():
            continue
        values = sign * line.astype(float)
        restored = float(np.abs(peaks[is_clipped] - limit).mean())
        if (expected := _mean_excess(values, sign * limit)) < restored:
            doubt = _held_out_error(restore, line, sign, low, high) / expected**2 / _PRECISE
            share = (expected / restored) ** (doubt**2 / (1 + doubt**2))
            peaks[is_clipped] = limit + share * (peaks[is_clipped] - limit)
    return peaks


def _mean_excess(values: Array, limit: float) -> float:
    """Beyond the limit, by Pickands' fit of a generalised Pareto tail to the values under it."""
    ranked, count = -np.sort(-values[~np.isnan(values)]), np.count_nonzero(values == limit)
    widest = max(0.75 * len(ranked) / count, 1.04) ** 0.5
    growths = np.maximum(_GROWTHS, 1 + _FEWEST / count).clip(max=widest)
    near, far = np.interp(count * growths ** [[1], [2]], np.arange(len(ranked)) + 0.5, ranked)
    if not (near < limit).all():  # nearly all is clipped, which says nothing
        return np.inf
    ratios = (limit - near) / np.maximum(near - far, 1e-9 * (limit - near))
    shapes = np.clip(np.log(ratios) / np.log(growths), -6, -1e-6)  # no longer than exponential
    means = shapes * (limit - near) / (1 - growths**-shapes) / (1 - shapes)
    return float(np.exp(np.log(means).mean()))


def _held_out_error(
    restore: Callable[[Array, float, float], Array], line: Array, sign: int, low: float, high: float
) -> float:
    """The mean squared error on the highest intact samples of one side, if they are clipped too."""
    limit, size = high if sign > 0 else low, min(_TRIAL_SAMPLES, len(line))
    middle = ndimage.uniform_filter1d(1.0 * (line == limit), size, mode="constant").argmax()
    start = np.clip(middle - size // 2, 0, len(line) - size)
    part = line[start : start + size]
    intact = sign * np.sort(sign * part[(part > low) & (part < high)])[::-1]
    if len(intact) <= 2 * _FEWEST:
        return 0.0
    hidden = np.clip(np.count_nonzero(part == limit) // 2, _FEWEST + 2, len(intact) // 2)
    if intact[hidden] == intact[-1]:  # a signal of two or three levels
        return 0.0
    limits = (low, intact[hidden]) if sign > 0 else (intact[hidden], high)
    errors = restore(part.clip(*limits), *limits) - part
    is_hidden = (sign * (part - intact[hidden]) >= 0) & (part != limit)
    return float(np.mean(errors[is_hidden].astype(float) ** 2))
