"""The error of line integrals in tomography, read off the sinogram itself."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array

_BINS = 8
_RAYS_PER_BIN = 150
_WIDEST_RANGE = 9.0  # of the logarithm of the variance, between air and the densest ray
_MEDIAN_SQUARE = 0.455  # of a standard normal variable


class RayNoise(NamedTuple):
    """A variance of ``air * exp(growth * p)`` for a line integral p.

    Counting photons gives a growth of 1, and `air` is one over the count in the open beam. The
    growth is fitted, so that other units, a detector's own noise and simulations are covered too.
    """

    air: float
    growth: float
    densest: float

    def variances(self, sinograms: Array) -> Array:
        """A ray's own noise would bias its weight, so that hangs on a local mean."""
        from scipy.ndimage import uniform_filter1d

        means = uniform_filter1d(sinograms, 3, axis=-1).clip(0, self.densest)
        return self.air * np.exp(self.growth * means.astype(float))


def ray_noise(sinograms: Array) -> RayNoise:
    """From a stack of (slices, views, detectors) without gaps, whose views are sorted by angle."""
    from scipy.ndimage import uniform_filter1d

    detail, means = _finest(sinograms), uniform_filter1d(sinograms, 3, axis=-1)
    densest = max(float(np.quantile(means, 0.999)), 0)
    if sinograms.shape[1] > 1:  # neighbouring views share stripes and much of the structure
        detail, means = np.diff(detail, axis=1) / 2**0.5, (means[:, 1:] + means[:, :-1]) / 2
    varies = np.abs(detail) > 1e-6 * densest  # simulated or masked air says nothing about noise
    squares, means = detail[varies].astype(float) ** 2, means[varies].clip(0, densest)
    if not squares.size:
        return RayNoise(0.0, 0.0, densest)
    bins = np.minimum(means / (densest or 1) * _BINS, _BINS - 1).astype(int)
    members = [bins == k for k in np.flatnonzero(np.bincount(bins) >= _RAYS_PER_BIN)]
    if len(members) < 2:
        return RayNoise(float(np.median(squares)) / _MEDIAN_SQUARE, 0.0, densest)
    levels = np.array([np.median(means[m]) for m in members], float)
    logs = np.log([np.median(squares[m]) / _MEDIAN_SQUARE for m in members])
    first, second = np.triu_indices(len(levels), 1)
    slope = np.median((logs[second] - logs[first]) / (levels[second] - levels[first]))
    growth = float(np.clip(slope, 0, _WIDEST_RANGE / densest))
    return RayNoise(float(np.exp(np.median(logs - growth * levels))), growth, densest)


def _finest(sinograms: Array) -> Array:
    """Fourth differences along the detector, scaled so that white noise keeps its level."""
    from scipy.ndimage import correlate1d

    return correlate1d(sinograms, np.array([1, -4, 6, -4, 1]) / 70**0.5, -1, float, mode="mirror")
