"""Sparse gradients."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from .._core.arrays import Array, Shape
from .._core.checks import as_positive
from .._core.vectors import inner, squared_norm
from ._base import Prior

if TYPE_CHECKING:
    from ..penalties import Penalty

_logger = logging.getLogger(__name__)

_SAMPLE_SIZE = 1 << 16
_FIRST_WEIGHT = 0.25
_WEIGHT_RATIO = 1.3
_MOST_TRIALS = 24
_NUDGE = 0.3


class TV(Prior):
    """Total variation: the data is flat between a few edges, which its channels share.

    It is convex, so a reconstruction with it is certified. In denoising, its weight minimises
    Stein's estimate of the risk.

    Parameters
    ----------
    weight : float, optional
        The weight to denoise with, in units of the noise's standard deviation.

    References
    ----------
    Rudin, Osher and Fatemi, "Nonlinear total variation based noise removal algorithms", Physica D
    60, 1992.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> steps = np.repeat([0.0, 5.0, 2.0], 200)
    >>> noisy = np.random.default_rng(0).normal(steps, 1)
    >>> bool(np.std(ss.priors.TV()(noisy, 1) - steps) < 0.3)
    True
    """

    _mixes_channels = True

    def __init__(self, weight: float | None = None) -> None:
        self.weight = None if weight is None else as_positive(weight, "weight")

    def _denoise(self, noisy: Array) -> Array:
        return noisy if noisy[0].size == 1 else _prox(noisy, self.weight or _weight(noisy))

    def _settled(self, noisy: Callable[[], Array]) -> Prior:
        return TV(self.weight or _weight(noisy()))

    def _penalty(
        self, shape: Shape, channel_axis: int | None, lam: float, nonnegative: bool
    ) -> "Penalty":
        from .. import penalties  # the other priors should not wait for this import

        return penalties.TV(lam, channel_axis=channel_axis, nonnegative=nonnegative)

    def __repr__(self) -> str:
        return f"TV(weight={self.weight:.4g})" if self.weight else "TV()"


def _prox(noisy: Array, weight: float) -> Array:
    from .. import penalties

    return penalties.TV(1, channel_axis=0).prox(noisy, weight, tol=1e-3)


def _weight(noisy: Array) -> float:
    """The weight of least risk, on a bounded sample."""
    sample = _sample(noisy)
    probe = np.random.default_rng(0).choice(np.array([-_NUDGE, _NUDGE], "f4"), sample.shape)

    def risk(lam: float) -> float:
        """Stein's estimate of the squared error, with the divergence from a random nudge."""
        fit, nudged = (_prox(v, lam) for v in (sample, sample + probe))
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
