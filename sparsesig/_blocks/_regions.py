"""Boxes around missing pixels, so that the cost of filling them follows their area."""

import numpy as np

from .._core.arrays import Array, Shape
from .._core.tiling import Tile, tiles
from ._tiling import Box

_WIDEST_CONTEXT = 128


def clusters(missing: Array, margin: int) -> list[tuple[Box, Array]]:
    """For each cluster of damage: its box with a `margin`, and which entries there are its own.

    Clusters are found on a grid of cells, so other damage in a box is at least a cell away.
    """
    from scipy import ndimage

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


def _bounding_box(mask: Array) -> Box:
    axes = range(mask.ndim)
    spans = [np.flatnonzero(mask.any(axis=tuple(a for a in axes if a != axis))) for axis in axes]
    return tuple(slice(span[0], span[-1] + 1) for span in spans)


def grown(box: Box, margin: int, shape: Shape) -> Box:
    return tuple(
        slice(max(s.start - margin, 0), min(s.stop + margin, n))
        for s, n in zip(box, shape, strict=True)
    )


def _within(box: Box, outer: Box) -> Box:
    """`box`, counted from the corner of `outer`."""
    pairs = zip(box, outer, strict=True)
    return tuple(slice(part.start - whole.start, part.stop - whole.start) for part, whole in pairs)


def damaged_tiles(missing: Array, margin: int, most_pixels: int) -> list[Tile]:
    """Tiles that cover the damage tightly."""
    found = []
    for box, own in clusters(missing, margin):
        for tile in tiles(own.shape, most_pixels, 0):
            if own[tile.inner].any():
                inner = _shifted(_shifted(_bounding_box(own[tile.inner]), tile.inner), box)
                outer = grown(inner, margin, missing.shape)
                found.append(Tile(outer, inner, _within(inner, outer)))
    return found


def with_more_context(tile: Tile, shape: Shape) -> Tile:
    """The tile with its margin grown by half its size, so that some is left after downsampling."""
    extra = min(max(span.stop - span.start for span in tile.outer) // 2, _WIDEST_CONTEXT)
    outer = grown(tile.outer, extra, shape)
    return Tile(outer, tile.inner, _within(tile.inner, outer))


def _shifted(box: Box, outer: Box) -> Box:
    """The reverse of `_within`."""
    pairs = zip(box, outer, strict=True)
    return tuple(slice(whole.start + part.start, whole.start + part.stop) for part, whole in pairs)
