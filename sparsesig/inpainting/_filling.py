"""Inpainting with everything settled: tiles that follow the damage, and wide holes first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from types import EllipsisType

import numpy as np
from scipy import ndimage

from .._blocks import Block, Data, Tiling, Work, damaged_tiles, map_tiles, with_more_context
from .._core.arrays import Array
from .._core.channels import in_any_channel
from .._core.findings import report
from .._core.imaging.gaps import fill_smoothly, has_hole
from .._core.warnings import InputWarning
from .._defects import filler, without_filler
from ..noise import NoiseModel
from ..noise._internal import noise_at
from ..operators import Identity
from ..priors import LowRank
from ..reconstruction._internal import (
    DataTerm,
    Restoration,
    Uncertainty,
    from_half_size,
    has_wide_hole,
)
from ..separation._internal import filled_from_other_channels
from ._fading import faded
from ._texture import with_texture

# By the number of spatial axes.
_LONGEST_CONTEXT = {1: 512, 2: 64, 3: 24}
_TILE_PIXELS = {1: 1 << 11, 2: 1 << 18, 3: 1 << 21}
_CHUNK_MARGINS = {1: 4096, 2: 128, 3: 32}  # a Dask array's holes are not known in advance
_NEAR, _LONGEST_BRIDGE = 9, 32
_SEARCHED_WHOLE, _SEARCHED_MARGIN = 1 << 22, 64  # for filler, in pixels


@dataclass(frozen=True)
class Filling:
    restore: Restoration
    model: NoiseModel
    progress: bool = False

    @property
    def is_noisy(self) -> bool:
        return self.model.sigma > 0 or self.model.signal_dependent

    def of(self, image: Data, progress: bool, texture: bool) -> Array:
        filled = replace(self, progress=progress).filled
        work = partial(around_filler, filled, is_local=not self.is_noisy)
        if texture:
            work = partial(with_texture, work, self.is_noisy or self.model.outliers, progress)
        return image.map(work, Tiling(None, _CHUNK_MARGINS[len(image.shape)]), "inpaint")

    def settled(self, data: Data) -> "Filling":
        """With one weight for all tiles or frames, if the prior has one to fit."""

        def terms() -> Iterator[DataTerm]:
            is_whole = not data.is_film and data.is_one_block(self._tiling(len(data.shape)))
            for block in data.windows if is_whole else data.few_windows:
                yield self._term(block._replace(stack=without_filler(block.stack)))

        return replace(self, restore=self.restore.settled(terms())) if self.is_noisy else self

    def _tiling(self, ndim: int) -> Tiling:
        margin = min(self.restore.prior._reach(ndim), _LONGEST_CONTEXT[ndim])
        return Tiling(_TILE_PIXELS[ndim], margin)

    def filled(self, block: Block) -> Array:
        missing, tiling = np.isnan(block.stack), self._tiling(block.stack.ndim - 1)
        wanted = np.zeros(missing.shape[1:], bool)
        wanted[block.kept] = self.is_noisy or in_any_channel(missing[:, *block.kept])
        if not wanted.any():
            return block.stack
        widest = _CHUNK_MARGINS[wanted.ndim]
        if wanted.shape != block.image_shape and has_hole(~in_any_channel(~missing), widest):
            seen, done = f"a hole is wider than {widest} samples", "a seam may show between chunks"
            report("gaps", seen, done, warning=InputWarning)
        parts = damaged_tiles(wanted, tiling.margin, tiling.pixels_for(len(missing)))
        work = partial(self._filled_tile, _start_in_holes(block.stack), block)
        is_safe = self.restore.prior._is_thread_safe
        filled = map_tiles(work, block, parts, "inpaint", self.progress, side_by_side=is_safe)
        if wanted.ndim == 1 and isinstance(self.restore.prior, LowRank):
            filled = faded(filled, missing)
        plain = Filling(Restoration(LowRank()), NoiseModel())
        return filled_from_other_channels(
            block.stack, filled, lambda rest: plain.filled(Block.whole(rest))
        )

    def _filled_tile(self, starts: Array | None, whole: Block, block: Block) -> Array:
        missing, start = np.isnan(block.stack), None
        if starts is not None and has_wide_hole(missing):
            start = starts[:, *block.box_in(whole)]
            start = fill_smoothly(start, np.isnan(start))
            if missing.all():
                return start
        filled = self.restore(self._term(block), start)
        return filled if self.is_noisy else np.where(missing, filled, block.stack)

    def _term(self, block: Block) -> DataTerm:
        noise = Uncertainty.of_stack(noise_at(self.model, block), block.stack.ndim)
        return DataTerm(Identity(block.stack.shape), block.stack, noise, 0)


def around_filler(work: Work, block: Block, is_local: bool = False) -> Array:
    """Filler has no say in a fill, and stays as it is. A gap that lies in padding is padding.

    Work that `is_local` reads only around the gaps, so a large block is searched only there.
    """
    stack = block.stack
    boxes = _boxes_around_gaps(stack) if is_local else [(...,)]
    finds = [(box, found) for box in boxes if (found := filler(stack[box])).any()]
    if not finds:
        return work(block)
    without = stack.copy()
    for box, found in finds:
        gaps = np.isnan(stack[box])
        scene = fill_smoothly(stack[box], gaps | found)
        # Where no gap is near, a rough value for the filler does as well as none, and costs less.
        is_near = ndimage.maximum_filter(gaps, (1, *[_NEAR] * (stack.ndim - 1)))
        np.copyto(without[box], np.where(is_near, np.nan, scene), where=found)
    filled = work(block._replace(stack=without)).copy()
    for box, found in finds:
        padded = np.array([_continued(*pair) for pair in zip(stack[box], found, strict=True)])
        np.copyto(filled[box], padded, where=~np.isnan(padded))
    return filled


def _boxes_around_gaps(stack: Array) -> list[tuple[EllipsisType | slice, ...]]:
    """Or the whole, if that costs little more, or if a mark such as -9999 could reach far."""
    if stack[0].size <= _SEARCHED_WHOLE or filler(stack, regions=False).any():
        return [(...,)]
    parts = damaged_tiles(in_any_channel(np.isnan(stack)), _SEARCHED_MARGIN, _SEARCHED_WHOLE // 16)
    if sum(stack[0][tile.outer].size for tile in parts) > stack[0].size / 2:
        return [(...,)]
    return [(..., *tile.outer) for tile in parts]


def _continued(image: Array, marks: Array) -> Array:
    """The filler, carried on through the gaps that it encloses; and NaN elsewhere."""
    result, known = np.where(marks, image, np.nan), ~np.isnan(image)
    scene = image[known & ~marks]
    # A gap may hide padding of a plausible shade, but is never filled with a mark like -9999.
    if (
        not marks.any()
        or not (marks := marks & (abs(image / 2 - scene.mean() / 2) < 2 * np.ptp(scene))).any()
    ):
        return result
    shades, is_enclosed, last = np.where(marks, image, np.nan), ~known, result
    for axis in range(image.ndim)[-2:]:
        size = image.shape[axis]
        places = np.arange(size).reshape(-1, *[1] * (image.ndim - 1 - axis))
        before = np.maximum.accumulate(np.where(known, places, -1), axis)
        after = np.flip(
            np.minimum.accumulate(np.flip(np.where(known, places, size), axis), axis), axis
        )
        first, second = (
            np.take_along_axis(shades, at.clip(0, size - 1), axis) for at in (before, after)
        )
        np.copyto(result, first, where=(first == second) & (after - before <= _LONGEST_BRIDGE))
        is_enclosed = (
            is_enclosed & (~np.isnan(first) | (before < 0)) & (~np.isnan(second) | (after == size))
        )
        last = np.fmax(last, np.fmax(first, second))
    return np.where(is_enclosed, last, result)


def _start_in_holes(stack: Array) -> Array | None:
    """A first fill around each wide hole. It is not left to the tiles, as a hole may span many."""
    if not has_wide_hole(missing := np.isnan(stack)):
        return None
    coarse = Filling(Restoration(LowRank()), NoiseModel())
    margin = coarse._tiling(stack.ndim - 1).margin
    holes = [
        with_more_context(tile, missing.shape[1:])
        for tile in damaged_tiles(in_any_channel(missing), margin, missing[0].size)
        if has_wide_hole(missing[:, *tile.outer])
    ]

    def work(block: Block) -> Array:
        return from_half_size(block.stack, lambda small: coarse.filled(Block.whole(small)))

    return map_tiles(work, Block.whole(stack), holes)
