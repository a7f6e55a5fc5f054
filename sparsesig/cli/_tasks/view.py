"""A file's image as a task takes it: with its axes of space, and at most one each of the others."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..._blocks import by_chunk, chunked_like, in_memory, is_lazy
from ..._core.arrays import Array, Shape, working_dtype
from ..._core.extras import import_extra
from ...io import ImageFile

_CHUNK_SIDES = {1: 1 << 20, 2: 512, 3: 96}  # for an image that is sent to a cluster
_SHOWN_SIDE = 1024


class View:
    """The axes in `spatial` are space, C and S are channels, and all others count frames.

    Axes keep the file's order where they can, so that a plan fits ``io.read(...).data`` too.
    """

    def __init__(self, image: ImageFile, spatial: str = "ZYX", *, chunked: bool = False) -> None:
        letters, sizes = image.axes, image.data.shape
        self.image, self.spatial = image, "".join(a for a in spatial if a in letters)
        space = [letters.index(letter) for letter in self.spatial]
        others = [axis for axis, n in enumerate(sizes) if axis not in space and n > 1]
        channels = [axis for axis in others if letters[axis] in "CS"]
        frames = sorted(set(others) - set(channels), key=lambda axis: (letters[axis] == "T", axis))
        places = {place: [axis] for place, axis in zip(sorted(space), space, strict=True)}
        places |= {min(group): group for group in (frames, channels) if group}
        self._groups = groups = [places[place] for place in sorted(places)]
        self._order = [axis for group in groups for axis in group]
        self._order += [axis for axis in range(len(sizes)) if axis not in self._order]
        self.time_axis = groups.index(frames) if frames else None
        self.channel_axis = groups.index(channels) if channels else None
        self.space_axes = [groups.index([axis]) for axis in space]
        self.shape: Shape = tuple(sizes[axis] for axis in space)
        self.n_frames, self.n_channels = (
            math.prod(sizes[a] for a in g) for g in (frames, channels)
        )
        self.lost: Any = None  # further missing entries, as a mask that broadcasts to the image
        self._stored: Any = image.data
        if chunked and not is_lazy(image.data):
            side = _CHUNK_SIDES[len(space)]
            chunks = [side if a in space else 1 if a in frames else -1 for a in range(len(sizes))]
            da = import_extra("dask.array", "--scheduler")
            self._stored = da.from_array(image.data, chunks, name=False, asarray=False)

    @property
    def frame_channel_axis(self) -> int | None:
        axis = self.channel_axis
        return axis and axis - (self.time_axis is not None and axis > self.time_axis)

    @cached_property
    def values(self) -> Any:
        """The pixels in the file's layout, with NaN for those that are missing or infinite."""
        stored: Any = self._stored
        lost: Any = self.lost
        is_masked = np.ma.isMaskedArray(getattr(stored, "_meta", stored))
        may_be_infinite = stored.dtype.kind in "fc" and (is_lazy(stored) or np.isinf(stored).any())
        if not (is_masked or may_be_infinite or lost is not None):
            return stored
        values = by_chunk(_with_nan, stored)
        if lost is None:
            return values
        lost = chunked_like(lost, values) if is_lazy(values) else in_memory(lost)
        return np.where(lost, np.nan, values)

    @cached_property
    def data(self) -> Any:
        return self.arranged(self.values)

    def arranged(self, array: Any) -> Any:
        """Any array that is laid out like the image, with the axes of `data`."""
        shape = [math.prod(array.shape[axis] for axis in group) for group in self._groups]
        return array.transpose(self._order).reshape(shape)

    def laid_out(self, array: Any) -> Any:
        """The reverse of `arranged`."""
        shape = [self.image.data.shape[axis] for axis in self._order]
        return array.reshape(shape).transpose(np.argsort(self._order).tolist())

    def restored(self, result: Any) -> Any:
        """`result` laid out like the image. What is still missing is as it was stored."""
        result, stored = self.laid_out(result), self._stored
        if self.values is stored:
            # No type of float holds every integer of 64 bits.
            is_wide = (
                stored.dtype.kind in "iu" and stored.dtype.itemsize == 8 and not is_lazy(stored)
            )
            return stored if is_wide and np.array_equal(result, stored) else result
        return np.where(np.isnan(result), by_chunk(_as_floats, stored), result)

    def frame(self, array: Any, index: int | None = None) -> Any:
        """One frame of an array like `data`; by default the middle one."""
        if self.time_axis is None:
            return array
        return np.moveaxis(array, self.time_axis, 0)[self.n_frames // 2 if index is None else index]

    def stack(self, frame: Any) -> Any:
        """The frame as (channels, *spatial)."""
        axis = self.frame_channel_axis
        return frame[None] if axis is None else np.moveaxis(frame, axis, 0)

    def shown(self, array: Any) -> Array:
        """A stack for a figure: the middle frame of an array like the image, or its middle."""
        stack = self.stack(self.frame(self.arranged(array)))
        if is_lazy(stack):  # a crop, since subsampling would hide the fine detail
            side = _SHOWN_SIDE if len(self.shape) < 3 else _SHOWN_SIDE // 4
            stack = stack[:, *(slice(max((n - side) // 2, 0), (n + side) // 2) for n in self.shape)]
        return _with_nan(in_memory(stack))

    def overview(self, index: int | None) -> tuple[Array, int]:
        """The mean over the channels of one frame or of all, and the step between its pixels."""
        step = -(-max(self.shape) // (2 * _SHOWN_SIDE)) if is_lazy(self.data) else 1
        ndim = len(self.shape)
        data = np.moveaxis(self.data, self.space_axes, range(-ndim, 0))
        if index is not None:
            data = self.stack(self.frame(self.data, index))
        thinned = np.nan_to_num(data[..., *[slice(None, None, step)] * ndim].real)
        return in_memory(thinned.mean(axis=tuple(range(data.ndim - ndim)))), step


def _as_floats(stored: Array) -> Array:
    return np.ma.getdata(stored).astype(working_dtype(stored.dtype))


def _with_nan(stored: Array) -> Array:
    values = _as_floats(stored)
    values[np.isinf(values) | np.ma.getmask(stored)] = np.nan
    return values
