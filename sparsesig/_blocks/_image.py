"""An array as the tasks see it: settle estimates on a sample, then map work over its blocks."""

import itertools
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape
from .._core.channels import Layout, like_input
from .._core.progress import progress_bar
from .._core.tiling import Tile
from ._sampling import is_informative, spread_windows
from ._tiling import Block, Box, Tiling, Work, map_tiles

FEW = 8


class Image(ABC):
    """A signal, image or volume, whose axes have been told apart."""

    layout: Layout
    shape: Shape  # of the spatial axes

    @property
    @abstractmethod
    def blank(self) -> Array:
        """A stack of the image's shape and working type, for checks. Its values mean nothing."""

    @property
    @abstractmethod
    def sample(self) -> Array:
        """A stack to estimate from. If it has the image's shape, it is the image."""

    @property
    @abstractmethod
    def few_windows(self) -> list[Block]:
        """Parts that are not flat or missing, and small enough to be restored on the spot."""

    def most_detailed_part(self, sides: ArrayLike) -> Block:
        """A part with at most these `sides`, around the one of a few windows with most detail."""
        sides = np.minimum(sides, self.shape)
        windows = self.few_windows
        corner = np.zeros(len(sides), int)
        if windows:
            best = max(windows, key=lambda window: _detail(window.stack))
            middle = np.add(best.corner, np.array(best.stack.shape[1:]) // 2)
            corner = np.clip(middle - sides // 2, 0, self.shape - sides)
        stack = self.part(tuple(map(slice, corner.tolist(), (corner + sides).tolist())))
        return Block.whole(stack)._replace(corner=tuple(corner.tolist()), image_shape=self.shape)

    @abstractmethod
    def part(self, box: Box) -> Array:
        """The stack within a box of the spatial axes, in memory."""

    @abstractmethod
    def is_one_block(self, tiling: Tiling) -> bool:
        """If not, whatever the work would choose anew for each block must be settled first."""

    @abstractmethod
    def map(self, work: Work, tiling: Tiling, label: str, progress: bool = False) -> Array:
        """The results for all blocks, as an array like the user's."""


class MemoryImage(Image):
    def __init__(self, stack: Array, layout: Layout, data: ArrayLike = ()) -> None:
        """Results are masked where the user's `data` is."""
        self._stack, self.layout, self._data = stack, layout, data
        self.shape = self._stack.shape[1:]

    @property
    def blank(self) -> Array:
        return self._stack

    @property
    def sample(self) -> Array:
        return self._stack

    @property
    def few_windows(self) -> list[Block]:
        return few_windows_of(self._stack)

    def part(self, box: Box) -> Array:
        return self._stack[:, *box]

    def is_one_block(self, tiling: Tiling) -> bool:
        return len(tiling.tiles(self._stack.shape)) == 1

    def map(self, work: Work, tiling: Tiling, label: str, progress: bool = False) -> Array:
        block = Block.whole(self._stack)
        if tiling.wrap:
            block = _wrapped(block, tiling.margin)
        parts = tiling.tiles(block.stack.shape)
        with progress_bar(progress, label, len(parts), "tile") as bar:
            result = map_tiles(work, block, parts, bar.update, side_by_side=tiling.side_by_side)
        return like_input(self.layout.from_channels(result[:, *block.kept]), self._data)


def few_windows_of(stack: Array) -> list[Block]:
    whole = Block.whole(stack)
    windows = (window_at(whole, box) for box in spread_windows(stack.shape[1:]))
    return list(itertools.islice((w for w in windows if is_informative(w.stack)), FEW))


def window_at(block: Block, box: Box) -> Block:
    return block.part(Tile(box, box, (slice(None),) * len(box)))


def _detail(stack: Array) -> float:
    """Steps of a few pixels, in which edges count for more than noise does."""
    axis = 1 + int(np.argmax(stack.shape[1:]))
    lines = np.moveaxis(stack, axis, 0)
    return float(np.nansum(np.abs(lines[4:] - lines[:-4]), dtype=float))


def _wrapped(whole: Block, margin: int) -> Block:
    shape = whole.image_shape
    stack = np.pad(whole.stack, [(0, 0)] + [(margin, margin)] * len(shape), "wrap")
    kept = tuple(slice(margin, margin + n) for n in shape)
    return Block(stack, kept, (-margin,) * len(shape), shape)
