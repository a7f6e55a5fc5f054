"""Shrink each group's singular values, without computing them.

If G is the Gram matrix of a centred group Y, then ``K = G (G + t I)^-1`` has the eigenvalue
``s^2 / (s^2 + t)`` for each singular value s, and ``K Y`` shrinks them all. Polynomials of K
steepen that curve, and since its eigenvalues lie in [0, 1], they are safe in single precision.
"""

import numpy as np

from .._core.arrays import Array
from .._core.jit import borrowing_kernel, inlined, kernel
from .._core.simd import LANES, Lanes, load, splat, store, where_less
from .stacks import gather, new_stack, pitch_for, scatter

Strided = tuple[Array, int, int]  # a stack and its steps between rows and between columns

# Single precision cannot invert G + t I if t is a smaller share of the trace than this.
_LEAST_THRESHOLD = np.float32(2e-6)


@kernel
def filter_low_rank(
    groups: Array,
    lines: Array,
    width: int,
    window: Array,
    sums: Array,
    totals: Array,
    noisy: Array,
    pilot: Array,
    threshold: float,
    steepening: Array,
) -> None:
    """Add to `sums` the noise found in each group.

    The Gram matrix is that of `pilot`, or of `noisy` itself if `pilot` is empty. Each row (a, b) of
    `steepening` replaces K by ``a K + b K^2 + (1 - a - b) K^3``.
    """
    patches, pixels = groups.shape[1], len(lines) * width
    pitch = pitch_for(pixels)
    side, length = min(patches, pixels), max(patches, pixels)
    across, along = (pitch, 1) if patches <= pixels else (1, pitch)  # the smaller Gram matrix
    stack, other = new_stack(patches, pixels), new_stack(patches, pixels)
    matrix, square, cube = new_stack(side, side), new_stack(side, side), new_stack(side, side)
    mean, weights = new_stack(1, pixels), np.empty(LANES, np.float32)
    unit, row = min(side, 1), pitch_for(side)  # each literal argument would compile another product
    for first in range(0, len(groups), LANES):
        gather(noisy, groups, first, lines, width, stack)
        _centre(stack, patches, pixels, mean)
        source = stack
        if pilot.size:
            source = other
            gather(pilot, groups, first, lines, width, source)
            _centre(source, patches, pixels, mean)
        rows = (source, across, along)
        _multiply(rows, rows, (matrix, row, unit), side, side, length, unit > 0)
        _to_gains(matrix, side, threshold, square)
        for a, b in steepening:
            gains = (matrix, row, unit)
            _multiply(gains, gains, (square, row, unit), side, side, side, unit > 0)
            if a + b != 1:
                _multiply(gains, (square, row, unit), (cube, row, unit), side, side, side, unit > 0)
            c = np.float32(1) - a - b
            for i in range(len(matrix)):
                matrix[i] = a * matrix[i] + b * square[i] + c * cube[i]
        _to_losses(matrix, side, weights)
        for lane in range(LANES):
            weights[lane] = 1 / np.sqrt(1 + max(weights[lane], 0))
        columns, noise = (stack, along, across), (other, across, along)
        _multiply((matrix, row, unit), columns, noise, side, length, side, unit < 0)
        scatter(other, weights, groups, first, lines, width, window, sums, totals)


@borrowing_kernel
def _centre(stack: Array, patches: int, pixels: int, mean: Array) -> None:
    pitch, share = pitch_for(pixels), splat(np.float32(1 / patches))
    for j in range(0, pixels * LANES, LANES):
        store(mean, j, load(stack, j) * share)
    for i in range(1, patches):
        for j in range(0, pixels * LANES, LANES):
            store(mean, j, load(mean, j) + load(stack, i * pitch * LANES + j) * share)
    for i in range(patches):
        for j in range(0, pixels * LANES, LANES):
            at = i * pitch * LANES + j
            store(stack, at, load(stack, at) - load(mean, j))


@borrowing_kernel
def _multiply(
    a: Strided, b: Strided, out: Strided, rows: int, columns: int, length: int, symmetric: bool
) -> None:
    """out = a @ b.T, in blocks of 3x4 that stay in registers. Blocks at the edges overlap."""
    (left, a_row, a_step), (right, b_row, b_step) = a, b
    a_row, a_step, b_row, b_step = a_row * LANES, a_step * LANES, b_row * LANES, b_step * LANES
    for block_column in range(0, columns, 4):
        j = min(block_column, columns - 4)
        for block_row in range(j if symmetric else 0, rows, 3):
            i = min(block_row, rows - 3)
            c00 = c01 = c02 = c03 = c10 = c11 = c12 = c13 = splat(np.float32(0))
            c20 = c21 = c22 = c23 = c00
            p, q = i * a_row, j * b_row
            for _ in range(length):
                a0, a1, a2 = load(left, p), load(left, p + a_row), load(left, p + 2 * a_row)
                x = load(right, q)
                c00, c10, c20 = c00 + a0 * x, c10 + a1 * x, c20 + a2 * x
                x = load(right, q + b_row)
                c01, c11, c21 = c01 + a0 * x, c11 + a1 * x, c21 + a2 * x
                x = load(right, q + 2 * b_row)
                c02, c12, c22 = c02 + a0 * x, c12 + a1 * x, c22 + a2 * x
                x = load(right, q + 3 * b_row)
                c03, c13, c23 = c03 + a0 * x, c13 + a1 * x, c23 + a2 * x
                p, q = p + a_step, q + b_step
            _store_row(out, i, j, (c00, c01, c02, c03), symmetric)
            _store_row(out, i + 1, j, (c10, c11, c12, c13), symmetric)
            _store_row(out, i + 2, j, (c20, c21, c22, c23), symmetric)


