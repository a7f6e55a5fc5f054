"""How much more than white noise an atom finds where there is nothing.

Correlated noise, mottle and ripple all show in the residual's response to the atom. The constants
are judgements, tried on the records of ``examples/benchmarks/peaks.py``.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from .._core.arrays import Array
from .._core.imaging.coarse import blurred
from .._core.imaging.significance import response_spread

# Independent responses, by the number of axes. In fewer, a crowd would pass for clutter.
_FEWEST_CELLS = {1: 12, 2: 80, 3: 120}
CLEAN = 1.15  # the most that white noise shows of the spread that it should have
_LACK = 1.25  # a spread is read on the low side, and is itself uncertain
# The least skewness that shows a crowd, by the number of axes. A record's clutter is often
# a host of tiny peaks, which are not worth their time.
_SKEWED = {1: 0.6, 2: 0.25, 3: 0.25}
_DENSE_SKEW = 0.5  # of the densest crowd that can be resolved
_SHARP = 0.12  # the least share of a crowd's response that is as sharp as an atom; 0.35 is usual
_DESCENT = 40.0  # in a crowd, the level is lowered to the highest response over this
_STEEPEST = 3.0  # but to no less than the measured spread over this
_BAND, _BANDS = 72, 5  # nodes in 8 of Fourier's bins, and how many such bands give a level
_CHANCE = 1.4  # by which a level of white noise passes the median


def clutter(
    responses: Sequence[tuple[Array, Array]], usable: Array, loudest: float = np.inf
) -> Array:
    """The greatest variance of some responses around each place, where white noise gives 1.

    Each comes with its atom's stds. Chance makes troughs as often as peaks. So one that leans
    upward is a crowd that is not fitted yet, and the answer is then low enough for its strongest.
    So is one whose spread passes the `loudest` that clutter is believed to be.
    """
    spread, highest, is_crowded = np.ones(usable.shape), 0.0, False
    for scores, stds in responses:
        if is_measurable(usable, stds) and scores.any():
            own = response_spread(scores, stds, usable, 1.0)
            spread, highest = np.maximum(spread, own), max(highest, scores[usable].max())
            if not is_crowded and own[usable].max() > CLEAN**3:
                worst = usable & (own > own[usable].max() / 4)
                is_crowded = is_crowd(scores / own, stds, worst)
    is_loud, spread = spread.max() > loudest, caution(spread, _LACK * spread)
    if is_crowded or is_loud:
        lowest = 1.0 if is_loud else np.maximum(spread / _STEEPEST, 1)
        spread = np.minimum(spread, np.maximum(highest / _DESCENT, lowest))
    return spread**2


def caution(spread: Array, full: float | Array) -> Array:
    """A factor that is 1 where chance explains the spread, and `full` where it clearly does not."""
    return full ** np.clip((spread - 1) / (CLEAN - 1) - 1, 0, 1)


def is_measurable(usable: Array, stds: Array) -> bool:
    fewest = _FEWEST_CELLS[len(stds)] * np.prod(np.maximum(2 * stds, 1))
    return bool(np.count_nonzero(usable) >= fewest)


def is_crowd(scores: Array, stds: Array, usable: Array, is_likely: bool = False) -> bool:
    """Whether the sharp part of the scores leans upward, by more than a few of them could cause.

    A crowd that `is_likely` on other grounds is believed unless they clearly lean too little.
    """
    sharp = scores - blurred(scores, 2 * stds, 2.0).enlarged(scores.shape)
    if sharp[usable].var() < _SHARP * scores[usable].var():
        return False
    centred = sharp[usable] - sharp[usable].mean()
    bound = np.quantile(np.abs(centred), 0.985)
    centred = np.clip(centred, -bound, bound)
    centred -= centred.mean()
    # The distance over which the scores are alike says how many of them are independent.
    steps = [
        np.mean(np.diff(sharp, axis=k) ** 2) if n > 1 else 1e300 for k, n in enumerate(sharp.shape)
    ]
    lengths = np.maximum(1.45 * np.sqrt(np.mean(sharp**2) / np.maximum(steps, 1e-300)), 1)
    chance = math.sqrt(6 * np.prod(lengths) / len(centred))
    least = max(_SKEWED[len(stds)], 3 * chance)
    least = min(least, _DENSE_SKEW - 2 * chance) if is_likely else least
    return bool(np.mean(centred**3) > least * np.mean(centred**2) ** 1.5)


def colour(gains: Array) -> tuple[Array, float]:
    """The level of a spectrum around each frequency, and its usual one. White noise has 1."""
    count = len(gains) // _BAND
    if count < 2 * _BANDS:
        return np.ones(1) * (max(np.median(gains) / _CHANCE**2, 1) if count >= _BANDS else 1), 1.0
    bands = np.median(gains[: count * _BAND].reshape(count, -1), axis=1)
    levels = ndimage.median_filter(bands, _BANDS, mode="nearest")
    usual = float(np.median(levels))
    levels = np.maximum(np.maximum(levels / _CHANCE, usual / _CHANCE**0.5), 1)
    return np.interp(np.arange(len(gains)), _BAND * (np.arange(count) + 0.5), levels), usual
