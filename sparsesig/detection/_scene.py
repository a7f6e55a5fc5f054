"""The user's data, read one window at a time and made grey, with bright objects."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import (
    Block,
    Data,
    checked_lazy,
    in_memory,
    is_informative,
    is_lazy,
    mosaic,
    spread_windows,
    window_shape,
)
from .._core.arrays import Array, as_array, as_mask, as_numbers
from .._core.imaging.coarse import blurred
from .._core.tasks import is_mosaic
from .._defects import filler, outlying
from ..noise import NoiseModel
from ..noise._internal import clipping_limits, fit_noise, noise_at, variance_of
from ._mending import mended, unclipped

_SAMPLE_PIXELS, _WINDOW_PIXELS = 2**20, 2**18
_MOST_WINDOWS, _MOST_TRIED = 32, 256
_MOST_FILLER = 1 / 3  # more than this is the ground around objects that were cut out


class View(NamedTuple):
    """How a stack becomes grey with bright objects, and what is mended first."""

    shares: Array  # of the channels
    channel_axis: int | None
    dark: bool
    outliers: bool | None
    full_scale: float = math.inf  # the highest value of the user's type
    has_spots: bool = False

    @property
    def sign(self) -> float:
        return -1.0 if self.dark else 1.0

    def grey(self, stack: Array) -> Array:
        return np.einsum("c,c...->...", self.sign * self.shares, stack)


class Patch:
    """A window of the image, with its gaps and defects filled."""

    def __init__(self, stack: Array, within: Any, view: View, noise: NoiseModel) -> None:
        stack = as_array(stack, "image", allow_nan=True)
        self.view, self.noise, is_used = view, noise, view.shares != 0
        gaps, padding = np.isnan(stack), filler(stack)
        if view.has_spots or padding.mean() < _MOST_FILLER:
            gaps |= padding
        if view.outliers is not False:
            gaps |= outlying(np.where(gaps, np.nan, stack), thorough=bool(view.outliers))
        self.channels, holes = mended(stack, gaps)
        self.values = view.grey(self.channels)
        self.defects, self.searched = gaps[is_used].any(axis=0), ~holes[is_used].any(axis=0)
        if within is not None:
            self.searched &= as_mask(within, "within")
        known = np.where(gaps, np.nan, stack) if gaps.any() else stack
        lows, highs = zip(clipping_limits(known), noise.limits, strict=True)
        self.clipped = known <= max(lows) if view.dark else known >= min(*highs, view.full_scale)
        self.clipped[view.shares <= 0] = False
        # The error that the user's precision leaves in a value, and the least step between two.
        self.rounding = float(np.finfo(stack.dtype).eps * np.abs(self.values).max())
        some = self.values[~self.defects]
        steps = np.diff(np.unique(some[:: 1 + len(some) // 2**16]))
        self.step = float(steps.min()) if len(steps) else 0.0

    @property
    def saturated(self) -> Array:
        return np.asarray(self.clipped.any(axis=0))

    @property
    def is_blank(self) -> bool:
        return not (self.searched.any() and np.ptp(self.values))

    def continue_spots(self, radii: Array) -> Array:
        """From now on, saturated spots rise above their plateaus. This returns the grey gain."""
        before, sign = self.values, self.view.sign
        if self.clipped.any():
            parts = zip(sign * self.channels, self.clipped, strict=True)
            self.channels = sign * np.array([unclipped(*part, radii) for part in parts])
            self.values = self.view.grey(self.channels)
        return self.values - before

    @cached_property
    def white(self) -> float:
        """The typical level of the white noise in the grey values."""
        return math.sqrt(np.median(self.variances(np.full(self.values.ndim, 2.0))[0].ravel()[::7]))

    def variances(self, stds: Array) -> list[Array]:
        """Of the grey values and then of each channel, from the brightness within about `stds`.

        Only the white part of the noise counts. The data's own response shows the rest.
        """
        model, means = self.noise, self.channels
        if model.signal_dependent:
            means = np.array([blurred(c, stds, 1.5).enlarged(c.shape) for c in means])
        variances = np.broadcast_to(variance_of(model, means), means.shape)
        # A fitted line can reach zero in the dark, where there is noise all the same.
        least = np.median(variances.reshape(len(means), -1)[:, ::7], axis=1) / 25
        share = 1 if model.spectrum is None else min(np.quantile(model.spectrum, 0.25), 1)
        variances = np.maximum(share * np.maximum(variances.T, least).T, self.rounding**2)
        parts = (self.view.shares * np.sqrt(variances).T).T
        mixed = parts if model.covariance is None else np.tensordot(model.covariance, parts, 1)
        grey = np.einsum("c...,c...->...", parts, mixed)
        return [np.maximum(grey, max(self.step**2 / 12, self.rounding**2)), *variances]

    @property
    def photon(self) -> float:
        """What one photon adds to a grey value. Sparse counts show it only as their step."""
        gain = float(np.max(self.noise.gain * self.view.shares))
        return 0.0 if self.view.dark else max(gain, self.step)


class Scene:
    """The data, the mask of where to search in it, and a sample of both."""

    def __init__(
        self,
        image: ArrayLike,
        *,
        within: ArrayLike | None = None,
        dark: bool = False,
        outliers: bool | None = None,
        channel_weights: ArrayLike | None = None,
        channel_axis: int | None = None,
        time_axis: int | None = None,
    ) -> None:
        self.data = data = Data(image, channel_axis, time_axis, "image")
        if (dtype := data.array.dtype).kind == "c":
            raise TypeError(f"image must be real, not {dtype}")
        shares = as_weights(channel_weights, data.n_channels, channel_axis)
        full_scale = np.iinfo(dtype).max if dtype.kind in "iu" else math.inf
        self.view = View(shares, data.frame_layout.channel_axis, dark, outliers, full_scale)
        self.masks = None if within is None else _as_masks(within, data)

    @cached_property
    def _windows(self) -> list[tuple[Block, Any]]:
        """Parts that vary and are searched, from all over the frames, with their masks."""
        data, space = self.data, self.data.frame_shape
        sides = space if math.prod(space) <= _SAMPLE_PIXELS else window_shape(space, _WINDOW_PIXELS)
        count = min(_SAMPLE_PIXELS * (1 + data.is_film) // math.prod(sides), _MOST_WINDOWS)

        def read() -> Iterator[tuple[Block, Any]]:
            for box in spread_windows(data.shape, (1,) * data.is_film + sides)[:_MOST_TRIED]:
                frame, part = box[0].start if data.is_film else None, box[data.is_film :]
                mask = None if self.masks is None else in_memory(mask_of(self.masks, frame)[part])
                if mask is None or mask.any():
                    stack = data.part(box).reshape(-1, *sides)
                    corner = tuple(span.start for span in part)
                    yield (
                        Block.whole(stack)._replace(corner=corner, image_shape=space, frame=frame),
                        mask,
                    )

        return list(itertools.islice((w for w in read() if is_informative(w[0].stack)), count))

    def estimated_noise(self) -> NoiseModel:
        if not (stacks := [block.stack for block, _ in self._windows]):
            return NoiseModel()
        if stacks[0].shape[1:] != self.data.frame_shape:  # a corner of each is enough
            corner = window_shape(stacks[0].shape[1:], _WINDOW_PIXELS // 4)
            stacks = [stack[:, *map(slice, corner)] for stack in stacks]
        is_whole = stacks[0].shape[1:] == self.data.shape and not is_mosaic()
        return fit_noise(
            mosaic(stacks, self.data.frame_shape), self.data.frame_layout, maps=is_whole
        )

    def sample(self, noise: NoiseModel) -> Iterator[Patch]:
        patches = (
            Patch(block.stack, mask, self.view, noise_at(noise, block))
            for block, mask in self._windows
        )
        return (patch for patch in patches if not patch.is_blank)


def mask_of(masks: Any, frame: int | None) -> Any:
    return None if masks is None else masks[(frame or 0) % len(masks)]


def as_weights(weights: ArrayLike | None, n_channels: int, channel_axis: int | None) -> Array:
    """What turns the channels into one grey image."""
    if weights is None:
        return np.full(n_channels, 1 / n_channels)
    if channel_axis is None:
        raise ValueError("channel_weights needs channel_axis")
    if not (array := as_array(weights, "channel_weights", shape=(n_channels,), real=True)).any():
        raise ValueError("channel_weights is zero in every channel")
    return array.astype(float)


def _as_masks(within: ArrayLike, data: Data) -> Any:
    """One for each frame, or one for all."""
    given: Any = checked_lazy(within, "within") if is_lazy(within) else as_numbers(within, "within")
    masks = given[None] if given.shape == data.frame_shape else data.time_first(given)
    if masks.shape != (1, *data.frame_shape) and not (data.is_film and masks.shape == data.shape):
        each = f", or {data.shape[0]} frames of that," * data.is_film
        raise ValueError(
            f"within has shape {given.shape}, but {data.frame_shape}{each} is expected"
        )
    return masks
