"""Continue the scene through gaps, defects and saturated plateaus.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

import math

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from .._core.arrays import Array
from .._core.imaging.gaps import fill_smoothly

_WIDEST_PLATEAU = 12  # in radii of a spot
_MOST_SOLVED = 2**17  # pixels
_MOST_OVEREXPOSURE = 1e3


def mended(stack: Array, gaps: Array) -> tuple[Array, Array]:
    """The filled channels, and the holes: those gaps that are too wide to bridge an object."""
    stack, holes = stack.astype(float), np.zeros(gaps.shape, bool)
    for image, missing, wide in zip(stack, gaps, holes, strict=True):
        if missing.any():
            wide[...] = ndimage.maximum_filter(ndimage.minimum_filter(missing, 3), 3)
            image[...] = _filled(image, missing)
            if 0 < np.count_nonzero(thin := missing & ~wide) <= min(_MOST_SOLVED, image.size / 4):
                image[thin] += _least_bent(image, thin, np.ones(image.ndim))
    return stack, holes


def unclipped(values: Array, clipped: Array, radii: Array) -> Array:
    """Continue saturated spots of about these `radii` over their plateaus.

    The logarithm of a Gaussian is a parabola, which the biharmonic equation continues exactly.
    """
    plateaus = ndimage.label(clipped)[0]
    tops = (
        clipped & (np.bincount(plateaus.ravel()) < np.prod(2 * _WIDEST_PLATEAU * radii))[plateaus]
    )
    if not 0 < np.count_nonzero(tops) <= _MOST_SOLVED or clipped.all():
        return values
    background = np.quantile(values[~clipped], 0.25)
    if (height := values[tops].min() - background) <= 0:
        return values
    rise = _least_bent(np.log(np.maximum((values - background) / height, 0.01)), tops, radii)
    values = values.copy()
    values[tops] += height * np.expm1(np.clip(rise, 0, math.log(_MOST_OVEREXPOSURE)))
    return values


def _filled(values: Array, missing: Array) -> Array:
    """A smooth fill that continues the general slope, so that gaps leave no edges."""
    plane, values = np.zeros(values.shape), np.where(missing, np.nan, values)
    for axis, pixels in enumerate(np.ix_(*map(np.arange, values.shape))):
        steps = np.diff(values, axis=axis).ravel()[:: 1 + 2 * (values.size // 2**15)]
        if len(known := steps[~np.isnan(steps)]):
            plane += np.median(known) * pixels
    rest = fill_smoothly((values - plane)[None], missing[None])[0]
    return np.where(missing, plane + rest, values)


def _least_bent(image: Array, mask: Array, radii: Array) -> Array:
    """The change within the mask that leaves the least squared Laplacian. The border mirrors."""
    places, last = np.argwhere(ndimage.binary_dilation(mask)), np.array(mask.shape) - 1
    weights = np.tile((radii / radii.max()) ** 2, 2)
    steps = np.concatenate([np.eye(mask.ndim), -np.eye(mask.ndim), np.zeros((1, mask.ndim))])
    neighbours = np.clip(places[:, None] + steps.astype(int), 0, last)
    columns = np.ravel_multi_index(tuple(np.moveaxis(neighbours, -1, 0)), mask.shape).ravel()
    entries = np.tile(np.append(weights, -weights.sum()), len(places))
    rows = np.repeat(np.arange(len(places)), len(steps))
    bends = sparse.csc_array((entries, (rows, columns)), shape=(len(places), mask.size))
    unknown = bends[:, np.flatnonzero(mask)]
    normal = unknown.T @ unknown + 1e-9 * sparse.eye_array(unknown.shape[1])
    return np.asarray(spsolve(normal.tocsc(), -unknown.T @ (bends @ image.ravel())))
