"""A file's image as tasks take it: frames of shape (channels, *spatial), with NaN where missing."""

import math
from collections.abc import Iterable

import numpy as np

from .._core.arrays import Array, Shape, working_dtype
from ..io import ImageFile
from ..noise import NoiseModel, estimate_noise

_ENOUGH_FOR_NOISE = 1 << 24  # samples


class Frames:
    """Only the axes in `spatial` are space, and C and S are channels. All others count frames."""

    def __init__(self, image: ImageFile, spatial: str = "ZYX") -> None:
        space = [image.axes.index(letter) for letter in spatial if letter in image.axes]
        if not space:
            raise ValueError(f"axes {image.axes} hold no image: name them with --axes")
        channels = [axis for axis, letter in enumerate(image.axes) if letter in "CS"]
        others = [axis for axis in range(image.data.ndim) if axis not in channels + space]
        self.image = image
        self._order = others + channels + space
        self._counts = tuple(image.data.shape[axis] for axis in others)
        self._dtype = working_dtype(image.data.dtype)
        self.n_channels = math.prod(image.data.shape[axis] for axis in channels)
        self.shape: Shape = tuple(image.data.shape[axis] for axis in space)

    def __len__(self) -> int:
        return math.prod(self._counts)

    def __getitem__(self, index: int) -> Array:
        return self.frame_of(self.image.data, index)

    def frame_of(self, data: Array, index: int) -> Array:
        """A frame of any array that is laid out like the image."""
        stored = np.ma.getdata(data).transpose(self._order)[np.unravel_index(index, self._counts)]
        frame = stored.astype(working_dtype(stored.dtype), order="C")
        frame[np.isinf(frame)] = np.nan
        if self.image.nodata is not None:
            frame[stored == self.image.nodata] = np.nan
        return frame.reshape(self.n_channels, *self.shape)

    def channel(self, index: int) -> Array:
        """One channel of every frame, as (frames, *spatial)."""
        stack = np.empty((len(self), *self.shape), self._dtype)
        for position in range(len(self)):
            stack[position] = self[position][index]
        return stack

    def estimate_noise(self) -> NoiseModel:
        """One model for the whole file, so that a film does not flicker."""
        enough = math.ceil(_ENOUGH_FOR_NOISE / (self.n_channels * math.prod(self.shape)))
        picked = np.linspace(0, len(self) - 1, min(len(self), enough))
        sample = [self[index] for index in np.rint(picked).astype(int)]
        # Planes are piled up, so that no block of the estimate straddles two frames.
        join = np.stack if len(self.shape) == 2 and len(sample) > 1 else np.concatenate
        return estimate_noise(join(sample, axis=1), channel_axis=0)

    def assembled(self, results: Iterable[Array]) -> Array:
        """A result for each frame, laid out like the image. What is still missing is as it was."""
        data = np.ma.getdata(self.image.data).astype(self._dtype)
        view = data.transpose(self._order)
        for index, result in zip(np.ndindex(self._counts), results, strict=True):
            values = result.reshape(view[index].shape)
            np.copyto(view[index], values, where=~np.isnan(values))
        return data
