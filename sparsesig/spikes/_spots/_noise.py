"""What a spot must stand out from: the sensor's noise, the clutter and the model's misfit."""

import math
from collections.abc import Callable

import numpy as np
from scipy import ndimage, signal

from ..._core.arrays import Array
from ..._core.imaging.samples import MEDIAN_SIZE
from ..._core.imaging.significance import response_spread
from ...noise import NoiseModel
from .._clutter import CLEAN, caution, is_crowd, is_measurable
from .._samples import noise_floor, variances
from .._settings import FALSE_ALARMS
from ._fit import SpikeFit
from ._frank_wolfe import insert
from ._problem import FINEST, Problem
from ._search import grid_peaks
from ._slide import slide

_TAILS, _UNKNOWN_COST = 2.0, 3.0
_EXCESS = 1.5  # times what splines would explain of noise
_MOST_DESCENTS, _LOOKAHEAD = 6, 4
STRONG = 3.0  # the spread at which the residual's spectrum is more than that of the noise
# A crowd's residual is as sharp as the PSF: the range of that ratio's mean, and its least median.
_LIKE_SPOTS, _EVERYWHERE = (0.7, 2.5), 0.55
_OWN = 2.5  # in widths: what lies closer to a spike belongs to its spot
_MISFIT_GAIN = 6.0  # what explaining a spot's misfit may gain: less than any spike must
_MOST_MISFIT = 0.3  # beyond this share, a spot would drown in its own misfit


def variance_in(problem: Problem, noise: NoiseModel) -> Callable[[Array], Array]:
    """The variance of each pixel of the frame, as a function of their flat means."""
    least = noise_floor(problem.data[problem.observed > 0]) ** 2

    def variance(means: Array) -> Array:
        found = variances(noise, problem.as_frame(means)[None], problem.atom)[0]
        return np.broadcast_to(np.maximum(found, least), problem.model.shape)

    return variance


def shot_gain(fit: SpikeFit, variance: Array) -> float:
    """How much faster than `variance` the squared residual grows with the spots' light."""
    light, excess = np.abs(fit.render()) * fit.problem.observed, fit.residual**2 - variance
    gain = precision = 0.0
    for _ in range(4 * bool(light.any())):
        expected = variance + gain * light
        weighted = light / expected**2
        precision = float(weighted @ light)
        gain = max(float(weighted @ np.minimum(excess, 16 * expected)) / precision, 0)
    return gain if gain**2 * precision > 18 else 0.0  # three standard errors


def clutter_of(fit: SpikeFit, deviations: Array) -> tuple[Array, bool]:
    """Fit the spots that stand clear, and see how far an atom's response spreads between them.

    The spread is over what noise of these `deviations` gives. The flag says that what is left is
    a crowd of sources and no clutter.
    """
    problem, stds = fit.problem, fit.problem.widths / math.sqrt(2)
    score = detection_score(problem)
    unit, is_free = problem.atom_norm * deviations, problem.as_frame(problem.observed) > 0
    spread = ones = np.ones(problem.model.shape)
    for descent in range(_MOST_DESCENTS + 1):
        dual = fit.dual_residual()
        scores = _response_between(fit, is_free) / unit
        if not is_measurable(is_free, stds):
            spread = ones
        elif not descent and scores.max() > 2 * score * (rough := _deviation(scores[is_free])):
            spread = ones * max(rough, 1)  # which is enough to find the first spots
        elif scores.any():
            spread = response_spread(scores, stds, is_free, 1.0)
        if descent == _MOST_DESCENTS or (descent and spread.max() < CLEAN):
            break
        bars = score * spread * unit
        if not descent:  # a few spots can fill a small frame and pass for its clutter
            heights = np.sort(grid_peaks(problem, dual, 0.0).heights)[::-1]
            ahead = heights[:_LOOKAHEAD].clip(heights.max(initial=0) / 3)
            bars = np.maximum(np.minimum(bars, 0.999 * ahead.min(initial=np.inf)), score * unit)
        if not _fit_above(fit, dual, bars) and descent:
            break
        marks = np.bincount(problem.pixels(fit.coordinates), minlength=is_free.size) > 0
        is_free &= ~ndimage.maximum_filter(problem.as_frame(marks), _sides(problem, _OWN))
    if spread.max() < CLEAN:
        return ones, not is_measurable(is_free, stds)
    # The spread reads low: its estimate is robust, and the background has absorbed some clutter.
    cells = problem.n_observed * (problem.atom_norm / problem.atom_mass) ** 2
    lack = np.sqrt(np.mean(np.clip(scores / spread, -3, 3)[is_free] ** 2))
    lack /= math.sqrt(max(1 - problem.n_background / cells, 0.5))
    factor = caution(spread, float(np.clip(lack, 1, 1.5)))
    is_likely = np.median(spread) > STRONG and _is_as_sharp_as_spots(fit, deviations, is_free)
    return spread * factor, is_crowd(scores / spread, stds, is_free, bool(is_likely))


