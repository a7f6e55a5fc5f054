"""A file's image as tasks take it: frames of shape (channels, *spatial), with NaN where missing."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np

from .._blocks import is_informative
from .._core.arrays import Array, Shape, working_dtype
from .._core.channels import Layout
from .._core.progress import progress_bar
from ..io import ImageFile
from ..noise import NoiseModel
from ..noise._internal import fit_noise

_ENOUGH_FOR_NOISE = 1 << 24  # samples
_MOST_TRIED = 16


class Task(Protocol):
    """A public function such as `denoise`, with its other arguments bound."""

    def __call__(self, data: Array, /, *, channel_axis: int, progress: bool) -> Array: ...


class Frames:
    """Only the axes in `spatial` are space, and C and S are channels. All others count frames."""

    def __init__(self, image: ImageFile, spatial: str = "ZYX") -> None:
        space = [image.axes.index(letter) for letter in spatial if letter in image.axes]
        if not space:
            raise ValueError(f"axes {image.axes} hold no image: name them with --axes")
        channels = [axis for axis, letter in enumerate(image.axes) if letter in "CS"]
        others = [axis for axis in range(image.data.ndim) if axis not in channels + space]
        self.image = image
        self.lost: Any = None  # further missing entries, as a mask that broadcasts to the image
        self._order = others + channels + space
        self._counts = tuple(image.data.shape[axis] for axis in others)
        self._dtype = working_dtype(image.data.dtype)
        self.n_channels = math.prod(image.data.shape[axis] for axis in channels)
        self.shape: Shape = tuple(image.data.shape[axis] for axis in space)

    def __len__(self) -> int:
        return math.prod(self._counts)

    def __getitem__(self, index: int) -> Array:
        frame = self.frame_of(self.image.data, index)
        if self.lost is not None:
            lost = self._stored(np.broadcast_to(self.lost, self.image.data.shape), index)
            frame[np.asarray(lost).reshape(frame.shape)] = np.nan
        return frame

    def frame_of(self, data: Array, index: int) -> Array:
        """A frame of any array that is laid out like the image."""
        frame = with_nan(self._stored(data, index), self.image.nodata)
        return frame.reshape(self.n_channels, *self.shape)

    def channel(self, index: int) -> Array:
        """One channel of every frame, as (frames, *spatial)."""
        stack = np.empty((len(self), *self.shape), self._dtype)
        for position in range(len(self)):
            stack[position] = self[position][index]
        return stack

    def shown(self, data: Array, index: int | None = None) -> Array:
        """What a figure shows of an array that is laid out like the image: its middle frame."""
        return self.frame_of(data, len(self) // 2 if index is None else index)

    def overview(self, index: int | None) -> tuple[Array, int]:
        """The mean over the channels of one frame or of all, and the step between its pixels."""
        chosen = range(len(self)) if index is None else [index]
        total = sum(np.nan_to_num(self[i].real).mean(axis=0) for i in chosen)
        return np.asarray(total) / len(chosen), 1

    def typical(self) -> int:
        """The middle frame, unless it is blank."""
        tried = [len(self) // 2, *self._spread(_MOST_TRIED)] if len(self) > 1 else []
        return next((i for i in tried if is_informative(self.shown(self.image.data, i))), 0)

    def each(self, search: Callable[[Array], Any], progress: bool) -> list[Any]:
        """What `search` finds in every frame."""
        found = []
        with progress_bar(progress, "frames", len(self), "frame") as bar:
            for index in range(len(self)):
                found.append(search(self[index]))
                bar.update()
        return found

    def noise_sample(self) -> tuple[Array, Layout]:
        """A real stack from all over the file, and whether it stands for complex frames."""
        sample = self._sample()
        # Planes are piled up, so that no block of the estimate straddles two frames.
        join = np.stack if len(self.shape) == 2 and len(sample) > 1 else np.concatenate
        stack = join(sample, axis=1)
        layout = Layout(0, stack.dtype.kind == "c")
        return layout.to_channels(stack), layout

    def estimate_noise(
        self, *, white: bool = False, sample: tuple[Array, Layout] | None = None
    ) -> NoiseModel:
        """One model for the whole file, so that a film does not flicker."""
        stack, layout = sample or self.noise_sample()
        return fit_noise(stack, layout, white=white, maps=stack.shape[-2:] == self.shape[-2:])

    def restored(self, task: Task, progress: bool) -> Array:
        """A result for each frame, laid out like the image. What is still missing is as it was."""
        data = np.ma.getdata(self.image.data).astype(self._dtype)
        view, is_film = data.transpose(self._order), len(self) > 1
        with progress_bar(progress and is_film, "frames", len(self), "frame") as bar:
            for position, index in enumerate(np.ndindex(self._counts)):
                result = applied(task, self[position], progress and not is_film)
                values = result.reshape(view[index].shape)
                np.copyto(view[index], values, where=~np.isnan(values))
                bar.update()
        return data

    def laid_out(self, frames: Array) -> Array:
        """All frames in their order, as an array like the image."""
        stored = frames.reshape([self.image.data.shape[axis] for axis in self._order])
        return stored.transpose(np.argsort(self._order).tolist())

    def _sample(self) -> list[Array]:
        enough = math.ceil(_ENOUGH_FOR_NOISE / (self.n_channels * math.prod(self.shape)))
        return [self[index] for index in self._spread(enough)]

    def _spread(self, most: int) -> Iterable[int]:
        return np.rint(np.linspace(0, len(self) - 1, min(len(self), most))).astype(int).tolist()

    def _stored(self, data: Array, index: int) -> Array:
        return data.transpose(self._order)[np.unravel_index(index, self._counts)]


def with_nan(stored: Array, nodata: float | None) -> Array:
    """A floating-point copy, with NaN for infinities, masked entries and the no-data value."""
    stored, masked = np.ma.getdata(stored), np.ma.getmask(stored)
    values = stored.astype(working_dtype(stored.dtype), order="C")
    values[np.isinf(values) | masked] = np.nan
    if nodata is not None:
        values[stored == nodata] = np.nan
    return values


def applied(task: Task, frame: Array, progress: bool = False) -> Array:
    return frame if np.isnan(frame).all() else task(frame, channel_axis=0, progress=progress)
