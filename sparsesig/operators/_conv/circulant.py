"""A circular convolution that encloses one with borders."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from ..._core.arrays import Array
from ..._core.threads import fft_workers


class Circulant(NamedTuple):
    """On arrays padded with zeros along `axes`, its product with `power` is at least ``A A^H``."""

    axes: tuple[int, ...]
    power: Array  # at each frequency of the padded grid, and of length 1 along other axes

    def product(self, factors: Array, y: Array) -> Array:
        """Pad, multiply each frequency, and crop."""
        grid = [factors.shape[axis] for axis in self.axes]
        options = {"s": grid, "axes": self.axes, "workers": fft_workers(y.size)}
        if np.iscomplexobj(y):
            padded = fft.ifftn(fft.fftn(y, **options) * factors, **options)
        else:
            half = factors[(slice(None),) * self.axes[-1] + (slice(grid[-1] // 2 + 1),)]
            padded = fft.irfftn(fft.rfftn(y, **options) * half, **options)
        return np.ascontiguousarray(padded[tuple(map(slice, y.shape))])
