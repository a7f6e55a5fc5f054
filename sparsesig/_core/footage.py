"""An array with an axis of time. It is read a few frames at a time, and never converted whole."""

import itertools
import math
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Array, Shape, as_array, as_numbers, working_dtype
from .channels import Layout, layout_of
from .checks import as_axis
from .tiling import tiles

_CLIP_FRAMES = 8
_LARGEST_FRAME, _CLIP_PIXELS = 1 << 21, 1 << 18  # of a larger frame, a clip takes a part this large
_SAMPLED = 1 << 20  # pixels, in all clips
_FEWEST_CLIPS, _MOST_CLIPS, _MOST_TRIED = 2, 4, 16


class Footage:
    """A NumPy or Dask array of frames. Its stacks have the shape (channels, frames, *spatial)."""

    def __init__(
        self, data: Any, time_axis: int, channel_axis: int | None, name: str = "data"
    ) -> None:
        self._data, self._name = _as_it_is(data, name), name
        self.time_axis, self.channel_axis = _axes(self._data.ndim, time_axis, channel_axis)
        self.frames: Any = np.moveaxis(self._data, self.time_axis, 0)
        axis = self.channel_axis
        if axis is not None:
            axis -= axis > self.time_axis
        frame = np.broadcast_to(np.zeros((), self.frames.dtype), self.frames.shape[1:])
        self.frame_layout = layout_of(frame, axis, f"each frame of {name}")
        self.layout = Layout(None if axis is None else axis + 1, self.frame_layout.is_complex)
        self.frame_shape: Shape = tuple(n for a, n in enumerate(frame.shape) if a != axis)
        self.shape: Shape = (len(self.frames), *self.frame_shape)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def blank(self) -> Array:
        """A stack of the film's shape and working type, for checks. Its values mean nothing."""
        axis, parts = self.layout.channel_axis, 1 + self.layout.is_complex
        channels = parts * (1 if axis is None else self.frames.shape[axis])
        zero = np.zeros((), working_dtype(self.frames.dtype)).real
        return np.broadcast_to(zero, (channels, *self.shape))

    def time_first(self, other: Any) -> Any:
        """A map or a mask of the film or of any frame, to be laid over `frames`.

        It may lack the channels. What fits in no such way is left for its own check to refuse.
        """
        if np.ndim(other) < 2:
            return other
        other, shape = other if hasattr(other, "shape") else np.asarray(other), self._data.shape
        for absent in (), (self.channel_axis,), (self.time_axis,):
            axes = [axis for axis in range(len(shape)) if axis not in absent]
            spans = zip(other.shape, axes, strict=False)
            if other.ndim == len(axes) and all(n in (1, shape[axis]) for n, axis in spans):
                if self.time_axis in absent:
                    return other[None]
                return np.moveaxis(other, axes.index(self.time_axis), 0)
        return other[None] if other.shape == self.frame_shape else other

    def part(self, box: tuple[slice, ...]) -> Array:
        """The stack within a box of the frames and the spatial axes, in memory."""
        values = self.frames[self._index(box)]
        values = values if isinstance(values, np.ndarray) else values.compute()
        return self.layout.to_channels(as_array(values, self._name, allow_nan=True))

    @cached_property
    def clips(self) -> list[Array]:
        """A bounded sample: short runs of frames from all over the film, or of parts of them."""
        length, boxes = min(_CLIP_FRAMES, len(self)), [(slice(None),) * len(self.frame_shape)]
        if (pixels := math.prod(self.frame_shape)) > _LARGEST_FRAME:
            pixels, boxes = _CLIP_PIXELS, _equal_boxes(self.frame_shape)
        wanted = int(np.clip(_SAMPLED // (length * pixels), _FEWEST_CLIPS, _MOST_CLIPS))
        # Steps of incommensurate lengths cover the film evenly, however soon they end.
        shares = (0.5 + np.outer(np.arange(_MOST_TRIED), (0.7549, 0.5698))) % 1
        places = (shares * (len(self) // length, len(boxes))).astype(int) * (length, 1)
        clips = (
            self.part((slice(start, start + length), *boxes[box]))
            for start, box in dict.fromkeys(map(tuple, places.tolist()))
        )
        found = list(itertools.islice(filter(_varies, clips), wanted))
        return found or [self.part((slice(length), *boxes[0]))]

    @property
    def sample(self) -> Array:
        """The frames of the clips, as a stack of at most three axes besides its channels."""
        return as_planes(self.clips)

    @property
    def samples_whole_frames(self) -> bool:
        return self.clips[0].shape[2:] == self.frame_shape

    def _index(self, entries: Any, for_channels: Any = slice(None)) -> tuple[Any, ...]:
        """An entry for each axis of `frames`, from those for time and space."""
        axis = self.layout.channel_axis
        if axis is None or len(entries) < axis:
            return tuple(entries)
        return (*entries[:axis], for_channels, *entries[axis:])


def frame_ndim(data: Any, time_axis: int, channel_axis: int | None, name: str = "data") -> int:
    """How many spatial axes each frame has."""
    ndim = _as_it_is(data, name).ndim
    _axes(ndim, time_axis, channel_axis)
    return int(ndim) - 1 - (channel_axis is not None)


def as_planes(clips: list[Array]) -> Array:
    """One stack of at most three spatial axes, in which no plane straddles two frames.

    Signals are laid end to end.
    """
    frames = np.concatenate(clips, axis=1)
    if frames.ndim == 3:
        return frames.reshape(len(frames), -1)
    return frames.reshape(len(frames), -1, *frames.shape[3:]) if frames.ndim > 4 else frames


def spread_frames(count: int, most: float) -> list[int]:
    """Evenly spread indices, from the first frame to the last."""
    return [round(t) for t in np.linspace(0, count - 1, min(count, math.ceil(most))).tolist()]


def _as_it_is(data: Any, name: str) -> Any:
    if hasattr(data, "__dask_graph__") and hasattr(data, "_meta"):
        return data
    array = as_numbers(data, name)
    return data if np.ma.isMaskedArray(data) else array


def _axes(ndim: int, time_axis: int, channel_axis: int | None) -> tuple[int, int | None]:
    time_axis = as_axis(time_axis, ndim, "time_axis")
    if channel_axis is not None:
        channel_axis = as_axis(channel_axis, ndim, "channel_axis")
    if time_axis == channel_axis:
        raise ValueError(f"time_axis and channel_axis must differ, but both are axis {time_axis}")
    return time_axis, channel_axis


def _equal_boxes(shape: Shape) -> list[tuple[slice, ...]]:
    boxes = [tile.inner for tile in tiles(shape, _CLIP_PIXELS, 0)]
    sides = [[span.stop - span.start for span in box] for box in boxes]
    return [box for box, own in zip(boxes, sides, strict=True) if own == sides[0]]


def _varies(stack: Array) -> bool:
    """Padding and missing regions say nothing about the noise."""
    flat = stack.reshape(len(stack), -1)
    return bool(np.any(np.fmax.reduce(flat, axis=1) > np.fmin.reduce(flat, axis=1)))
