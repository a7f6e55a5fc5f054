"""A bounded part of a large stack: evenly spaced runs along each axis, set side by side."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array, Shape
from .._fitted.pictures import SIDE

_LARGEST_WHOLE = 1 << 21  # samples of a channel
# Numbers and lengths of runs. There are as many as cells, so few cells lie across a seam.
_OF_SIGNAL, _OF_IMAGE, _OF_PLANE, _OF_DEPTH = (576, 2048), (24, 48), (10, 48), (6, 5)


class Excerpt(NamedTuple):
    stack: Array
    places: list[Array]  # for each spatial axis, the indices that were kept
    shape: Shape  # of a whole channel


def is_read_whole(stack: Array) -> bool:
    return bool(stack[0].size <= _LARGEST_WHOLE)


def excerpt_of(stack: Array) -> Excerpt:
    """From (channels, *spatial). A small stack is its own excerpt."""
    shape = stack.shape[1:]
    if is_read_whole(stack):
        return Excerpt(stack, [np.arange(n) for n in shape], shape)
    runs = [_OF_DEPTH] * len(shape)
    if len(shape) > 1 and min(shape[-2:]) >= SIDE:
        runs[-2:] = [_OF_IMAGE if math.prod(shape[:-2]) < 6 else _OF_PLANE] * 2
    else:
        runs[int(np.argmax(shape))] = _OF_SIGNAL
    places = [_indices(n, *run) for n, run in zip(shape, runs, strict=True)]
    return Excerpt(np.array([channel[np.ix_(*places)] for channel in stack]), places, shape)


def _indices(size: int, count: int, length: int) -> Array:
    if size <= count * length:
        return np.arange(size)
    period = math.gcd(length, SIDE)  # keeps the phase of a colour mosaic, and of a JPEG's blocks
    starts = np.linspace(0, size - length, count).astype(int) // period * period
    return (starts[:, None] + np.arange(length)).ravel()
