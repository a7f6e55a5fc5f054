"""The values at which data was clipped."""

import math

import numpy as np

from ..._core.arrays import Array
from ..._core.imaging.samples import thinned
from .._model import NO_LIMITS, NoiseModel, variance_of

_FEWEST_PILED = 6
_FEWEST_VALUES = 8  # with fewer, the data is a drawing or a handful of counts
_LEAST_PILE = 2.5
_SAMPLE_SIZE = 1 << 15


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


def unclipped(means: Array, model: NoiseModel) -> Array:
    """The values whose noisy and clipped samples have these (channels, *spatial) `means`.

    A spectrum means that the noise was filtered after it was clipped, if it was, which hides how.

    References
    ----------
    A. Foi, "Clipped noisy images: heteroskedastic modeling and practical denoising", Signal
    Processing 89(12), 2009.
    """
    if model.limits == NO_LIMITS or model.spectrum is not None:
        return means
    margins, result = np.linspace(0, 5, 101), means.copy()
    for limit, sign in zip(model.limits, (1, -1), strict=True):
        if math.isfinite(limit):
            levels = np.sqrt(
                variance_of(model, np.full((len(means), *[1] * (means.ndim - 1)), limit))
            )
            levels = np.broadcast_to(levels, means.shape)
            near = (sign * (means - limit) < margins[-1] * levels) & (levels > 0)
            seen = sign * (means[near] - limit) / levels[near]
            result[near] += (
                sign * levels[near] * (np.interp(seen, _mean_beyond(margins), margins) - seen)
            )
    return result


def _mean_beyond(margins: Array) -> Array:
    """The mean of ``max(margins + z, 0)`` for a standard Gaussian z."""
    from scipy import special

    return margins * special.ndtr(margins) + np.exp(-(margins**2) / 2) / math.sqrt(2 * math.pi)
