"""Overlapping tiles, which bound the memory that a task needs."""

import itertools
import math
from typing import NamedTuple

from .arrays import Shape

_ALIGNMENT = 16  # so that grids of patches and wavelets fall as they would in the whole array


class Tile(NamedTuple):
    """Work on ``array[outer]``, and store ``result[kept]`` in ``output[inner]``."""

    outer: tuple[slice, ...]
    inner: tuple[slice, ...]
    kept: tuple[slice, ...]


def tiles(shape: Shape, most_samples: int, margin: int) -> list[Tile]:
    """Cut `shape` into nearly equal tiles of about `most_samples` at most, plus margins."""
    counts = [1] * len(shape)
    while True:
        sizes = [-(-n // count) for n, count in zip(shape, counts, strict=True)]
        if math.prod(sizes) <= most_samples or max(sizes) <= max(2 * margin, _ALIGNMENT):
            break
        counts[sizes.index(max(sizes))] += 1
    spans = [_spans(n, size, margin) for n, size in zip(shape, sizes, strict=True)]
    return [Tile(*zip(*parts, strict=True)) for parts in itertools.product(*spans)]


def _spans(length: int, size: int, margin: int) -> list[tuple[slice, slice, slice]]:
    size = -(-size // _ALIGNMENT) * _ALIGNMENT
    spans = []
    for start in range(0, length, size):
        stop = min(start + size, length)
        first, last = max(start - margin, 0), min(stop + margin, length)
        spans.append((slice(first, last), slice(start, stop), slice(start - first, stop - first)))
    return spans
