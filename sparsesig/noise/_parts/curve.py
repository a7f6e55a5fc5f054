"""The variance of noise against the intensity: constant, a line as for photons, or a parabola."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array
from .._fitted.cells import Cells

_SPECKLED = 0.75  # the share of a line's misfit under which a parabola replaces it
_FEW_PHOTONS = 6.0  # below which zeros pile up
_FEWEST_LIT = 60  # samples in a step of brightness


class Curve(NamedTuple):
    offset: float
    gain: float = 0.0
    speckle: float = 0.0

    def at(self, intensities: Array | float) -> Array:
        return np.asarray(self.offset + (self.gain + self.speckle * intensities) * intensities)

    def times(self, factor: float) -> "Curve":
        return Curve(*(factor * term for term in self))


def fit_curve(intensities: Array, variances: Array, *, speckle: bool) -> Curve:
    """The line may fall, as it does in a negative or after a camera's tone curve."""
    low, span = intensities.min(), np.ptp(intensities) or 1.0
    (base, slope), misfit = _fit(np.vander((intensities - low) / span, 2, True), variances)
    if speckle and low > 0:
        powers = np.vander(intensities / intensities.max(), 3, True)
        for used in [0, 2], [2]:
            terms = np.zeros(3)
            terms[used], own = _fit(powers[:, used], variances)
            if terms.min() >= 0 and terms[2] > 2 * terms[0] and own < _SPECKLED * misfit:
                return Curve(*(terms / intensities.max() ** np.arange(3)))
    return Curve(base - slope / span * low, slope / span)


def _fit(design: Array, variances: Array) -> tuple[Array, float]:
    """Robust least squares in relative terms, and its misfit.

    The noisier cells count for more, as they do in the error of a result.
    """
    unit = np.median(variances)
    variances = variances / unit
    stakes = np.minimum(variances, 100) ** 0.35
    weights = stakes / variances
    for _ in range(5):
        terms = np.linalg.lstsq(design * weights[:, None], variances * weights)[0]
        fitted = np.maximum(design @ terms, variances / 4)
        squares = np.log(variances / fitted) ** 2
        weights = stakes / np.sqrt(fitted * variances * (1 + 8 * squares))
    return unit * terms, float(np.average(np.log1p(8 * squares), weights=stakes**2))


def counted_curve(values: Array, means: Array, energies: Array) -> Curve | None:
    """Poisson's curve, if `values` come in equal steps and vary as a few counts of those do.

    `means` and `energies` are those of cells, the latter in their highest frequencies.
    """
    distinct = np.unique(values).astype(float)
    if len(distinct) < 3 or distinct[1] - distinct[0] < 1e-6 * np.ptp(distinct):
        return None
    zero, step = distinct[0], distinct[1] - distinct[0]
    counts, rates = (distinct[:8] - zero) / step, (means - zero) / step
    few = np.flatnonzero((rates < _FEW_PHOTONS) & (rates > 0))
    if np.abs(counts - counts.round()).max() > 1e-3 or len(few) < 0.25 * len(rates):
        return None
    # Each part holds a third of the photons, since a nearly empty cell has its few at its rim.
    few = few[np.argsort(rates[few], kind="stable")]
    thirds = (2.999 * np.cumsum(rates[few]) / rates[few].sum()).astype(int)
    for part in (few[thirds == third] for third in np.unique(thirds)):
        ratios = energies[part] / step**2 / rates[part].mean()
        if abs(ratios.mean() - 1) > 0.15 + min(3 * ratios.std() / len(part) ** 0.5, 0.35):
            return None
    return Curve(-zero * step, step)


def curve_of_points(cells: Cells, curve: Curve) -> Curve | None:
    """The line that stars and spots show, which are far smaller than a cell. `curve` is the sky's.

    Unlike their shape, photon noise is as strong in one order of differences as in another, and it
    grows as their light. So several steps of brightness must agree on a gain.
    """
    whole = cells.usable & (cells.traits[:, 0] < 0.05) & (cells.traits[:, 3] < 0.01)
    if not whole.any():
        return None
    values, scales = cells.values[whole], cells.deviations[whole, None, None]
    identity = np.eye(values.shape[-1], dtype=np.float32)
    taps, coarser = np.diff(identity, 6, 0) / 924**0.5, np.diff(identity, 4, 0)[1:-1] / 70**0.5
    light = (taps**2 @ values @ taps.T**2 * scales + cells.means[whole, None, None]).ravel()
    sky = float(np.median(light[::7]))
    base = float(curve.at(sky))
    if base <= 0 or np.mean(light < sky - 2 * base**0.5) > 0.05:  # little is darker than a sky
        return None
    lit = light > sky + 2 * base**0.5
    squares = np.array([(t @ values @ t.T * scales).ravel()[lit] ** 2 for t in (taps, coarser)])
    light = light[lit] - sky
    steps = (np.log(light / base**0.5 / 2) / np.log(3)).astype(int)
    gains: list[float] = []
    for step in np.flatnonzero(np.bincount(steps) >= _FEWEST_LIT):
        own = squares[:, steps == step]
        variance, other = np.minimum(own, 15 * np.median(own, axis=1)[:, None]).mean(axis=1)
        if other > 1.5 * variance:
            break
        if gains or variance > 1.7 * base:
            gains.append((variance - base) / light[steps == step].mean())
    # The sharpest points look white too. But their shape grows as the square of their light, so
    # the gain rises from step to step, or asks for photons that are larger than the noise.
    if len(gains) < 2 or max(gains[:2]) > min(1.8 * min(gains), base**0.5):
        return None
    if max(gains) > 4 * min(gains[:2]):
        return None
    gain = float(np.median(gains[:3]))
    return Curve(base - gain * sky, gain)
