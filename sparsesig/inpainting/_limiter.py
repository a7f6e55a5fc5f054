"""Whether a signal was rounded off before it was clipped, as by a limiter or a saturating stage.

Peaks that are drawn as if it were linear would then stand far too high. So its intact samples are
predicted from their neighbours, under each of a family of curves that are straight up to a knee
and then follow a hyperbolic tangent or a sine. The likeliest is undone while peaks are restored.

The constants are judgements, tried on ``examples/benchmarks/defects.py``.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from .._core.arrays import Array

# Knees, relative to the signal's reach, and whether a sine follows.
_SHAPES = (0.0, False), (0.4, False), (0.6, False), (0.75, False), (0.0, True)
_BENDS = np.tanh([*np.arange(0.3, 2.7, 0.15), 3, 3.5, 4, 5])  # that reach over the ceiling
_REACH, _FRAME, _MOST_FRAMES = 2, 256, 32
# In log-likelihood: for each sample, by lag, and for all. Far samples predict less well, so chance
# gains more there.
_LEAST_GAINS, _LEAST_TOTAL = {1: 0.005, 2: 0.01, 4: 0.015, 8: 0.015}, 8.0
_TIE = 1.5  # in log-likelihood
_CROWDED = 1.25
_FASTEST = 0.6  # radians between the samples that predict each other
_EXACT = 1e-8  # a variance, relative to the reach, below which all predictions are as good


class Curve(NamedTuple):
    centre: float = 0.0
    knee: float = 0.0  # from the centre, as the ceiling is
    ceiling: float = math.inf
    is_sine: bool = False  # and so reaches its ceiling, as a polynomial does

    def undone(self, values: Array) -> Array:
        inverse = np.arcsin if self.is_sine else np.arctanh
        # Other data than the curve was fitted to may pass its ceiling.
        return self._bent(values, lambda shares: inverse(shares.clip(-0.99999, 0.99999)))

    def applied(self, values: Array) -> Array:
        return self._bent(values, _quarter_wave if self.is_sine else np.tanh)

    def slopes(self, values: Array) -> Array:
        """Where it gives these values."""
        shares = (np.abs(values - self.centre) - self.knee).clip(0) / (self.ceiling - self.knee)
        return np.sqrt(1 - shares**2) if self.is_sine else 1 - shares**2

    def _bent(self, values: Array, function: Callable[[Array], Array]) -> Array:
        if math.isinf(room := self.ceiling - self.knee):
            return values
        straight = values.astype(float).clip(self.centre - self.knee, self.centre + self.knee)
        return straight + room * function((values - straight) / room)


def _quarter_wave(angles: Array) -> Array:
    return np.sin(angles.clip(-np.pi / 2, np.pi / 2))


def likeliest_curve(line: Array, low: float, high: float) -> Curve:
    """For a signal that was clipped at these limits."""
    line = np.select([line >= high, line <= low], [high, low], line.astype(float))
    if len(line) < 2 * _FRAME or not np.any((line == low) | (line == high)):
        return Curve()
    centre, middle = float(np.nanmedian(line)), low / 2 + high / 2
    centre = middle if abs(centre - middle) < (high - low) / 20 else centre
    if not (reach := float(np.nanmax(np.abs(line - centre)))):
        return Curve()
    line, bounds = (line - centre) / reach, (np.array([low, high]) - centre) / reach
    curves = [
        Curve(0, k, k + (1 - k) / b, is_sine) for k, is_sine in _SHAPES for b in _BENDS.tolist()
    ]
    # Next neighbours predict a slow signal however it is bent.
    pace = math.sqrt(np.nansum(np.diff(line) ** 2) / np.nansum(line**2))
    lags = [lag for lag in _LEAST_GAINS if lag == 1 or lag * pace < _FASTEST]
    # Values that crowd toward a limit are a sign too, though a pure tone's do so as well.
    depths = np.fmin(line - bounds[0], bounds[1] - line)
    near, far = np.histogram(depths[depths > 0], [0, 0.1, 0.2])[0]
    least = {lag: 0 if near > _CROWDED * far else _LEAST_GAINS[lag] for lag in lags[-3:]}
    gains = np.sum([_gains(line, bounds, curves, *pair) for pair in least.items()], axis=0)
    if not gains.max() > 0:
        return Curve()
    # Too high a ceiling can do harm, and too low a one cannot.
    likely = [c for c, gain in zip(curves, gains, strict=True) if gain > gains.max() - _TIE]
    best = min(likely, key=lambda curve: curve.ceiling)
    return Curve(centre, reach * best.knee, reach * best.ceiling, best.is_sine)


def _gains(line: Array, bounds: Array, curves: list[Curve], lag: int, least: float) -> Array:
    """In log-likelihood over a straight line, if any is clear."""
    windows = sliding_window_view(line, 2 * _REACH * lag + 1)[:, ::lag]
    windows = windows[: len(windows) // _FRAME * _FRAME].reshape(-1, _FRAME, 2 * _REACH + 1)
    intact = np.asarray(np.all((windows > bounds[0]) & (windows < bounds[1]), axis=2))
    is_loud = np.any(np.abs(windows[..., _REACH]) > 0.7, axis=1)
    frames = np.flatnonzero(is_loud & (intact.sum(axis=1) > 8 * _REACH))
    frames = frames[:: len(frames) // _MOST_FRAMES + 1]
    windows, intact = np.nan_to_num(windows[frames]), intact[frames]
    score = partial(_likelihood, windows, intact, bounds)
    straight = score(Curve())
    # A signal that is bent at all gains from a gentle curve too.
    if max(score(Curve(0, 0, 4)), score(Curve(0, 0.7, 1.3))) < straight + 1:
        return np.zeros(len(curves))
    gains = np.array([score(curve) - straight for curve in curves])
    return gains * (gains.max() > max(least * intact.sum(), _LEAST_TOTAL))


def _likelihood(windows: Array, intact: Array, bounds: Array, curve: Curve) -> float:
    """Of the middle samples, each frame having its own linear predictor and Gaussian errors."""
    counts = intact.sum(axis=1)
    stretch = np.exp(-np.sum(intact * np.log(curve.slopes(windows[..., _REACH])), axis=1) / counts)
    windows = curve.undone(windows)
    bounds = np.where(np.isinf(bounds), bounds, curve.undone(bounds))
    pairs = windows[..., :_REACH] + windows[..., :_REACH:-1]
    design = np.dstack([pairs, np.ones(intact.shape)]) * intact[..., None]
    middles = windows[..., _REACH] * intact
    normal = design.mT @ design + _EXACT * np.eye(_REACH + 1)
    predicted = (design @ np.linalg.solve(normal, design.mT @ middles[..., None]))[..., 0]
    variances = np.sum((middles - predicted) ** 2, axis=1) / (counts * stretch**2) + _EXACT
    # Only samples within the limits are seen, which alone would make any signal look rounded.
    spread = (stretch * np.sqrt(variances))[:, None]
    lower, upper = (special.ndtr((bound - predicted) / spread) for bound in bounds)
    seen = np.log(np.maximum(upper - lower, 0.1), where=intact, out=np.zeros(intact.shape))
    return float(-counts @ np.log(variances) / 2 - seen.sum())
