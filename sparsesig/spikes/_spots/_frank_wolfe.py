"""Sliding Frank-Wolfe for the Beurling lasso, with many insertions in each pass.

The constants set the time taken, and not what counts as a solution.
"""

import math
from collections.abc import Iterator

import numpy as np

from .._result import Certificate
from ._fit import SpikeFit
from ._search import Peaks, find_peaks, separated
from ._slide import COINCIDENT, slide

_STEPS_PER_PASS = 16
_CONTINUATION = 10  # how far the penalty may fall in one pass


def frank_wolfe_passes(fit: SpikeFit, lam: float, tol: float) -> Iterator[Certificate]:
    """Certify the fit, then improve it in place, for ever."""
    penalty = math.inf
    while True:
        dual = fit.dual_residual()
        peaks = find_peaks(fit, dual, lam, 0.02 * tol * lam)
        maximum = float(peaks.heights.max(initial=0)) / lam
        objective = fit.loss() + lam * float(fit.amplitudes.sum())
        gap = max(fit.duality_gap(lam, dual / max(1, maximum)), 0)
        yield Certificate(dual, maximum, objective, gap / objective if objective else 0.0)

        # Far from the optimum, a higher penalty keeps the misfit from drawing in hosts of spikes.
        penalty = max(lam, min(penalty, maximum * lam / _CONTINUATION))
        # Sliding far past the accuracy that the missing spikes allow would be wasted.
        accuracy = max(0.2 * tol, min(0.005 * (maximum * lam / penalty - 1), 0.3))
        insert(fit, peaks.where(peaks.heights > penalty * (1 + 0.5 * tol)))
        slide(fit, penalty, accuracy * penalty, _STEPS_PER_PASS)
        fit.raise_background(fit.background_step())  # what is left of it counts in the gap


def insert(fit: SpikeFit, peaks: Peaks, most: int | None = None) -> None:
    """Add the separated peaks that no spike can simply slide to."""
    problem = fit.problem
    if len(fit) and len(peaks.heights):
        nearest = problem.tree(fit.coordinates).query(problem.in_widths(peaks.coordinates))[0]
        peaks = peaks.where(nearest > 2 * COINCIDENT)
    peaks = separated(problem, peaks)
    if most is not None:
        peaks = peaks.where(np.argsort(-peaks.heights, kind="stable")[:most])
    if len(peaks.heights):
        fit.add(peaks.coordinates, peaks.signs)
