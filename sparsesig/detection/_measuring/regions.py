"""The pixels that belong to each object.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

import numpy as np
from scipy import ndimage

from ..._core.arrays import Array, Shape
from ..._core.imaging.coarse import blurred
from .._bodies.outlines import Outlines, evidence_for
from .._scene import Patch

TRAITS = np.dtype(
    [("area", np.int64), ("saturated", bool), ("on_border", bool), ("near_defect", bool)]
)
_NEAR = 1.6  # times the surround: as far as a defect matters
SURROUND = 1.35  # in radii: an object's blurred edge ends here
_CORE = 0.7  # in radii: dark texture this far inside is no hole


def partition(shape: Shape, positions: Array, outlines: Array) -> tuple[Array, Array]:
    """For each pixel, the nearest object from 1 on, and how many of its radii away that is.

    The label is 0 beyond every object's surround.
    """
    labels, squares = np.zeros(shape, np.int32), np.full(shape, SURROUND**2, np.float32)
    reaches = SURROUND * np.sqrt(np.diagonal(outlines, axis1=1, axis2=2))
    starts = np.maximum(np.ceil(positions - reaches), 0).astype(int)
    stops = np.minimum(positions + reaches + 1, shape).astype(int)
    roots = np.linalg.inv(np.linalg.cholesky(outlines))
    for index, (centre, root, start, stop) in enumerate(
        zip(positions, roots, starts, stops, strict=True)
    ):
        box = tuple(map(slice, start, stop))
        offsets = np.ix_(
            *(np.arange(*ends) - c for *ends, c in zip(start, stop, centre, strict=True))
        )
        own = sum(sum(map(np.multiply, row, offsets)) ** 2 for row in root)
        nearer = own < squares[box]
        labels[box][nearer] = index + 1
        np.copyto(squares[box], own, where=nearer)
    return labels, np.sqrt(squares)


def traits_of(patch: Patch, positions: Array, outlines: Array) -> Array:
    """A record for each object: its area in pixels, and whether to doubt its measurements."""
    count, shape = len(positions), patch.values.shape
    traits = np.zeros(count, TRAITS)
    if not count:
        return traits
    labels = label_image(patch.values, positions, outlines)
    traits["area"] = np.bincount(labels.ravel(), minlength=count + 1)[1:]
    reaches = SURROUND * np.sqrt(np.diagonal(outlines, axis1=1, axis2=2))
    is_cut = (positions - reaches < -0.5) | (positions + reaches > np.subtract(shape, 0.5))
    traits["on_border"] = is_cut.any(axis=1)
    if patch.clipped.any():
        cells = partition(shape, positions, outlines)[0]
        traits["saturated"] = np.isin(np.arange(count) + 1, cells[patch.saturated])
    if patch.defects.any():
        cells = partition(shape, positions, _NEAR**2 * outlines)[0]
        traits["near_defect"] = np.isin(np.arange(count) + 1, cells[patch.defects])
    return traits


def label_image(image: Array, positions: Array, outlines: Array) -> Array:
    """The part of each object's cell that is above half its height, and joined to its centre."""
    if not len(positions):
        return np.zeros(image.shape, np.int32)
    labels, distances = partition(image.shape, positions, outlines)
    radii = np.median(np.sqrt(np.diagonal(outlines, axis1=1, axis2=2)), axis=0)
    image = (image - image.min()) / (np.ptp(image) or 1)
    smooth = blurred(image, np.maximum(radii / 8, 0.5), 2).enlarged(image.shape)
    evidence = evidence_for(smooth, Outlines(positions, np.linalg.cholesky(outlines)))
    halves = np.append(np.inf, evidence.levels - evidence.heights / 2)
    core = distances < _CORE
    labels *= ndimage.binary_propagation(core, mask=core | (smooth > halves[labels]))
    labels[*np.rint(positions).astype(int).T] = np.arange(1, len(positions) + 1)
    return labels
