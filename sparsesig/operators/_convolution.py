"""Convolution without a boundary: "valid" and its adjoint, by the cheapest of three routes."""

import math
from functools import reduce
from typing import Any

import numpy as np
from scipy import fft

from .._core.arrays import Array, Shape, in_precision_of, on_parts, real_dtype
from .._core.stencil import correlate_valid
from .._core.threads import fft_workers

# Costs per sample in multiply-adds of the direct kernel, from examples/benchmarks/operators.py.
_COST_OF_A_PASS = 8
_COST_OF_FFTS_PER_BIT = 9
_FFT_CALL_COST = 200_000
_SHORTEST_VECTORISED_ROW = 8


class DirectConvolution:
    """Convolution with each of `factors` in turn."""

    def __init__(self, factors: list[Array]) -> None:
        self._factors = factors
        self._margins = (np.max([factor.shape for factor in factors], axis=0) - 1).tolist()

    def valid(self, x: Array) -> Array:
        flipped = [np.flip(factor) for factor in self._factors]
        return on_parts(lambda part: reduce(correlate_valid, flipped, part), x)

    def valid_adjoint(self, y: Array) -> Array:
        spans = list(zip(self._margins, y.shape, strict=True))
        padded = np.zeros([n + 2 * margin for margin, n in spans], y.dtype)
        padded[tuple(slice(margin, margin + n) for margin, n in spans)] = y
        return on_parts(lambda part: reduce(correlate_valid, self._factors, part), padded)


class FourierConvolution:
    """Circular convolution on a grid large enough that the valid part does not wrap around."""

    def __init__(self, shape: Shape, psf: Array) -> None:
        self._shape = shape
        self._axes = [axis for axis, n in enumerate(psf.shape) if n > 1] or [psf.ndim - 1]
        self._real = psf.dtype.kind != "c"
        self._sizes = [fft.next_fast_len(shape[axis], real=self._real) for axis in self._axes]
        self._valid_shape = tuple(n - m + 1 for n, m in zip(shape, psf.shape, strict=True))
        # Shifted so that the valid part starts at index zero.
        kernel = fft.ifftn(fft.fftn(psf, self._sizes, self._axes), axes=self._axes)
        kernel = np.roll(kernel, [1 - psf.shape[axis] for axis in self._axes], self._axes)
        self._transfer = self._transform(kernel.real if self._real else kernel)
        self._transfers: dict[Any, Array] = {}

    def valid(self, x: Array) -> Array:
        return self._filter(x, self._valid_shape, conjugate=False)

    def valid_adjoint(self, y: Array) -> Array:
        return self._filter(y, self._shape, conjugate=True)

    def _transform(self, x: Array) -> Array:
        transform = fft.rfftn if self._real else fft.fftn
        return transform(x, self._sizes, self._axes, workers=fft_workers(x.size))

    def _filter(self, x: Array, shape: Shape, conjugate: bool) -> Array:
        key = (real_dtype(x), conjugate)
        if key not in self._transfers:
            transfer = self._transfer.conj() if conjugate else self._transfer
            self._transfers[key] = in_precision_of(x, transfer)

        def run(part: Array) -> Array:
            spectrum = self._transform(part)
            spectrum *= self._transfers[key]
            inverse = fft.irfftn if self._real else fft.ifftn
            workers = fft_workers(x.size)
            result = inverse(spectrum, self._sizes, self._axes, overwrite_x=True, workers=workers)
            return np.ascontiguousarray(result[tuple(slice(n) for n in shape)])

        return on_parts(run, x) if self._real else run(x)


def cheapest_convolution(shape: Shape, psf: Array) -> DirectConvolution | FourierConvolution:
    """The fastest way to convolve arrays of `shape` with `psf`, which has as many axes."""
    if psf.dtype.kind == "c":
        return FourierConvolution(shape, psf)
    factors = min([psf], _separated(psf) or [psf], key=_direct_cost)
    slowdown = 1 if shape[-1] - psf.shape[-1] + 1 >= _SHORTEST_VECTORISED_ROW else 8
    transformed = math.prod(n for n, m in zip(shape, psf.shape, strict=True) if m > 1)
    fourier_cost = _COST_OF_FFTS_PER_BIT * math.log2(transformed) + _FFT_CALL_COST / math.prod(
        shape
    )
    if slowdown * _direct_cost(factors) <= fourier_cost:
        return DirectConvolution(factors)
    return FourierConvolution(shape, psf)


def _direct_cost(factors: list[Array]) -> int:
    return sum(int(np.count_nonzero(factor)) + _COST_OF_A_PASS for factor in factors)


def _separated(psf: Array) -> list[Array] | None:
    """One-dimensional kernels whose product is `psf` to rounding error, if there are any."""
    peak = np.unravel_index(np.abs(psf).argmax(), psf.shape)
    if psf[peak] == 0:
        return None
    through_peak = [slice(i, i + 1) for i in peak]
    factors = [
        psf[(*through_peak[:axis], slice(None), *through_peak[axis + 1 :])] / psf[peak]
        for axis in range(psf.ndim)
    ]
    factors[0] = factors[0] * psf[peak]
    error = np.abs(reduce(np.multiply, factors) - psf).max()
    return factors if error <= 1e-14 * abs(psf[peak]) else None
