"""Direct filtering: weighted sums of shifted copies of an array."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from .arrays import Array, Shape
from .jit import kernel
from .simd import LANES, load, splat, store
from .threads import run_in_ranges


def correlate_valid(image: Array, weights: Array) -> Array:
    """The correlation wherever `weights` fits inside the real `image`. Zero weights are free."""
    shape = tuple(n - m + 1 for n, m in zip(image.shape, weights.shape, strict=True))
    places = weights.nonzero()
    steps, starts = np.ravel_multi_index(places, image.shape), _row_starts(image.shape, shape)
    result, taps = np.empty(shape, image.dtype), weights[places].astype(image.dtype)
    run = partial(_filter_rows, image.reshape(-1), starts, steps, taps, result.reshape(-1))
    run_in_ranges(run, len(starts), result.size * len(taps))
    return result


def smoothed(image: Array, windows: Sequence[Array]) -> Array:
    """Weighted means along the last axes, by a window of odd length for each.

    It equals SciPy's filters with ``mode="reflect"``, and is several times as fast.
    """
    first = image.ndim - len(windows)
    margins = [0] * first + [len(window) // 2 for window in windows]
    image = np.pad(image, np.array(margins)[:, None], "symmetric")
    for axis, window in enumerate(windows, first):
        shape = [-1 if other == axis else 1 for other in range(image.ndim)]
        image = correlate_valid(np.ascontiguousarray(image), window.reshape(shape) / window.sum())
    return image


@lru_cache(maxsize=16)
def _row_starts(shape: Shape, box: Shape) -> Array:
    """The flat offset of each row of `box`, in an array of `shape`."""
    return np.ravel_multi_index(np.indices((*box[:-1], 1), sparse=True), shape).ravel()


def correlate_periodic(
    image: Array, axis: int, shifts: Array, weights: Array, out: Array, *, add: bool = False
) -> None:
    """Set (or add to) ``out[i]`` the sum of ``weights * image[i + shifts]``, wrapping around."""
    inner = math.prod(image.shape[axis + 1 :])
    period = image.shape[axis] * inner
    steps = shifts % image.shape[axis] * inner
    taps = weights.astype(image.dtype)
    run = partial(_filter_cycles, image.reshape(-1), period, steps, taps, out.reshape(-1), add)
    run_in_ranges(run, image.size // period, image.size * len(taps))


@kernel
def weighted_sum(
    source: Array, at: int, steps: Array, taps: Array, out: Array, to: int, count: int, add: bool
) -> None:
    """out[to + j] = sum over k of taps[k] * source[at + steps[k] + j], for j below count."""
    zero = splat(taps.dtype.type(0))
    j = 0
    while j + 4 * LANES <= count:  # more sums in flight would spill in double precision
        s0 = s1 = s2 = s3 = zero
        for k in range(len(taps)):
            tap, i = splat(taps[k]), at + steps[k] + j
            s0 += tap * load(source, i)
            s1 += tap * load(source, i + LANES)
            s2 += tap * load(source, i + 2 * LANES)
            s3 += tap * load(source, i + 3 * LANES)
        for total in s0, s1, s2, s3:
            store(out, to + j, total + load(out, to + j) if add else total)
            j += LANES
    while j + LANES <= count:
        total = load(out, to + j) if add else zero
        for k in range(len(taps)):
            total += splat(taps[k]) * load(source, at + steps[k] + j)
        store(out, to + j, total)
        j += LANES
    for i in range(j, count):
        value = out[to + i] if add else taps.dtype.type(0)
        for k in range(len(taps)):
            value += taps[k] * source[np.uint64(at + steps[k] + i)]
        out[to + i] = value


@kernel
def _filter_rows(
    source: Array, starts: Array, steps: Array, taps: Array, out: Array, start: int, stop: int
) -> None:
    length = len(out) // len(starts)
    never = length < 0  # a literal False would compile a second copy of the sum
    for row in range(start, stop):
        weighted_sum(source, starts[row], steps, taps, out, row * length, length, never)


@kernel
def _filter_cycles(
    source: Array,
    period: int,
    steps: Array,
    taps: Array,
    out: Array,
    add: bool,
    start: int,
    stop: int,
) -> None:
    wrapped = np.empty_like(steps)
    for cycle in range(start, stop):
        done = 0
        while done < period:  # in runs during which no tap wraps around
            count = period - done
            for k in range(len(steps)):
                wrapped[k] = steps[k] + done - (period if steps[k] + done >= period else 0)
                count = min(count, period - wrapped[k])
            at = cycle * period
            weighted_sum(source, at, wrapped, taps, out, at + done, count, add)
            done += count
