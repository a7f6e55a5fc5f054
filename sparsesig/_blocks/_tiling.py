"""Where an array is cut, and what the work on each part gets."""

import itertools
import math
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from .._core.arrays import Array, Shape
from .._core.tiling import ALIGNMENT, Tile, tiles, tiles_between

Box: TypeAlias = tuple[slice, ...]

_FREE_CHANNELS = 3  # more than these make a tile smaller
_LARGEST_CHUNK = 1 << 22  # in pixels
# By the number of axes. Chunks with shorter sides would spend their time in the scheduler.
_SHORTEST_SIDE = {1: 1 << 14, 2: 128, 3: 32}


class Block(NamedTuple):
    """A part of the data with its margins. Missing entries are NaN. Never write to it."""

    stack: Array  # (channels, *spatial); in a window of a film, time is the first of those
    kept: Box  # the part of the spatial axes that is the block's own
    corner: Shape  # of `stack` in the image; negative if its margin wraps around
    image_shape: Shape
    frame: int | None = None  # if the image is one frame of a film

    @classmethod
    def whole(cls, stack: Array) -> "Block":
        shape = stack.shape[1:]
        return cls(stack, tuple(slice(0, n) for n in shape), (0,) * len(shape), shape)

    @property
    def box(self) -> Box:
        """The index of `stack` in any array that is laid over the image's spatial axes."""
        spans = list(zip(self.corner, self.stack.shape[1:], self.image_shape, strict=True))
        if all(0 <= start <= size - n for start, n, size in spans):
            return tuple(slice(start, start + n) for start, n, _ in spans)
        return cast(Box, np.ix_(*(np.arange(at, at + n) % size for at, n, size in spans)))

    def box_in(self, outer: "Block") -> Box:
        spans = zip(self.corner, outer.corner, self.stack.shape[1:], strict=True)
        return tuple(slice(at - origin, at - origin + n) for at, origin, n in spans)

    def part(self, tile: Tile) -> "Block":
        corner = tuple(at + span.start for at, span in zip(self.corner, tile.outer, strict=True))
        return self._replace(stack=self.stack[:, *tile.outer], kept=tile.kept, corner=corner)


# Returns a result for the whole of the block's stack; only the kept part is used.
Work: TypeAlias = Callable[[Block], Array]


class Tiling(NamedTuple):
    """How a task wants its data cut."""

    most_pixels: int | None  # in all frames of a window; None if the work makes tiles of its own
    margin: int
    wrap: bool = False  # whether margins at the edges come from the opposite ones
    side_by_side: bool = False  # whether the work may run on several threads at once
    frames: int = 0  # in a window of a film; with 0, each frame is an image of its own
    frame_margin: int = 0

    def pixels_for(self, channels: int) -> int:
        return (self.most_pixels or sys.maxsize) * _FREE_CHANNELS // max(channels, _FREE_CHANNELS)

    def windows(self, length: int) -> list[Tile]:
        """Runs of frames. A film hardly longer than one is not cut, as margins would cost more."""
        count = max(math.ceil((length - 2 * self.frame_margin) / (self.frames or 1)), 1)
        return tiles_between([[i * length // count for i in range(count + 1)]], self.frame_margin)

    def tiles(
        self, shape: Shape, channels: int, frames: int = 1, chunks: Sequence[Shape] | None = None
    ) -> list[Tile]:
        """The tiles of the spatial axes. They follow a Dask array's `chunks`, if given."""
        most = self.pixels_for(channels) // frames
        if chunks is None:
            return tiles(shape, most, self.margin)
        shortest = max(_SHORTEST_SIDE[len(shape)], _aligned(2 * self.margin + ALIGNMENT - 1))
        cuts = [_cuts_near(sizes, shortest) for sizes in chunks]
        sides = [int(np.diff(along).max()) for along in cuts]
        while math.prod(sides) > min(most, _LARGEST_CHUNK) and max(sides) >= 2 * shortest:
            sides[sides.index(max(sides))] = -(-max(sides) // 2)
        return tiles_between(list(map(_subdivided, cuts, sides)), self.margin)


def _aligned(position: int) -> int:
    return position - position % ALIGNMENT


def _cuts_near(sizes: Shape, shortest: int) -> list[int]:
    """Cuts at the aligned ends of the chunks, at least `shortest` apart."""
    cuts, length = [0], sum(sizes)
    for cut in map(_aligned, itertools.accumulate(sizes)):
        if cuts[-1] + shortest <= cut <= length - shortest // 2:
            cuts.append(cut)
    return [*cuts, length]


def _subdivided(cuts: list[int], longest: int) -> list[int]:
    finer = []
    for start, stop in itertools.pairwise(cuts):
        count = -((start - stop) // longest)
        finer += [start + _aligned(i * (stop - start) // count) for i in range(count)]
    return [*finer, cuts[-1]]
