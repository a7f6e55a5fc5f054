"""Half-size images, in which a patch sees frequencies that are too low for it at full size."""

import math

import numpy as np

from .._core.arrays import Array, Shape
from .shapes import fits_patches, is_solid

# Only the lower third of a half-size image's frequencies are better known from it. Of 1, 2, 4 and
# 6, this did best on scikit-image's photographs.
_SMOOTHINGS = 4


def pyramid(stack: Array, most: int) -> list[Array]:
    """`stack` and up to `most` halvings, in each of which white noise keeps its level."""
    levels = [stack]
    while len(levels) <= most and fits_patches(_half_of(levels[-1].shape)[1:]):
        levels.append(_halved(levels[-1]))
    return levels


def merged(noises: list[Array]) -> Array:
    """The noise found at full size, with the low frequencies of that found at each smaller one."""
    noise, *coarser = noises
    if not coarser:
        return noise
    axes = _halved_axes(noise.shape)
    change = (merged(coarser) - _halved(noise)) * np.float32(math.sqrt(0.5) ** len(axes))
    for axis in axes * _SMOOTHINGS:
        change = _smoothed(change, axis)
    for axis in axes[::-1]:
        change = _doubled(change, axis, noise.shape[axis])
    return np.add(change, noise, out=change)


def _halved_axes(shape: Shape) -> Shape:
    return tuple(range(1 if is_solid(shape[1:]) else len(shape) - 2, len(shape)))


def _half_of(shape: Shape) -> Shape:
    return tuple(n // 2 if axis in _halved_axes(shape) else n for axis, n in enumerate(shape))


def _halved(stack: Array) -> Array:
    axes = _halved_axes(stack.shape)
    for axis in axes:
        lines = stack.swapaxes(0, axis)
        stack = (lines[:-1:2] + lines[1::2]).swapaxes(0, axis)
    return np.multiply(stack, math.sqrt(0.5) ** len(axes), order="C")


def _smoothed(stack: Array, axis: int) -> Array:
    """By (1, 2, 1) / 4, with the edges repeated."""
    lines = stack.swapaxes(0, axis)
    flow = (lines[1:] - lines[:-1]) * np.float32(0.25)
    lines[:-1] += flow
    lines[1:] -= flow
    return stack


def _doubled(stack: Array, axis: int, length: int) -> Array:
    """By linear interpolation, with the edges repeated."""
    result = np.empty((*stack.shape[:axis], length, *stack.shape[axis + 1 :]), stack.dtype)
    lines, out = stack.swapaxes(0, axis), result.swapaxes(0, axis)
    step, last = (lines[1:] - lines[:-1]) * np.float32(0.25), 2 * len(lines) - 1
    out[0], out[last:] = lines[0], lines[-1]
    np.add(lines[:-1], step, out=out[1:last:2])
    np.subtract(lines[1:], step, out=out[2:last:2])
    return result
