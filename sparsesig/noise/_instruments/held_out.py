"""The noise in arbitrary measurements, from how well some of them predict the others."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array
from ..._core.imaging.samples import MEDIAN_SIZE

_HELD_OUT_SHARE = 0.06
_FEWEST_HELD_OUT = 40
_PATIENCE = 4


class HeldOutNoise(NamedTuple):
    sigma: float
    prediction_error: float


def held_out_sample(known: Array, share: float = _HELD_OUT_SHARE) -> Array | None:
    """Which of the `known` measurements to hold out, if there are enough."""
    count = max(int(known.sum()), 1)
    share = min(max(share, _FEWEST_HELD_OUT / count), 0.25)
    held = known & (np.random.default_rng(0).random(known.shape) < share)
    return held if 0 < held.sum() < count else None


def held_out_noise(residuals: Iterable[Array], known: Array, held: Array) -> HeldOutNoise:
    """From the residuals of ever closer fits, read where the held-out error stops falling.

    There, a fit that uses a share d of the degrees of freedom has residuals of about
    ``sigma sqrt(1 - d)`` and held-out errors of ``sigma / sqrt(1 - d)``: their product is sigma^2.
    """
    best, since_best, fitted = HeldOutNoise(0.0, np.inf), 0, known & ~held
    for residual in residuals:
        errors = np.abs(residual)
        outside, inside = _spread(errors[held]), _spread(errors[fitted])
        if outside < 0.98 * best.prediction_error:
            # An error of prediction holds all the noise, and more where the scene is busy.
            noisy = errors[held & (errors > 0)]
            most = float(np.median(noisy)) / MEDIAN_SIZE if noisy.size else 0.0
            best, since_best = HeldOutNoise(min((outside * inside) ** 0.5, most), outside), 0
        elif (since_best := since_best + 1) == _PATIENCE:
            break
    return best


def _spread(errors: Array) -> float:
    """The root mean square, without the few measurements that hold most of an image's energy."""
    return float(np.sqrt(np.mean(np.minimum(errors, 5 * np.median(errors)).astype(float) ** 2)))
