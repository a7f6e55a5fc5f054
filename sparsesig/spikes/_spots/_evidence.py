"""How much evidence it takes to call one bright spot two spikes, learnt from the frame itself."""

import math

import numpy as np

from ..._core.arrays import Array
from ._fit import SpikeFit

_FEWEST_SPIKES = 30  # to learn the spread of amplitudes from
BLEND_RADIUS = 0.8  # in widths: closer sources usually look like one
_OUTLIERS = 0.01  # density, per unit of log amplitude, of sources unlike the rest
_CROWDED = 0.1  # the share of blends at which the usual bar is the best one
_LEAST, _RAREST = 0.01, 2.8  # limits of the factor on that bar


class PairEvidence:
    """Two facts about a frame of non-negative spikes, each of which moves the bar.

    In a sparse frame, pairs are rare. And where sources are crowded and much alike, a spot twice
    as bright as the rest is probably two.
    """

    def __init__(self, fit: SpikeFit) -> None:
        logs = np.log(fit.amplitudes)
        low, self._centre, high = np.quantile(logs, [0.16, 0.45, 0.7])
        self._spread = max((high - low) / 1.7, 0.05)
        self._crowding = crowding(fit)
        # The bar is a log-likelihood ratio, so it grows with the log of the odds against a pair.
        self._rarity = float(np.clip(1 + 0.45 * math.log(_CROWDED / self._crowding), 1, _RAREST))
        # A second, brighter kind of source shows as more blends than chance can explain.
        self._trust = 1.0 if len(fit) >= _FEWEST_SPIKES else 0.0
        suspects = self._chance_of_blend(fit.amplitudes).sum()
        self._trust *= min(1.0, 2 * self._crowding * len(fit) / max(suspects, 1.0))

    def needed(self, totals: Array) -> Array:
        """The factor on the usual bar, at each spike, for a pair with this total amplitude."""
        return self._rarity * np.maximum(1 - self._chance_of_blend(totals), _LEAST)

    def _chance_of_blend(self, totals: Array) -> Array:
        """Bayes' rule over one to four sources, with log-normal amplitudes."""
        counts = np.arange(1, 5)[:, None]
        offsets = np.log(np.maximum(totals, 1e-300) / counts) - self._centre
        densities = np.exp(-0.5 * (offsets / self._spread) ** 2) / (self._spread * math.tau**0.5)
        chances = self._crowding ** (counts - 1) * densities
        return self._trust * chances[1:].sum(axis=0) / (chances.sum(axis=0) + _OUTLIERS)


def crowding(fit: SpikeFit) -> float:
    """How many blends to expect for each spike, from the density of the frame or its clusters."""
    problem, d = fit.problem, fit.problem.d
    ball = (2, math.pi, 4 * math.pi / 3)[d - 1]
    neighbours = 2 * len(problem.pairs(fit.coordinates, 3.0)[0]) / (len(fit) + _FEWEST_SPIKES)
    density = max(len(fit) / np.prod(problem.lengths), neighbours / (ball * 3.0**d))
    return float(0.5 * density * ball * BLEND_RADIUS**d)
