"""The engine's tiles: cutting them from an image, and averaging what was found in them.

Python holds the GIL, so every index is worked out once, and each pass only copies and adds.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from .._core.arrays import Array, Shape
from .._core.threads import map_threads

Box = tuple[slice, ...]

_STRIP_PIXELS = 1 << 16
_LEAST_WEIGHT = np.float32(1e-30)
_ALL = slice(None)


class Tile:
    """A box that may reach past the image, which is mirrored for some (before, after) each axis."""

    def __init__(
        self, start: Shape, shape: Shape, image_shape: Shape, mirrored: Sequence[tuple[int, int]]
    ) -> None:
        self.shape = shape
        spans = zip(start, shape, image_shape, strict=True)
        self.source = tuple(slice(max(at, 0), min(at + n, size)) for at, n, size in spans)
        self.inside = tuple(
            slice(span.start - at, span.stop - at)
            for span, at in zip(self.source, start, strict=True)
        )
        self._copies: list[tuple[Box, Box]] = []
        for axis, (span, (before, after)) in enumerate(zip(self.inside, mirrored, strict=True)):
            lead = (_ALL,) * (axis + 1)
            if count := min(before, span.start):
                back = slice(span.start + count - 1, span.start - 1, -1)
                self._copies.append(((*lead, slice(span.start - count, span.start)), (*lead, back)))
            if count := min(after, shape[axis] - span.stop):
                back = slice(span.stop - 1 - shape[axis], span.stop - 1 - count - shape[axis], -1)
                self._copies.append(((*lead, slice(span.stop, span.stop + count)), (*lead, back)))
        self._is_inside = all(
            span.stop - span.start == n for span, n in zip(self.inside, shape, strict=True)
        )

    def cut(self, stack: Array, outside: float) -> Array:
        """A flat copy, which is `outside` beyond the mirrored image."""
        if self._is_inside:
            return stack[:, *self.source].astype(np.float32, "C").ravel()
        part = np.full((len(stack), *self.shape), outside, np.float32)
        part[:, *self.inside] = stack[:, *self.source]
        for target, source in self._copies:
            part[target] = part[source]
        return part.ravel()


class Averaging:
    """Weighted means of tiles, strip by strip. The order is fixed, whatever the threads."""

    def __init__(self, tiles: list[Tile], shape: Shape) -> None:
        count = max(min(math.prod(shape) // _STRIP_PIXELS, shape[1]), 1)
        self._strips = [
            (slice(top, end), _parts_in_rows(tiles, top, end))
            for top, end in itertools.pairwise(i * shape[1] // count for i in range(count + 1))
        ]

    def __call__(self, found: list[Array], out: Array) -> None:
        """Each of `found` holds its tile's weighted sums, and then its weights."""

        def average(strip: tuple[slice, list[tuple[int, Box, Box]]]) -> None:
            part = out[:, strip[0]]
            sums, weights = both = np.zeros((2, *part.shape), np.float32)
            for index, target, source in strip[1]:
                view = both[target]
                view += found[index][source]
            np.divide(sums, np.maximum(weights, _LEAST_WEIGHT, out=weights), out=part)

        map_threads(average, self._strips)


def _parts_in_rows(tiles: list[Tile], top: int, end: int) -> list[tuple[int, Box, Box]]:
    """Which tiles reach into these rows, with the index into the strip and into the tile."""
    parts: list[tuple[int, Box, Box]] = []
    for index, tile in enumerate(tiles):
        planes, rows, columns = tile.source
        if rows.start < end and top < rows.stop:
            low, high, shift = (
                max(rows.start, top),
                min(rows.stop, end),
                tile.inside[1].start - rows.start,
            )
            target = (_ALL, planes, slice(low - top, high - top), columns)
            source = (_ALL, tile.inside[0], slice(low + shift, high + shift), tile.inside[2])
            parts.append((index, target, source))
    return parts
