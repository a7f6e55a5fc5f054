"""The surroundings of chosen samples."""

import math
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.imaging.samples import known_medians, spread


def windows_at(image: Array, places: Array, reach: tuple[int, ...], fills: bool = True) -> Array:
    """Mirrored windows in the last axes, around rows of coordinates.

    Gaps, and the mirror images of the middle sample, take the window's median if it `fills`.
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
    if fills and (gaps := np.isnan(flat)).any():
        flat = np.where(gaps, known_medians(flat)[:, None], flat)
    return flat.reshape(windows.shape)


def typical_step(image: Array) -> float:
    """The median difference of neighbours that differ: about the noise, or one count."""
    starts = np.unravel_index(spread(image.size, 4000), image.shape)
    beside = (*starts[:-1], np.abs(starts[-1] - 1))
    halves = np.abs(image[starts] / 2 - image[beside] / 2)
    return 2 * float(np.median(halves[halves > 0])) if np.any(halves > 0) else 0.0
