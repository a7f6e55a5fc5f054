"""The levels of a wavelet transform, planned once so that a call does little besides filtering."""

import itertools
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array, Shape, aligned_empty
from ..._core.threads import run_in_ranges
from .kernels import analyse_planes, synthesise_planes


class _Level(NamedTuple):
    """Shapes as stacks of planes, where `stack` is the batch and any axes before the last two."""

    stack: Shape
    image: Shape
    coarse: Shape
    planes: Array  # where each plane lies in the packed array
    coarse_corner: tuple[slice, ...]
    low_shape: Shape  # what the next level transforms


class Pyramid:
    """Transforms the last axes of `batch` real arrays, which have `sizes` from fine to coarse."""

    def __init__(self, batch: int, sizes: list[Shape]) -> None:
        shapes = [(batch, *(1,) * (len(size) == 1), *size) for size in sizes]  # a signal is one row
        self._shape = shapes[0]
        self._is_planar = len(self._shape) == 3
        self._final_corner = _corner(shapes[-1])
        numbers = np.arange(math.prod(self._shape[:-2])).reshape(self._shape[:-2])
        self._levels = []
        for shape, low in itertools.pairwise(shapes):
            stack, planes = shape[:-2], numbers[_corner(shape[:-2])].flatten()
            image, coarse = (len(planes), *shape[-2:]), (len(planes), *low[-2:])
            self._levels.append(
                _Level(stack, image, coarse, planes, _corner(stack + low[-2:]), low)
            )

    def analyse(self, taps: Array, image: Array) -> Array:
        packed = aligned_empty(self._shape, image.dtype)
        as_planes = packed.reshape(-1, *self._shape[-2:])
        for level in self._levels:
            for axis in range(1, len(level.stack)):
                image, source = np.empty_like(image), image
                _along_axis(analyse_planes, source, image, taps, level.stack, axis)
            coarse = aligned_empty(level.coarse, image.dtype)
            _on_planes(analyse_planes, image.reshape(level.image), as_planes, coarse, taps, level)
            image = coarse
            if not self._is_planar:
                packed[level.coarse_corner] = coarse.reshape(level.stack + level.coarse[1:])
                image = packed[_corner(level.low_shape)].copy()
        packed[self._final_corner] = image
        return packed

    def synthesise(self, taps: Array, packed: Array) -> Array:
        packed, as_planes = packed.reshape(self._shape), packed.reshape(-1, *self._shape[-2:])
        image = packed[self._final_corner].copy()
        for level in reversed(self._levels):
            coarse = image
            if not self._is_planar:
                coarse = packed[level.coarse_corner].copy()
                coarse[_corner(level.low_shape)] = image.reshape(level.low_shape)
                coarse = coarse.reshape(level.coarse)
            image = aligned_empty(level.image, packed.dtype)
            _on_planes(synthesise_planes, image, as_planes, coarse, taps, level)
            for axis in range(1, len(level.stack)):
                image, source = np.empty_like(image), image
                _along_axis(synthesise_planes, image, source, taps, level.stack, axis)
        return image


def analysis_taps(filters: Array) -> Array:
    """A 2x2 matrix for each pair of taps, from even and odd samples to the low and high band."""
    return filters.reshape(2, -1, 2).transpose(1, 0, 2).copy()


def synthesis_taps(filters: Array) -> Array:
    """The transposes of the analysis taps, in reverse order."""
    return analysis_taps(filters)[::-1].transpose(0, 2, 1).copy()


def _on_planes(
    kernel: Any, image: Array, packed: Array, coarse: Array, taps: Array, level: _Level
) -> None:
    run = partial(kernel, image, packed, level.planes, coarse, taps, True)
    run_in_ranges(run, level.coarse[0] * level.coarse[1], image.size * taps.size)


def _along_axis(
    kernel: Any, image: Array, packed: Array, taps: Array, stack: Shape, axis: int
) -> None:
    shape = (math.prod(stack[:axis]), stack[axis], -1)
    image, packed = image.reshape(shape), packed.reshape(shape)
    run = partial(kernel, image, packed, np.arange(len(image)), packed, taps, False)
    run_in_ranges(run, len(image) * ((shape[1] + 1) // 2), image.size * taps.size / 2)


def _corner(shape: Shape) -> tuple[slice, ...]:
    return tuple(slice(0, n) for n in shape)
