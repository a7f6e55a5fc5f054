"""Bounded samples of large arrays."""

import math
from typing import Any

import numpy as np

from .._core.arrays import Array


def spread(size: int, most: int) -> Array:
    """At most `most` flat places, in order, that fall into step with no row or pattern."""
    if size <= most:
        return np.arange(size)
    strata = np.arange(most)
    return ((strata + strata**2 * math.sqrt(0.5) % 1) * (size / most)).astype(np.intp)


def thinned(array: Array, most: int) -> Array:
    """At most `most` values from all over an array, without those that are missing."""
    values = array[np.unravel_index(spread(array.size, most), array.shape)]
    return values[~np.isnan(values)]


def windows_at(image: Array, places: Array, reach: tuple[int, ...]) -> Array:
    """Mirrored windows in the last axes, around rows of coordinates.

    Gaps, and the mirror images of the middle sample, take the window's median.
    """
    index, first = [], image.ndim - len(reach)
    for axis, n in enumerate(image.shape):
        along = places[:, axis].reshape(-1, *[1] * len(reach))
        if axis >= first:
            r = reach[axis - first]
            along = along + np.arange(-r, r + 1).reshape(-1, *[1] * (image.ndim - 1 - axis))
            along = n - 1 - np.abs(along % (2 * n - 2) - (n - 1))
        index.append(along)
    windows = image[*index].astype(float)
    planar = range(-min(len(reach), 2), 0)
    own = [index[axis] == places[:, axis].reshape(-1, *[1] * len(reach)) for axis in planar]
    echoes = np.broadcast_to(own[0] & own[-1], windows.shape).copy()
    middle: Any = (..., *reach[-2:])
    echoes[middle] = False
    windows[echoes] = np.nan
    flat = windows.reshape(len(places), math.prod(windows.shape[1:]))
    if (gaps := np.isnan(flat)).any():
        flat = np.where(gaps, known_medians(flat)[:, None], flat)
    return flat.reshape(windows.shape)


def known_medians(rows: Array) -> Array:
    """The lower median of each row, without its NaN; quicker than NumPy's, and silent."""
    counts = np.sum(~np.isnan(rows), axis=-1, keepdims=True)
    return np.take_along_axis(np.sort(rows), (counts - 1) // 2, -1)[..., 0]


def rounding_step(values: Array) -> float:
    """The usual gap between distinct values: 1 for integers, and next to nothing for floats."""
    gaps = np.diff(np.unique(values).astype(float))
    return float(np.median(gaps)) if gaps.size else 0.0
