"""The noise in arbitrary measurements, from how well some of them predict the others."""

import numpy as np

from .._core.arrays import Array
from ..operators import Mask
from ._data_term import DataTerm
from ._engine import alternate, contrast_of
from ._priors import frame_prior, wavelet_frame

_HELD_OUT_SHARE = 0.06
_FEWEST_HELD_OUT = 40
_ROUNDS = 40
_LOWEST_LEVEL = 1e-3


def held_out_noise(term: DataTerm, channel_axis: int | None) -> float:
    """Fit ever more closely, until the error on held-out measurements stops falling.

    There, a fit that uses a share d of the degrees of freedom has residuals of about
    ``sigma sqrt(1 - d)`` and held-out errors of ``sigma / sqrt(1 - d)``: their product is sigma^2.
    """
    A, y, rng = term.A, term.y, np.random.default_rng(0)
    measured = term.measured
    share = min(max(_HELD_OUT_SHARE, _FEWEST_HELD_OUT / max(measured.sum(), 1)), 0.25)
    held = measured & (rng.random(y.shape) < share)
    if not held.any() or held.sum() == measured.sum():
        return 0.0
    training = DataTerm(Mask(~held) @ A, y * ~held, real=not term.is_complex)
    start = training.first_guess()
    if not (contrast := contrast_of(start, channel_axis)):
        return 0.0
    levels = contrast * np.geomspace(1, _LOWEST_LEVEL, _ROUNDS)
    prior = frame_prior(wavelet_frame(A.in_shape, channel_axis))
    best, variance, since_best = np.inf, 0.0, 0
    for shrunk, _ in alternate(training, prior, start, levels, 0.8 * levels, False):
        errors = np.abs(y - A._forward(shrunk))
        outside, inside = _spread(errors[held]), _spread(errors[measured & ~held])
        if outside < 0.98 * best:
            best, variance, since_best = outside, outside * inside, 0
        elif (since_best := since_best + 1) == 4:
            break
    return float(np.sqrt(variance))


def _spread(errors: Array) -> float:
    """The root mean square, without the few measurements that hold most of an image's energy."""
    return float(np.sqrt(np.mean(np.minimum(errors, 5 * np.median(errors)).astype(float) ** 2)))
