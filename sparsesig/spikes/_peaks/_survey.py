"""What a first fit says of a sample: its noise, the shape of its peaks, and the model's misfit.

The constants are judgements, tried on the records of ``examples/benchmarks/peaks.py``.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from ..._core.arrays import Array
from ..._defects import without_filler
from ...noise import NoiseModel, estimate_noise
from ...noise._internal import has_maps, shot_noise
from .._clutter import is_crowd
from .._models import Lines, Model
from .._models._profile import profiles
from .._samples import CLEAR, noise_floor, typical_misfit, variances, without_defects
from .._settings import Settings, Typical
from ._frame import pursued
from ._jumps import without_jumps
from ._lines import (
    HAT_SHARE,
    LOUD,
    blobs,
    bridged,
    filtered,
    has_white_floor,
    local_steps,
    mexican_hat,
    quiet_spread,
)
from ._patch import fitted
from ._pursuit import Pursuit

_ROUNDS, _ROUNDS_FOR_NOISE = 7, 16
_VOTES = 9  # peaks
_STRETCH, _MOST_STRETCHES = 100, 3  # half widths on each side of a peak, and so many peaks
# A peak whose own shape leaves more than this share is taken for two: if it is the only one, in the
# first fit, and if there are many.
_LONE_MISFIT, _FIRST_MISFIT, _MOST_MISFIT = 0.014, 0.025, 0.04
_LEAST_SPREADS = 0.6, 0.1, 0.2
_STANDS_OUT = 5.0  # times the response's own spread
_MANY = 12  # bumps
_SAME_SHAPE = 0.04  # the relative distance between two profiles
_CLUSTER = 6.0  # in widths


def first_fits(frames: Array, model: Model, settings: Settings) -> list[Pursuit]:
    """Of frames (n, channels, *shape)."""
    rough = settings._replace(
        lam=None, debias=True, max_iter=_ROUNDS if settings.noise else _ROUNDS_FOR_NOISE
    )
    return [pursued(frame, model, rough)[0] for frame in frames]


def noise_left_by(fits: list[Pursuit]) -> NoiseModel:
    """The level at the frequencies where it is usual, which coloured noise passes at others."""
    levels = [
        np.sum(fit.residual**2) / max(fit.degrees_of_freedom, 1) * fit.shapes.usual_share
        for fit in fits
    ]
    return NoiseModel(offset=np.median(levels) * (1 + fits[0].shapes.is_complex))


def line_noise(frames: Array, model: Lines) -> NoiseModel:
    """Of one channel. Differences show a gain that a steep baseline or a few peaks would hide."""
    records = without_filler(frames[:, np.argsort(model.axis, stable=True)].astype(float))
    if (counted := shot_noise(records)) is not None and counted.signal_dependent:
        return counted
    found = sorted(map(estimate_noise, records), key=lambda noise: noise.sigma)[len(records) // 2]
    return NoiseModel(
        offset=found.offset, gain=found.gain, intensity=found.intensity, spectrum=found.spectrum
    )


def stated_misfit(fits: list[Pursuit]) -> float:
    """The share of a peak that one atom leaves, where it took more than a pair to explain it."""
    shares = []
    for fit in fits:
        peaks = fit.peaks
        for index in np.argsort(-peaks["strength"])[:_VOTES]:
            members, patch = fit.neighbourhood(index)
            coordinates, strengths = peaks["coordinates"][members], peaks["strength"][members]
            is_piece = fit.shapes.distances(coordinates, coordinates[:1]) < _CLUSTER
            if strengths[0] < max(CLEAR, strengths[is_piece].max()):
                continue
            if is_piece.sum() < 3:
                shares.append(0.0)
                continue
            is_piece[0] = False
            whole, single = (
                fitted(patch, kept, np.zeros(len(kept), bool), 1.0)
                for kept in (coordinates, coordinates[~is_piece])
            )
            shares.append(math.sqrt(max(single.cost - whole.cost, 0)) / max(single.strengths[0], 1))
    return typical_misfit(shares)


def line_shapes(frames: Array, model: Lines, settings: Settings) -> tuple[Typical, float, int]:
    """The peaks' common shape, their own shapes' misfit, and how many clear peaks showed them.

    The shape is the stated one, unless most of at least three peaks differ from it.
    """
    stated = Typical(model.half_width or 0.0, 0.0, model._share, is_stated=True)
    if stated.half_width and not settings.debias:  # the lasso is solved just as it is stated
        return stated, 0.0, 0
    fits = list(_own_fits(frames, model, settings._replace(misfit=_FIRST_MISFIT)))
    found = _clear_peaks(fits)
    shapes, strengths, misfits, count = found[:, :4], found[:, 4], found[:, 5], len(found)
    own, misfit = Typical(3 * float(np.median(local_steps(np.sort(model.axis))))), 0.0
    if count:
        width, tail, share = middle = np.median(shapes, axis=0)[1:].tolist()
        # A few peaks say little about how much the others may differ.
        variety = np.sum((shapes[:, 1:] - middle) ** 2, axis=0) + 2 * np.square(own.spreads)
        spreads = np.maximum(np.sqrt(variety / (count + 1)), _LEAST_SPREADS)
        own = Typical(math.exp(width), tail, share, tuple(spreads.tolist()))
        usual, high = np.quantile(misfits[strengths > strengths.max() / 30], [0.5, 0.9])
        misfit = float(min(high, 3 * usual, _MOST_MISFIT))
        if misfit and count < 3:
            misfit = _lone_misfit(frames, model, settings._replace(misfit=misfit), count)
    elif fits:
        own = Typical(math.exp(fits[0].shapes.typical[1]))
    if model.half_width is None:
        return own, misfit, count
    if count < 3:
        exact = first_fits(frames[:1], model, settings._replace(shape=stated)) if misfit else []
        is_off = any(fit.peaks["is_free"].any() for fit in exact)
        return stated, misfit * is_off, count
    offsets = model.half_width * np.linspace(-12, 12, 241)
    theirs = profiles(shapes * [0, 1, 1, 1], offsets, False)[0]
    ours = profiles(model._shapes(np.zeros(1)), offsets, False)[0, 0]
    squares = 1 - (theirs @ ours) ** 2 / np.sum(theirs**2, axis=1) / (ours @ ours)
    distances = np.sqrt(np.maximum(squares - (3.5 / strengths) ** 2, 0))
    if np.mean(distances > _SAME_SHAPE) > 0.5:
        return own, misfit, count
    return stated, float(np.quantile(np.hypot(misfits, distances / 2), 0.4)), count


def _lone_misfit(frames: Array, model: Lines, settings: Settings, count: int) -> float:
    """In one or two peaks it may be a shoulder, which a second peak explains all but exactly."""
    misfit = settings.misfit
    found = _clear_peaks(list(_own_fits(frames, model, settings._replace(misfit=misfit / 8))))
    if not count < len(found) <= 2 * count or found[:, 5].max() > misfit / 10:
        return misfit
    is_proven = 3 / found[:, 4].max() < misfit / 10  # or else noise may hide what is left
    return misfit / 10 if is_proven else min(misfit, _LONE_MISFIT)


def _clear_peaks(fits: list[Pursuit]) -> Array:
    found = np.reshape([_measured(fit, peak) for fit in fits for peak in fit.peaks], (-1, 6))
    return found[found[:, 4] > max(CLEAR, found[:, 4].max(initial=0) / 30)]


def _own_fits(frames: Array, model: Lines, settings: Settings) -> Iterator[Pursuit]:
    """Fits of the stretches around the clearest peaks, in which each has a shape of its own."""
    assert settings.noise is not None
    order = np.argsort(model.axis, stable=True)
    axis, steps = model.axis[order], local_steps(model.axis[order])
    for frame in frames:
        known = without_defects(frame, model, settings, smooth=False)
        noise = np.broadcast_to(variances(settings.noise, np.nan_to_num(known)), known.shape)
        noise = np.maximum(noise[:, order], noise_floor(known) ** 2)
        level = without_jumps(known[:, order])[0] if settings.background else known[:, order]
        places, samples = _clearest(level.astype(float), noise, model.nonnegative)
        reach, is_open = math.ceil(_STRETCH * samples), np.ones(len(places), bool)
        if len(axis) < 4 * reach or has_maps(settings.noise):
            reach = len(axis)
        for _ in range(max(_MOST_STRETCHES // len(frames), 1)):
            if not is_open.any():
                break
            place = places[is_open.argmax()]
            is_open &= np.abs(places - place) > reach
            start = max(place - reach, 0)
            rows = order[start : place + reach] if reach < len(axis) else slice(None)
            part = Lines(model.axis[rows], nonnegative=model.nonnegative)
            guess = settings._replace(shape=Typical(samples * steps[place]))
            yield from first_fits(frame[None, :, rows], part, guess)


def _clearest(channels: Array, noise: Array, nonnegative: bool) -> tuple[Array, float]:
    """The samples at which peaks stand out most, and their half width."""
    size, seen = channels.shape[1], ~np.isnan(channels)
    half_widths = 1.5 ** np.arange(math.log(max(size / 7, 2), 1.5))
    values = bridged(channels - np.nanmedian(channels), seen)
    (scales, places), heights, gains = blobs(values, seen / noise, half_widths, nonnegative, 30.0)
    scores = values.sum(axis=0) / np.sqrt(noise.mean() * len(values))
    spreads, is_crowded = np.ones(len(half_widths)), np.zeros(len(half_widths), bool)
    for scale in np.unique(scales).tolist():
        hat = mexican_hat(half_widths[scale], size)
        response = filtered(scores, hat / np.linalg.norm(hat))
        spreads[scale] = max(quiet_spread(response), 1)
        is_crowded[scale] = is_crowd(response, half_widths[[scale]], np.asarray(seen.any(axis=0)))
    margins = np.minimum(places, size - 1 - places) / half_widths[scales]
    is_loud, gains = spreads[scales] > LOUD, gains / spreads[scales] ** 2
    is_peak = (gains > _STANDS_OUT**2 / HAT_SHARE) & (margins > 3)
    if not is_peak.any():
        # In a crowd or a short record none stands out, and yet they are no part of the baseline.
        is_tall = np.abs(heights).max(axis=1) > np.ptp(values) / 2
        is_packed = is_loud.sum() > _MANY and has_white_floor(values[len(values) // 2])
        is_peak = (is_loud if is_packed else is_tall | is_crowded[scales]) & (margins > 1)
        gains = np.linalg.norm(heights, axis=1) ** 2
    if np.any(is_peak & (scales > 0)):  # the narrowest may be cosmic rays
        is_peak &= scales > 0
    best = np.flatnonzero(is_peak & (gains > gains[is_peak].max(initial=0) / 100))
    best = best[np.argsort(-gains[best], stable=True)[:_VOTES]]
    votes = np.sort(half_widths[scales[best]])
    return places[best], float(votes[(len(best) - 1) // 2]) if len(best) else 0.0


def _measured(fit: Pursuit, peak: Array) -> list[float]:
    """A peak's coordinates, its strength under noise alone, and its relative misfit."""
    rows = fit.shapes.rows(shape := peak["coordinates"][None])
    atom = fit.shapes.terms(shape, rows, False)[0, 0, 0] + 1e-100
    variance = np.broadcast_to(fit.variance, fit.data.shape)[:, rows]
    strength = math.sqrt(np.sum((peak["amplitudes"] * atom) ** 2 / variance))
    samples = max(round(atom @ atom / atom.max() ** 2 / 1.5), 1)  # in a half width
    core = np.abs(np.arange(len(atom)) - atom.argmax()) <= 3 * samples
    smooth = ndimage.uniform_filter1d(fit.residual[:, rows], samples)
    excess = max(np.mean((smooth**2 - 2.5 * variance / samples)[:, core]), 0)
    # The fit has taken up about half of the misfit.
    misfit = 2 * math.sqrt(excess / np.mean(peak["amplitudes"] ** 2)) / atom.max()
    return [*shape[0], strength, misfit]
