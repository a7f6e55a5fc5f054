"""A Dask array as the tasks see it: overlapping blocks of shape (channels, *spatial)."""

import copy
import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, Shape, as_array, working_dtype
from .._core.channels import Layout, as_channels, layout_of
from .._core.warnings import warn
from ._arrays import LazyArray, checked_lazy, chunked_like, is_lazy, rechunked, unique_name
from ._grid import working_chunks
from ._image import FEW, Image, MemoryImage, few_windows_of
from ._running import single_threaded
from ._sampling import is_informative, mosaic, spread_windows
from ._tiling import Block, Box, Tiling, Work, map_tiles

SMALL = 1 << 21  # pixels; an image of this size is its own sample
_WINDOWS = 32


class LazyImage(Image):
    """Nothing is computed until a sample is asked for."""

    def __init__(self, data: LazyArray, channel_axis: int | None, name: str = "data") -> None:
        self.data, self._name = checked_lazy(data, name), name
        self.layout = layout_of(self.data, channel_axis, name)
        self._axes = [axis for axis in range(data.ndim) if axis != self.layout.channel_axis]
        self.shape: Shape = tuple(data.shape[axis] for axis in self._axes)
        self.is_small = math.prod(self.shape) <= SMALL

    @property
    def blank(self) -> Array:
        axis, parts = self.layout.channel_axis, 1 + self.layout.is_complex
        channels = parts * (1 if axis is None else self.data.shape[axis])
        zero = np.zeros((), working_dtype(self.data.dtype)).real
        return np.broadcast_to(zero, (channels, *self.shape))

    @property
    def windows(self) -> list[Array]:
        """A bounded number of stacks from all over the image; or a small image whole."""
        return [window.stack for window in self._windows]

    @property
    def sample(self) -> Array:
        return mosaic(self.windows, self.shape)

    @property
    def few_windows(self) -> list[Block]:
        if self.is_small:
            return few_windows_of(self.sample)
        return [window for window in self._windows if is_informative(window.stack)][:FEW]

    def part(self, box: Box) -> Array:
        if self.is_small:
            return self._windows[0].stack[:, *box]
        return _as_stack(self.data[_of_data(self.layout, box)].compute(), self.layout, self._name)

    @cached_property
    def _windows(self) -> list[Block]:
        import dask

        if self.is_small:
            return [Block.whole(_as_stack(self.data.compute(), self.layout, self._name))]
        boxes, found = spread_windows(self.shape), list[Block]()
        for start in range(0, len(boxes), _WINDOWS):
            batch = boxes[start:][:_WINDOWS]
            parts = [self.data[_of_data(self.layout, box)] for box in batch]
            copies = dask.compute(*(part.map_blocks(_copied, meta=part._meta) for part in parts))
            windows = [self._window(part, box) for part, box in zip(copies, batch, strict=True)]
            found += [window for window in windows if is_informative(window.stack)]
            if len(found) >= _WINDOWS // 2:
                break
        if not found:
            warn(f"{self._name} is flat or missing in all {len(boxes)} windows that were sampled")
        return found or windows[:1]

    def _window(self, part: Array, box: Box) -> Block:
        whole = Block.whole(_as_stack(part, self.layout, self._name))
        return whole._replace(corner=tuple(span.start for span in box), image_shape=self.shape)

    def converted(self, function: Callable[[Array, Any], Array], other: Any) -> "LazyImage":
        """The plain floating-point image of ``function(block, part)``, for the parts of `other`."""
        data = self.data
        meta = np.empty((0,) * data.ndim, working_dtype(data.dtype))
        image = copy.copy(self)
        image.data = data.map_blocks(function, chunked_like(other, data), meta=meta)
        return image

    def is_one_block(self, tiling: Tiling) -> bool:
        is_one_chunk = all(len(sizes) == 1 for sizes in self._grid(tiling.margin))
        return is_one_chunk and len(tiling.tiles(self.blank.shape)) == 1

    def map(self, work: Work, tiling: Tiling, label: str, progress: bool = False) -> LazyArray:
        import dask.array as da

        blocks, chunks, intake = self._overlapped(tiling.margin, tiling.wrap)
        result = blocks.map_blocks(
            partial(_mapped, work, tiling, intake),
            name=unique_name(label),
            chunks=chunks,
            meta=np.empty((0,) * blocks.ndim, working_dtype(blocks.dtype)),
        )
        result = rechunked(result, self.data.chunks)
        if np.ma.isMaskedArray(self.data._meta):
            return da.ma.masked_array(result, da.ma.getmaskarray(self.data))
        return result

    def _grid(self, margin: int) -> list[Shape]:
        return working_chunks([self.data.chunks[axis] for axis in self._axes], margin)

    def _overlapped(self, margin: int, wrap: bool) -> tuple[LazyArray, Any, "_Intake"]:
        from dask.array.overlap import overlap

        grid = self._grid(margin)
        depths = [min(margin, sum(sizes)) * (wrap or len(sizes) > 1) for sizes in grid]
        chunks = dict(zip(self._axes, grid, strict=True))
        data = rechunked(self.data, tuple(chunks.get(axis, -1) for axis in range(self.data.ndim)))
        depth = dict.fromkeys(range(data.ndim), 0) | dict(zip(self._axes, depths, strict=True))
        blocks = overlap(data, depth, "periodic" if wrap else "none", allow_rechunk=False)
        return blocks, data.chunks, _Intake(self.layout, self._name, grid, depths, wrap)


class _Intake(NamedTuple):
    """Turns a block of the overlapped array into one of ours."""

    layout: Layout
    name: str
    grid: list[Shape]
    depths: list[int]
    wrap: bool

    def block(self, block_id: Shape, values: Array) -> Block:
        index = [i for axis, i in enumerate(block_id) if axis != self.layout.channel_axis]
        kept, corner = [], []
        for i, sizes, depth in zip(index, self.grid, self.depths, strict=True):
            before = depth if i or self.wrap else 0
            kept.append(slice(before, before + sizes[i]))
            corner.append(sum(sizes[:i]) - before)
        stack = _as_stack(values, self.layout, self.name)
        return Block(stack, tuple(kept), tuple(corner), tuple(map(sum, self.grid)))


def open_image(data: Any, channel_axis: int | None, name: str = "data") -> Image:
    """Take in a user's NumPy or Dask array, in which NaN and masked entries are allowed."""
    if is_lazy(data):
        return LazyImage(data, channel_axis, name)
    return MemoryImage(*as_channels(data, channel_axis, name), data)


def _mapped(
    work: Work, tiling: Tiling, intake: _Intake, values: Array, block_id: Any = None
) -> Array:
    block = intake.block(block_id, values)
    parts = tiling.tiles(block.stack.shape)
    with single_threaded():
        result = work(block) if len(parts) == 1 else map_tiles(work, block, parts)
    return intake.layout.from_channels(result[:, *block.kept])


def _as_stack(block: Array, layout: Layout, name: str) -> Array:
    return layout.to_channels(as_array(block, name, allow_nan=True))


def _copied(view: Array) -> Array:
    """A view would keep its whole chunk in memory."""
    return view.copy()


def _of_data(layout: Layout, box: Box) -> Box:
    axis = layout.channel_axis
    return box if axis is None else (*box[:axis], slice(None), *box[axis:])
