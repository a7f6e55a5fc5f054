"""The surroundings of chosen samples."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.arrays import Array
from .._core.imaging.samples import known_medians, spread


def windows_at(image: Array, places: Array, reach: tuple[int, ...], fills: bool = True) -> Array:
    """Mirrored windows in the last axes, around rows of coordinates.

    Gaps, and the mirror images of the middle sample, take the window's median if it `fills`.
    """
    first, sides = image.ndim - len(reach), [2 * r + 1 for r in reach]
    corners = places - (0, 0, 0, *reach)[-image.ndim :]
    is_inside = np.all((corners >= 0) & (places + (places - corners) < image.shape), axis=1)
    windows = np.empty((len(places), *sides))
    if is_inside.any():
        views = sliding_window_view(image, sides, tuple(range(first, image.ndim)))
        windows[is_inside] = views[*corners[is_inside].T]
    if not is_inside.all():
        windows[~is_inside] = _mirrored(image, places[~is_inside], reach)
    flat = windows.reshape(len(places), math.prod(sides))
    if fills and (has_gaps := np.isnan(flat).any(axis=1)).any():
        rows = flat[has_gaps]
        flat[has_gaps] = np.where(np.isnan(rows), known_medians(rows)[:, None], rows)
    return windows


def _mirrored(image: Array, places: Array, reach: tuple[int, ...]) -> Array:
    index, first = [], image.ndim - len(reach)
    for axis, n in enumerate(image.shape):
        along = places[:, axis].reshape(-1, *[1] * len(reach))
        if axis >= first:
            r = reach[axis - first]
            along = along + np.arange(-r, r + 1).reshape(-1, *[1] * (image.ndim - 1 - axis))
            along = n - 1 - np.abs(along % (2 * n - 2) - (n - 1))
        index.append(along)
    planar = range(-min(len(reach), 2), 0)
    own = [index[axis] == places[:, axis].reshape(-1, *[1] * len(reach)) for axis in planar]
    echoes = own[0] & own[-1]
    middle: Any = (..., *reach[-2:])
    echoes[middle] = False
    return np.where(echoes, np.nan, image[*index])


def typical_step(image: Array) -> float:
    """The median difference of neighbours that differ: about the noise, or one count."""
    starts = np.unravel_index(spread(image.size, 4000), image.shape)
    beside = (*starts[:-1], np.abs(starts[-1] - 1))
    halves = np.abs(image[starts] / 2 - image[beside] / 2)
    return 2 * float(np.median(halves[halves > 0])) if np.any(halves > 0) else 0.0
