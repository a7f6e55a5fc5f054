"""Shrink each group in a fixed transform: separable within patches, and Haar across them."""

from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.jit import borrowing_kernel, inlined, kernel
from .._core.simd import LANES, load, splat, store, where_less
from .stacks import gather, new_stack, scatter

PIXELS = 64
_PITCH = PIXELS | 1


@kernel
def filter_in_transform(
    groups: Array,
    lines: Array,
    width: int,
    window: Array,
    sums: Array,
    totals: Array,
    noisy: Array,
    pilot: Array,
    forward: Array,
    inverse: Array,
    strides: Array,
    power: float,
) -> None:
    """Add to `sums` the noise found in each group.

    A patch's transform is a few stages, each an 8x8 matrix on pixels `strides` apart. With an empty
    `pilot`, coefficients whose square is under `power` are noise. Otherwise `power` is that of the
    noise in a Wiener filter. A group weighs the less, the more noise it keeps.
    """
    size = groups.shape[1]
    stack, pilot_stack = new_stack(size, PIXELS), new_stack(size if pilot.size else 0, PIXELS)
    weights = np.empty(LANES, np.float32)
    for first in range(0, len(groups), LANES):
        gather(noisy, groups, first, lines, width, stack)
        _analyse(stack, size, forward, strides)
        if pilot.size:
            gather(pilot, groups, first, lines, width, pilot_stack)
            _analyse(pilot_stack, size, forward, strides)
            _wiener(stack, pilot_stack, size, np.float32(power), weights)
        else:
            _threshold(stack, size, np.float32(power), weights)
        _synthesise(stack, size, inverse, strides)
        scatter(stack, weights, groups, first, lines, width, window, sums, totals)


@inlined
def _threshold(stack: Array, size: int, power: Any, weights: Array) -> None:
    zero, one = splat(np.float32(0)), splat(np.float32(1))
    store(stack, 0, zero)  # the mean stays, so that an offset changes nothing
    kept = one
    for i in range(size):
        for at in range(i * _PITCH * LANES, (i * _PITCH + PIXELS) * LANES, LANES):
            value = load(stack, at)
            is_signal = where_less(value * value, splat(power), zero, one)
            store(stack, at, value - value * is_signal)  # a select would become a slow masked store
            kept += is_signal
    store(weights, 0, one / kept)


@inlined
def _wiener(stack: Array, pilot: Array, size: int, power: Any, weights: Array) -> None:
    zero, one = splat(np.float32(0)), splat(np.float32(1))
    store(stack, 0, zero)
    store(pilot, 0, zero)
    kept = one
    for i in range(size):
        for at in range(i * _PITCH * LANES, (i * _PITCH + PIXELS) * LANES, LANES):
            share = splat(power) / (splat(power) + load(pilot, at) * load(pilot, at))
            store(stack, at, share * load(stack, at))
            kept += (one - share) * (one - share)
    store(weights, 0, one / kept)


@borrowing_kernel
def _analyse(stack: Array, size: int, matrices: Array, strides: Array) -> None:
    for i in range(size):
        _transform_patch(stack, i * _PITCH, matrices, strides)
        gap = 1
        while (i + 1) % (2 * gap) == 0:  # each pair is merged as soon as it exists, while in cache
            _butterfly(stack, (i + 1 - 2 * gap) * _PITCH, (i + 1 - gap) * _PITCH)
            gap *= 2


@borrowing_kernel
def _synthesise(stack: Array, size: int, matrices: Array, strides: Array) -> None:
    for i in range(size):
        gap = (i & -i if i else size) // 2
        while gap:
            _butterfly(stack, i * _PITCH, (i + gap) * _PITCH)
            gap //= 2
        _transform_patch(stack, i * _PITCH, matrices, strides)


@inlined
def _butterfly(stack: Array, first: int, second: int) -> None:
    scale = splat(np.float32(np.sqrt(0.5)))
    for j in range(PIXELS):
        a, b = load(stack, (first + j) * LANES), load(stack, (second + j) * LANES)
        store(stack, (first + j) * LANES, (a + b) * scale)
        store(stack, (second + j) * LANES, (a - b) * scale)


@borrowing_kernel
def _transform_patch(stack: Array, start: int, matrices: Array, strides: Array) -> None:
    for stage in range(len(strides)):
        stride, m = strides[stage], matrices[stage]
        step = stride * LANES
        for line in range(8):
            within = line & (stride - 1)
            at = (start + 8 * (line - within) + within) * LANES
            x0, x1, x2 = load(stack, at), load(stack, at + step), load(stack, at + 2 * step)
            x3, x4 = load(stack, at + 3 * step), load(stack, at + 4 * step)
            x5, x6 = load(stack, at + 5 * step), load(stack, at + 6 * step)
            x7 = load(stack, at + 7 * step)
            for row in range(8):
                k = 8 * row
                y = splat(m[k]) * x0 + splat(m[k + 1]) * x1 + splat(m[k + 2]) * x2
                y = y + splat(m[k + 3]) * x3 + splat(m[k + 4]) * x4 + splat(m[k + 5]) * x5
                store(stack, at + row * step, y + splat(m[k + 6]) * x6 + splat(m[k + 7]) * x7)
