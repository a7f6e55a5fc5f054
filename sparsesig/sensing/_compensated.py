"""Samples off the grid, weighted so that the crowded centre of k-space counts like the rest."""

from functools import reduce

import numpy as np
from scipy import fft

from .._core.arrays import Array, in_precision_of
from .._core.threads import map_threads, worker_count
from ..operators import NonuniformFourier, Operator


class Compensated(Operator):
    """``sqrt(weights) * fourier(x)``.

    Its normal operator is a convolution between the coil maps, so it needs no interpolation, and
    its cost does not grow with the number of samples (Fessler et al., IEEE Transactions on Signal
    Processing 53(9), 2005).
    """

    def __init__(self, fourier: NonuniformFourier, weights: Array) -> None:
        self._fourier, self.roots = fourier, np.sqrt(weights)
        self.in_shape, self.out_shape = fourier.in_shape, fourier.out_shape
        self._sides = [2 * fft.next_fast_len(n, real=True) for n in self.in_shape]
        stretched = fourier.coordinates * self._sides / self.in_shape
        lags = NonuniformFourier(self._sides, stretched, tol=1e-4)._adjoint(weights)
        scale = np.sqrt(lags.size) / np.prod(self.in_shape)
        self._response = float(scale) * fft.fftn(fft.ifftshift(lags)).real

    def _forward(self, x: Array) -> Array:
        return self._fourier._forward(x) * in_precision_of(x, self.roots)

    def _adjoint(self, y: Array) -> Array:
        return self._fourier._adjoint(y * in_precision_of(y, self.roots))

    def _normal(self, x: Array) -> Array:
        if (maps := self._fourier.coil_maps) is None:
            return self._convolved(x)

        def share(coil: Array) -> Array:
            coil = in_precision_of(x, coil)
            return self._convolved(x * coil) * coil.conj()

        return reduce(np.add, map_threads(share, [*maps]))

    def _convolved(self, x: Array) -> Array:
        """One axis at a time, so that no line of padding is transformed."""
        for axis, side in enumerate(self._sides):
            x = fft.fft(x, side, axis, workers=worker_count())
        x *= self._response
        for axis in reversed(range(x.ndim)):
            x = fft.ifft(x, axis=axis, overwrite_x=True, workers=worker_count())
            x = x[(slice(None),) * axis + (slice(self.in_shape[axis]),)]
        return np.ascontiguousarray(x)
