"""Shrink each group's singular values, without computing them.

If G is the Gram matrix of a centred group Y, then ``L = t (G + t I)^-1`` has the eigenvalue
``t / (s^2 + t)`` for each singular value s, and ``L Y`` is the noise. Polynomials of L steepen that
curve, and since its eigenvalues lie in [0, 1], they are safe in single precision.

Eight groups are filtered at once, one in each SIMD lane, so nothing is wasted on triangular
matrices or odd sizes. Every matrix is an offset into one workspace.
"""

from itertools import accumulate

import numpy as np

from .._core.arrays import Array
from .._core.jit import borrowing_kernel, subroutine
from .._core.simd import LANES, load, splat, store, where_less
from .._core.simd_rows import (
    EIGHT_ROWS,
    FOUR_ROWS,
    add_rows,
    load_rows,
    store_rows,
    transposed,
    zero_rows,
)
from .stacks import add_patch, gather, workspace

Strided = tuple[int, int, int]  # where a matrix starts, and its steps between rows and columns

# Single precision cannot invert G + t I if t is a smaller share of the trace than this.
_LEAST_THRESHOLD = np.float32(2e-6)
_ZERO, _ONE = np.float32(0), np.float32(1)
_SQUARE = LANES * LANES


def shrink_singular_values(
    groups: Array,
    lines: Array,
    width: int,
    window: Array,
    sums: Array,
    noisy: Array,
    pilot: Array,
    threshold: float,
    steepening: Array,
) -> None:
    """Add to `sums` the noise found in each group.

    The Gram matrix is that of `pilot`, or of `noisy` itself if `pilot` is empty. Each row (a, b) of
    `steepening` replaces L by ``a L + b L^2 + (1 - a - b) L^3``.
    """
    patches, pixels = groups.shape[1], len(lines) * width
    side = min(patches, pixels)
    # Odd distances between rows keep them out of each other's cache sets.
    stack = (patches * (pixels | 1) + LANES) * LANES
    matrix = (side * (side | 1) + LANES * len(lines)) * LANES
    *places, end = accumulate([0, stack, stack, matrix, matrix, matrix])
    scratch = (workspace(end // LANES), tuple(places), np.empty((patches, LANES), np.int32))
    settings = (np.float32(threshold), steepening, side)
    _shrink(groups, lines, width, window, sums, noisy, pilot, *settings, *scratch)


@borrowing_kernel
def _shrink(
    groups: Array,
    lines: Array,
    width: int,
    window: Array,
    sums: Array,
    noisy: Array,
    pilot: Array,
    threshold: np.float32,
    steepening: Array,
    side: int,
    work: Array,
    places: tuple[int, ...],
    batch: Array,
) -> None:
    stack, other, losses, square, cube = places
    (count, patches), pixels = groups.shape, len(lines) * width
    pitch, length, row = pixels | 1, patches + pixels - side, (side | 1) * LANES
    # The smaller Gram matrix. Steps and flags are no literals, or each would compile a product.
    across, along = (pitch * LANES, LANES) if side == patches else (LANES, pitch * LANES)
    unit, symmetric = row // (side | 1), side > 0
    for first in range(0, count, LANES):
        for lane in range(LANES):
            for i in range(patches):  # a short batch repeats its first group
                batch[i, lane] = groups[first + lane if first + lane < count else first, i]
        source = stack
        for image in range(2 if len(pilot) else 1):
            source = other if image else stack
            gather(pilot if image else noisy, batch, lines, width, work, source, pitch)
            _centre(work, source, patches, pixels)
        rows, matrix = (source, across, along), (losses, row, unit)
        _multiply(work, rows, rows, matrix, side, side, length, symmetric)
        _to_losses(work, losses, side, threshold, square)
        for step in range(len(steepening)):
            linear, quadratic = splat(steepening[step, 0]), splat(steepening[step, 1])
            cubic = splat(_ONE) - linear - quadratic
            _multiply(work, matrix, matrix, (square, row, unit), side, side, side, symmetric)
            _multiply(
                work, matrix, (square, row, unit), (cube, row, unit), side, side, side, symmetric
            )
            for at in range(0, side * row, LANES):
                powers = quadratic * load(work, square + at) + cubic * load(work, cube + at)
                store(work, losses + at, linear * load(work, losses + at) + powers)
        columns, noise = (stack, along, across), (other, across, along)
        _multiply(work, matrix, columns, noise, side, length, side, not symmetric)
        rank = splat(_ZERO)
        for i in range(side):
            rank += splat(_ONE) - load(work, losses + i * (row + LANES))
        store(work, cube, where_less(rank, splat(_ZERO), splat(_ZERO), rank))
        for lane in range(LANES):
            work[cube + lane] = 1 / np.sqrt(1 + work[cube + lane])
        for i in range(patches):
            for line in range(len(lines)):
                found = load_rows(work, other + (i * pitch + line * width) * LANES, EIGHT_ROWS)
                store_rows(work, square + line * _SQUARE, EIGHT_ROWS, transposed(found))
            for lane in range(LANES):
                if first + lane < count:
                    at, weight = square + lane * LANES, work[cube + lane]
                    add_patch(work, at, _SQUARE, weight, lines, window, sums, batch[i, lane])


@subroutine
def _centre(work: Array, stack: int, patches: int, pixels: int) -> None:
    pitch = (pixels | 1) * LANES
    for j in range(0, pixels, 4):
        # The last four may overlap those before, and centring twice changes nothing.
        first, mean = stack + (j if j < pixels - 4 else pixels - 4) * LANES, zero_rows(FOUR_ROWS)
        for i in range(patches):
            mean += load_rows(work, first + i * pitch, FOUR_ROWS)
        mean = mean * (1 / patches)
        for i in range(patches):
            at = first + i * pitch
            store_rows(work, at, FOUR_ROWS, load_rows(work, at, FOUR_ROWS) - mean)


@subroutine
def _multiply(
    work: Array,
    a: Strided,
    b: Strided,
    out: Strided,
    rows: int,
    columns: int,
    length: int,
    symmetric: bool,
) -> None:
    """out = a @ b.T, in blocks of 3x4 that stay in registers. Blocks at the edges overlap."""
    (left, a_row, a_step), (right, b_row, b_step), (to, row, step) = a, b, out
    three, down, across = (0, a_row, 2 * a_row), (0, row, 2 * row), (0, step, 2 * step)
    for block_column in range(0, columns, 4):
        j = block_column if block_column < columns - 4 else columns - 4
        for block_row in range(j if symmetric else 0, rows, 3):
            i = block_row if block_row < rows - 3 else rows - 3
            c0 = c1 = c2 = c3 = zero_rows(three)
            p, q = left + i * a_row, right + j * b_row
            for _ in range(length):
                factors = load_rows(work, p, three)
                c0 += factors * load(work, q)
                c1 += factors * load(work, q + b_row)
                c2 += factors * load(work, q + 2 * b_row)
                c3 += factors * load(work, q + 3 * b_row)
                p, q = p + a_step, q + b_step
            block = (c0, c1, c2, c3)
            for k in range(4):
                store_rows(work, to + i * row + (j + k) * step, down, block[k])
                if symmetric:
                    store_rows(work, to + (j + k) * row + i * step, across, block[k])


@subroutine
def _to_losses(work: Array, matrix: int, side: int, threshold: np.float32, panel: int) -> None:
    """Replace G by ``(I + G / t)^-1``, by Gauss-Jordan sweeps of the lower triangle.

    Sweeping pivot k, of column c, subtracts ``(c - e_k)(c - e_k)^T / c_k``, and 2 from the pivot.
    Nothing cancels if the entries are at most 1. Four sweeps share each pass over the matrix.
    """
    row, zero, one = (side | 1) * LANES, splat(_ZERO), splat(_ONE)
    diagonal, trace = row + LANES, zero
    for i in range(side):
        trace += load(work, matrix + i * diagonal)
    shift, least = splat(threshold), trace * splat(_LEAST_THRESHOLD)
    shift = where_less(shift, least, least, shift)
    scale = one / (trace + shift)
    shift = shift * scale
    for i in range(side):
        for j in range(i + 1):
            at = matrix + i * row + j * LANES
            store(work, at, load(work, at) * scale + (shift if i == j else zero))
    entry = 4 * LANES  # the panel holds four columns, interleaved, and then four -1 / pivot
    pivots = panel + side * entry
    for first in range(0, side, 4):
        for i in range(side + 1):
            store_rows(work, panel + i * entry, FOUR_ROWS, zero_rows(FOUR_ROWS))
        for k in range(first, first + 4 if first + 4 < side else side):
            column = (k - first) * LANES
            factors = load_rows(work, panel + k * entry, FOUR_ROWS) * load_rows(
                work, pivots, FOUR_ROWS
            )
            for i in range(side):
                value = load(work, matrix + (i * row + k * LANES if i > k else k * row + i * LANES))
                at = panel + i * entry
                store(work, at + column, add_rows(value, factors * load_rows(work, at, FOUR_ROWS)))
            pivot = load(work, panel + k * entry + column)
            store(work, panel + k * entry + column, pivot - one)
            store(work, pivots + column, (zero - one) / pivot)
        for i in range(side):
            factors = load_rows(work, panel + i * entry, FOUR_ROWS) * load_rows(
                work, pivots, FOUR_ROWS
            )
            for j in range(i + 1):
                at, swept = (
                    matrix + i * row + j * LANES,
                    load_rows(work, panel + j * entry, FOUR_ROWS),
                )
                store(work, at, add_rows(load(work, at), factors * swept))
    for i in range(side):
        for j in range(i + 1):
            at = matrix + i * row + j * LANES
            loss = ((one + one if i == j else zero) - load(work, at)) * shift
            store(work, at, loss)
            store(work, matrix + j * row + i * LANES, loss)
