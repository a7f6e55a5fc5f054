"""The user's image, converted one window at a time so that it is never copied whole."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import checked_lazy, in_memory, is_lazy
from .._core.arrays import Array, Shape, as_array, as_mask, as_numbers
from .._core.channels import layout_of
from .._core.gaps import fill_smoothly
from ..noise._internal import first_difference_noise

Window = tuple[slice, ...]

_WINDOWS = {1: 16, 2: 4, 3: 2}  # along each axis of a sample


class Patch(NamedTuple):
    """Grey values in which objects are bright and gaps are filled, and where to search them."""

    values: Array
    searched: Array
    rounding: float  # the error that the user's precision leaves in a value
    ceiling: float = math.inf  # where the values were clipped


class View(NamedTuple):
    """The arguments that make an image grey, with bright objects."""

    dark: bool
    channel_weights: ArrayLike | None
    channel_axis: int | None

    @property
    def sign(self) -> float:
        return -1.0 if self.dark else 1.0


class Scene:
    """An image, the weights that make it grey with bright objects, and where to search."""

    def __init__(
        self,
        image: ArrayLike,
        *,
        within: ArrayLike | None = None,
        dark: bool = False,
        channel_weights: ArrayLike | None = None,
        channel_axis: int | None = None,
    ) -> None:
        array: Any = image if np.ma.isMaskedArray(image) else _as_numbers(image, "image")
        if array.dtype.kind == "c":
            raise TypeError(f"image must be real, not {array.dtype}")
        self.channels = layout_of(array, channel_axis, "image").to_channels(array)
        self.shape, self.sign = self.channels.shape[1:], -1.0 if dark else 1.0
        self.weights = self.sign * as_weights(channel_weights, len(self.channels), channel_axis)
        shares = None if channel_axis is None else self.sign * self.weights
        self.view = View(bool(dark), shares, channel_axis)
        self.within = None if within is None else _as_numbers(within, "within")
        if self.within is not None and self.within.shape != self.shape:
            raise ValueError(f"within has shape {self.within.shape}, but {self.shape} is expected")

    def read(self, window: Window) -> Patch:
        used = np.flatnonzero(self.weights)
        channels = as_array(in_memory(self.channels[:, *window][used]), "image", allow_nan=True)
        values = np.einsum("c,c...->...", self.weights[used], channels)
        missing = np.isnan(values)
        searched = ~missing
        if self.within is not None:
            searched &= as_mask(self.within[window], "within")
        if missing.any():
            values = filled(values, missing)
        return Patch(values, searched, float(np.finfo(channels.dtype).eps * np.abs(values).max()))

    def sample(self, most_pixels: int, least: Shape) -> list[Patch]:
        """Windows of at least shape `least`, spread evenly over the part that is searched."""
        ndim = len(self.shape)
        if math.prod(self.shape) <= most_pixels:
            windows, count = [(slice(None),) * ndim], 1
        else:
            side = round(most_pixels ** (1 / ndim) / _WINDOWS[ndim])
            sizes = [min(max(side, n), length) for n, length in zip(least, self.shape, strict=True)]
            count = max(1, round(most_pixels / math.prod(sizes)))
            spans = [
                [slice(i, i + n) for i in np.linspace(0, length - n, -(-length // n), dtype=int)]
                for n, length in zip(sizes, self.shape, strict=True)
            ]
            windows = list(itertools.product(*spans))
        # Steps of the golden ratio visit every window, spread out however early they stop.
        order = np.argsort(np.arange(len(windows)) * (math.sqrt(5) - 1) / 2 % 1)
        patches = (self.read(windows[i]) for i in order)
        useful = (patch for patch in patches if np.ptp(patch.values) and patch.searched.any())
        return list(itertools.islice(useful, count))


def as_weights(weights: ArrayLike | None, n_channels: int, channel_axis: int | None) -> Array:
    """What turns the channels into one grey image."""
    if weights is None:
        return np.full(n_channels, 1 / n_channels)
    if channel_axis is None:
        raise ValueError("channel_weights needs channel_axis")
    if not (array := as_array(weights, "channel_weights", shape=(n_channels,), real=True)).any():
        raise ValueError("channel_weights is zero in every channel")
    return array.astype(float)


def _as_numbers(value: ArrayLike, name: str) -> Any:
    return checked_lazy(value, name) if is_lazy(value) else as_numbers(value, name)


def filled(values: Array, missing: Array) -> Array:
    """A smooth fill that continues the general slope, so that gaps leave no edges."""
    plane, values = np.zeros(values.shape), np.where(missing, np.nan, values)
    for axis, pixels in enumerate(np.ix_(*map(np.arange, values.shape))):
        steps = np.diff(values, axis=axis)
        if len(known := steps[~np.isnan(steps)]):
            plane += np.median(known) * pixels
    return np.where(
        missing, plane + fill_smoothly((values - plane)[None], missing[None])[0], values
    )


def white_noise(patches: list[Patch]) -> float:
    """The noise level from the finest differences, which smooth objects hardly reach."""
    return first_difference_noise(np.where(p.searched, p.values, np.nan) for p in patches)
