"""How high an atom's response must be to mean an object, judged by that response itself.

The response is the data's correlation with the atom. Where there is nothing, it shows what noise,
compression, smoothing and a mottled ground do at the atom's scale, whatever their cause. Its local
spread is the unit. Its troughs are decoys: chance makes them as often as peaks and objects do not,
so they show how far the tail reaches.

The constants were tried on the drawn fields of ``examples/benchmarks/detection.py``.
"""

import math

import numpy as np
from scipy import ndimage, special

from ..arrays import Array
from .coarse import Coarse, blurred
from .samples import MEDIAN_SIZE

# By the number of axes: the std of the near window in stds of the atom, and how many such windows
# the wide one spans.
_NEAR = {1: 4.0, 2: 2.0, 3: 1.6}
_WIDE = {1: 41, 2: 9, 3: 5}
_LEAST_NEAR = 2.0  # samples
_CORRELATION = 1.6  # the distance between independent responses, in stds of the atom
_MISFIT = 0.1  # the share of a fitted object's response that counts as an error of the model
_COVERED = 0.5  # where that error passes this share of the spread, a place is not empty
_ROUND = 3.3  # a decoy's squared depth over the mean square near it; a valley has about 2
_TOO_DEEP = 0.85  # of a Gaussian threshold; noise puts two decoys past it in one array of twenty
_EXPLAINED = 1.2  # the spread over the level of the model
_GAP, _MARGIN = 2.0, 1.45
# With these, equal numbers of objects and decoys reach the lead about once in a hundred times.
_DECOY_COST, _LEAST_LEAD = 2, 10
_ABOVE_DECOY, _CLEAR_GAP = 1.2, 1.5


def false_alarm_deviations(n_trials: float, false_alarms: float = 0.1) -> float:
    """How many standard deviations Gaussian noise passes so often in so many trials."""
    return float(-special.ndtri(min(false_alarms / n_trials, 0.1)))


def threshold_map(
    response: Array,
    stds: Array,
    *,
    noise: float | Array,
    fitted: Array | None = None,
    usable: Array | None = None,
    false_alarms: float = 0.1,
    gaussian: bool = False,
) -> Array:
    """For each sample, the response that chance passes about `false_alarms` times in the array.

    `response` is that of the residual, and `fitted` that of the objects that were taken out.
    `stds` is the atom's width along each axis. `noise` is the positive standard deviation that a
    model of the noise predicts for the response; the spread is never taken to be less.

    Unfitted objects raise the threshold where they crowd. So start below the `response_spread` of
    the data, and alternate between fitting and this with `gaussian`, which leaves the tail unread.
    Read it at the end, since an overfitted residual has a heavy one.
    """
    usable = np.ones(response.shape, bool) if usable is None else usable
    spread = response_spread(response, stds, usable, noise)
    misfit = np.zeros(()) if fitted is None else misfit_of(fitted, stds)
    deviations = false_alarm_deviations(response.size, false_alarms)
    thresholds = np.hypot(deviations * spread, misfit)
    if gaussian:
        return thresholds
    is_empty = usable & (misfit <= _COVERED * spread)
    if not np.array_equal(is_empty, usable):
        spread = np.minimum(response_spread(response, stds, is_empty, noise), spread)
    scores = np.where(is_empty, response / spread, 0).astype(np.float32)
    # The local spread is biased low on purpose. The whole array shows by how much.
    typical = np.median(np.abs(scores[is_empty])) if is_empty.any() else 0.0
    scale = float(np.clip(typical / MEDIAN_SIZE, 1, 1 + _error_of_spread(response.ndim)))
    # If the noise model explains the spread, shallow decoys are put down to Gaussian chance.
    too_deep = _TOO_DEEP * deviations if np.median(spread / noise) < _EXPLAINED else 0.0
    decoys = _depths(scores, stds)[int(false_alarms) :]
    reach = scale * _reach_of_tail(decoys / scale, deviations, too_deep)
    if reach > deviations and fitted is not None:
        # Where faint objects far outnumber the decoys of their own height, the tail is their doing.
        whole = scores + is_empty * fitted / spread
        peaks, troughs = (_depths(sign * whole, stds) for sign in (-1, 1))
        level = crowd_threshold(peaks[peaks > deviations], troughs[troughs > deviations])
        reach = min(reach, level)
    return np.maximum(thresholds, reach * spread)


def misfit_of(fitted: Array, stds: Array) -> Array:
    """The error that a model may leave around objects with this response."""
    return _MISFIT * _near_rms(fitted, stds).enlarged(fitted.shape)


