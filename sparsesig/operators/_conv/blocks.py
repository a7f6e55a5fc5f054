"""Overlapping blocks of an image, each small enough to be transformed in the cache.

If a block and an atom are laid out alike and flattened, their correlation as vectors holds their
correlation as arrays wherever the atom is inside the block. So one FFT serves any number of axes.
"""

import itertools
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array, Shape
from ..._core.threads import run_in_ranges
from .fft import SHORTEST, Transform

Window = tuple[slice, ...]

_LENGTH_IN_CACHE = 2**14


class OverlapSave(NamedTuple):
    """Each gives `steps` pixels of an image of `shape`, from `sides` pixels of a padded one."""

    shape: Shape
    steps: Shape
    sides: Shape
    length: int  # of a transform

    def flat(self, parts: Array) -> Array:
        """One or two arrays, in the corner of a block of zeros, as a complex vector."""
        vector = np.zeros((2, self.length), parts.dtype)
        self._corner(vector, parts.shape)[:] = parts
        return vector

    def crop(self, vector: Array, out: Array) -> None:
        out[:] = self._corner(vector, out.shape)

    def run(
        self, fill: Callable[[Transform, Window, Window], None], dtype: np.dtype[Any], work: int
    ) -> None:
        """Call `fill` with each block of the image, and the part of a padded one that it needs."""
        spans = [
            [(slice(i, i + step), slice(i, i + side)) for i in range(0, n, step)]
            for n, step, side in zip(self.shape, self.steps, self.sides, strict=True)
        ]
        blocks = list(itertools.product(*spans))

        def fill_range(start: int, stop: int) -> None:
            transform = Transform(self.length, dtype)
            for block in blocks[start:stop]:
                fill(transform, *zip(*block, strict=True))

        run_in_ranges(fill_range, len(blocks), work)

    def _corner(self, vector: Array, shape: Shape) -> Array:
        block = vector[:, : math.prod(self.sides)].reshape(-1, *self.sides)
        return block[*map(slice, shape)]


@lru_cache(maxsize=64)
def blocks_for(shape: Shape, size: Shape) -> OverlapSave:
    """The cheapest cut of an image for atoms of `size`. Longer transforms cost more per sample."""
    overlaps, counts = np.subtract(size, 1), np.ones(len(shape), int)
    best, least = None, math.inf
    while True:
        steps = -(-np.array(shape) // counts)
        sides = (steps + overlaps).tolist()
        length = max(1 << (math.prod(sides) - 1).bit_length(), SHORTEST)
        if (cost := counts.prod() * length**1.35) < least:
            best, least = OverlapSave(shape, tuple(steps.tolist()), tuple(sides), length), cost
        if length <= _LENGTH_IN_CACHE or np.all(steps <= size):
            assert best is not None
            return best
        counts[np.argmax(steps / size)] += 1
