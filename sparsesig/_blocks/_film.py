"""A film as the tasks see it: settle estimates on a few frames, then map work over all."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, Shape, as_array, working_dtype
from .._core.channels import Layout, like_input
from .._core.footage import Footage, frame_ndim, spread_frames
from .._core.progress import progress_bar
from ._arrays import LazyArray, checked_lazy, is_lazy, rechunked, unique_name
from ._frames import Found, gather_frames, map_frames
from ._image import Image, MemoryImage
from ._lazy_image import LazyImage, open_image
from ._running import single_threaded
from ._sampling import is_informative
from ._tiling import Block, Box, Tiling, Work

_MOST_TRIED = 16


class Windows(NamedTuple):
    """How a task wants a film cut: into runs of frames with a margin, and those into tiles."""

    frames: int
    margin: int  # in frames
    tiling: Tiling  # its pixels count those of all frames


class Film(Footage):
    """Work gets a window of frames as a `Block`, or each frame as an `Image`."""

    def __init__(
        self, data: Any, time_axis: int, channel_axis: int | None, name: str = "data"
    ) -> None:
        data = checked_lazy(data, name) if is_lazy(data) else data
        super().__init__(data, time_axis, channel_axis, name)

    def typical(self) -> tuple[Image, int]:
        """The middle frame, unless it is blank, and its index."""
        tried = [len(self) // 2, *spread_frames(len(self), _MOST_TRIED)]
        index = next((t for t in tried if is_informative(self._opened(self.frames[t]).sample)), 0)
        return self._opened(self.frames[index]), index

    def each(self, search: Callable[[Any, int], Found], label: str, progress: bool) -> list[Found]:
        """What `search` finds in each frame, which it gets in the user's layout with its index."""
        return gather_frames(search, self.frames, math.prod(self.frame_shape), label, progress)

    def map_frames(self, task: Callable[[Image, int], Any], label: str, progress: bool) -> Array:
        """The results for each frame on its own, as an array like the user's."""
        work = partial(_on_frame, task, self.frame_layout, self._name)
        pixels = math.prod(self.frame_shape)
        return self._like_data(map_frames(work, self.frames, pixels, label, progress))

    def map(self, work: Work, windows: Windows, label: str, progress: bool = False) -> Array:
        """The results for all windows, as an array like the user's. Its chunks have no say."""
        grid = _Grid.of(self.blank.shape, windows)
        if is_lazy(self.frames):
            return self._like_data(self._map_lazily(work, grid, label))
        dtype = working_dtype(self.frames.dtype)
        result = np.moveaxis(np.empty(self._data.shape, dtype), self.time_axis, 0)
        cells = list(np.ndindex(*map(len, grid.sizes)))
        with progress_bar(progress, label, len(cells), "window") as bar:
            for cell in cells:
                outer, inner = grid.boxes(cell)
                done = grid.applied(work, cell, self.part(outer))
                result[self._index(inner)] = self.layout.from_channels(done)
                bar.update()
        return self._like_data(result)

    def _map_lazily(self, work: Work, grid: "_Grid", label: str) -> LazyArray:
        from dask.array.overlap import overlap

        frames = rechunked(self.frames, self._index(grid.sizes, -1))
        depths = dict(enumerate(self._index(grid.margins, 0)))
        result = overlap(frames, depths, "none", allow_rechunk=False).map_blocks(
            partial(_on_chunk, work, grid, self.layout, self._name),
            name=unique_name(label),
            chunks=frames.chunks,
            meta=np.empty((0,) * frames.ndim, working_dtype(frames.dtype)),
        )
        return rechunked(result, self.frames.chunks)

    def _opened(self, frame: Any) -> Image:
        return _opened(frame, self.frame_layout, self._name)

    def _like_data(self, frames: Any) -> LazyArray:
        result: Any = np.moveaxis(frames, 0, self.time_axis)
        if not is_lazy(result):
            return like_input(result, self._data)
        if np.ma.isMaskedArray(self._data._meta):
            import dask.array as da

            return da.ma.masked_array(result, da.ma.getmaskarray(self._data))
        return result


def open_film_or_image(data: Any, time_axis: int | None, channel_axis: int | None) -> Film | Image:
    """A signal whose one axis is time has no frames."""
    if time_axis is None or frame_ndim(data, time_axis, channel_axis) == 0:
        return open_image(data, channel_axis)
    return Film(data, time_axis, channel_axis)


class _Grid(NamedTuple):
    """Nearly equal cells along time and each spatial axis, none shorter than its margin."""

    sizes: list[Shape]
    margins: list[int]

    @classmethod
    def of(cls, stack_shape: Shape, windows: Windows) -> "_Grid":
        shape, tiling = np.array(stack_shape[1:]), windows.tiling
        counts = np.ones_like(shape)
        # A film that is hardly longer than a window is not cut, since margins would cost more.
        counts[0] = max(math.ceil((shape[0] - 2 * windows.margin) / windows.frames), 1)
        while math.prod(sides := shape / counts) > tiling.pixels_for(stack_shape[0]):
            if sides[1:].max() < 4 * tiling.margin:
                break
            counts[1 + sides[1:].argmax()] += 1
        cuts = [np.arange(count + 1) * n // count for n, count in zip(shape, counts, strict=True)]
        margins = np.array([windows.margin, *[tiling.margin] * (len(shape) - 1)]) * (counts > 1)
        return cls([tuple(np.diff(along).tolist()) for along in cuts], margins.tolist())

    def boxes(self, cell: Shape) -> tuple[Box, Box]:
        """With its margins, and without."""
        outer, inner = [], []
        for i, sizes, margin in zip(cell, self.sizes, self.margins, strict=True):
            start, stop = sum(sizes[:i]), sum(sizes[: i + 1])
            outer.append(slice(max(start - margin, 0), stop + margin))
            inner.append(slice(start, stop))
        return tuple(outer), tuple(inner)

    def applied(self, work: Work, cell: Shape, stack: Array) -> Array:
        """The result within a cell, from the stack that has its margins too."""
        outer, inner = self.boxes(cell)
        corner = tuple(span.start for span in outer)
        kept = tuple(slice(s.start - at, s.stop - at) for s, at in zip(inner, corner, strict=True))
        return work(Block(stack, kept, corner, tuple(map(sum, self.sizes))))[:, *kept]


def _on_chunk(
    work: Work, grid: _Grid, layout: Layout, name: str, values: Array, block_id: Any = None
) -> Array:
    cell = tuple(i for axis, i in enumerate(block_id) if axis != layout.channel_axis)
    stack = layout.to_channels(as_array(values, name, allow_nan=True))
    with single_threaded():
        return layout.from_channels(grid.applied(work, cell, stack))


def _on_frame(
    task: Callable[[Image, int], Any], layout: Layout, name: str, frame: Any, index: int
) -> Any:
    return task(_opened(frame, layout, name), index)


def _opened(frame: Any, layout: Layout, name: str) -> Image:
    if is_lazy(frame):
        return LazyImage(frame, layout.channel_axis, name)
    return MemoryImage(layout.to_channels(as_array(frame, name, allow_nan=True)), layout)
