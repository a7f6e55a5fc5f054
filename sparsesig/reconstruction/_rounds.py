"""Plug-and-play: shrinkage and a data step in turns, while the level of shrinkage falls.

The constants come from ``examples/benchmarks/engine_tuning.py``.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array
from .._core.imaging.gaps import has_hole
from .._core.vectors import add_scaled, extrapolate, inner, norm, squared_norm
from ..priors import Prior
from ..priors._internal import GroupShrinkage
from ._data_term import DataTerm

# Levels of shrinkage, relative to the contrast.
FIRST_LEVEL = 1.1
WARM_LEVEL = 0.3  # a higher one would erase the details of a warm start
_LEAST_LEVEL = 0.05
_NOISE_LEVEL = 1.15  # the last level is at least this many times the noise
_COUPLING = 0.45  # the prior's weight in the data step, at a level equal to the noise
_SHRUNK_SHARE = 0.8
_SLACK = 0.06  # how exactly a data step is solved, relative to the level
_FEWEST_ROUNDS = 14
_STILL = 0.12  # movement in a round, relative to the level, below which the level falls freely
_SLOWEST_FALL = 0.25
_SWING = 0.7  # the share of one round's change that the next may take back
_LAGS, _WIDE_LAGS = (1, 2, 5, 11), (23, 47, 97)  # no one period hides from them all


class Round(NamedTuple):
    estimate: Array
    movement: float  # in this round, relative to the level
    done: float  # the share of its way that the level has fallen


class Alternation:
    """The state of half-quadratic splitting with momentum.

    Where the operator samples, both steps overshoot, as in message passing, which saves rounds. A
    blur would only amplify its noise that way. A prior that makes the estimate swing, as a median
    filter does, has momentum and overshoot taken away.
    """

    def __init__(self, term: DataTerm, prior: Prior, start: Array) -> None:
        self._term, layout = term, term.layout
        stack, origin = layout.to_channels(start), np.broadcast_to(term.units.origin, start.shape)
        origin = layout.to_channels(origin)[:, *[slice(1)] * (stack.ndim - 1)]
        self._shrink = prior._in_units(origin, term.units.unit)._in_rounds(stack.shape, term.gaps)
        self._relaxation = float(np.clip((term.conditioning.flatness - 0.4) / 0.4, 0, 1))
        self.shrunk = self.fitted = self._lookahead = start
        self._acceleration, self._change = 1.0, np.zeros_like(start)

    def advance(self, level: float, noise: float, *, is_last: bool = False) -> None:
        """`noise` is that of the data, over the operator's gain."""
        term, previous = self._term, self.fitted
        if isinstance(self._shrink, GroupShrinkage):
            # Under other operators the picture changes too fast for groups that are matched early.
            self._shrink.matches_ahead = bool(term.gaps or term.is_blur) and not is_last
        stack = self._shrink(term.layout.to_channels(self._lookahead), level)
        self.shrunk = bounded(term.layout.from_channels(stack), term)
        overshoot = self._acceleration * self._relaxation
        centre = extrapolate(self.shrunk, self._lookahead, 0 if is_last else 0.5 * overshoot)
        self.fitted = term.step(centre, _COUPLING * (noise / level) ** 2, _SLACK * level)
        term.reweight(self.shrunk, self.fitted)
        last_change, self._change = self._change, self.fitted - previous
        if -inner(self._change, last_change) > _SWING * squared_norm(last_change):
            self._acceleration /= 2
        ahead = add_scaled(self.fitted, 0.6 - 0.15 * self._relaxation, self._change)
        ahead = add_scaled(ahead, 0.9 * self._relaxation, self.fitted - centre)
        self._lookahead = extrapolate(ahead, self.fitted, self._acceleration - 1)

    def close(self) -> None:
        if isinstance(self._shrink, GroupShrinkage):
            self._shrink.finish_matching()


def rounds(
    term: DataTerm,
    prior: Prior,
    start: Array,
    first_level: float,
    *,
    waits: bool = True,
    haste: float = 1.0,
) -> Iterator[Round]:
    """The level falls from the contrast to the noise, and waits while the image still moves.

    `haste` multiplies its pace, for a start that is nearly right.
    """
    # Sources that were gathered out of a blur must not set the pace for the rest of the scene.
    brightest = term.y.max() if term.is_light else None
    stack, noise = term.layout.to_channels(_capped(start, brightest)), term.sigma / term.gain
    contrast = contrast_of(stack)
    last_level = max(_NOISE_LEVEL * noise, _LEAST_LEVEL * contrast)
    if contrast == 0:
        yield Round(bounded(term.step(start, noise**2), term), 0.0, 1.0)
        return
    # A start may be wrong by as much as the data bends over the width of a gap.
    holes = None if term.gaps is None else np.asarray(term.gaps.missing.all(axis=0))
    wide = [n for n in _WIDE_LAGS if holes is not None and has_hole(holes, n // 2)]
    span = max(first_level * max(contrast, contrast_of(stack, wide)) / last_level, 1)
    movable = start.size if term.gaps is None or term.sigma else int((~term.known).sum())
    history, done = list[Array](), 0.0
    with closing(Alternation(term, prior, start)) as state:
        while True:
            level = last_level * span ** (1 - done) ** 1.3  # it lingers where details form
            state.advance(level, noise, is_last=done == 1)
            # The fitted image has more of the noise, and the shrunk one less of the detail. Data
            # that is more exact than the level has no noise for shrinkage to remove.
            share = _SHRUNK_SHARE * min(_NOISE_LEVEL * noise / level, 1) ** 2
            estimate = bounded(extrapolate(state.fitted, state.shrunk, -share), term)
            # Over three rounds, jitter cancels and drift does not.
            history = [*history[-3:], _capped(estimate, brightest)]
            movement = norm(history[-1] - history[0]) / (3 * level * math.sqrt(movable))
            yield Round(estimate, movement, done)
            if done == 1:
                return
            pace = max((_STILL / max(movement, _STILL)) ** 2, _SLOWEST_FALL) if waits else 1
            done = min(done + 1.0001 * haste * pace / (_FEWEST_ROUNDS - 1), 1)


def _capped(x: Array, most: Array | None) -> Array:
    return x if most is None else np.minimum(x, most)


def bounded(x: Array, term: DataTerm) -> Array:
    return x if term.lower is None else np.maximum(x, term.lower)


def contrast_of(stack: Array, lags: Iterable[int] = _LAGS) -> float:
    """The size of detail on the scale of patches. An offset or a trend adds nothing to it."""
    powers = [0.0]
    for lag in lags:
        lines = [np.moveaxis(stack, a, 0) for a in range(1, stack.ndim) if stack.shape[a] > 2 * lag]
        bends = (x[2 * lag :] + x[: -2 * lag] - 2 * x[lag:-lag] for x in lines)
        powers.append(sum(squared_norm(bend.ravel("K")) / bend.size / len(lines) for bend in bends))
    return math.sqrt(max(powers) / 6)  # for white noise, this is its level
