"""The levels of a wavelet transform, planned once so that a call does little besides filtering."""

import itertools
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, Shape, aligned_empty
from .._core.threads import run_in_ranges
from ._wavelet_kernels import (
    analyse_all_levels,
    analyse_planes,
    synthesise_all_levels,
    synthesise_planes,
)

_SMALLEST_THREADED = 500_000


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
        self._is_small = self._is_planar and math.prod(self._shape) < _SMALLEST_THREADED
        self._final_corner = _corner(shapes[-1])
        numbers = np.arange(math.prod(self._shape[:-2])).reshape(self._shape[:-2])
        self._levels = []
        for shape, low in itertools.pairwise(shapes):
            stack, planes = shape[:-2], numbers[_corner(shape[:-2])].flatten()
            image, coarse = (len(planes), *shape[-2:]), (len(planes), *low[-2:])
            self._levels.append(
                _Level(stack, image, coarse, planes, _corner(stack + low[-2:]), low)
            )

    def analyse(self, filters: Array, image: Array) -> Array:
        taps = filters.reshape(2, -1, 2).transpose(1, 0, 2).astype(image.dtype, order="C")
        if self._is_small:
            return analyse_all_levels(image.reshape(self._shape), taps, len(self._levels))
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

    def synthesise(self, filters: Array, packed: Array) -> Array:
        taps = filters.reshape(2, -1, 2)[:, ::-1].transpose(1, 2, 0).astype(packed.dtype, order="C")
        packed, as_planes = packed.reshape(self._shape), packed.reshape(-1, *self._shape[-2:])
        if self._is_small:
            return synthesise_all_levels(packed, taps, len(self._levels))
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
