"""Where the damage is, so that work follows its area and not the image's."""

import numpy as np
from scipy import ndimage

from .._core.arrays import Array, Shape

Box = tuple[slice, ...]


def damaged_boxes(missing: Array, margin: int) -> list[tuple[Box, Array]]:
    """For each cluster of damage: its box with a `margin`, and which entries there are its own.

    Clusters are found on a grid of cells, so other damage in a box is at least a cell away.
    """
    cells = missing
    for axis, size in enumerate(missing.shape):
        cells = np.logical_or.reduceat(cells, np.arange(0, size, margin), axis)
    labels, _ = ndimage.label(cells, np.ones((3,) * cells.ndim))
    found = []
    for label, span in enumerate(ndimage.find_objects(labels), 1):
        box = grown(
            tuple(slice(s.start * margin, s.stop * margin) for s in span), margin, missing.shape
        )
        own = labels[np.ix_(*(np.arange(s.start, s.stop, margin) // margin for s in box))] == label
        for axis, part in enumerate(box):
            own = own.repeat(margin, axis)[(slice(None),) * axis + (slice(part.stop - part.start),)]
        found.append((box, own & missing[box]))
    return found


def bounding_box(mask: Array) -> Box:
    axes = range(mask.ndim)
    spans = [np.flatnonzero(mask.any(axis=tuple(a for a in axes if a != axis))) for axis in axes]
    return tuple(slice(span[0], span[-1] + 1) for span in spans)


def grown(box: Box, margin: int, shape: Shape) -> Box:
    return tuple(
        slice(max(s.start - margin, 0), min(s.stop + margin, n))
        for s, n in zip(box, shape, strict=True)
    )


def within(box: Box, outer: Box) -> Box:
    """`box`, counted from the corner of `outer`."""
    pairs = zip(box, outer, strict=True)
    return tuple(slice(part.start - whole.start, part.stop - whole.start) for part, whole in pairs)


def has_hole(missing: Array, width: int) -> bool:
    """Whether some aligned block of `width` on a side is wholly missing."""
    for axis, size in enumerate(missing.shape):
        if size >= 2 * width:
            whole = missing[(slice(None),) * axis + (slice(size - size % width),)]
            missing = np.logical_and.reduceat(whole, np.arange(0, whole.shape[axis], width), axis)
    return bool(missing.any())
