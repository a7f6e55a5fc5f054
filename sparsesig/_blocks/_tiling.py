"""The one loop over the tiles of an array in memory, be it a whole image or a chunk of one."""

import math
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from .._core.arrays import Array, Shape
from .._core.threads import map_threads, worker_count
from .._core.tiling import Tile, tiles

Box: TypeAlias = tuple[slice, ...]

_WORKERS_PER_TILE = 4
# In entries: what may be in hand however it is cut, and the most for each team of workers.
_SMALL_WORK, _LARGE_WORK = 1 << 20, 1 << 23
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
    side_by_side: bool = False  # whether the work may run on several threads at once

    def pixels_for(self, channels: int) -> int:
        return (self.most_pixels or sys.maxsize) * _FREE_CHANNELS // max(channels, _FREE_CHANNELS)

    def tiles(self, shape: Shape) -> list[Tile]:
        """For a stack of `shape`."""
        return tiles(shape[1:], self.pixels_for(shape[0]), self.margin)


def map_tiles(
    work: Work,
    block: Block,
    parts: Sequence[Tile],
    on_done: Callable[[], object] | None = None,
    *,
    side_by_side: bool = False,
) -> Array:
    """A copy of the block's stack, in which each of `parts` in turn is replaced by its result."""
    result, lock = block.stack.copy("K"), threading.Lock()
    unwritten, found = deque(enumerate(parts)), dict[int, Array]()

    def run(index: int) -> None:
        found[index] = work(block.part(parts[index]))[:, *parts[index].kept]
        with lock:  # parts may overlap, so their order must not depend on the threads
            while unwritten and unwritten[0][0] in found:
                done, tile = unwritten.popleft()
                result[:, *tile.inner] = found.pop(done)

    at_once = _tiles_at_once(block.stack, parts) if side_by_side else 1
    map_threads(run, range(len(parts)), on_done, at_once=at_once)
    return result


def _tiles_at_once(stack: Array, parts: Sequence[Tile]) -> int:
    """A few keep the workers busy while one is between two kernels. More only take memory."""
    largest = max((stack[:, *tile.outer].size for tile in parts), default=1)
    teams = math.ceil(worker_count() / _WORKERS_PER_TILE)
    few = min(1 + teams, math.ceil(len(parts) / 2), teams * _LARGE_WORK // largest)
    return max(few, _SMALL_WORK // largest, 1)