def _is_as_sharp_as_spots(fit: SpikeFit, deviations: Array, is_free: Array) -> bool:
    """Whether the residual has the PSF's spectrum, as a crowd has.

    Correlated noise is sharper than that, and mottle is smoother.
    """
    problem, rest = fit.problem, fit.problem.as_frame(fit.residual * fit.problem.observed)
    atom = np.pad(problem.atom, 1)
    inner = ndimage.binary_erosion(problem.as_frame(problem.observed) > 0) & is_free
    white = np.mean(deviations**2) * 2 * problem.d * (2 * problem.d + 1)
    if not inner.any():
        return False
    response, twice = problem.response(rest), signal.correlate(atom, atom)
    sharp, blurred = (ndimage.laplace(x)[inner] for x in (rest, response))
    sharp_atom, blurred_atom = (np.linalg.norm(ndimage.laplace(x)) for x in (atom, twice))
    excess = np.mean(sharp**2) - white
    expected = np.mean(blurred**2) * (sharp_atom / blurred_atom) ** 2
    # Unlike a few spots that are left on mottle, a crowd is sharp at most pixels.
    usual = _deviation(response[inner]) * blurred_atom / np.linalg.norm(twice)
    is_everywhere = _deviation(blurred) ** 2 > _EVERYWHERE * usual**2
    return bool(is_everywhere and _LIKE_SPOTS[0] * expected < excess < _LIKE_SPOTS[1] * expected)


def _deviation(values: Array) -> float:
    return float(np.median(np.abs(values - np.median(values)))) / MEDIAN_SIZE


def _response_between(fit: SpikeFit, is_free: Array) -> Array:
    """Of the free pixels, around a background of their own, which no spot's misfit has moved."""
    problem, weights = fit.problem, is_free.ravel() + 1e-3 * fit.problem.observed
    rest = fit.residual
    if problem.spline and len(fit):
        rest = rest - fit.smoother(problem.spline, weights)(weights * rest)
    response = problem.response(rest * is_free.ravel())
    if is_free.all():
        return response
    return response / np.sqrt(np.clip(problem.response(is_free / problem.atom_mass), 0.3, 1))


def fit_maxima(fit: SpikeFit, deviations: Array) -> None:
    """Give one spike to each spot of a crowd that stands out from noise of these `deviations`."""
    bars = detection_score(fit.problem) * fit.problem.atom_norm * deviations
    for _ in range(3):
        if not _fit_above(fit, fit.dual_residual(), bars):
            break


def _fit_above(fit: SpikeFit, dual: Array, bars: Array) -> bool:
    problem, count = fit.problem, len(fit)
    bars = np.broadcast_to(bars, problem.model.shape).ravel()
    peaks = grid_peaks(problem, dual, float(bars.min()))
    peaks = peaks.where(peaks.heights > bars[problem.pixels(peaks.coordinates)])
    if count:  # what is left beside a spot is its misfit or its partner
        apart = problem.tree(fit.coordinates).query(problem.in_widths(peaks.coordinates))[0]
        peaks = peaks.where(apart > _OWN)
    insert(fit, peaks)
    if has_grown := len(fit) > count:
        slide(fit, 0.0, 0.1 * float(np.median(bars)), 10)
    return has_grown


def _sides(problem: Problem, reach: float) -> Array:
    return 2 * np.ceil(reach * problem.widths).astype(int) - 1


def misfit_variance(fit: SpikeFit, share: float) -> Array:
    """The noise under which a misfit of this share of each spot is no evidence of another.

    It is level across a spot, since weights that favoured the wings would bias the flux.
    """
    problem, energies = fit.problem, np.zeros(fit.residual.size)
    np.add.at(energies, problem.pixels(fit.coordinates), (fit.amplitudes * problem.atom_norm) ** 2)
    plateaus = ndimage.maximum_filter(problem.as_frame(energies), _sides(problem, _OWN))
    skirts = ndimage.gaussian_filter(plateaus, problem.widths / 2)
    return skirts * min(share, _MOST_MISFIT) ** 2 / _MISFIT_GAIN


def description_cost(fit: SpikeFit, sigma: float) -> float:
    """An information criterion, in twice the log-likelihood of Student's noise of about this level.

    Its long tails keep the shot noise of bright spots from paying for needless spikes.
    """
    weights = fit.weights if fit.problem.poisson else fit.problem.observed
    squares = fit.residual**2 * weights / (_TAILS * sigma**2)
    unknowns = fit.problem.n_background + len(fit) * (fit.problem.d + 1) * 2
    return float((_TAILS + 1) * np.log1p(squares).sum() + _UNKNOWN_COST * unknowns)


def wanted_fineness(fit: SpikeFit, sigma: float) -> int:
    """Closer knots, as long as they explain much more of the residual than they would of noise."""
    problem, fineness = fit.problem, fit.problem.fineness
    weighted, size, explained = fit.weights * fit.residual, problem.n_background, 0.0
    variance = max(float(weighted @ fit.residual) / max(degrees_of_freedom(fit), 1), sigma**2)
    for finer in range(fineness + 1, FINEST + 1 if size else 0):
        spline = problem.spline_at(finer)
        energy = float(weighted @ fit.smoother(spline, fit.weights)(weighted))
        added = spline.size - size
        if 0 < added < problem.n_observed / 4 and energy - explained > variance * (
            _EXCESS * added + 6 * math.sqrt(2 * added)
        ):
            fineness, size, explained = finer, spline.size, energy
    return fineness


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
    copies = 1 if problem.model.nonnegative else 2
    volume = copies * np.prod(problem.lengths + 1) / (2 * math.pi) ** ((problem.d + 1) / 2)
    score = 4.0
    for _ in range(5):
        score = math.sqrt(2 * math.log(volume * score ** (problem.d - 1) / FALSE_ALARMS))
    return score


def degrees_of_freedom(fit: SpikeFit) -> int:
    return fit.problem.n_observed - fit.problem.n_background - len(fit) * (fit.problem.d + 1)
