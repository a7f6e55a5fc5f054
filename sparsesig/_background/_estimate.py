"""A smooth background under peaks: fit, set aside what stands out, and fit again.

The constants are judgements, made on the simulations of ``examples/benchmarks/separation.py``.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, working_dtype
from .._core.imaging.samples import thinned
from ._splines import KNOT_SPACING, Splines

_LONE, _WIDE = 2.5, 2.2  # the scatters by which a sample, and a local mean, stand out
_BRIGHT = 4.0  # the same, from which on a sample stays out of that mean
_PIT, _PIT_SIDE = 6.0, 5  # the same for a narrow dip, and the samples that it is narrower than
_WINDOW = 0.3  # of that mean, in widths
_SETTLED = 2e-3  # the share of the weights that may still change
_PULL = 1e-3  # of a sample that is set aside, in scatters
_ROUNDS, _ROUNDS_AT_A_STEP = 16, 5
_CELLS_PER_WIDTH = 8, 2.5, 2  # in signals, pictures and volumes
_FEW = 2**12  # samples, which are not worth binning
_MANY = 2**14  # samples, which are enough for a median
_MOST_SPANS = 1024, 48, 10  # along an axis, at the finest width that is tried
_FINEST_IN_SIGNALS = 24.0  # is tried however long they are
_STEP = 2**0.5


def estimate_background(
    data: Array, width: ArrayLike | None = None, *, sign: int = 1, weights: Array | None = None
) -> Array:
    """The background of one real channel with up to three axes. It goes on through NaN.

    `width` is the full width at half maximum of the widest thing that is not background, in
    samples, for all axes or for each. Peaks point up if `sign` is 1, down if -1, and either way if
    0. `weights`, from 0 to 1, say how far each sample may be background at all.
    """
    if width is None:
        width = background_width(data, sign=sign, weights=weights)
    width, dtype = np.broadcast_to(width, data.ndim), working_dtype(data.dtype)
    cells = _Cells(data, weights, width, sign)
    if not cells.trust.any():
        return np.full(data.shape, np.nan, dtype)
    background = cells.background(None, _ROUNDS)
    if cells.trust.size < data.size and (weights is not None or np.isnan(data).any()):
        # On a slope, the mean of part of a cell is not the value at its centre.
        cells = _Cells((data - background).astype(dtype), weights, width, sign)
        background += cells.background(np.broadcast_to(0.0, data.shape), _ROUNDS_AT_A_STEP)
    return background.astype(dtype, order="C", copy=False)


def background_width(data: Array, *, sign: int = 1, weights: Array | None = None) -> float:
    """The width at which the split into background and peaks is least in doubt.

    Narrower, the background climbs into the peaks. Wider, it leaves its own hills to them.
    """
    ndim = max(sum(n > 1 for n in data.shape), 1)
    finest = max(data.size ** (1 / ndim) / _MOST_SPANS[ndim - 1] / KNOT_SPACING, 2.0)
    finest = min(finest, _FINEST_IN_SIGNALS) if ndim == 1 else finest
    widest = max(data.shape) / KNOT_SPACING
    spans = np.unique(np.rint(_STEP ** np.arange(math.log(max(widest / finest, 1), _STEP))))
    widths = widest / np.array([*spans[::-1], 0.25])  # the last is a straight line
    factors = _factors(data.shape, np.full(data.ndim, finest))
    values, trust = _binned(data, weights, factors, sign)
    if not trust.any():
        return widest
    doubts, background, change, is_known = [np.inf], None, 0.0, trust > 0
    for width in widths:
        finer, cells = background, _Cells(values, trust, width / np.array(factors), sign)
        background = cells.background(finer, _ROUNDS_AT_A_STEP)
        if finer is not None:
            # The stiffest fits may agree by chance, so they inherit half the previous change.
            inherited = change / 2 if width >= widest / 2 else 0
            change = max(abs(finer - background)[is_known].mean(), inherited)
            doubts.append(_doubt((values - background)[is_known], change, sign))
    return float(widths[::-1][np.argmin(doubts[::-1])])


def _doubt(residual: Array, change: float, sign: int) -> float:
    """How much a background has just moved and how ill it fits, against the peaks that it leaves.

    One that has sunk below its own hills leaves much, but has few samples on its far side.
    """
    sizes = abs(residual)
    clear = sizes[sign * residual < 0 if sign else sizes <= np.median(sizes)]
    if not sizes.any() or not clear.size:
        return np.inf if sizes.any() else 0.0
    return float((3 * change + np.median(clear)) / (sizes.mean() * clear.size))


class _Cells:
    """Data in cells much smaller than the width, turned and scaled so that peaks rise to 1."""

    def __init__(self, data: Array, weights: Array | None, width: Array, sign: int) -> None:
        factors = _factors(data.shape, width)
        values, self.trust = _binned(data, weights, factors, sign)
        known = values[self.trust > 0] if self.trust.any() else np.zeros(1)
        self._level = float(np.median(known[:: 1 + known.size // _FEW]))
        self._unit = (float(abs(known - self._level).max()) or 1.0) * (sign or 1)
        self._values = np.where(self.trust > 0, values - self._level, 0) / self._unit
        self._least, self._is_signed = max(counting_step(self._values), 1e-9), bool(sign)
        self._whole, self._splines = (Splines(data.shape, width, k) for k in (None, factors))
        self._regions = Splines(data.shape, 2 * width, factors)
        sides = np.minimum(_WINDOW * width / factors, values.shape)
        self._window = 2 * np.rint(sides / 2).astype(int) + 1
        self._middles = np.ix_(
            *[
                np.minimum(np.arange(0, n, k) + k // 2, n - 1)
                for n, k in zip(data.shape, factors, strict=True)
            ]
        )

    @cached_property
    def _depths(self) -> Array:
        """How far each sample lies below a narrow pit's rim."""
        from scipy.ndimage import black_tophat

        return black_tophat(self._values, _PIT_SIDE)

    def background(self, start: Array | None, rounds: int) -> Array:
        """At every sample. The peaks that stand on `start` are set aside from the first."""
        weights = self.trust
        if start is not None:
            weights = self._weights((start[self._middles] - self._level) / self._unit)
        coefficients = self._splines.solver(weights)(self._values)
        for _ in range(rounds - 1):
            previous, weights = weights, self._weights(self._splines.values(coefficients))
            if abs(weights - previous).sum() < _SETTLED * weights.sum():
                break
            coefficients = self._splines.solver(weights)(self._values)
        return self._whole.values(coefficients * self._unit) + self._level

    def _weights(self, background: Array) -> Array:
        """Next to none for samples that stand out alone, or together with their neighbours."""
        from scipy.ndimage import uniform_filter

        residual = (self._values - background) * (self.trust > 0)
        scatter = self._scatter(residual, self._least)
        is_pit = self._is_signed & (residual < -_PIT * scatter)
        if is_pit.any():
            is_pit &= self._depths > -residual / 2  # a dead pixel, and not a hollow of the ground
            residual[is_pit] = 0
            scatter = self._scatter(residual, self._least)
        excess = (residual if self._is_signed else abs(residual)) / scatter
        # A bright point says nothing of its neighbours.
        means = uniform_filter(residual * (excess < _BRIGHT), self._window)
        least = scatter / math.sqrt(self._window.prod())
        is_wide = (means if self._is_signed else abs(means)) > _WIDE * self._scatter(means, least)
        is_peak = (excess > _LONE) | (is_wide & (excess > -_LONE))
        return self.trust * np.where(is_peak, _PULL / np.maximum(excess, 1), 1) * ~is_pit

    def _scatter(self, residual: Array, least: float | Array) -> Array:
        return np.maximum(
            local_scatter(residual, self.trust, self._regions, self._is_signed), least
        )


