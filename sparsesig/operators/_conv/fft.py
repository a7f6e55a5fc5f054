"""Circular correlation of long vectors, by an FFT that works on whole rows at a time.

A vector of length n * m is a matrix whose columns are transformed, turned into rows, and
transformed again, so that every butterfly runs on full lanes. That is several times as fast as
SciPy's FFT. Complex vectors are real arrays of shape (2, length), whose length is a power of two.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from ..._core.arrays import Array
from ..._core.jit import borrowing_kernel, inlined
from ..._core.simd import LANES, Lanes, load, splat, store, transpose

SHORTEST = LANES**2
_CACHE_LINE = 64  # bytes

Pair = tuple[Lanes, Lanes]  # real and imaginary parts


class Transform:
    """``sum(x[k] * exp(2j * pi * j * k / length))``. It has scratch space, so serves one thread."""

    def __init__(self, length: int, dtype: np.dtype[Any]) -> None:
        self._ones, self._twiddles, self._roots, self._orders = _tables(length, dtype)
        memory = np.empty(4 * length * dtype.itemsize + _CACHE_LINE, np.uint8)
        aligned = np.ndarray((2, 2, length), dtype, memory, -memory.ctypes.data % _CACHE_LINE)
        self._work, self._out = aligned

    def __call__(self, x: Array) -> Array:
        return self.of_product(x, self._ones).copy()

    def of_product(self, a: Array, b: Array) -> Array:
        """The transform of ``a * conj(b)``, which the next call overwrites."""
        _transform(a, b, self._twiddles, self._roots, self._orders, self._work, self._out)
        return self._out


@lru_cache(maxsize=4)
def _tables(length: int, dtype: np.dtype[Any]) -> tuple[Any, ...]:
    n = 1 << length.bit_length() // 2
    order = np.zeros(1, np.intp)  # with their bits reversed
    while len(order) < n:
        order = np.append(2 * order, 2 * order + 1)
    twiddles = np.outer(np.arange(length // n), np.arange(n)).ravel() / -length
    turns = (2 * np.pi * t for t in (np.zeros(length), twiddles, np.arange(n) / n))
    waves = (np.array([np.cos(angles), np.sin(angles)], dtype) for angles in turns)
    return *waves, (order, order[: length // n] // (n * n // length))


@borrowing_kernel
def _transform(
    a: Array, b: Array, twiddles: Array, roots: Array, orders: Any, work: Array, out: Array
) -> None:
    _transform_columns(a, b, orders[0], roots, out)
    _transpose(out, len(orders[0]), work)
    _transform_columns(work, twiddles, orders[1], roots, out)


@inlined
def _get(x: Array, at: int) -> Pair:
    return load(x, at), load(x, x.shape[1] + at)


@inlined
def _times(a: Pair, b: Pair) -> Pair:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inlined
def _butterfly(a: Pair, b: Pair, x: Array, at: int, apart: int) -> None:
    store(x, at, a[0] + b[0])
    store(x, x.shape[1] + at, a[1] + b[1])
    store(x, at + apart, a[0] - b[0])
    store(x, x.shape[1] + at + apart, a[1] - b[1])


@borrowing_kernel
def _transform_columns(a: Array, b: Array, order: Array, roots: Array, out: Array) -> None:
    """Transform ``a * conj(b)``, seen as ``len(order)`` rows, by decimation in time."""
    length = out.shape[1]
    width = length // len(order)
    for row in range(len(order)):
        for i in range(0, width, LANES):
            (p, q), (r, s) = _get(a, row * width + i), _get(b, row * width + i)
            store(out, order[row] * width + i, p * r + q * s)
            store(out, length + order[row] * width + i, q * r - p * s)
    span = 1  # the length of the transforms that are done
    while span < len(order):
        step, radix = span * width, 4 if 4 * span <= len(order) else 2
        for first in range(0, length, radix * step):
            for j in range(span):
                k, start = j * roots.shape[1] // (radix * span), first + j * width
                once = splat(roots[0, k]), splat(roots[1, k])
                if radix == 2:
                    for i in range(start, start + width, LANES):
                        _butterfly(_get(out, i), _times(_get(out, i + step), once), out, i, step)
                    continue
                twice = splat(roots[0, 2 * k]), splat(roots[1, 2 * k])
                thrice = splat(roots[0, 3 * k]), splat(roots[1, 3 * k])
                for i in range(start, start + width, LANES):
                    p, q = _get(out, i), _times(_get(out, i + step), twice)
                    r = _times(_get(out, i + 2 * step), once)
                    s = _times(_get(out, i + 3 * step), thrice)
                    even, odd = (p[0] + q[0], p[1] + q[1]), (r[0] + s[0], r[1] + s[1])
                    _butterfly(even, odd, out, i, 2 * step)
                    even, odd = (p[0] - q[0], p[1] - q[1]), (s[1] - r[1], r[0] - s[0])
                    _butterfly(even, odd, out, i + step, 2 * step)
        span *= radix


@borrowing_kernel
def _transpose(x: Array, n_rows: int, out: Array) -> None:
    width = x.shape[1] // n_rows
    for part in range(0, x.size, x.shape[1]):
        for row in range(0, n_rows, LANES):
            for column in range(0, width, LANES):
                i, w = part + row * width + column, width
                upper = load(x, i), load(x, i + w), load(x, i + 2 * w), load(x, i + 3 * w)
                i += 4 * w
                lower = load(x, i), load(x, i + w), load(x, i + 2 * w), load(x, i + 3 * w)
                columns = transpose(upper + lower)
                for k in range(LANES):
                    store(out, part + (column + k) * n_rows + row, columns[k])
