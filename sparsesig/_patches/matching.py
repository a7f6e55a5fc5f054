"""For each reference patch of a tile, find the most similar patches in a window around it.

Neighbouring references overlap, so a patch is cut into cells whose distances they share. The best
few of a thousand candidates are then chosen without a branch: see `_select`.
"""

from functools import lru_cache
from itertools import accumulate

import numpy as np

from .._core.arrays import Array, Shape
from .._core.jit import borrowing_kernel, subroutine
from .._core.simd import LANES, load, splat, store, where_less, with_low_bits
from .._core.simd_rows import (
    EIGHT_ROWS,
    FOUR_ROWS,
    eight_starts,
    load_rows,
    store_rows,
    zero_rows,
)
from .stacks import workspace

# A candidate's number replaces the low bits of its distance, which also breaks every tie.
MOST_CANDIDATES = 4096
RUNS_PER_BLOCK = 8
_RANKED_AT_ONCE = 4 * LANES
_FAR = np.float32(np.inf)
_NUMBERS = np.arange(MOST_CANDIDATES, dtype=np.int32)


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
    """A row for each wanted reference, with the flat positions of its group, nearest first.

    `corners` holds the flat position of each cell on a (depth, rows, columns) grid, and `cell` the
    offsets of its pixels. A reference covers one cell or, if `span` is 2, four. Candidates lie in
    `runs` of eight along a row, and `handicaps` is added to their distances.
    """
    cells = np.zeros(corners.shape, bool)
    cells[:, : wanted.shape[1], : wanted.shape[2]] = wanted
    references = cells.ravel().nonzero()[0]
    parts, slots, places, vectors = _layout(len(handicaps), corners.shape[2], span, group_size)
    work, groups = workspace(vectors), np.empty((len(references), group_size), np.int32)
    work[places[0] : places[1]] = _FAR
    grid = (references, corners.ravel(), cell, parts, np.full(slots, -1))
    _match(guide, *grid, runs, handicaps, _NUMBERS, work, work.view(np.int32), places, groups)
    return groups


@lru_cache(maxsize=256)
def _layout(size: int, columns: int, span: int, group_size: int) -> tuple[Array, int, Shape, int]:
    """A reference's cells, how many cells are kept, and the workspace's parts and size."""
    # A cell's distances are kept until the next row of references has used them.
    slots = columns + 2 if span > 1 else 1
    n_classes = min(-(-3 * group_size // (2 * _RANKED_AT_ONCE)) * _RANKED_AT_ONCE, size)
    n_keys = -(-size // n_classes) * n_classes
    *places, end = accumulate([slots * size, n_keys, n_classes, *[size + _RANKED_AT_ONCE] * 3])
    return np.array([0, 1, columns, columns + 1][: span * span]), slots, tuple(places), end // LANES


@borrowing_kernel
def _match(
    guide: Array,
    references: Array,
    corners: Array,
    cell: Array,
    parts: Array,
    held: Array,
    runs: Array,
    handicaps: Array,
    numbers: Array,
    work: Array,
    integers: Array,
    places: tuple[int, ...],
    groups: Array,
) -> None:
    keys, minima, shortlist, _, order = places
    size = len(handicaps)
    for found in range(len(references)):
        p0 = p1 = p2 = p3 = 0
        for part in range(len(parts)):
            index = references[found] + parts[part]
            slot = index % len(held)
            p0, p1, p2, p3 = slot * size, p0, p1, p2
            if held[slot] != index:
                held[slot] = index
                _cell_distances(guide, corners[index], cell, runs, work, p0)
        # Sum the cells into keys, and keep the least key of each class (index modulo their number).
        for at in range(minima, shortlist, LANES):
            store(work, at, splat(_FAR))
        at = minima
        for i in range(0, size, LANES):
            total = load(handicaps, i) + load(work, p0 + i)
            if len(parts) > 1:
                total += load(work, p1 + i) + load(work, p2 + i) + load(work, p3 + i)
            key, least = with_low_bits(total, load(numbers, i), MOST_CANDIDATES - 1), load(work, at)
            store(work, keys + i, key)
            store(work, at, where_less(key, least, key, least))
            at = at + LANES if at + LANES < shortlist else minima
        _select(work, integers, places, groups.shape[1])
        corner = corners[references[found]]
        for i in range(groups.shape[1]):
            at = shortlist + integers[np.uint64(order + i)]
            number = integers[np.uint64(at)] & (MOST_CANDIDATES - 1)
            groups[found, i] = corner + runs[number >> 3] + (number & (LANES - 1))


@subroutine
def _cell_distances(
    guide: Array, corner: int, cell: Array, runs: Array, out: Array, to: int
) -> None:
    for first in range(0, len(runs), RUNS_PER_BLOCK):
        starts, sums = eight_starts(runs, first), zero_rows(EIGHT_ROWS)
        for p in range(len(cell)):
            at = corner + cell[p]
            differences = guide[np.uint64(at)] - load_rows(guide, at, starts)
            sums += differences * differences
        store_rows(out, to + first * LANES, EIGHT_ROWS, sums)


@subroutine
def _select(work: Array, integers: Array, places: tuple[int, ...], count: int) -> None:
    """Put a few more than the `count` least keys on the shortlist, and find their order.

    The `count` least class minima are that many keys, so the largest of them is a bound, and no
    other class has a key below it.
    """
    keys, minima, shortlist, ranks, order = places
    n_classes, end = shortlist - minima, shortlist
    _sort(work, integers, minima, n_classes, ranks, order)
    bound = work[minima + integers[order + count - 1]]
    while keys < minima:
        for i in range(count):
            work[np.uint64(end)] = key = work[np.uint64(keys + integers[np.uint64(order + i)])]
            end += key <= bound
        keys += n_classes
    _sort(work, integers, shortlist, end - shortlist, ranks, order)


@subroutine
def _sort(work: Array, integers: Array, start: int, length: int, ranks: int, order: int) -> None:
    """Find the order of distinct values, by counting for each how many are less."""
    for at in range(0, length, _RANKED_AT_ONCE):
        values, counts = load_rows(work, start + at, FOUR_ROWS), zero_rows(FOUR_ROWS)
        for i in range(length):
            counts += work[np.uint64(start + i)] < values
        store_rows(work, ranks + at, FOUR_ROWS, counts)
    for i in range(length):
        integers[np.uint64(order + np.int32(work[np.uint64(ranks + i)]))] = i
