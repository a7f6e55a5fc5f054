"""Bounded samples of large arrays."""

import math

import numpy as np

from ..arrays import Array

MEDIAN_SIZE = 0.6745  # of a standard Gaussian variable


def spread(size: int, most: int) -> Array:
    """At most `most` rising flat indices, evenly spread but jittered so as not to alias."""
    if size <= most:
        return np.arange(size)
    strata = np.arange(most)
    return ((strata + strata**2 * math.sqrt(0.5) % 1) * (size / most)).astype(np.intp)


def thinned(array: Array, most: int) -> Array:
    """At most `most` values from all over an array, without those that are missing."""
    values = array[np.unravel_index(spread(array.size, most), array.shape)]
    return values[~np.isnan(values)]


def known_medians(rows: Array) -> Array:
    """The lower median of each row, without its NaN; quicker than NumPy's, and silent."""
    counts = np.sum(~np.isnan(rows), axis=-1, keepdims=True)
    return np.take_along_axis(np.sort(rows), (counts - 1) // 2, -1)[..., 0]


def rounding_step(values: Array) -> float:
    """The usual gap between distinct values: 1 for integers, and next to nothing for floats."""
    gaps = np.diff(np.unique(values).astype(float))
    return float(np.median(gaps)) if gaps.size else 0.0
