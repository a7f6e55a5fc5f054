"""The variance of noise against the intensity: constant, a line as for photons, or a parabola.

The thresholds are judgements, tried on ``examples/benchmarks/robustness.py`` and on real captures.
"""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Array

_MOST_BINS = 8
_LEAST_RATIO = 1.5  # of the variances of bright and dark, to be worth a term
_COST_OF_A_TERM = 4.0  # in squared standard errors
_MOST_UPPER_ERROR = 0.9  # beyond this, a point is no more than a bound from above
_ROBUST = 9.0  # the squared standard errors from which a point counts for less


class Curve(NamedTuple):
    offset: float
    gain: float = 0.0
    speckle: float = 0.0

    def at(self, intensities: Array) -> Array:
        return self.offset + (self.gain + self.speckle * intensities) * intensities

    def relative(self, intensities: Array) -> Array:
        """The variances over their median, kept above zero."""
        variances = self.at(intensities)
        typical = np.median(variances)
        return np.maximum(variances / typical, 0.05) if typical > 0 else np.ones(len(variances))

    def times(self, factor: float) -> "Curve":
        return Curve(*(factor * term for term in self))

    @property
    def is_constant(self) -> bool:
        return not (self.gain or self.speckle)


def intensity_bins(means: Array, members: Array, least: float) -> list[Array]:
    """Bins of equal counts. One that spans a wide range of values is split further."""
    members = members[np.argsort(means[members], kind="stable")]
    bins = np.array_split(members, int(np.clip(len(members) // (4 * least), 1, _MOST_BINS)))
    width, done = (means[members[-1]] - means[members[0]]) / _MOST_BINS, []
    while bins:
        part = bins.pop()
        values = means[part]
        if len(part) < 2 * least or values[-1] - values[0] <= width:
            done.append(part)
        else:
            cut = np.searchsorted(values, (values[0] + values[-1]) / 2)
            bins += np.split(part, [int(np.clip(cut, least, len(part) - least))])
    return done[::-1]


class Point(NamedTuple):
    intensity: float
    variance: float
    error: float  # by how much its logarithm may be too low
    upper_error: float  # and too high


def fit_curve(points: list[Point], *, speckle: bool = True) -> Curve | None:
    """The simplest curve that the points demand, or None for a constant."""
    table = np.array([point for point in points if point.variance > 0]).T
    if len(points) < 3 or table.size < 12 or (spread := np.ptp(x := table[0])) == 0:
        return None
    table[3, table[3] > _MOST_UPPER_ERROR] = 100
    ones, best = np.ones(len(x)), None
    least = _fit(ones[:, None], *table[1:])[1]
    if least < 2 * _COST_OF_A_TERM:
        return None
    (slope, base), misfit = _fit(np.stack([(x - x.min()) / spread, ones], axis=1), *table[1:])
    if slope > (_LEAST_RATIO - 1) * base and misfit + _COST_OF_A_TERM < 0.6 * least:
        best, least = Curve(base - slope / spread * x.min(), slope / spread), misfit
    if not speckle or x.min() <= 0:
        return best
    powers = np.stack([ones, x / x.max(), (x / x.max()) ** 2], axis=1)
    for used in [2], [0, 2], [1, 2]:
        terms = np.zeros(3)
        terms[used], misfit = _fit(powers[:, used], *table[1:])
        curve = Curve(*(terms / x.max() ** np.arange(3)))
        grows = terms.min() >= 0 and curve.at(x.max()) > _LEAST_RATIO**2 * curve.at(x.min())
        is_simpler = best is not None and len(used) == 1
        if grows and (misfit < least if is_simpler else misfit + _COST_OF_A_TERM < 0.4 * least):
            best, least = curve, misfit
    return best


def _fit(
    design: Array, variances: Array, errors: Array, upper_errors: Array
) -> tuple[Array, float]:
    """Robust least squares in relative terms, and its misfit."""
    unit = np.median(variances)
    variances = variances / unit
    weights = 1 / (variances * upper_errors)
    for _ in range(6):
        weighted = design * weights[:, None]
        normal = weighted.T @ weighted
        normal += 1e-12 * np.diag(np.diag(normal))
        terms = np.linalg.solve(normal, weighted.T @ (variances * weights))
        fitted = np.maximum(design @ terms, variances.min() / 2)
        scales = np.where(variances > fitted, upper_errors, errors)
        squares = (np.log(variances / fitted) / scales) ** 2
        weights = 1 / (np.sqrt(fitted * variances) * scales * np.sqrt(1 + squares / _ROBUST))
    return unit * terms, float(_ROBUST * np.sum(np.log1p(squares / _ROBUST)))