@inlined
def _store_row(out: Strided, i: int, j: int, values: tuple[Lanes, ...], symmetric: bool) -> None:
    stack, row, step = out
    for k in range(4):
        store(stack, (i * row + (j + k) * step) * LANES, values[k])
        if symmetric:
            store(stack, ((j + k) * row + i * step) * LANES, values[k])


@borrowing_kernel
def _to_gains(matrix: Array, side: int, threshold: float, panel: Array) -> None:
    """Replace G by ``I - (I + G / t)^-1``, by Gauss-Jordan sweeps of the lower triangle.

    Sweeping pivot k, of column c, subtracts ``(c - e_k)(c - e_k)^T / c_k``, and 2 from the pivot.
    Nothing cancels if the entries are at most 1. Four sweeps share each pass over the matrix.
    """
    row, zero, one = pitch_for(side) * LANES, splat(np.float32(0)), splat(np.float32(1))
    trace = zero
    for i in range(side):
        trace += load(matrix, i * (row + LANES))
    shift, least = splat(np.float32(threshold)), trace * splat(_LEAST_THRESHOLD)
    shift = where_less(shift, least, least, shift)
    scale = one / (trace + shift)
    shift = shift * scale
    for i in range(side):
        for at in range(i * row, i * (row + LANES) + 1, LANES):
            store(matrix, at, load(matrix, at) * scale)
        store(matrix, i * (row + LANES), load(matrix, i * (row + LANES)) + shift)
    inverses = 4 * side * LANES  # the panel holds four columns, interleaved, then four 1 / pivot
    for first in range(0, side, 4):
        panel[: inverses + 4 * LANES] = 0
        for k in range(first, min(first + 4, side)):
            f0, f1, f2, _ = _scaled_entries(panel, k, inverses)
            for i in range(side):
                c0, c1, c2, _ = _entries(panel, i)
                entry = load(matrix, max(i, k) * row + min(i, k) * LANES)
                store(panel, (4 * i + k - first) * LANES, entry - f0 * c0 - f1 * c1 - f2 * c2)
            pivot = load(panel, (5 * k - first) * LANES)
            store(panel, (5 * k - first) * LANES, pivot - one)
            store(panel, inverses + (k - first) * LANES, one / pivot)
        for i in range(side):
            f0, f1, f2, f3 = _scaled_entries(panel, i, inverses)
            for j in range(i + 1):
                c0, c1, c2, c3 = _entries(panel, j)
                at = i * row + j * LANES
                store(matrix, at, load(matrix, at) - f0 * c0 - f1 * c1 - f2 * c2 - f3 * c3)
    for i in range(side):
        for j in range(i):
            gain = load(matrix, i * row + j * LANES) * shift
            store(matrix, i * row + j * LANES, gain)
            store(matrix, j * row + i * LANES, gain)
        at = i * (row + LANES)
        store(matrix, at, one + (load(matrix, at) - one - one) * shift)


@inlined
def _entries(panel: Array, i: int) -> tuple[Lanes, ...]:
    at = 4 * i * LANES
    first, second = load(panel, at), load(panel, at + LANES)
    return first, second, load(panel, at + 2 * LANES), load(panel, at + 3 * LANES)


@inlined
def _scaled_entries(panel: Array, i: int, inverses: int) -> tuple[Lanes, ...]:
    (c0, c1, c2, c3), (s0, s1, s2, s3) = (
        _entries(panel, i),
        _entries(panel, inverses // (4 * LANES)),
    )
    return c0 * s0, c1 * s1, c2 * s2, c3 * s3


@inlined
def _to_losses(matrix: Array, side: int, ranks: Array) -> None:
    """Replace K by ``I - K``, and put its trace in `ranks`."""
    diagonal, trace = (pitch_for(side) + 1) * LANES, splat(np.float32(0))
    for i in range(side):
        trace += load(matrix, i * diagonal)
        store(matrix, i * diagonal, load(matrix, i * diagonal) - splat(np.float32(1)))
    store(ranks, 0, trace)
    for i in range(len(matrix)):
        matrix[i] = -matrix[i]
