"""The level of white noise in a set of blocks.

Blocks are always chosen by some coefficients and measured by others. Noise in the two sets is
independent, so picking the quietest blocks avoids texture without picking the quietest noise.

The thresholds are judgements, tried on ``examples/benchmarks/robustness.py`` and on real captures.
"""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array
from ._blocks import Blocks, frequencies_of, products

LIKE_NOISE = 1.25  # a block with less than this many times the noise's energy holds little else
_FLATTEST_SHARE = 0.04
_FEWEST_SQUARES = 320  # which give a variance to 8%
_USUAL_LEAK, _MOST_LEAK = 0.2, 0.5  # of a texture's middle frequencies into its high ones
_LEAST_SHARE = 0.3
_NOT_WHITE = 1.4


class Energies(NamedTuple):
    """Mean squares in each half of each block's coefficients, as arrays of shape (2, blocks)."""

    high: Array
    middle: Array
    low: Array
    ranking: Array  # in all frequencies of the other half
    degrees: float  # how many independent squares an entry of `high` adds

    def over(self, variances: Array) -> "Energies":
        high, middle, low, ranking = (energy / variances for energy in self[:4])
        return Energies(high, middle, low, ranking, self.degrees)


class Level(NamedTuple):
    variance: float
    error: float  # of its logarithm
    upper_error: float  # the same for being too high, which texture may make it
    excess: float  # of the middle frequencies over the high ones, which is 1 for noise alone
    blocks: Array  # those that were measured
    bound: float = 0.0  # the variance before what texture adds was taken off
    is_textured: bool = False  # even in the flattest blocks, as a lawn or sand is


def energies_of(blocks: Blocks) -> Energies:
    bands = frequencies_of(blocks.shape)
    is_low = bands.is_oblique & ~bands.is_high & ~bands.is_middle
    return energies_in(
        blocks, blocks.coefficients, bands.is_odd, [bands.is_high, bands.is_middle, is_low]
    )


def energies_in(blocks: Blocks, coefficients: Array, is_odd: Array, bands: list[Array]) -> Energies:
    """For any orthonormal `coefficients` that start with the mean. `bands` go from high to low."""
    power = coefficients**2
    subsample = power[blocks.varied][:: blocks.varied.sum() // 200 + 1]
    # A coefficient that the scene fills everywhere says little about which blocks are flat.
    usual = (
        np.sort(subsample.T)[:, len(subsample) // 2]
        if len(subsample) > 20
        else np.ones(len(is_odd))
    )
    weights = 1 / np.maximum(usual / (np.median(usual) or 1), 1)
    weights[0] = 0
    halves, rows = np.array([is_odd, ~is_odd]), list[Array]()
    for band in bands:  # a small block may have too few coefficients to split a band
        parts = halves & band
        rows += list(parts) if parts.any(axis=1).all() else [band if band.any() else rows[-1]] * 2
    sums = np.array([*rows, *(~halves * weights)])
    means = products(power, (sums / sums.sum(axis=1, keepdims=True)).T).T
    high, middle, low, ranking = np.ascontiguousarray(means).reshape(4, 2, -1)
    return Energies(high, middle, low, ranking, bands[0].sum() / 2 / blocks.overlap)


def level_of(energies: Energies, members: Array, like_noise: float = LIKE_NOISE) -> Level:
    """From the flattest of `members`, less what their texture is seen to add."""
    entries = np.concatenate([members, members + energies.high.shape[1]])
    order = np.argsort(energies.ranking.take(entries))
    high, middle, low, ranking = (energy.take(entries[order]) for energy in energies[:4])
    count = math.ceil(max(_FLATTEST_SHARE * len(order), _FEWEST_SQUARES / energies.degrees))
    count = min(count, len(members))
    count = max(count, int(np.searchsorted(ranking, like_noise * _trimmed_mean(high[:count]))))
    variance, textured, coarse = (_trimmed_mean(band[:count]) for band in (high, middle, low))
    if variance <= 0:
        return Level(0.0, math.inf, math.inf, math.inf, members)
    chance, excess = math.sqrt(2 / (count * energies.degrees)), textured / variance
    # Rougher blocks show how the high frequencies rise with the middle ones. Followed the other
    # way, that line ends where the two are equal, as they are in white noise.
    rougher, leak, growth = slice(count, count + len(order) // 3 + 1), _USUAL_LEAK, 1.0
    if count < len(order):
        growth = _trimmed_mean(high[rougher]) / variance
        if (rise := _trimmed_mean(middle[rougher]) - textured) > textured / 2:
            leak = max(growth - 1, 0) * variance / rise
    # A scene that has faded fast up to the middle frequencies, as a blurred one has, goes on so.
    fall = max(textured - variance, 0) / max(coarse - variance, textured, variance)
    most_leak = min(8 * fall**2, _MOST_LEAK)
    leak = min(leak, most_leak)
    share = max(1 - leak / (1 - leak) * max(excess - 1 - 2 * chance, 0), _LEAST_SHARE)
    error = math.hypot(chance, 0.05, math.log(share))
    suspect = math.log1p(most_leak * (excess - 1)) if excess > 1 else 0.3 * math.log(excess + 1e-3)
    unevenness = math.log(max(growth, 1)) * (count < len(members))
    upper_error = math.hypot(error, suspect, 0.7 * unevenness)
    if is_textured := bool(excess > _NOT_WHITE and most_leak == _MOST_LEAK):
        upper_error += 1
    measured = members[order[:count] % len(members)]
    return Level(variance * share, error, upper_error, excess, measured, variance, is_textured)


def _trimmed_mean(energies: Array) -> float:
    """Blocks far above the median hold an edge or a hot pixel."""
    subsample = np.sort(energies[:: len(energies) // 64 + 1])
    kept = energies[energies <= 6 * subsample[len(subsample) // 2]]
    return float(kept.sum() / len(kept))
