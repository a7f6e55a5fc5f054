"""Random draws that are part of a stored format.

Only a bit generator's raw stream is the same in every NumPy, so everything here is built from it.
Changing any of this changes what users' seeds mean.
"""

import numpy as np
from scipy.special import ndtri

from .._core.arrays import Array
from .._core.checks import as_integer


class Draws:
    def __init__(self, seed: int) -> None:
        self._source = np.random.PCG64(as_integer(seed, "seed", at_least=0))

    def raw(self, count: int) -> Array:
        return self._source.random_raw(count)

    def permutation(self, count: int) -> Array:
        return np.argsort(self.raw(count), kind="stable")

    def rows_with_first(self, chosen: int, count: int) -> Array:
        """Row 0, then others in random order. Fewer rows are the start of more."""
        return np.append(0, 1 + self.permutation(count - 1)[: chosen - 1])

    def normal(self, count: int) -> Array:
        return ndtri(((self.raw(count) >> np.uint64(12)) + 0.5) / 2.0**52)

    def signs(self, count: int) -> Array:
        return 1.0 - 2.0 * (self.raw(count) >> np.uint64(63))
