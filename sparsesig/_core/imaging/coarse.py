"""Smooth images, held on a grid as coarse as they allow, so that a wide blur costs little."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..arrays import Array


class Coarse(NamedTuple):
    """An image on a grid whose cells each span `factors` pixels."""

    values: Array
    factors: Array

    def from_pixels(self, positions: Array) -> Array:
        return (positions + 0.5) / self.factors - 0.5

    def to_pixels(self, positions: Array) -> Array:
        return (positions + 0.5) * self.factors - 0.5

    def at(self, positions: Array) -> Array:
        places = self.from_pixels(positions).T
        return ndimage.map_coordinates(self.values, places, order=1, mode="nearest")

    def enlarged(self, shape: tuple[int, ...]) -> Array:
        """Interpolated linearly at every pixel."""
        values = self.values
        for axis, (n, factor) in enumerate(zip(shape, self.factors, strict=True)):
            if factor > 1:
                last = values.shape[axis] - 1
                places = np.clip((np.arange(n) + 0.5) / factor - 0.5, 0, last)
                below = places.astype(int)
                shares = (places - below).astype(values.dtype)
                low, high = values.take(below, axis), values.take(np.minimum(below + 1, last), axis)
                values = low + (high - low) * shares.reshape(-1, *[1] * (len(shape) - 1 - axis))
        return values


def binned(image: Array, factors: Array) -> Coarse:
    """The means of blocks. A block that the border cuts is the mean of what it holds."""
    factors = np.maximum(factors, 1).astype(int)
    for axis in np.flatnonzero(factors > 1):
        lines, factor = np.moveaxis(image, axis, 0), factors[axis]
        sums = lines[::factor].copy(order="K")
        for start in range(1, factor):
            part = lines[start::factor]
            sums[: len(part)] += part
        sums[:-1] /= factor
        sums[-1] /= len(lines) - factor * (len(sums) - 1)
        image = np.moveaxis(sums, 0, axis)
    return Coarse(image, factors)


def blurred(image: Array, stds: Array, cells_per_std: float = 1.0) -> Coarse:
    """A Gaussian blur, on the coarsest grid that has so many cells for each std."""
    values, factors = binned(image, stds / cells_per_std)
    rest = np.sqrt(stds**2 - (factors**2 - 1) / 12) / factors
    return Coarse(ndimage.gaussian_filter(values, rest, truncate=3.0), factors)


def blur_gain(stds: Array) -> float:
    """The factor by which a Gaussian blur lowers the standard deviation of white noise."""
    return float(np.prod(np.maximum(2 * math.sqrt(math.pi) * stds, 1)) ** -0.5)
