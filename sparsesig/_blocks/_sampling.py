"""The one sampler: windows spread over an array, by its shape and never by its chunks."""

import itertools
import math

import numpy as np

from .._core.arrays import Array, Shape
from ._tiling import Box

_WINDOW_PIXELS = 1 << 15
_MOST_WINDOWS = 1024
# Steps of incommensurate lengths along the axes never fall into a pattern.
_STEPS = np.array([1.324718**-1, 1.324718**-2, math.sqrt(2), math.sqrt(3)])


def window_shape(shape: Shape, most: int = _WINDOW_PIXELS) -> Shape:
    """A shape of at most `most` pixels. Shortened sides are powers of two, to keep JPEG's grid."""
    sides = list(shape)
    while math.prod(sides) > most:
        longest = max(sides)
        sides[sides.index(longest)] = 1 << (longest - 1).bit_length() - 1
    return tuple(sides)


def spread_windows(shape: Shape, sides: Shape | None = None) -> list[Box]:
    """Windows that do not overlap, in an order of which every beginning covers `shape` evenly."""
    sides = sides or window_shape(shape)
    places = (0.5 + np.arange(_MOST_WINDOWS)[:, None] * _STEPS[: len(shape)]) % 1
    cells = dict.fromkeys(map(tuple, (places * (np.array(shape) // sides)).astype(int).tolist()))
    return [
        tuple(slice(i * side, (i + 1) * side) for i, side in zip(cell, sides, strict=True))
        for cell in cells
    ]


def spread_frames(count: int, most: float) -> list[int]:
    """Evenly spread indices, from the first frame to the last."""
    return [round(t) for t in np.linspace(0, count - 1, min(count, math.ceil(most))).tolist()]


def is_informative(window: Array) -> bool:
    """Whether any channel varies. Flat or missing regions say nothing about the noise."""
    flat = window.reshape(len(window), -1)
    return bool(np.any(np.fmax.reduce(flat, axis=1) > np.fmin.reduce(flat, axis=1)))


def mosaic(windows: list[Array], shape: Shape) -> Array:
    """Lay windows of (channels, *spatial) end to end, along an axis on which they were cut."""
    is_whole = (side == n for side, n in zip(windows[0].shape[1:], shape, strict=True))
    axis = len(list(itertools.takewhile(bool, is_whole))) % len(shape)
    return np.concatenate(windows, axis=1 + axis)


def as_planes(clips: list[Array]) -> Array:
    """Runs of frames as one stack of at most three spatial axes. No plane straddles two frames.

    Signals are laid end to end.
    """
    frames = np.concatenate(clips, axis=1)
    if frames.ndim == 3:
        return frames.reshape(len(frames), -1)
    return frames.reshape(len(frames), -1, *frames.shape[3:]) if frames.ndim > 4 else frames
