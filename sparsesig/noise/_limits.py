"""The values at which data was clipped."""

import math

import numpy as np

from .._core.arrays import Array
from ._sampling import thinned

_FEWEST_PILED = 6
_FEWEST_VALUES = 8  # with fewer, the data is a drawing or a handful of counts
_LEAST_PILE = 2.5
_SAMPLE_SIZE = 1 << 18


def clipping_limits(stack: Array) -> tuple[float, float]:
    """The lowest and highest values if samples pile up there, and infinities where they do not."""
    ranges = np.array([(np.fmin.reduce(c, None), np.fmax.reduce(c, None)) for c in stack])
    varying = np.flatnonzero(ranges[:, 0] < ranges[:, 1])
    if not varying.size:
        return -math.inf, math.inf
    limits = []
    for side, extreme in (0, ranges[varying, 0].min()), (1, ranges[varying, 1].max()):
        channels = [stack[c] for c in varying if ranges[c, side] == extreme]
        limits.append(float(extreme) if _piles_up(channels, extreme) else (side - 0.5) * math.inf)
    return limits[0], limits[1]


def _piles_up(channels: list[Array], extreme: float) -> bool:
    """Whether the histogram's last bar stands far above the trend of the bars beside it."""
    piled = sum(np.count_nonzero(channel == extreme) for channel in channels)
    if piled < _FEWEST_PILED:
        return False
    sample = np.concatenate([thinned(c, _SAMPLE_SIZE // len(channels) + 1) for c in channels])
    values, counts = np.unique(sample[sample != extreme], return_counts=True)
    if len(values) < _FEWEST_VALUES:
        return False
    first, second = counts[:2] if extreme < values[0] else counts[:-3:-1]
    # Values that occur once may all differ, and then a larger sample would repeat none either.
    thinning = sum(c.size for c in channels) / len(sample) if counts.mean() > 2 else 1
    trend = first / (second + 2 * math.sqrt(second))
    expected = thinning * first * max(trend, 1)
    return bool(piled > _LEAST_PILE * expected + 3 * math.sqrt(expected))
