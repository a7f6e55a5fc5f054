"""Values that stand for "no data" although nobody masked them, such as -9999 or -3.4e38.

The constants are judgements, and no script stands behind them.
"""

import numpy as np

from .._core.arrays import Array

_REMOTE = 10.0  # times the range of all other values
_ABSURD = 1e6  # no hot pixel is that remote


def without_markers(stack: Array) -> Array:
    """With NaN for an extreme value that is far from all others and fills whole regions."""
    result = stack
    for c, channel in enumerate(stack):
        marked = _marked(channel)
        if marked is not None:
            result = stack.copy() if result is stack else result
            result[c][marked] = np.nan
    return result


def _marked(channel: Array) -> Array | None:
    ends = float(np.fmin.reduce(channel, None)), float(np.fmax.reduce(channel, None))
    middle = ends[0] / 2 + ends[1] / 2
    subsample = channel[(slice(None, None, 3),) * channel.ndim]
    if not ends[0] < ends[1] or np.any(np.abs(subsample - middle) < 0.4 * ends[1] - 0.4 * ends[0]):
        return None
    for extreme in ends:
        marked = channel == extreme
        others = channel[~marked]
        low, high = float(np.fmin.reduce(others)), float(np.fmax.reduce(others))
        gap = max(low - extreme, extreme - high)
        if gap > _REMOTE * (high - low) > 0:
            beside = np.count_nonzero(marked[..., 1:] & marked[..., :-1])
            if beside > 0.5 * marked.sum() or gap > _ABSURD * (high - low):
                return marked
    return None
