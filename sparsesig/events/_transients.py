"""Events whose pulse rises and decays exponentially, as calcium does, and how fast it does so.

The constants are judgements, made with the traces of ``examples/benchmarks/patterns.py`` in view.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from .._background import Splines
from .._core.arrays import Array
from .._core.findings import report
from .._core.warnings import ConvergenceWarning
from ._interior_point import WORK_ROWS, interior_point
from ._traces import excerpt

_LEAST_WIDTH, _WIDTH_IN_DECAYS = 30, 1.5  # over which the baseline is averaged
_TREND_WIDTH, _BINS_IN_A_BLOCK = 8, 24  # in those widths; each block has one quietest bin
_TAIL = 1e-4  # of the peak, where the pulse is cut off
_TOL, _SEARCH_TOL = 1e-5, 1e-2  # of the duality gap for each sample, in variances
_PRICE = 4.5  # of log(1 + event / noise), in variances
_RISE_PRICE = 0.5  # a slow rise can also imitate bursts, so it must be clearly better
_STEEP, _FINEST_STRIDE = 0.3, 0.1  # the cost rises like a wall past the true times
_BINS_IN_A_DECAY = 6
_CLEAN = 300  # times the noise: in such a trace even a small error in the rise bends the decay
_SHORTEST_DECAY, _SHORTEST_RISE, _LONGEST_RISE = 0.5, 0.4, 0.5  # the last in decays
_LONGEST_DECAY = 100_000
_RISE_IN_DECAYS = 1 / 20  # where its search starts


class Transient(NamedTuple):
    """The pulse ``exp(-t / decay) - exp(-t / rise)`` for t = 1, 2, ..., with a peak of 1."""

    rise: float
    decay: float

    @classmethod
    def checked(cls, rise: float, decay: float) -> "Transient":
        if not rise < decay <= _LONGEST_DECAY:
            raise ValueError(
                f"decay must be above rise and at most {_LONGEST_DECAY} samples, but they are "
                f"{decay:g} and {rise:g}"
            )
        return cls(float(rise), float(decay))

    def coarser(self, step: int) -> "Transient":
        return Transient(self.rise / step, self.decay / step)

    @property
    def poles(self) -> tuple[float, float]:
        return math.exp(-1 / self.decay), math.exp(-1 / self.rise) if self.rise else 0.0

    @property
    def width(self) -> float:
        return max(_LEAST_WIDTH, _WIDTH_IN_DECAYS * self.decay)

    @property
    def reach(self) -> int:
        """How far a sample still moves the baseline and the events."""
        return round(50 * self.width)

    @property
    def norm(self) -> float:
        return float(np.linalg.norm(self.pulse()))

    def pulse(self) -> Array:
        """As a centred kernel, whose first half is zeros."""
        times = np.arange(1, 2 + math.ceil(2 * self.rise - self.decay * math.log(_TAIL)))
        slow, fast = (np.exp(-(times - 1) / self.decay), self.poles[1] / self.poles[0])
        response = slow * (1 - fast**times)
        return np.pad(response / response.max(), (len(times) - 1, 0))

    def solve(self, trace: Array, lam: float) -> Array:
        """The amplitudes, the baseline and the fit."""
        norm, trend = self.norm, _trend(trace, self.width)
        events, baseline, signal = _solved(trace - trend, self, lam / norm, self.width, _TOL)
        return np.stack([events / norm, trend + baseline, trend + baseline + signal])


def _solved(
    trace: Array, pulse: Transient, noise: float, width: float, tol: float
) -> tuple[Array, Array, Array]:
    """Events, baseline and signal, for a pulse of norm 1 and a weight of `noise`.

    Events just before the trace are fitted too, so that it may begin with a tail.
    """
    (slow, fast), lead = pulse.poles, 3 + math.ceil(2 * pulse.rise)
    norm = math.sqrt((1 + slow * fast) / ((1 - slow * fast) * (1 - slow**2) * (1 - fast**2)))
    known, lowest = trace == trace, np.fmin.reduce(trace)
    unit, inner = max(np.fmax.reduce(trace) - lowest, noise), slice(lead, -2)
    work = np.zeros((WORK_ROWS + 2, lead + len(trace) + 2))
    work[-2, inner], work[-1, inner] = np.where(known, (trace - lowest) / unit, 0), known
    lam, tol = norm * noise / unit, tol * (noise / unit) ** 2
    y, weights = work[-2:]
    if not interior_point(y, weights, slow + fast, -slow * fast, lam, width**2, tol, work[:-2]):
        seen, done = "the events of a trace did not settle", "the last estimate is kept"
        report("solver", seen, done, warning=ConvergenceWarning)
    signal, baseline, events, slack = work[:4, inner] * unit
    return norm * events * (norm**2 * events > slack), baseline + lowest, signal


def fit_transient(trace: Array, noise: float, rise: float | None, decay: float | None) -> Transient:
    """The times, of those that are not given, with which the fewest events explain `trace`."""
    guess = decay or _memory(trace)
    trace, width = excerpt(trace, 200 * guess), Transient(0, guess).width
    trace, longest = trace - _trend(trace, width), max(len(trace) / 8, 1)

    def cost(pulse: Transient, size: int) -> float:
        size = min(size, max(len(trace) // 8, 1))
        means, level = _binned(trace, size), noise / math.sqrt(size)
        coarse = pulse.coarser(size)
        events, baseline, signal = _solved(means, coarse, level, width / size, _SEARCH_TOL)
        misfit = np.nansum((means - signal - baseline) ** 2)
        drift = (width / size) ** 2 * np.sum(np.diff(baseline) ** 2)
        price = _PRICE * (1 + _RISE_PRICE * pulse.rise / pulse.decay)
        return (misfit + drift) / level**2 + price * np.log1p(events / level).sum()

    def best_decay(near: float, size: int, rise: float) -> float:
        limits = max(_SHORTEST_DECAY, rise / _LONGEST_RISE), longest
        return _least(lambda t: cost(Transient(rise, t), size), near, 1.6, *limits)

    slow = decay or best_decay(guess, max(int(guess / _BINS_IN_A_DECAY), 1), rise or 0.0)
    if rise is None:
        start, size = slow * _RISE_IN_DECAYS, max(int(slow * _RISE_IN_DECAYS / 1.5), 1)
        limits = _SHORTEST_RISE, _LONGEST_RISE * slow
        rise = _least(lambda t: cost(Transient(t, slow), size), start, 2.0, *limits)
        rise = rise if rise > _SHORTEST_RISE else 0.0
        if decay is None and np.nanmax(trace) > _CLEAN * noise:
            slow = best_decay(slow, size, rise)
    return Transient(rise, slow)


def _least(
    cost: Callable[[float], float], start: float, step: float, low: float, high: float
) -> float:
    """Walk downhill by factors of `step`, more finely where it is steep, and fit a parabola."""
    if high < low * step**2:
        return low
    start, place, stride = min(max(start, low * step), high / step), 0.0, 1.0
    at = cache(lambda k: cost(start * step**k))
    while True:
        for move in -stride, stride:
            while at(place + move) < at(place):
                place += move
                if not low <= start * step ** (place + move) <= high:
                    return low if move < 0 else start * step**place
        below, above = at(place - stride) - at(place), at(place + stride) - at(place)
        if max(below, above) <= _STEEP * at(place) or stride < _FINEST_STRIDE:
            return start * step ** (place + stride * (below - above) / (2 * (below + above) or 1))
        stride /= 2


def _memory(trace: Array) -> float:
    """About the decay: the first lag at which second differences grow fastest. Later is drift."""
    known = trace[trace == trace]
    lags = 2 ** np.arange(max(int(math.log2(len(known) / 4)), 2))
    steps = (known[lag:] - known[:-lag] for lag in lags)
    changes = np.array([np.mean((s[k:] - s[:-k]) ** 2) for s, k in zip(steps, lags, strict=True)])
    growth = np.diff(changes)
    is_top = (growth > 8 / math.sqrt(len(known)) * changes[:-1]) & (growth > [*growth[1:], 0])
    return float(
        lags[is_top.argmax() if is_top.any() else (growth / (changes[:-1] + 1e-300)).argmax()]
    )


def _trend(trace: Array, width: float) -> Array:
    """A curve through the quietest moments, from which the baseline need only wander a little."""
    size = max(int(min(width / 3, len(trace) / 16)), 1)
    means = _binned(trace, size)
    heights, weights = np.where(means == means, means, np.inf), np.zeros(len(means))
    blocks = np.array_split(
        np.arange(len(means)), max(len(means) // _BINS_IN_A_BLOCK, min(len(means), 3))
    )
    weights[[block[heights[block].argmin()] for block in blocks]] = 1
    fit = Splines(means.shape, _TREND_WIDTH * width / size).fitter(weights * (means == means))
    curve = fit(np.nan_to_num(means))
    return np.interp(np.arange(len(trace)), np.arange(len(means)) * size + (size - 1) / 2, curve)


def _binned(trace: Array, size: int) -> Array:
    if size == 1:
        return trace
    bins = trace[: len(trace) // size * size].reshape(-1, size)
    counts = np.count_nonzero(bins == bins, axis=1)
    return np.nansum(bins, axis=1) / np.where(counts, counts, np.nan)
