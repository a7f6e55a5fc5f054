"""Judging lone spots against the noise at their own place, which one penalty cannot do."""

import numpy as np

from ..._core.arrays import Array
from ..._core.imaging.significance import response_spread
from ._fit import SpikeFit
from ._frank_wolfe import insert
from ._graph import local_minima
from ._search import grid_peaks
from ._slide import slide

_LONE = 2.0  # in widths; closer spikes are judged as a pair
_FAINT = 6.0  # times the bar: no higher spike needs a second look


def add_overlooked(fit: SpikeFit, lam: float, bar: float) -> None:
    """Add the spots that stand `bar` high, in standard deviations of Poisson noise.

    Under that likelihood a penalty that suits the dark parts asks far too much in the bright ones.
    """
    problem, count = fit.problem, len(fit)
    peaks = grid_peaks(problem, fit.residual * np.sqrt(fit.weights), bar * problem.atom_norm)
    clear = peaks.heights > bar * problem.atom_norm
    if count and clear.any():
        clear &= (
            problem.tree(fit.coordinates).query(problem.in_widths(peaks.coordinates))[0] > _LONE
        )
    insert(fit, peaks.where(clear))
    if len(fit) > count:
        slide(fit, 0.0, 0.005 * lam, 12)


def drop_doubtful(fit: SpikeFit, lam: float, score: float, sigma: float, measure: bool) -> bool:
    """Remove lone spots below `score` times `sigma`, or times the noise that they `measure`."""
    problem = fit.problem
    if not len(fit):
        return False
    light = fit.amplitudes[:, None] * fit.atoms[:, 0]
    windows = fit.origins[:, None] + problem.offsets.astype(int)
    weights = fit.weights[windows]
    if problem.poisson:  # the likelihood ratio, which allows for the long tail of a few counts
        counts, seen = problem.counts[windows], weights > 0
        means = counts - fit.residual[windows]
        # Without the spot, the background would rise to take its light.
        spread = np.sum(light * seen, axis=1, keepdims=True) / np.maximum(
            seen.sum(axis=1, keepdims=True), 1
        )
        without = np.maximum(means - light + spread, 1e-3 * problem.count_floor)
        ratios = np.log(np.maximum(means, 1e-3 * problem.count_floor) / without)
        squares = 2 * np.sum((counts * ratios - means + without) * seen, axis=1)
    else:
        squares = np.sum(weights * light**2, axis=1)
    heights = np.sqrt(np.maximum(squares, 0))
    if heights.min() > _FAINT * score * sigma:
        return False
    going = heights < score * (_noise_levels(fit, sigma) if measure else sigma)
    pairs = problem.pairs(fit.coordinates, _LONE)[0]
    # What lies beside a sure spike has been judged with it, and two doubtful ones go in turn.
    going[pairs[~going[pairs].all(axis=1)]] = False
    going &= local_minima(heights, pairs)
    if going.any():
        fit.remove(np.flatnonzero(going))
        fit.drop_dead()
        slide(fit, 0.0, 0.005 * lam, 12)
    return bool(going.any())


def _noise_levels(fit: SpikeFit, sigma: float) -> Array:
    """At each spike, from the spread of the residual's response around it."""
    problem = fit.problem
    scores = problem.response(fit.residual * np.sqrt(fit.weights))
    seen, stds = problem.as_frame(problem.observed) > 0, problem.widths / 2**0.5
    spread = response_spread(scores / problem.atom_norm, stds, seen, sigma)
    return spread.ravel()[problem.pixels(fit.coordinates)]
