"""The one loop over the tiles of an array in memory, be it a whole image or a chunk of one."""

import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from .._core.arrays import Array, Shape
from .._core.tiling import Tile, tiles

Box: TypeAlias = tuple[slice, ...]

_FREE_CHANNELS = 3  # more than these make a tile smaller


class Block(NamedTuple):
    """A part of an image with its margins. Missing entries are NaN. Never write to it."""

    stack: Array  # (channels, *spatial)
    kept: Box  # the part of the spatial axes that is the block's own
    corner: Shape  # of `stack` in the image; negative if its margin wraps around
    image_shape: Shape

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
        return Block(self.stack[:, *tile.outer], tile.kept, corner, self.image_shape)


# Returns a result for the whole of the block's stack; only the kept part is used.
Work: TypeAlias = Callable[[Block], Array]


class Tiling(NamedTuple):
    """How a task wants an image cut. With `wrap`, margins at its edges come from the opposite."""

    most_pixels: int | None  # None if the work makes tiles of its own
    margin: int
    wrap: bool = False

    def pixels_for(self, channels: int) -> int:
        return (self.most_pixels or sys.maxsize) * _FREE_CHANNELS // max(channels, _FREE_CHANNELS)

    def tiles(self, shape: Shape) -> list[Tile]:
        """For a stack of `shape`."""
        return tiles(shape[1:], self.pixels_for(shape[0]), self.margin)


def map_tiles(
    work: Work, block: Block, parts: Iterable[Tile], on_done: Callable[[Tile], object] | None = None
) -> Array:
    """A copy of the block's stack, in which each of `parts` is replaced by its result."""
    result = block.stack.copy("K")
    for tile in parts:
        result[:, *tile.inner] = work(block.part(tile))[:, *tile.kept]
        if on_done is not None:
            on_done(tile)
    return result
