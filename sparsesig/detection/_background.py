"""The linear filter that removes the background, from images and atoms alike."""

import numpy as np
from scipy import ndimage

from .._core.arrays import Array

_TRUNCATE = 3.0  # stds
_STRIPS = 3


def reach_of(stds: Array) -> Array:
    return np.ceil(_TRUNCATE * stds).astype(int)


def without_background(image: Array, stds: Array) -> Array:
    """`image` less its Gaussian blur. A sloping background leaves nothing, even at the border."""
    blurred = image
    for axis, (std, reach) in enumerate(zip(stds, reach_of(stds), strict=True)):
        lines = _extended(np.moveaxis(blurred, axis, 0), reach)
        lines = ndimage.gaussian_filter1d(np.moveaxis(lines, 0, axis), std, axis, radius=reach)
        blurred = lines[(slice(None),) * axis + (slice(reach, -reach),)]
    return image - blurred


def filtered(images: Array, stds: Array) -> Array:
    """The same filter on a stack of arrays that are zero outside. Pad them by `reach_of` first."""
    axes, radii = range(1, images.ndim), reach_of(stds).tolist()
    return images - ndimage.gaussian_filter(images, stds, mode="constant", radius=radii, axes=axes)


def padded(images: Array, stds: Array) -> Array:
    return np.pad(images, [(0, 0), *((reach, reach) for reach in reach_of(stds))])


def _extended(lines: Array, reach: int) -> Array:
    """Mirror both ends of the first axis, but continue their slopes."""
    extended = np.pad(lines, [(reach, reach)] + [(0, 0)] * (lines.ndim - 1), "symmetric")
    if _STRIPS * reach < len(lines):
        general = _clear_median(np.diff(lines[::reach], axis=0)) / reach
        distances = 2 * np.arange(reach) + 1
        first, last = _slope(lines, reach, general), _slope(lines[::-1], reach, -general)
        extended[reach - 1 :: -1] -= np.multiply.outer(distances, first)
        extended[-reach:] -= np.multiply.outer(distances, last)
    return extended


def _clear_median(values: Array) -> float:
    """The median, or zero if that is within its standard error of zero."""
    median = float(np.median(values))
    error = 2 * np.median(np.abs(values - median)) / values.size**0.5
    return median if abs(median) > error else 0.0


def _slope(lines: Array, depth: int, general: float) -> Array:
    """The `general` slope, changed as far as successive strips agree, which objects do not."""
    steps = np.diff(lines[: _STRIPS * depth + 1], axis=0).reshape(_STRIPS, depth, *lines.shape[1:])
    slopes = np.median(steps, axis=1)
    slopes = ndimage.median_filter(slopes, (1, 4 * depth + 1, 1)[: lines.ndim], mode="mirror")
    return np.clip(general, slopes.min(axis=0), slopes.max(axis=0))
