"""Moving eight groups at once between a tile and a stack.

In a stack, each SIMD lane holds one group, so a group filter is plain scalar code on ``Lanes``.
Pixel j of patch i lies at ``(i * pitch + j) * LANES``. `lines` holds the flat offset in the tile of
each row of a patch, through all its planes.
"""

import numpy as np

from .._core.arrays import Array
from .._core.jit import borrowing_kernel, inlined, kernel
from .._core.simd import LANES, load, splat, store, transpose


@inlined
def pitch_for(pixels: int) -> int:
    """An odd distance between patches keeps them out of each other's cache sets."""
    return pixels | 1


@kernel
def new_stack(patches: int, pixels: int) -> Array:
    return np.zeros((patches * pitch_for(pixels) + LANES) * LANES, np.float32)


@inlined
def _positions(groups: Array, first: int, i: int) -> tuple[int, ...]:
    last = len(groups) - 1  # a short batch repeats its last group
    return (
        groups[first, i],
        groups[min(first + 1, last), i],
        groups[min(first + 2, last), i],
        groups[min(first + 3, last), i],
        groups[min(first + 4, last), i],
        groups[min(first + 5, last), i],
        groups[min(first + 6, last), i],
        groups[min(first + 7, last), i],
    )


@borrowing_kernel
def gather(tile: Array, groups: Array, first: int, lines: Array, width: int, stack: Array) -> None:
    """Copy the groups from `first` on into `stack`."""
    pitch = pitch_for(len(lines) * width)
    for i in range(groups.shape[1]):
        p0, p1, p2, p3, p4, p5, p6, p7 = _positions(groups, first, i)
        for line in range(len(lines)):
            at, to = lines[line], (i * pitch + line * width) * LANES
            rows = (
                load(tile, p0 + at), load(tile, p1 + at), load(tile, p2 + at), load(tile, p3 + at),
                load(tile, p4 + at), load(tile, p5 + at), load(tile, p6 + at), load(tile, p7 + at),
            )  # fmt: skip
            for j, pixel in enumerate(transpose(rows)):  # the next line overwrites any excess
                store(stack, to + j * LANES, pixel)


@borrowing_kernel
def scatter(
    stack: Array,
    weights: Array,
    groups: Array,
    first: int,
    lines: Array,
    width: int,
    window: Array,
    sums: Array,
    totals: Array,
) -> None:
    """Add each patch, times its group's weight and `window`, to `sums`.

    `window` has eight entries a line, zero beyond `width`. `totals` gets the weights at the
    patches' corners.
    """
    pitch, count = pitch_for(len(lines) * width), min(LANES, len(groups) - first)
    weights[count:] = 0
    for i in range(groups.shape[1]):
        positions = _positions(groups, first, i)
        for lane in range(count):
            totals[np.uint64(groups[first + lane, i])] += weights[lane]
        for line in range(len(lines)):
            at, taper = (i * pitch + line * width) * LANES, load(window, line * LANES)
            pixels = (
                load(stack, at), load(stack, at + LANES), load(stack, at + 2 * LANES),
                load(stack, at + 3 * LANES), load(stack, at + 4 * LANES),
                load(stack, at + 5 * LANES), load(stack, at + 6 * LANES),
                load(stack, at + 7 * LANES),
            )  # fmt: skip
            rows, offset = transpose(pixels), lines[line]
            for lane in range(LANES):
                to = positions[lane] + offset
                store(sums, to, load(sums, to) + rows[lane] * (taper * splat(weights[lane])))
