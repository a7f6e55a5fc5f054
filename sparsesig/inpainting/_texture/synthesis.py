"""Make every patch in a hole look like a known one, from coarse to fine.

The constants are judgements, made with the pictures of ``examples/benchmarks/patterns.py`` in view.
"""

import math
from functools import partial
from typing import Self

import numpy as np
from scipy import fft, ndimage

from ..._core.arrays import Array
from ..._core.imaging.gaps import fill_smoothly
from ..._core.threads import map_threads
from . import kernels
from .kernels import SIDE
from .levels import Level, pyramid

_GUIDE = 0.1  # the trust in what a coarser level left, against 1 in known pixels
_ROUNDS = 4
_ATTEMPTS = 8
_FIRST_LEVELS = 2  # attempts begin at so many of the coarsest
_MOST_CONTESTED = 1500  # targets; at finer levels only the best attempt goes on
_SHARPNESS = 2
_SHADE_STEP = 0.02  # between pixels; a larger step from one source to the next is an edge
_BELL = np.exp(-(((np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2) / 2) ** 2) / 2)


def synthesised(picture: Array, hole: Array, unknown: Array) -> Array:
    """A picture (channels, rows, columns) with values from 0 to 1, with its `hole` filled."""
    levels = pyramid(picture, hole, unknown)
    contested = [level for level in levels if len(level.targets) <= _MOST_CONTESTED] or levels[:1]

    def attempt(number: int) -> Fill:
        rng, fill = np.random.default_rng(number), None
        for level in contested[min(number % _FIRST_LEVELS, len(contested) - 1) :]:
            fill = Fill(level, fill, rng).improved(_ROUNDS)
        assert fill is not None
        return fill

    count = math.ceil(_ATTEMPTS * min(_MOST_CONTESTED / len(contested[-1].targets), 1))
    best = min(map_threads(attempt, range(count)), key=Fill.misfit)
    for level in levels[len(contested) :]:
        best = Fill(level, best, np.random.default_rng(0)).improved(_ROUNDS // 2)
    return best.seamless()


class Fill:
    """One attempt at a level's hole: a source for each target, and the blend of those sources."""

    def __init__(self, level: Level, coarser: "Fill | None", rng: np.random.Generator) -> None:
        self.level, self._rng, self._planes = level, rng, level.planes.copy()
        self._shifts = np.zeros((*map(len, level.grid), 2), np.intp)
        self._costs = np.ones(len(level.targets), np.float32)
        sources = level.known_corners[rng.integers(0, len(level.known_corners), len(self._costs))]
        sources = np.stack(np.unravel_index(sources, level.prices.shape), axis=1)
        if coarser is not None:
            parents = (
                np.searchsorted(lines, corners // 2 - SIDE // 4).clip(max=len(lines) - 1)
                for lines, corners in zip(coarser.level.grid, level.corners.T, strict=True)
            )
            ends = level.corners + 2 * coarser._shifts[*parents]
            ends = ends.clip(0, np.subtract(level.prices.shape, 1))
            is_known = level.prices[*ends.T] > 0
            sources[is_known], self._costs[is_known] = ends[is_known], 0
        self._shifts[*level.targets.T] = sources - level.corners
        self._blend()
        # Growing inward carries the phase of patterns that were too fine for the coarser level.
        self._trust = np.where(level.hole, np.float32(0 if coarser is None else _GUIDE), 1)
        self._match(effort=8 if coarser is None else 1, grow=True)
        self._trust[level.box] = 1

    def improved(self, rounds: int) -> Self:
        for number in range(rounds):
            self._blend()
            self._match(order=(-1) ** number)
        self._blend()
        return self

    def misfit(self) -> float:
        return float(self._costs.mean())

    def seamless(self) -> Array:
        """The picture, with no steps of shade between sources or on the hole's rim."""
        level, picture = self.level, self._planes[:-2]
        votes = self._votes(picture, _SHARPNESS)
        steps = (
            self._votes(_steps(picture, axis), _SHARPNESS) - _steps(votes, axis) for axis in (1, 2)
        )
        inside = ndimage.binary_erosion(level.gap, border_value=1)
        levelling = _integrated(*(inside * s.clip(-_SHADE_STEP, _SHADE_STEP) for s in steps))
        rim = ndimage.binary_dilation(level.gap) & ~level.gap
        misfit = picture[:, *level.box] - votes
        # A change of shade goes far, but the misfit of one edge would leave a smear.
        limit = 2 * np.median(np.abs(misfit[:, rim]))
        spread = partial(fill_smoothly, missing=np.broadcast_to(~rim, misfit.shape))
        shade = misfit.clip(-limit, limit)
        votes += levelling + spread(shade - levelling)
        votes += spread(misfit - shade) * np.exp(-level.depths / 3)
        np.copyto(picture[:, *level.box], votes, where=level.gap)
        return picture

    def _match(self, *, effort: int = 1, order: int = 1, grow: bool = False) -> None:
        level, costs = self.level, np.empty_like(self._costs)
        radii = np.tile(2.0 ** np.arange(math.log2(max(level.hole.shape)), 0, -1), effort)
        jumps = np.rint(self._rng.uniform(-1, 1, (251, len(radii), 2)) * radii[:, None])
        kernels.match(
            self._planes, self._trust, level.prices, level.tolls, level.grid,
            level.targets[::order].copy(), jumps.astype(np.intp), self._shifts, costs, grow,
            np.empty(SIDE, np.float32),
        )  # fmt: skip
        self._costs = costs[::order]

    def _votes(self, planes: Array, sharpness: int = 1) -> Array:
        """The blend of the sources over the level's box, in which better ones count more."""
        level, typical = self.level, self._costs.mean() + np.float32(1e-12)
        sums = np.zeros((len(planes) + 1, *level.gap.shape), np.float32)
        sources = (level.corners + self._shifts[*level.targets.T]) @ (level.hole.shape[1], 1)
        targets = (level.corners - [span.start for span in level.box]) @ (sums.shape[2], 1)
        weights = (typical / (self._costs + typical / 20)) ** sharpness
        corners = np.stack([sources, targets], axis=1)
        kernels.vote(planes, corners, weights, np.outer(_BELL, _BELL), sums)
        return sums[:-1] / np.where(sums[-1] > 0, sums[-1], 1)

    def _blend(self) -> None:
        np.copyto(self._planes[:, *self.level.box], self._votes(self._planes), where=self.level.gap)


def _steps(planes: Array, axis: int) -> Array:
    return np.diff(planes, axis=axis, append=planes.take([-1], axis))


def _integrated(down: Array, across: Array) -> Array:
    """The planes whose steps are closest to these, by Poisson's equation with free edges."""
    down[:, -1] = across[:, :, -1] = 0
    divergence = down - np.roll(down, 1, 1) + across - np.roll(across, 1, 2)
    bends = np.add.outer(*(2 * np.cos(np.pi * np.arange(n) / n) - 2 for n in down.shape[1:]))
    bends[0, 0] = np.inf
    return fft.idctn(fft.dctn(divergence, axes=(1, 2)) / bends, axes=(1, 2))
