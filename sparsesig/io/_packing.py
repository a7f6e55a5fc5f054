"""Real values that a file stores as integers, with a slope and an offset."""

from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array
from ._quantise import limits_of, quantise

_EXACT_IN_SINGLE = 1 << 21  # steps from zero within which float32 tells neighbours well apart


class Packing(NamedTuple):
    """A stored number n stands for ``slope * n + offset``, unless it is `blank`."""

    dtype: np.dtype[Any]
    slope: float
    offset: float
    blank: int | None = None

    def unpacked(self, stored: Array) -> Array:
        reach = max(map(abs, limits_of(self.dtype))) + abs(self.offset / self.slope)
        precision = np.float32 if reach < _EXACT_IN_SINGLE else np.float64
        values = stored.astype(precision if self.dtype.kind in "iu" else self.dtype)
        values *= self.slope
        values += self.offset
        if self.blank is not None:
            values[stored == self.blank] = np.nan
        return values

    def packed(self, values: Array) -> Array:
        steps = (values.astype(np.float64) - self.offset) / self.slope
        stored, losses = quantise(steps, np.ma.nomask, self.dtype, self.blank)
        losses._replace(flattened=0).report(self.dtype)
        return stored
