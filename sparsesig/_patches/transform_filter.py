"""Shrink each group in a fixed transform: separable within patches, and Haar across them.

A patch of 64 pixels is eight SIMD vectors. It is transformed in registers, and its group stays in
the first cache.
"""

import numpy as np

from .._core.arrays import Array
from .._core.jit import borrowing_kernel, subroutine
from .._core.simd import LANES, load, store
from .._core.simd_rows import (
    EIGHT_ROWS,
    FOUR_ROWS,
    eight_starts,
    load_rows,
    store_rows,
    total,
    transposed,
    zero_rows,
)
from .bases import analysed, synthesised
from .stacks import add_patch, workspace

PIXELS = 64
_GROUP = PIXELS + LANES  # the workspace holds one patch with room to spare, and then two groups
_ROOT_OF_HALF = float(np.sqrt(0.5))


def shrink_in_transform(
    groups: Array,
    lines: Array,
    width: int,
    window: Array,
    sums: Array,
    noisy: Array,
    pilot: Array,
    bases: tuple[int, int],
    power: float,
) -> None:
    """Add to `sums` the noise found in each group.

    With an empty `pilot`, coefficients whose square is under `power` are noise. Otherwise `power`
    is that of the noise in a Wiener filter. A group weighs the less, the more noise it keeps.
    """
    work = workspace((_GROUP + 2 * groups.shape[1] * PIXELS) // LANES)
    _shrink(groups, lines, width, window, sums, noisy, pilot, bases, np.float32(power), work)


@borrowing_kernel
def _shrink(
    groups: Array,
    lines: Array,
    width: int,
    window: Array,
    sums: Array,
    noisy: Array,
    pilot: Array,
    bases: tuple[int, int],
    power: np.float32,
    work: Array,
) -> None:
    size, (down, across) = groups.shape[1], bases
    length, starts = size * PIXELS, eight_starts(lines, 0)
    for group in range(len(groups)):
        for image in range(2 if len(pilot) else 1):
            tile, start = pilot if image else noisy, _GROUP + image * length
            for i in range(size):
                if width == LANES:
                    patch = load_rows(tile, groups[group, i], starts)
                else:  # the next line overwrites any excess
                    for line in range(len(lines)):
                        store(work, line * width, load(tile, groups[group, i] + lines[line]))
                    patch = load_rows(work, 0, EIGHT_ROWS)
                patch = analysed(transposed(analysed(patch, down)), across)
                store_rows(work, start + i * PIXELS, EIGHT_ROWS, patch)
            _haar(work, start, size, size > 0)
            work[start] = 0  # the mean stays, so that an offset changes nothing
        kept = zero_rows(FOUR_ROWS)
        for at in range(_GROUP, _GROUP + length, 4 * LANES):
            values = load_rows(work, at, FOUR_ROWS)
            if len(pilot):
                clean = load_rows(work, at + length, FOUR_ROWS)
                removed = power / (power + clean * clean)
            else:
                removed = values * values < power
            store_rows(work, at, FOUR_ROWS, values * removed)
            gains = 1 - removed
            kept += gains * gains
        weight = np.float32(1 / (1 + total(kept)))
        _haar(work, _GROUP + 0 * size, size, size < 0)  # a literal would compile another copy
        for i in range(size):
            patch = load_rows(work, _GROUP + i * PIXELS, EIGHT_ROWS)
            patch = synthesised(transposed(synthesised(patch, across)), down)
            store_rows(work, 0, EIGHT_ROWS, patch)
            add_patch(work, 0, width, weight, lines, window, sums, groups[group, i])


@subroutine
def _haar(work: Array, start: int, size: int, forward: bool) -> None:
    gap = 1 if forward else size >> 1
    while 0 < gap < size:
        apart, first = gap * PIXELS, start
        while first < start + size * PIXELS:
            for at in range(first, first + PIXELS, 4 * LANES):
                a = load_rows(work, at, FOUR_ROWS) * _ROOT_OF_HALF
                b = load_rows(work, at + apart, FOUR_ROWS) * _ROOT_OF_HALF
                store_rows(work, at, FOUR_ROWS, a + b)
                store_rows(work, at + apart, FOUR_ROWS, a - b)
            first += 2 * apart
        gap = 2 * gap if forward else gap >> 1