def local_scatter(residual: Array, trust: Array, regions: Splines, is_signed: bool) -> Array:
    """The standard deviation near each sample, without peaks, which point up if it `is_signed`."""
    sizes = abs(residual)

    def scatter_of(is_clear: Array) -> Array:
        shares = trust * is_clear
        sums, counts = regions.moments(shares * sizes), regions.moments(shares)
        # Where few samples are clear, the whole array's scatter stands in.
        prior = 0.05 * counts.max() + 2
        local = (sums + prior * sums.sum() / (counts.sum() or 1)) / (counts + prior)
        return regions.values(math.sqrt(math.pi / 2) * local)

    if is_signed or not trust.any():
        return scatter_of(residual < 0)
    return scatter_of(
        sizes < 4 * scatter_of(sizes < 8 * np.median(thinned(sizes[trust > 0], _MANY)))
    )


def counting_step(values: Array) -> float:
    """The step of data with few levels, such as low counts, if its noise moves between them."""
    line = np.nan_to_num(values.flat[: 4 * _FEW].astype(float))
    if len(line) < 3:
        return 0.0
    gaps = np.diff(np.sort(line))
    return float(min(gaps[gaps > 0].min(initial=np.inf), np.quantile(abs(np.diff(line, 2)), 0.85)))


def _factors(shape: tuple[int, ...], width: Array) -> list[int]:
    """The sides of the cells."""
    if math.prod(shape) <= _FEW:
        return [1] * len(shape)
    per_width = _CELLS_PER_WIDTH[sum(n > 1 for n in shape) - 1]
    return [max(round(min(w / per_width, n / 8)), 1) for n, w in zip(shape, width, strict=True)]


def _binned(
    data: Array, weights: Array | None, factors: list[int], sign: int
) -> tuple[Array, Array]:
    """Each cell's mean without its outliers, and its weight."""
    is_known = np.isfinite(data) if weights is None else np.isfinite(data) & (weights > 0)
    trust = is_known if weights is None else is_known * weights
    if max(factors) == 1:
        return np.where(is_known, data, 0).astype(float), trust.astype(float)
    samples = _by_cell(
        data if is_known.all() else np.where(is_known, data, np.nan), factors, np.nan
    )
    samples.sort()
    counts = np.count_nonzero(samples == samples, axis=-1, keepdims=True)
    low, middle, high = (
        np.take_along_axis(samples, np.rint(q * (counts - 1)).astype(int), -1)
        for q in (0.16, 0.5, 0.84)
    )
    spread = np.nan_to_num({1: middle - low, -1: high - middle, 0: (high - low) / 2}[sign])
    typical = max(float(np.median(spread)), counting_step(data))
    samples -= middle
    is_kept = abs(samples) <= _LONE * np.maximum(spread, typical)
    means = samples.sum(axis=-1, where=is_kept) / np.maximum(is_kept.sum(axis=-1), 1)
    shares = (
        counts[..., 0] / math.prod(factors)
        if weights is None
        else _by_cell(trust, factors, 0).mean(axis=-1)
    )
    return np.nan_to_num(middle[..., 0] + means), shares


def _by_cell(array: Array, factors: list[int], fill: float) -> Array:
    """A copy with a last axis that runs over the samples of a cell."""
    rims = [(0, -n % k) for n, k in zip(array.shape, factors, strict=True)]
    array = np.pad(array.astype(working_dtype(array.dtype), copy=False), rims, constant_values=fill)
    cells = [n // k for n, k in zip(array.shape, factors, strict=True)]
    split = array.reshape(np.ravel([cells, factors], order="F"))
    return split.transpose(*range(0, split.ndim, 2), *range(1, split.ndim, 2)).reshape(*cells, -1)
