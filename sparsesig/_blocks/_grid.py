"""Where to cut an array for work, whatever chunks it came in."""

import itertools
import math
from collections.abc import Sequence

from .._core.arrays import Shape

_ALIGNMENT = 16  # so that grids of patches and wavelets fall as they would in the whole array
_MOST_PIXELS = 1 << 22
# By the number of axes. Shorter sides would spend their time in the scheduler.
_SHORTEST_SIDE = {1: 1 << 14, 2: 128, 3: 32}


def working_chunks(chunks: Sequence[Shape], margin: int) -> list[Shape]:
    """The spatial `chunks`, aligned, joined where they are short, and split where they are huge."""
    shortest = max(_SHORTEST_SIDE[len(chunks)], _aligned(2 * margin + _ALIGNMENT - 1))
    joined = [_joined(sizes, shortest) for sizes in chunks]
    sides = [max(sizes) for sizes in joined]
    while math.prod(sides) > _MOST_PIXELS and max(sides) >= 4 * shortest:
        sides[sides.index(max(sides))] = -(-max(sides) // 2)
    return [_split(sizes, side) for sizes, side in zip(joined, sides, strict=True)]


def _aligned(position: int) -> int:
    return position - position % _ALIGNMENT


def _joined(sizes: Shape, shortest: int) -> Shape:
    cuts, length = [0], sum(sizes)
    for cut in map(_aligned, itertools.accumulate(sizes)):
        if cuts[-1] + shortest <= cut <= length - shortest // 2:
            cuts.append(cut)
    return _between([*cuts, length])


def _split(sizes: Shape, longest: int) -> Shape:
    pieces: list[int] = []
    for size in sizes:
        count = -(-size // longest)
        pieces += _between([*(_aligned(i * size // count) for i in range(count)), size])
    return tuple(pieces)


def _between(cuts: list[int]) -> Shape:
    return tuple(stop - start for start, stop in itertools.pairwise(cuts))