def crowd_threshold(targets: Array, decoys: Array) -> float:
    """The score above which objects outnumber those of the negative image most clearly.

    It needs no empty place, so it holds in a crowd. It is infinite if chance explains the lead.
    """
    scores = np.concatenate([decoys, targets])
    order = np.argsort(-scores, kind="stable")
    leads = np.cumsum(np.where(order < len(decoys), -_DECOY_COST, 1))
    if leads.max(initial=0) < _LEAST_LEAD:
        return math.inf
    scores, cut = np.append(scores[order], 0), np.flatnonzero(leads == leads.max())[-1]
    # Chance adds a little to the lead, so a clear gap in the scores shortly before is the place.
    is_gap = (scores[:-1] > _CLEAR_GAP * scores[1:]) & (leads > leads.max() - _LEAST_LEAD)
    cut = max(np.flatnonzero(is_gap[: cut + 1]), default=cut)
    return float(min(scores[cut], _ABOVE_DECOY * scores[cut + 1]))


def response_spread(
    response: Array, stds: Array, usable: Array | None = None, noise: float | Array | None = None
) -> Array:
    """The response's standard deviation around each sample, and at least `noise`.

    It is a median of local mean squares, which only a whole region of texture raises, and only up
    to its edge. One standard error is taken off, so that noise alone hardly ever shows as more.
    """
    ndim, size = response.ndim, _WIDE[response.ndim]
    ratios, factors = _near_rms(response if noise is None else response / noise, stds, usable)
    if (unseen := np.isnan(ratios)).any():
        # Unusable cells get high and low values in turn, which leaves the median unbiased.
        high = 0.0 if unseen.all() else np.quantile(ratios[~unseen], 0.9)
        ratios = np.where(unseen, np.indices(ratios.shape).sum(axis=0) % 2 * high, ratios)
    typical = ndimage.median_filter(ratios, size) / (1 - 2 / (9 * _freedom(ndim))) ** 1.5
    typical /= 1 + _error_of_spread(ndim)
    spread = Coarse(typical, factors).enlarged(response.shape)
    return spread if noise is None else noise * np.maximum(spread, 1)


def nearby_spread(response: Array, stds: Array, usable: Array, positions: Array) -> Array:
    """The root mean square just around these positions, which one object's misfit raises.

    Two and a half standard errors are taken off, since they are large in so small a window.
    """
    values, factors = _near_rms(response, stds, usable)
    levels = Coarse(np.nan_to_num(values), factors).at(positions)
    return levels / (1 + 2.5 / math.sqrt(2 * _freedom(response.ndim)))


def _freedom(ndim: int) -> float:
    """The number of independent responses in the near window."""
    return float((2 * math.sqrt(math.pi) * _NEAR[ndim] / _CORRELATION) ** ndim)


def _error_of_spread(ndim: int) -> float:
    return float((2 * _freedom(ndim) * (_WIDE[ndim] / 3.5) ** ndim) ** -0.5)


def _near_rms(response: Array, stds: Array, usable: Array | None = None) -> Coarse:
    """The local root mean square of the response, and NaN where little of it is usable."""
    window = np.maximum(_NEAR[response.ndim] * np.asarray(stds, float), _LEAST_NEAR)
    unit = float(np.abs(response).max()) or 1.0  # so that the squares stay in range
    squares = np.square(response / unit, dtype=np.float32)
    if usable is None or usable.all():
        means, factors = blurred(squares, window)
    else:
        means, factors = blurred(squares * usable, window)
        seen = blurred(usable.astype(np.float32), window).values
        means = means / np.where(seen > 0.3, seen, np.nan)
    return Coarse(unit * np.sqrt(means, dtype=float), factors)


def _depths(scores: Array, stds: Array) -> Array:
    """The depths of round troughs, deepest first. Long ones only flank edges and objects."""
    troughs = np.argwhere((scores < 0) & (scores == ndimage.minimum_filter(scores, 3)))
    depths = -scores[*troughs.T]
    return np.sort(depths[depths**2 > _ROUND * _near_rms(scores, stds).at(troughs) ** 2])[::-1]


def _reach_of_tail(depths: Array, deviations: float, too_deep: float) -> float:
    """The score that is as rare here as `deviations` are in Gaussian noise.

    It lies a margin beyond the deepest decoys, if those are `too_deep` for such noise. A tail has
    no gaps, so it is followed from below, and what lies far beyond it is a dark object.
    """
    reach = deviations
    while len(deepest := depths[depths <= _GAP * reach][:2]) == 2:
        if deepest[1] < too_deep or _MARGIN * float(deepest.mean()) <= reach:
            break
        reach = _MARGIN * float(deepest.mean())
    return reach
