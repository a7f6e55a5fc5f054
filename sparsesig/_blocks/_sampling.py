"""Windows spread over an array, at places that depend on its shape and not on its chunks."""

import itertools
import math

import numpy as np

from .._core.arrays import Array, Shape
from ._tiling import Box

_WINDOW_PIXELS = 1 << 15
_MOST_WINDOWS = 1024


def window_shape(shape: Shape) -> Shape:
    """Sides that are cut are powers of two, so the blocks of a JPEG line up in a mosaic."""
    sides = list(shape)
    while math.prod(sides) > _WINDOW_PIXELS:
        longest = max(sides)
        sides[sides.index(longest)] = 1 << (longest - 1).bit_length() - 1
    return tuple(sides)


def spread_windows(shape: Shape) -> list[Box]:
    """Windows that do not overlap, in an order of which every beginning covers `shape` evenly."""
    sides = window_shape(shape)
    counts = np.array(shape) // sides
    # Steps of incommensurate lengths along the axes never fall into a pattern.
    steps = np.sqrt([2, 3, 5][: len(shape)]) if len(shape) != 2 else 1.324718 ** -np.arange(1, 3)
    places = (0.5 + np.arange(_MOST_WINDOWS)[:, None] * steps) % 1
    cells = dict.fromkeys(map(tuple, (places * counts).astype(int).tolist()))
    return [
        tuple(slice(i * side, (i + 1) * side) for i, side in zip(cell, sides, strict=True))
        for cell in cells
    ]


def is_informative(window: Array) -> bool:
    """Padding and missing regions say nothing about the noise or the contrast."""
    flat = window.reshape(len(window), -1)
    return bool(np.any(np.fmax.reduce(flat, axis=1) > np.fmin.reduce(flat, axis=1)))


def mosaic(windows: list[Array], shape: Shape) -> Array:
    """Lay windows of (channels, *spatial) end to end, along an axis on which they were cut."""
    is_whole = (side == n for side, n in zip(windows[0].shape[1:], shape, strict=True))
    axis = len(list(itertools.takewhile(bool, is_whole))) % len(shape)
    return np.concatenate(windows, axis=1 + axis)
