"""Total-variation denoising, for unit white noise."""

import logging

import numpy as np

from .._core.arrays import Array
from .._core.vectors import inner, squared_norm

_logger = logging.getLogger(__name__)

_SAMPLE_SIZE = 1 << 16
_FIRST_WEIGHT = 0.25
_WEIGHT_RATIO = 1.3
_MOST_TRIALS = 24
_NUDGE = 0.3


def denoise_tv(noisy: Array, lam: float | None = None) -> Array:
    from ..penalties import TV  # the other methods should not wait for this import

    if noisy[0].size == 1:
        return noisy
    return TV(1, channel_axis=0).prox(noisy, lam or tv_weight(noisy), tol=1e-3)


def tv_weight(noisy: Array) -> float:
    """The weight of least risk, on a bounded sample."""
    sample = _sample(noisy)
    probe = np.random.default_rng(0).choice(np.array([-_NUDGE, _NUDGE], "f4"), sample.shape)

    def risk(lam: float) -> float:
        """Stein's estimate of the squared error, with the divergence from a random nudge."""
        fit, nudged = (denoise_tv(v, lam) for v in (sample, sample + probe))
        return squared_norm(fit - sample) + 2 * inner(nudged - fit, probe) / _NUDGE**2

    lam, lowest = _FIRST_WEIGHT, risk(_FIRST_WEIGHT)
    for _ in range(_MOST_TRIALS):
        if (trial := risk(lam * _WEIGHT_RATIO)) > lowest - 1e-3 * sample.size:
            break
        lam, lowest = lam * _WEIGHT_RATIO, trial
    _logger.info("chose a TV weight of %.3g times sigma", lam)
    return lam


def _sample(noisy: Array) -> Array:
    """Evenly spread bands of the first spatial axis, laid end to end."""
    length, step = noisy.shape[1], noisy[0].size // _SAMPLE_SIZE
    band = max(length // (8 * max(step, 1)), 8)
    return np.ascontiguousarray(noisy[:, np.arange(length) // band % max(step, 1) == 0])
