"""Noise whose level drifts across the image, as after flat-fielding or parallel MRI.

The thresholds are judgements, tried on ``examples/benchmarks/robustness.py`` and on real captures.
"""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, Shape
from ._blocks import Blocks
from ._level import Energies

_WIDTHS = (1 / 16, 1 / 10, 1 / 6)  # of the smoothing, as shares of the image
_REGIONS = 4  # along each axis
_LEAST_WIDTH = 10.0  # pixels
_LEAST_RATIO = 1.5  # of variances, between the noisiest tenth of the image and the quietest


class Evidence(NamedTuple):
    """Logarithms of variances and how far to trust each, as (planes, rows, columns) of blocks."""

    logarithms: Array
    weights: Array

    def over(self, variances: Array) -> "Evidence":
        return Evidence(
            self.logarithms - np.log(variances).reshape(self.weights.shape), self.weights
        )


def may_vary(blocks: Blocks, energies: Energies) -> bool:
    """A quick look: whether the quieter blocks of some region differ from those of another."""
    rows, columns = (len(centres) // _REGIONS for centres in blocks.centres)
    if min(rows, columns) == 0:
        return False
    high = energies.high.sum(axis=0).reshape(-1, *map(len, blocks.centres))
    regions = high[:, : rows * _REGIONS, : columns * _REGIONS]
    regions = regions.reshape(-1, _REGIONS, rows, _REGIONS, columns).transpose(1, 3, 0, 2, 4)
    regions = np.sort(regions.reshape(_REGIONS**2, -1))
    floors = np.sort(regions[:, regions.shape[1] // 4])
    return bool(floors[-2] > 0.9 * _LEAST_RATIO * floors[1])


def evidence_of(blocks: Blocks, energies: Energies, usable: Array) -> Evidence | None:
    """Texture varies from place to place too, so only blocks that look white have a say."""
    grid = (-1, *map(len, blocks.centres))
    power = np.square(
        blocks.coefficients[:, 1:] / (np.abs(blocks.coefficients).max() or 1), dtype="f4"
    )
    power = power / power.mean(axis=1, keepdims=True).clip(1e-30) + np.float32(1e-4)
    # The logarithm of a squared Gaussian is this far below that of its mean; patterns, farther.
    peakiness = (-np.log(power).mean(axis=1) - 1.25).reshape(grid)
    nearby = _blurred(blocks, np.minimum(peakiness, 1), 4) / _blurred(
        blocks, np.ones(grid[1:])[None], 4
    )
    weights = 1 / (1 + (peakiness.clip(0) / 0.35) ** 4 + (nearby.clip(0) / 0.13) ** 4)
    weights *= usable.reshape(grid)
    logarithms = np.log(energies.high.mean(axis=0).clip(np.finfo(float).tiny)).reshape(grid)
    is_enough = weights.sum() / blocks.overlap >= 30 and min(weights.shape[1:]) >= 4
    return Evidence(logarithms, weights) if is_enough else None


def scatter(evidence: Evidence, fitted: Array | None = None) -> float:
    """The weighted variance of the logarithms about `fitted`, whatever their common offset."""
    errors = evidence.logarithms - (0 if fitted is None else fitted)
    errors = errors - np.average(errors, weights=evidence.weights)
    return float(np.average(np.minimum(errors**2, 4), weights=evidence.weights))


def fit_map(blocks: Blocks, evidence: Evidence, shape: Shape) -> tuple[Array, float] | None:
    """Logarithms of the variance on the grid, and their scatter, if they vary beyond doubt."""
    count = evidence.weights.sum() / blocks.overlap
    best = None
    for share in _WIDTHS:
        width = max(share * math.sqrt(math.prod(shape[-2:])), _LEAST_WIDTH)
        fitted = _smoothed(blocks, evidence, width)
        low, high = np.quantile(fitted, [0.1, 0.9])
        if best is None and high - low < math.log(_LEAST_RATIO):
            return None
        freedom = math.prod(max(n / (2.5 * width), 1) for n in shape[-2:])
        misfit = scatter(evidence, fitted) * (1 + 2 * freedom / count)
        if best is None or misfit < best[1]:
            best = fitted, misfit
    return best


def adds_white_noise(energies: Energies, weights: Array, fitted: Array) -> bool:
    """Whether what the noisiest quarter has beyond the quietest is white. A lawn is not quite."""
    low, high = np.quantile(fitted, [0.25, 0.75])
    noisiest = (weights * (fitted >= high)).ravel()
    relative = energies.over(np.broadcast_to(np.exp(fitted), weights.shape).ravel())
    excess = np.sum(noisiest * relative.middle) / np.sum(noisiest * relative.high)
    ratio = math.exp(fitted[fitted >= high].mean() - fitted[fitted <= low].mean())
    return bool(excess - 1 < min(0.2, 0.42 * (1 - 1 / ratio)))


def enlarged(blocks: Blocks, values: Array, shape: Shape) -> Array:
    """From the grid of blocks to every pixel of a plane."""
    for axis, (centres, n) in enumerate(zip(blocks.centres, shape[-2:], strict=True)):
        places = np.interp(np.arange(n), centres, np.arange(len(centres)))
        below = np.minimum(places.astype(int), len(centres) - 2)
        above = np.expand_dims(places - below, 1 - axis).astype(values.dtype)
        values = values.take(below, axis) * (1 - above) + values.take(below + 1, axis) * above
    return values


def _smoothed(blocks: Blocks, evidence: Evidence, width: float) -> Array:
    """A weighted local mean, which falls back on a wider one where few blocks have a say."""
    fitted = np.average(evidence.logarithms, weights=evidence.weights)
    for scale in 2.5 * width, width:
        errors = np.clip(evidence.logarithms - fitted, -3, 3)
        totals = _blurred(blocks, evidence.weights.sum(axis=0), scale) + blocks.overlap
        fitted = (
            fitted + _blurred(blocks, np.sum(evidence.weights * errors, axis=0), scale) / totals
        )
    return fitted


def _blurred(blocks: Blocks, values: Array, width: float) -> Array:
    down, across = (np.exp(-(((c[:, None] - c) / width) ** 2) / 2) for c in blocks.centres)
    return np.einsum("...ib,bj->...ij", np.einsum("ia,...ab->...ib", down, values), across)
