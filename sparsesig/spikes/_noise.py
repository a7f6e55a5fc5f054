"""The noise level of a frame, and the penalty that noise alone does not overcome."""

import math

import numpy as np
from scipy import ndimage

from .._core.arrays import Array
from ._fit import Fit
from ._frank_wolfe import insert
from ._problem import Problem
from ._search import grid_peaks
from ._slide import slide

_FALSE_ALARMS = 1e-3  # how often a frame of pure noise yields a spike
_FEWEST_DIFFERENCES = 400
_DEEPEST_NOISE = 1e-5  # of the largest signal: no model is exact beyond this
_LOOKAHEAD = 8  # spikes


def noise_floor(empty: Fit) -> float:
    """The least noise level to assume, given the fit of the background alone."""
    if empty.problem.poisson:
        return 1e-3
    signal = np.abs(empty.residual * empty.weights).max()
    # Data that are all zero have no scale, and any level gives them the same empty answer.
    return float(max(_DEEPEST_NOISE * signal, 1e-10 * np.abs(empty.problem.data).max())) or 1e-30


def assumed_noise(problem: Problem, sigma: float, floor: float) -> float:
    """The level that sets the penalty, which noiseless data need too."""
    if sigma > floor:
        return sigma
    # Under a tiny penalty, close spikes that can cancel dissolve into hosts of small ones.
    return floor if problem.model.nonnegative else 100 * floor


def noise_level(problem: Problem, floor: float) -> float:
    """The standard deviation of each real sample, or for counts its ratio to Poisson's."""
    fine = _fine_scale_noise(problem) if problem.is_local else None
    if problem.poisson:
        return max(fine or 1.0, 1.0)
    return _noise_left_by_greedy_fit(Fit(problem), floor) if fine is None else fine


def correlation_noise(problem: Problem) -> float:
    """The standard deviation of an atom's correlation with noise of level 1."""
    if not problem.poisson:
        return problem.atom_norm
    # Spikes must stand out from the noise of the background, which the darker parts show.
    frames = (x.reshape(problem.model.shape) for x in (problem.data, problem.observed))
    light, seen = (ndimage.uniform_filter(x, problem.sides // 2 + 1) for x in frames)
    valid = problem.as_frame(problem.observed) > 0
    return problem.atom_norm / math.sqrt(
        np.quantile(light[valid] / seen[valid], 0.25) + problem.count_floor
    )


def detection_score(problem: Problem) -> float:
    """The height, in standard deviations, that the noise's highest peak rarely passes.

    It solves Rice's formula for the expected number of excursions of a smooth Gaussian field.
    """
    model, dimensions = problem.model, len(problem.widths)
    copies = 1 if model.nonnegative else 2 if model.real else 2 * math.pi
    volume = copies * np.prod(problem.lengths + 1) / (2 * math.pi) ** ((dimensions + 1) / 2)
    score = 4.0
    for _ in range(5):
        score = math.sqrt(2 * math.log(volume * score ** (dimensions - 1) / _FALSE_ALARMS))
    return score


def degrees_of_freedom(fit: Fit) -> int:
    problem = fit.problem
    return problem.n_observed - problem.n_background - len(fit) * (len(problem.widths) + 1)


def _fine_scale_noise(problem: Problem) -> float | None:
    """From high differences, which a smooth spot hardly reaches however crowded the frame is."""
    frame = problem.as_frame(np.where(problem.observed > 0, problem.data, np.nan))
    stencil = np.array([1, -4, 6, -4, 1]) / math.sqrt(70)
    differences = _filtered(frame, stencil)
    # Flat and clipped regions hold no noise, and so would hide it.
    usable = np.abs(differences) > 1e-12 * np.abs(problem.data).max()
    if problem.poisson:
        differences = differences / np.sqrt(_filtered(frame, stencil**2) + 3 / 8)
    if np.count_nonzero(usable) < _FEWEST_DIFFERENCES:
        return None
    level = float(np.median(np.abs(differences[usable]))) / 0.6745

    centre = problem.model.bounds.mean(axis=1)[None] + 0.3 * problem.model.width
    atom = problem.model._expansion(centre)[1][0, 0]
    leak = np.linalg.norm(_filtered(np.pad(atom, 4), stencil)) / np.linalg.norm(atom)
    signal = np.nanstd(np.sqrt(frame) * 2 if problem.poisson else frame)
    return level if leak * signal < 0.4 * level else None


def _filtered(frame: Array, stencil: Array) -> Array:
    """Correlate every axis that is long enough, leaving out the borders."""
    margin = len(stencil) // 2
    for axis in np.flatnonzero(np.array(frame.shape) > 2 * margin):
        frame = ndimage.correlate1d(frame, stencil, axis)
        frame = frame[(slice(None),) * axis + (slice(margin, -margin),)]
    return frame


def _noise_left_by_greedy_fit(fit: Fit, floor: float) -> float:
    """Add unpenalised spikes, and keep the residual of the fit with the best information score.

    Looking a few spikes ahead gets past short records, where no one line stands out of the rest.
    """
    problem = fit.problem
    score, n = detection_score(problem), problem.n_observed
    best, best_count, best_level = math.inf, 0, 0.0
    for _ in range(60):
        freedom = degrees_of_freedom(fit)
        if len(fit) and freedom < max(3, n / 4):
            break
        level = math.sqrt(2 * fit.loss() / max(freedom, 1))
        cost = n * math.log(max(2 * fit.loss(), n * floor**2)) + len(fit) * score**2
        if cost < best:
            best, best_count, best_level = cost, len(fit), level
        if level <= floor or len(fit) >= best_count + _LOOKAHEAD:
            break
        unit, count = level * problem.atom_norm, len(fit)
        peaks = grid_peaks(problem, fit.pull(), 0.5 * unit)
        clear = np.count_nonzero(
            peaks.heights > max(score * unit, peaks.heights.max(initial=0) / 4)
        )
        insert(fit, peaks, most=max(int(clear), min(1 + n // 200, _LOOKAHEAD)))
        if len(fit) == count:
            break
        slide(fit, 0.0, 0.05 * unit, 12)
    return best_level
