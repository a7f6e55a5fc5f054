"""Sums and updates over whole arrays, in one pass each.

They accumulate in double precision, and avoid BLAS, whose idle threads spin against the pool's.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import Array
from .jit import kernel
from .threads import run_in_ranges

_COST_OF_AN_ENTRY = 10  # in multiply-adds, since memory sets the pace


def flat_reals(array: Array) -> Array:
    """The array as one real vector, with real and imaginary parts side by side."""
    if not (array.flags.c_contiguous and array.flags.writeable):
        array = array.copy()
    flat = array.reshape(-1)
    return flat.view(flat.real.dtype) if flat.dtype.kind == "c" else flat


def inner(a: Array, b: Array) -> float:
    """The real part of the inner product."""
    return _inner(*_alike(a, b))


def squared_norm(a: Array) -> float:
    return inner(a, a)


def norm(a: Array) -> float:
    return math.sqrt(inner(a, a))


def inner_of_differences(a: Array, b: Array, c: Array, d: Array) -> float:
    """``inner(a - b, c - d)``."""
    return _inner_of_differences(*_alike(a, b, c, d))


def add_scaled(a: Array, scale: float, b: Array) -> Array:
    """``a + scale * b``."""
    first, second = _alike(a, b)
    result = np.empty(a.shape, np.result_type(a, b))
    _in_parts(_add_scaled, first, second, first.dtype.type(scale), flat_reals(result))
    return result


def extrapolate(current: Array, previous: Array, amount: float) -> Array:
    """``current + amount * (current - previous)``."""
    first, second = _alike(current, previous)
    result = np.empty(current.shape, np.result_type(current, previous))
    _in_parts(_extrapolate, first, second, first.dtype.type(amount), flat_reals(result))
    return result


def _in_parts(update: Callable[..., None], a: Array, b: Array, factor: Any, out: Array) -> None:
    def run(start: int, stop: int) -> None:
        update(a[start:stop], b[start:stop], factor, out[start:stop])

    run_in_ranges(run, out.size, out.size * _COST_OF_AN_ENTRY)


def _alike(*arrays: Array) -> list[Array]:
    """Flat real views of one type. Kernels check no bounds, so sizes are checked here."""
    first = arrays[0]
    if any(array.size != first.size for array in arrays):
        raise ValueError(f"shapes differ: {[array.shape for array in arrays]}")
    dtype = np.result_type(*arrays)
    return [flat_reals(np.asarray(array, dtype)) for array in arrays]


@kernel
def _inner(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(a.size):
        total += float(np.float64(a[i]) * b[i])
    return total


@kernel
def _inner_of_differences(a: Array, b: Array, c: Array, d: Array) -> float:
    total = 0.0
    for i in range(a.size):
        total += float(np.float64(a[i] - b[i]) * (c[i] - d[i]))
    return total


@kernel
def _add_scaled(a: Array, b: Array, scale: float, out: Array) -> None:
    for i in range(a.size):
        out[i] = a[i] + scale * b[i]


@kernel
def _extrapolate(current: Array, previous: Array, amount: float, out: Array) -> None:
    for i in range(out.size):
        out[i] = current[i] + amount * (current[i] - previous[i])
