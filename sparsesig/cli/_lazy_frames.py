"""The frames of a Zarr store, or of a file that is sent to a cluster."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._blocks import (
    SMALL,
    LazyArray,
    LazyImage,
    LazyStack,
    by_chunk,
    chunked_like,
    in_memory,
    is_lazy,
    mosaic,
    rechunked,
    single_threaded,
)
from .._core.arrays import Array
from ..io import ImageFile
from ._frames import Frames, Task, applied, with_nan

_CHUNK_SAMPLES = 1 << 20
_SIDES = {1: 1 << 20, 2: 512, 3: 96}  # of chunks, for an image that has none
_SAMPLED = 1 << 22
_MOST_SAMPLED_FRAMES = 256
_SHOWN_SIDE = 1024


class LazyFrames(Frames):
    """Frames and results are Dask arrays. Samples and what figures show are computed."""

    def __init__(self, image: ImageFile, spatial: str = "ZYX") -> None:
        super().__init__(image, spatial)
        self._data: LazyArray = image.data
        if not is_lazy(self._data):
            sides = dict.fromkeys(self._order[-len(self.shape) :], _SIDES[len(self.shape)])
            sides |= dict.fromkeys(self._order[: len(self._counts)], 1)
            chunks = [sides.get(axis, -1) for axis in range(image.data.ndim)]
            self._data = da.from_array(image.data, chunks, name=False, asarray=False)

    def __getitem__(self, index: int) -> LazyArray:
        return self._stack()[np.unravel_index(index, self._counts)]

    def channel(self, index: int) -> LazyArray:
        return self._stack()[(slice(None),) * len(self._counts) + (index,)].reshape(-1, *self.shape)

    def shown(self, data: Any, index: int | None = None) -> Array:
        """The middle of a large frame, since thinning it out would not show what was done."""
        side = _SHOWN_SIDE if len(self.shape) < 3 else _SHOWN_SIDE // 4
        middle = [slice(max((n - side) // 2, 0), (n + side) // 2) for n in self.shape]
        frame: Any = self._stored(data, len(self) // 2 if index is None else index)
        part = with_nan(in_memory(frame[..., *middle]), self.image.nodata)
        return part.reshape(self.n_channels, *part.shape[-len(self.shape) :])

    def overview(self, index: int | None) -> tuple[Array, int]:
        step = -(-max(self.shape) // (2 * _SHOWN_SIDE))
        stack = self._stack() if index is None else self[index]
        thinned = stack[..., *[slice(None, None, step)] * len(self.shape)]
        axes = tuple(range(stack.ndim - len(self.shape)))
        return in_memory(da.nan_to_num(thinned.real).mean(axis=axes)), step

    def each(self, search: Callable[[Array], Any], progress: bool) -> list[Any]:
        if math.prod(self.shape) > SMALL:
            return super().each(search, progress)
        frames = LazyStack(self._stack().reshape(-1, self.n_channels, *self.shape))
        parts = frames.gather(partial(_searched, search), "search", progress)
        return list(itertools.chain.from_iterable(parts))

    def restored(self, task: Task, progress: bool) -> LazyArray:
        stack, n_counts = self._stack(), len(self._counts)
        if len(self) > 1 and math.prod(self.shape) <= SMALL:  # shared out by whole frames
            together = max(_CHUNK_SAMPLES // (self.n_channels * math.prod(self.shape)), 1)
            counts = [1] * (n_counts - 1) + [min(stack.chunksize[n_counts - 1], together)]
            stack = rechunked(stack, (*counts, *stack.shape[n_counts:]))
            result = stack.map_blocks(partial(_on_frames, task, n_counts), meta=stack._meta)
        else:
            frames = (stack[index] for index in np.ndindex(self._counts))
            result = da.stack([task(frame, channel_axis=0, progress=False) for frame in frames])
        stored = self._data.transpose(self._order)
        result = rechunked(result.reshape(stored.shape), stored.chunks)
        result = da.map_blocks(_or_as_it_was, result, stored, meta=stack._meta)
        return result.transpose(np.argsort(self._order).tolist())

    def _stack(self) -> LazyArray:
        """Of shape (*counts, channels, *spatial)."""
        data = by_chunk(with_nan, self._data, self.image.nodata)
        if self.lost is not None:
            data = da.where(chunked_like(self.lost, data), np.nan, data)
        return data.transpose(self._order).reshape(*self._counts, self.n_channels, *self.shape)

    def _sample(self) -> list[Array]:
        stack, pixels = self._stack(), math.prod(self.shape)
        most = min(max(_SAMPLED // pixels, 4), _MOST_SAMPLED_FRAMES)
        frames = [stack[np.unravel_index(index, self._counts)] for index in self._spread(most)]
        if pixels <= SMALL:
            return list(dask.compute(*frames))
        images = [LazyImage(frame, 0) for frame in frames]
        windows = [image.layout.from_channels(part) for image in images for part in image.windows]
        return [mosaic(windows, self.shape)]


def _searched(search: Callable[[Array], Any], block: Array, first: int) -> list[Any]:
    return list(map(search, block))


def _on_frames(task: Task, n_counts: int, block: Array) -> Array:
    result = np.empty_like(block)
    with single_threaded():
        for index in np.ndindex(block.shape[:n_counts]):
            result[index] = applied(task, block[index])
    return result


def _or_as_it_was(result: Array, stored: Array) -> Array:
    return np.where(np.isnan(result), np.ma.getdata(stored).astype(result.dtype), result)
