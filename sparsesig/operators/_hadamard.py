"""Scrambled Walsh-Hadamard measurements."""

import math

import numpy as np

from .._core.arrays import Array, on_parts
from .._core.checks import ShapeLike, as_shape
from .._core.jit import exact_kernel
from ._base import Operator
from ._random import as_count
from ._seeded import Draws
from ._spectrum import Spectrum


class Hadamard(Operator):
    """`m` random rows of the Walsh-Hadamard transform of the shuffled pixels.

    Every entry is ``1 / sqrt(N)`` up to sign, where N is the first power of two that holds the
    array. The first row is all positive, so the mean is always measured. The rows are orthonormal
    if the array has exactly N entries. It takes ``N log N`` additions and stores no matrix.

    Parameters
    ----------
    shape : int or tuple of int
    m : int
        The number of measurements. With one seed, fewer are the first of more.
    seed : int
        It gives the same operator in every release.

    Notes
    -----
    This is a structurally random matrix whose randomiser is a permutation.

    References
    ----------
    Do, Gan, Nguyen and Tran, "Fast and efficient compressive sensing using structurally random
    matrices", IEEE Transactions on Signal Processing 60(1), 2012.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> ss.operators.Hadamard((4, 4), 3, seed=1)(np.ones((4, 4)))
    array([4., 0., 0.])
    """

    def __init__(self, shape: ShapeLike, m: int, *, seed: int = 0) -> None:
        self.in_shape = as_shape(shape)
        self.out_shape = (as_count(m, self.in_shape),)
        size, draws = math.prod(self.in_shape), Draws(seed)
        self._length = 1 << (size - 1).bit_length()
        self._places = draws.permutation(self._length)[:size]
        self._rows = draws.rows_with_first(m, self._length)

    def _forward(self, x: Array) -> Array:
        return self._transform(x, self._places, self._rows)

    def _adjoint(self, y: Array) -> Array:
        return self._transform(y, self._rows, self._places).reshape(self.in_shape)

    def _norm_bound(self) -> float:
        return 1.0

    def _outer_spectrum(self) -> Spectrum | None:
        return Spectrum(1.0) if len(self._places) == self._length else None

    def _is_negative(self, row: int) -> Array:
        return (np.bitwise_count(self._rows[row] & self._places) % 2 == 1).reshape(self.in_shape)

    def _transform(self, values: Array, sources: Array, targets: Array) -> Array:
        def run(part: Array) -> Array:
            line = np.zeros(self._length, part.dtype)
            line[sources] = part.reshape(-1)
            _walsh_hadamard(line)
            return line.take(targets) * (1 / math.sqrt(self._length))

        return on_parts(run, values)


@exact_kernel
def _walsh_hadamard(line: Array) -> None:
    """In place and unscaled, in Sylvester's order."""
    gap = 1
    if len(line) >= 4:  # the two shortest strides are too short for vector loops
        for i in range(0, len(line), 4):
            a, b = line[i] + line[i + 1], line[i] - line[i + 1]
            c, d = line[i + 2] + line[i + 3], line[i + 2] - line[i + 3]
            line[i], line[i + 1], line[i + 2], line[i + 3] = a + c, b + d, a - c, b - d
        gap = 4
    while gap < len(line):
        for start in range(0, len(line), 2 * gap):
            for j in range(gap):
                low, high = np.uint64(start + j), np.uint64(start + gap + j)
                line[low], line[high] = line[low] + line[high], line[low] - line[high]
        gap *= 2
