"""What a first fit says of a few windows of spots: their noise, width and misfit."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array
from ...noise import NoiseModel, estimate_noise
from ...noise._internal import (
    cropped,
    first_difference_noise,
    fourth_difference_noise,
    has_maps,
    shot_noise,
)
from .._models import PSF, GaussianPSF
from .._samples import CLEAR, noise_floor, typical_misfit, without_defects
from .._settings import Settings
from ._debias import split_wide
from ._fit import SpikeFit
from ._frame import solved
from ._frank_wolfe import insert
from ._noise import (
    clutter_of,
    degrees_of_freedom,
    description_cost,
    detection_score,
    fit_maxima,
    shot_gain,
    variance_in,
)
from ._problem import Problem
from ._search import grid_peaks
from ._slide import slide
from ._width import is_significant, width_excess, width_factors

_WINDOW_PIXELS, _MOST_WINDOWS = 2**14, 4
_LOOKAHEAD = 8  # spikes
_CORRELATED = 1.5  # the spread of the response, over that of white noise
_APART = 3.5  # in widths
_DARK = 0.08  # of a spot's height
_MOST_ROUNDS = 12
_SETTLED = 0.003  # a share of the width
_SEARCH_STEPS = (1 / 1.3, 1.3, 1 / 1.07, 1.07)
_TIE = 10.0  # in the information criterion of one frame


class Window(NamedTuple):
    frame: Array  # with NaN for defects
    box: tuple[slice, ...]


def windows_of(frames: Array, model: PSF, settings: Settings) -> list[Window]:
    """The parts of a few frames in which most is going on."""
    sides, room = np.array(model.shape), 4 * np.array(model._window())
    while sides.prod() > _WINDOW_PIXELS and (sides / room).max() >= 2:
        sides[(sides / room).argmax()] //= 2
    corners = np.indices(model.shape // sides).reshape(len(sides), -1).T * sides
    boxes = [tuple(map(slice, corner, corner + sides)) for corner in corners.tolist()]
    found = [Window(frame[box], box) for frame in frames for box in boxes]
    found = [window for window in found if not np.isnan(window.frame).all()]
    found.sort(
        key=lambda window: -np.nanstd(window.frame, dtype=float) * np.isfinite(window.frame).mean()
    )
    return [
        Window(without_defects(frame[None], model, settings)[0], box)
        for frame, box in found[:_MOST_WINDOWS]
    ]


def _empty_fit(window: Window, model: PSF, settings: Settings) -> SpikeFit:
    return SpikeFit(
        Problem(window.frame, model._resized(window.frame.shape), settings.background, False)
    )


def spot_noise(windows: list[Window], model: PSF, settings: Settings) -> NoiseModel:
    """Differences hold in any crowd. Noise that hides from them is estimated without the spots."""
    fits = [_empty_fit(window, model, settings) for window in windows]
    frames, atom = [window.frame.astype(float) for window in windows], fits[0].problem.atom
    typical = float(np.nanmedian(frames))
    levels = [fourth_difference_noise(frame, atom, counts=settings.counts) for frame in frames]
    if settings.counts:
        ratio = max(float(np.median([level or 1.0 for level in levels])), 1.0)
        return NoiseModel(gain=ratio**2, intensity=typical)
    if None in levels:
        found = [_left_by_greedy_fit(fit) for fit in fits]
        return sorted(found, key=lambda noise: noise.sigma)[len(found) // 2]
    unit = float(np.median(levels))  # type: ignore[arg-type]
    if first_difference_noise(frames[:1]) > _CORRELATED**0.5 * unit:
        spread, is_crowd = clutter_of(fits[0], np.array(unit))
        if np.median(spread) > _CORRELATED and not is_crowd:
            rest = estimate_noise(frames[0] - fits[0].problem.as_frame(fits[0].render()))
            if rest.correlated and not has_maps(rest):
                return rest
    shot = shot_noise(frames)
    return shot if shot is not None and shot.signal_dependent else NoiseModel(offset=unit**2)


def _left_by_greedy_fit(fit: SpikeFit) -> NoiseModel:
    """Add unpenalised spikes, and keep the residual of the fit with the best information score.

    Looking a few spikes ahead gets past small frames, where no one spot stands out of the rest.
    """
    problem = fit.problem
    score, n = detection_score(problem), problem.n_observed
    best, best_count, best_level = math.inf, 0, 0.0
    floor = noise_floor(problem.data[problem.observed > 0])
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
        peaks = grid_peaks(problem, fit.dual_residual(), 0.5 * unit)
        clear = np.sum(peaks.heights > max(score * unit, peaks.heights.max(initial=0) / 4))
        insert(fit, peaks, most=max(int(clear), min(1 + n // 200, _LOOKAHEAD), count // 4))
        if len(fit) == count:
            break
        slide(fit, 0.0, 0.05 * unit, 12)
    if len(fit) and best_level > floor:
        # The darker half of the pixels gives the noise of the background.
        light, seen = np.abs(fit.render()), problem.observed > 0
        squares = fit.residual[seen & (light <= np.median(light[seen]))] ** 2
        dark = max(float(np.mean(squares)) * n / max(degrees_of_freedom(fit), 1), floor**2)
        if dark < best_level**2 / 2 and (gain := shot_gain(fit, np.full(len(light), dark))):
            ground = float(np.median(fit.background()))
            return NoiseModel(gain=gain, offset=dark - gain * ground, intensity=ground)
    return NoiseModel(offset=best_level**2)


def spot_misfit(
    windows: list[Window], model: PSF, settings: Settings
) -> tuple[float, Array | None]:
    """The share of a spot that the PSF leaves, and the spots' width over its own if they differ.

    What a pair of spikes explains is no misfit.
    """
    shares, excesses = [], [np.append(np.zeros(len(model.width)), np.inf)]
    for window in windows:
        fit, scatter = _one_spike_each(window, model, settings)
        problem, accuracy = fit.problem, 0.2 * fit.problem.atom_norm * math.sqrt(np.median(scatter))
        slide(fit, 0.0, accuracy, 20)
        pixels = fit.origins[:, None] + problem.offsets.astype(int)
        weights = (problem.observed / scatter)[pixels]
        light = fit.amplitudes[:, None] * fit.atoms[:, 0]
        energies = np.sum(weights * light**2, axis=1)
        is_clear = energies > max(CLEAR**2, energies.max(initial=0) / 100)
        is_alone = is_clear & _stand_alone(fit, scatter)
        if not is_alone.any() or is_alone.sum() < min(max(is_clear.sum() / 5, 3), is_clear.sum()):
            continue
        excesses.append(width_excess(fit, 20 * accuracy, is_alone))
        count = np.count_nonzero(weights, axis=1)
        single = np.sum(weights * fit.residual[pixels] ** 2, axis=1) - count
        chance = detection_score(problem) ** 2 + 4 * np.sqrt(2 * count)
        if np.any(is_alone & (single > chance)) and split_wide(fit, np.zeros(len(fit))):
            slide(fit, 0.0, accuracy, 30)
        paired = np.sum(weights * fit.residual[pixels] ** 2, axis=1) - count
        shares += np.sqrt(
            (single.clip(0) * (paired > chance))[is_alone] / energies[is_alone]
        ).tolist()
    factors = width_factors(np.array(excesses))
    differs = factors is not None and is_significant(np.array(excesses), factors)
    return typical_misfit(shares), factors if differs else None


def _one_spike_each(window: Window, model: PSF, settings: Settings) -> tuple[SpikeFit, Array]:
    """A fit with a spike for each spot, and the variance of each pixel with its clutter."""
    assert settings.noise is not None
    fit, noise = _empty_fit(window, model, settings), cropped(settings.noise, window.box)
    variance = variance_in(fit.problem, noise)
    spread, is_crowd = clutter_of(fit, deviations := np.sqrt(variance(fit.background())))
    if is_crowd:
        fit_maxima(fit, 2 * deviations)
    return fit, (variance(fit.problem.data - fit.residual) * (1 if is_crowd else spread**2)).ravel()


def _stand_alone(fit: SpikeFit, scatter: Array) -> Array:
    """Which spikes have no neighbour, and nothing unexplained in a ring around them."""
    problem, reach = fit.problem, np.ceil(_APART * fit.problem.widths).astype(int)
    offsets = np.indices(2 * reach + 1).reshape(problem.d, -1).T - reach
    radii = np.linalg.norm(offsets / problem.widths, axis=1)
    ring = problem.pixels(
        fit.coordinates[:, None] + offsets[(radii > _APART - 1) & (radii <= _APART)]
    )
    unexplained = (np.abs(fit.residual) - 4 * np.sqrt(scatter)) * problem.observed
    is_alone = (
        unexplained[ring].max(axis=1, initial=0) < _DARK * fit.amplitudes * problem.atom.max()
    )
    pairs = problem.pairs(fit.coordinates, _APART)[0]
    is_alone[pairs[fit.amplitudes[pairs[:, ::-1]] > _DARK * fit.amplitudes[pairs]]] = False
    return is_alone


def fitted_std(windows: list[Window], model: GaussianPSF, settings: Settings) -> Array:
    """Follow what lone spots say of the width, as long as that describes the frames better.

    In a crowd they say nothing or mislead, and then plain steps are tried.
    """
    assert settings.noise is not None
    rough = settings._replace(tol=1e-2, debias=True, max_iter=min(settings.max_iter, 15))
    noises = [cropped(settings.noise, window.box) for window in windows]
    ones = np.ones(len(model.std))

    def judged(trial: GaussianPSF) -> tuple[Array | None, float]:
        excesses, cost = [], 0.0
        for (frame, _), noise in zip(windows, noises, strict=True):
            found = solved(
                frame, trial._resized(frame.shape), rough._replace(noise=noise), 0, False
            )
            excesses.append(width_excess(found.fit, found.lam))
            is_ratio = rough.counts and not found.fit.problem.poisson
            cost += description_cost(found.fit, found.level if is_ratio else found.sigma)
        return width_factors(np.array(excesses)), cost

    factors, cost = judged(model)
    for _ in range(_MOST_ROUNDS):
        tie = _TIE * len(windows)
        steps = [(step * ones, -tie) for step in _SEARCH_STEPS]
        if factors is not None:
            steps = [(factors, tie), *steps] if np.abs(factors - 1).max() > _SETTLED else steps[2:3]
        for step, allowance in steps:
            if (verdict := judged(trial := model._widened(step)))[1] < cost + allowance:
                model, (factors, cost) = trial, verdict
                break
        else:
            break
    return model.std
