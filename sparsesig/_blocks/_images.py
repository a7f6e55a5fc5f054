"""A Dask array as the tasks see it: overlapping chunks of shape (channels, *spatial)."""

import copy
import itertools
import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, Shape, as_array, working_dtype
from .._core.channels import Layout, layout_of
from .._core.warnings import warn
from ._arrays import LazyArray, checked_lazy, chunked_like, rechunked, unique_name
from ._grid import working_chunks
from ._running import single_threaded
from ._sampling import Box, is_informative, mosaic, spread_windows

SMALL = 1 << 21  # pixels; an image of this size is its own sample
_WINDOWS = 32
_FEW = 8


class Chunk(NamedTuple):
    """A chunk with its margins, in which missing entries are NaN. Never write to it."""

    stack: Array
    kept: Box  # the part of the spatial axes that is the chunk's own


class LazyImage:
    """Nothing is computed until a sample is asked for."""

    def __init__(self, data: LazyArray, channel_axis: int | None, name: str = "data") -> None:
        self.data, self._name = checked_lazy(data, name), name
        self.layout = layout_of(self.data, channel_axis, name)
        self._axes = [axis for axis in range(data.ndim) if axis != self.layout.channel_axis]
        self.shape: Shape = tuple(data.shape[axis] for axis in self._axes)
        self.is_small = math.prod(self.shape) <= SMALL

    @property
    def blank(self) -> Array:
        """A stack of the image's shape and working type that takes no memory, for checks."""
        axis, parts = self.layout.channel_axis, 1 + self.layout.is_complex
        channels = parts * (1 if axis is None else self.data.shape[axis])
        zero = np.zeros((), working_dtype(self.data.dtype)).real
        return np.broadcast_to(zero, (channels, *self.shape))

    @cached_property
    def windows(self) -> list[Array]:
        """A bounded number of stacks from all over the image; or a small image whole."""
        import dask

        if self.is_small:
            return [_as_stack(self.data.compute(), self.layout, self._name)]
        boxes, found = spread_windows(self.shape), list[Array]()
        for start in range(0, len(boxes), _WINDOWS):
            parts = [self.data[_of_data(self.layout, box)] for box in boxes[start:][:_WINDOWS]]
            copies = (part.map_blocks(_copied, meta=part._meta) for part in parts)
            stacks = [_as_stack(part, self.layout, self._name) for part in dask.compute(*copies)]
            found += filter(is_informative, stacks)
            if len(found) >= _WINDOWS // 2:
                break
        if not found:
            warn(f"{self._name} is flat or missing in all {len(boxes)} windows that were sampled")
        return found or stacks[:1]

    @property
    def sample(self) -> Array:
        """The windows as one stack."""
        return mosaic(self.windows, self.shape)

    @property
    def few_windows(self) -> list[Array]:
        """Small enough to be restored on the spot."""
        windows = self.windows
        if self.is_small:
            windows = [windows[0][:, *box] for box in spread_windows(self.shape)]
        return list(itertools.islice(filter(is_informative, windows), _FEW))

    def converted(self, function: Callable[[Array, Any], Array], other: Any) -> "LazyImage":
        """The plain floating-point image of ``function(block, part)``, for the parts of `other`."""
        data = self.data
        meta = np.empty((0,) * data.ndim, working_dtype(data.dtype))
        image = copy.copy(self)
        image.data = data.map_blocks(function, chunked_like(other, data), meta=meta)
        return image

    def is_one_chunk(self, margin: int) -> bool:
        return all(len(sizes) == 1 for sizes in self._grid(margin))

    def map(
        self, function: Callable[[Chunk], Array], margin: int, label: str, *, wrap: bool = False
    ) -> LazyArray:
        """A lazy array like the data, of the stacks that `function` gives for the kept parts.

        With `wrap`, the margins at the image's edges come from the opposite edge.
        """
        import dask.array as da

        blocks, chunks, intake = self._overlapped(margin, wrap)
        result = blocks.map_blocks(
            partial(_mapped, function, intake),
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
    """Turns a block of the overlapped array into a chunk."""

    layout: Layout
    name: str
    grid: list[Shape]
    depths: list[int]
    wrap: bool

    def chunk(self, block_id: Shape, block: Array) -> Chunk:
        index = [i for axis, i in enumerate(block_id) if axis != self.layout.channel_axis]
        kept = []
        for i, sizes, depth in zip(index, self.grid, self.depths, strict=True):
            before = depth if i or self.wrap else 0
            kept.append(slice(before, before + sizes[i]))
        return Chunk(_as_stack(block, self.layout, self.name), tuple(kept))


def _mapped(
    function: Callable[[Chunk], Array], intake: _Intake, block: Array, block_id: Any = None
) -> Array:
    with single_threaded():
        return intake.layout.from_channels(function(intake.chunk(block_id, block)))


def _as_stack(block: Array, layout: Layout, name: str) -> Array:
    return layout.to_channels(as_array(block, name, allow_nan=True))


def _copied(view: Array) -> Array:
    """A view would keep its whole chunk in memory."""
    return view.copy()


def _of_data(layout: Layout, box: Box) -> Box:
    axis = layout.channel_axis
    return box if axis is None else (*box[:axis], slice(None), *box[axis:])
