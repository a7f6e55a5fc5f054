"""The ends of the range: flat levels that only look clipped, and sources that outshine the scene.

The constants are judgements, tried on ``examples/benchmarks/psf_errors.py``.
"""

import numpy as np

from .._core.arrays import Array
from .._core.imaging.samples import thinned
from ..reconstruction._internal import DataTerm, robust_fit

_SIGNIFICANT, _RESOLUTION = 4.0, 0.012  # the least kink, in noise levels and of the data's range
_LEAST_FLAT = 0.01  # of the samples
_KINKED = 0.1  # a region with kinks on more than this share of its rim was clipped
_OUTSHINING = 6.0  # times the scene's own range
_MOST_BRIGHT = 0.2  # a larger share is the scene itself


def has_flat_extremes(y: Array, limits: tuple[float, float]) -> bool:
    """Whether enough of it lies flat at a limit to matter. Clipped noise and small lamps do not."""
    from scipy.ndimage import minimum_filter

    at_limit = (y <= limits[0]) | (y >= limits[1])
    if at_limit.mean() < _LEAST_FLAT:
        return False
    return bool(minimum_filter(at_limit, 3, axes=range(1, y.ndim)).mean() > _LEAST_FLAT)


def plateaus(y: Array, limits: tuple[float, float], unclipped: DataTerm) -> Array:
    """The samples at a limit that are true measurements, as on the levels of a drawing.

    Clipping leaves a kink that no blur could have made. So a region at a limit is a plateau if a
    fit that takes it at its word explains its rim. `unclipped` is the term that does so.
    """
    from scipy import ndimage

    seen = tuple(map(slice, y.shape))
    errors = np.abs(robust_fit(unclipped) - unclipped.y) * unclipped.known
    least = _RESOLUTION * np.ptp(unclipped.y[unclipped.known])
    is_kinked = (errors * unclipped.precisions(unclipped.y) > _SIGNIFICANT * unclipped.sigma)[seen]
    near = (1, *[3] * (y.ndim - 1))
    is_kinked = ndimage.maximum_filter(is_kinked & (errors[seen] > least), near)
    found = np.zeros(y.shape, bool)
    for channel, kinks, marks in zip(y, is_kinked, found, strict=True):
        for at_limit in channel <= limits[0], channel >= limits[1]:
            labels, count = ndimage.label(at_limit)
            rim = at_limit & ndimage.maximum_filter(~at_limit, 3)
            sizes, kinked = (
                np.bincount(labels[m], minlength=count + 1) for m in (rim, rim & kinks)
            )
            marks |= at_limit & (kinked <= _KINKED * sizes)[labels]
    return found


def outshining(y: Array, noise: float, widths: Array) -> Array | None:
    """Around the sources so bright that an answer to their scale would lose the rest, if any."""
    from scipy.ndimage import maximum_filter

    brightest = np.fmax.reduce(y, axis=0)
    if not (sample := thinned(brightest, 1 << 14)).size:
        return None
    low, high = np.quantile(sample, [0.05, 0.95])
    is_bright = brightest > high + _OUTSHINING * max(high - low, 20 * noise)
    if not is_bright.any():
        return None
    around = maximum_filter(is_bright, 2 * np.ceil(3 * widths).astype(int) + 1)
    return np.asarray(around) if around.mean() < _MOST_BRIGHT else None
