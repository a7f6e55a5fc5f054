"""Blobs: the maxima of the Laplacian of Gaussian, at a cost that falls as the scale grows."""

import numpy as np
from scipy import ndimage

from ..._core.arrays import Array
from ..._core.imaging.coarse import Coarse, blurred
from .._terrain import on_ridges


def blobness(image: Array, stds: Array) -> Coarse:
    """The negative Laplacian of Gaussian, in the image's units."""
    smooth, factors = blurred(image, stds)
    bends = (
        ndimage.correlate1d(smooth, [-weight, 2 * weight, -weight], axis)
        for axis, weight in enumerate((stds / factors) ** 2)
    )
    return Coarse(np.asarray(sum(bends)), factors)


def peaks(layer: Coarse, stds: Array, least: float, most: int | None = None) -> tuple[Array, Array]:
    """The positions in pixels, and the heights, of the maxima above `least` and on no ridge.

    The highest come first.
    """
    values = layer.values
    places = np.argwhere((values > least) & (values == ndimage.maximum_filter(values, 3)))
    places = places[np.argsort(-values[*places.T], kind="stable")[:most]]
    places = places[~on_ridges(values, 0.0, places, 1.2 * stds / layer.factors)]
    return layer.to_pixels(places), values[*places.T]
