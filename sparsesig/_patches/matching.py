"""For each reference patch of a tile, find the most similar patches in a window around it.

Neighbouring references overlap, so a patch is cut into cells whose distances they share. The best
few of a thousand candidates are then chosen without a branch: see `_select`.
"""

import numpy as np

from .._core.arrays import Array
from .._core.jit import borrowing_kernel, inlined, kernel
from .._core.simd import LANES, load, splat, store, where_less, with_low_bits

# A candidate's number replaces the low bits of its distance, which also breaks every tie.
MOST_CANDIDATES = 4096
RUNS_PER_BLOCK = 8
_FAR = np.float32(np.inf)


@kernel
def match_tile(
    guide: Array,
    corners: Array,
    cell: Array,
    span: int,
    runs: Array,
    handicaps: Array,
    wanted: Array,
    group_size: int,
) -> Array:
    """Return the flat positions of each wanted reference's group, nearest first.

    `corners` holds the flat position of each cell on a (depth, rows, columns) grid, and `cell` the
    offsets of its pixels. A reference covers `span` by `span` cells. Candidates lie in `runs` of
    eight along a row, and `handicaps` is added to their distances.
    """
    depth, rows, columns = wanted.shape
    size = len(handicaps)
    groups = np.empty((np.count_nonzero(wanted), group_size), np.int32)
    distances = np.empty((span, columns + span - 1, size), np.float32)
    held = np.full((span, columns + span - 1), -1)
    keys, numbers = np.empty(size, np.float32), np.arange(size, dtype=np.int32)
    n_classes = min(-(-2 * group_size // LANES) * LANES, size)
    minima, ranks = np.empty(n_classes, np.float32), np.empty(size + LANES, np.float32)
    shortlist = np.empty(size + 2 * LANES, np.float32)
    tags, parts = shortlist.view(np.int32), np.empty(span * span, np.intp)
    found = 0
    for z in range(depth):
        for y in range(rows):
            for x in range(columns):
                if not wanted[z, y, x]:
                    continue
                for part in range(span * span):
                    row, column = y + part // span, x + part % span
                    parts[part] = (row % span * held.shape[1] + column) * size
                    corner = corners[z, row, column]
                    if held[row % span, column] != corner:
                        held[row % span, column] = corner
                        _cell_distances(guide, corner, cell, runs, distances, parts[part])
                _tag(distances, parts, handicaps, numbers, keys, minima)
                for i in range(_select(keys, minima, group_size, shortlist, ranks)):
                    if ranks[i] < group_size:
                        number = tags[i] % MOST_CANDIDATES
                        offset = runs[number // LANES] + number % LANES
                        groups[found, int(ranks[i])] = corners[z, y, x] + offset
                found += 1
    return groups


@borrowing_kernel
def _cell_distances(
    guide: Array, corner: int, cell: Array, runs: Array, out: Array, to: int
) -> None:
    for first in range(0, len(runs), RUNS_PER_BLOCK):
        r0, r1, r2, r3 = runs[first], runs[first + 1], runs[first + 2], runs[first + 3]
        r4, r5, r6, r7 = runs[first + 4], runs[first + 5], runs[first + 6], runs[first + 7]
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(np.float32(0))
        for p in range(len(cell)):
            at = corner + cell[p]
            pixel = splat(guide[np.uint64(at)])
            d0, d1 = pixel - load(guide, at + r0), pixel - load(guide, at + r1)
            d2, d3 = pixel - load(guide, at + r2), pixel - load(guide, at + r3)
            d4, d5 = pixel - load(guide, at + r4), pixel - load(guide, at + r5)
            d6, d7 = pixel - load(guide, at + r6), pixel - load(guide, at + r7)
            s0, s1, s2, s3 = s0 + d0 * d0, s1 + d1 * d1, s2 + d2 * d2, s3 + d3 * d3
            s4, s5, s6, s7 = s4 + d4 * d4, s5 + d5 * d5, s6 + d6 * d6, s7 + d7 * d7
        for i, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
            store(out, to + (first + i) * LANES, total)


@inlined
def _tag(
    distances: Array, parts: Array, handicaps: Array, numbers: Array, keys: Array, minima: Array
) -> None:
    """Sum the cells into keys, and keep the least key of each class (index modulo its length)."""
    for at in range(0, len(minima), LANES):
        least = splat(_FAR)
        for i in range(at, len(keys), len(minima)):
            total = load(handicaps, i) + load(distances, parts[0] + i)
            if len(parts) == 4:
                total += load(distances, parts[1] + i) + load(distances, parts[2] + i)
                total += load(distances, parts[3] + i)
            key = with_low_bits(total, load(numbers, i), MOST_CANDIDATES - 1)
            store(keys, i, key)
            least = where_less(key, least, key, least)
        store(minima, at, least)


@inlined
def _select(keys: Array, minima: Array, count: int, shortlist: Array, ranks: Array) -> int:
    """Put a few more than the `count` least keys in `shortlist`, rank them, and say how many.

    The `count` least class minima are that many keys, so the largest of them is a bound, and no
    other class has a key below it.
    """
    _rank(minima, len(minima), ranks)
    bound, classes = np.float32(0), 0
    for i in range(len(minima)):
        rank = ranks[i]
        bound = minima[i] if rank == count - 1 else bound
        ranks[np.uint64(classes)] = i
        classes += rank < count
    length = 0
    for i in range(classes):
        for j in range(int(ranks[i]), len(keys), len(minima)):
            shortlist[np.uint64(length)] = key = keys[np.uint64(j)]
            length += key <= bound
    _rank(shortlist, length, ranks)
    return length


@borrowing_kernel
def _rank(values: Array, length: int, ranks: Array) -> None:
    zero, one = splat(np.float32(0)), splat(np.float32(1))
    for at in range(0, length, LANES):
        block = load(values, at)
        even = odd = zero
        for i in range(0, length - 1, 2):
            even += where_less(splat(values[np.uint64(i)]), block, one, zero)
            odd += where_less(splat(values[np.uint64(i + 1)]), block, one, zero)
        if length % 2:
            even += where_less(splat(values[length - 1]), block, one, zero)
        store(ranks, at, even + odd)
