"""Reading a curve of scores over falling lams: where to stop, and where to look closer."""

import math

import numpy as np

from ..._core.arrays import Array

_STRIDE = 2.5  # the factor in lam over which a curve shows its course
_LEAST_GAIN = 0.01  # of the score, over a stride
_LEAST_DIP = 0.003  # of the score


def strided(lams: Array) -> Array:
    """From the first lam to the last, in steps of at least a stride."""
    count = int(math.log(lams[0] / lams[-1], _STRIDE)) if lams[-1] > 0 else 0
    return np.geomspace(lams[0], lams[-1], count + 1) if count > 1 else lams


def has_turned(lams: Array, scores: Array, unevenness: float) -> bool:
    """Whether the last stride, widened for columns that enter late, gained next to nothing.

    The first stride does not count, since a few strong columns may hide the many weak ones.
    """
    earlier = scores[lams >= _STRIDE * unevenness * lams[-1]]
    if lams[0] < _STRIDE**2 * unevenness * lams[-1] or not np.isfinite(earlier).any():
        return False
    return bool(scores.min() >= earlier.min() - _LEAST_GAIN * abs(earlier.min()))


def still_falls(lams: Array, scores: Array) -> bool:
    """Whether the last lam is best, and beats one a stride larger by 0.2% of the first score."""
    earlier = scores[lams >= _STRIDE * lams[-1]]
    at_end = len(earlier) > 0 and scores.argmin() == len(lams) - 1
    return bool(at_end and scores[-1] < earlier[-1] - 0.002 * scores[0])


def dip_between(lams: Array, scores: Array) -> float | None:
    """A lam beside the best one, if convexity in log(lam) leaves room for a lower score there."""
    best = int(scores.argmin())
    if len(lams) < 3 or best == len(lams) - 1:
        return None
    if best == 0:
        return math.sqrt(lams[0] * lams[1]) if lams[0] > 1.5 * lams[1] else None
    widths = np.log(lams[best - 1 : best + 1] / lams[best : best + 2])
    slopes = (scores[[best - 1, best + 1]] - scores[best]) / widths
    room = slopes[::-1] * widths / 4  # one side's slope, carried on into the other
    side = int(room.argmax())
    if room[side] <= _LEAST_DIP * abs(scores[best]):
        return None
    return math.sqrt(lams[best] * lams[best + 2 * side - 1])
