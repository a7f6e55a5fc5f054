"""Moving patches between a tile and a filter's workspace.

`lines` holds the flat offset in the tile of each row of a patch, through all its planes. In a
stack, each SIMD lane holds one of eight groups, and pixel j of patch i lies at
``(i * pitch + j) * LANES``.
"""

import numpy as np

from .._core.arrays import Array
from .._core.jit import subroutine
from .._core.simd import LANES, load, splat, store
from .._core.simd_rows import EIGHT_ROWS, eight_starts, load_rows, store_rows, transposed


def workspace(vectors: int) -> Array:
    """Zeros, aligned so that no vector straddles two cache lines. Kernels allocate nothing."""
    spare = np.zeros((vectors + 1) * LANES, np.float32)
    start = -spare.__array_interface__["data"][0] // spare.itemsize % LANES
    return spare[start : start + vectors * LANES]


@subroutine
def gather(
    tile: Array, batch: Array, lines: Array, width: int, work: Array, stack: int, pitch: int
) -> None:
    """Copy eight groups, whose positions are the columns of `batch`, to the stack at `stack`."""
    for i in range(len(batch)):
        positions = eight_starts(batch, i * LANES)
        for line in range(len(lines)):  # the next line overwrites any excess
            pixels = transposed(load_rows(tile, lines[line], positions))
            store_rows(work, stack + (i * pitch + line * width) * LANES, EIGHT_ROWS, pixels)


@subroutine
def add_patch(
    work: Array,
    at: int,
    step: int,
    weight: np.float32,
    lines: Array,
    window: Array,
    sums: Array,
    to: int,
) -> None:
    """Add the rows from `at` on, which are `step` apart, to the first half of `sums`.

    Its second half gets their weights. `window` has eight entries a line, zero beyond the patch.
    """
    for line in range(len(lines)):
        share, place = load(window, line * LANES) * splat(weight), to + lines[line]
        store(sums, place, load(sums, place) + share * load(work, at + line * step))
        place += len(sums) >> 1
        store(sums, place, load(sums, place) + share)
