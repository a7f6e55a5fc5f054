"""What the changes between steady frames say about a model that was fitted to single ones.

The thresholds were tried on the troubles of ``examples/benchmarks/films.py``.
"""

import math

import numpy as np
from scipy import fft

from .._core.arrays import Array
from ._blocks import frequencies_of, is_planar, sample_blocks
from ._model import (
    BLOCK,
    NO_LIMITS,
    NoiseModel,
    has_maps,
    replaced,
    scaled,
    typical_variances,
    variance_of,
)

_SHADING = 7  # pixels, over which the intensity is averaged
_FLOOR = 0.05  # of the typical variance, so that no dark sample counts as exact
_FEWEST_BLOCKS = 100  # independent ones
_COLOURED = 1.35  # the ratio of the variances of low and high frequencies
_MOST_REPEATED = 0.25  # of the variance of flat blocks
_MOST_GROWTH = 1.12  # of the changes, from the flattest blocks to the next
_ROUGHER = 2.5  # the ratio of the detail in blocks whose changes must agree
_TILE, _CELL, _MOST_TILES = 32, 8, 64
_FEWEST_FRAMES = 4
_CLEARLY = 2.5  # standard errors


def shading_of(means: Array, limits: tuple[float, float] = NO_LIMITS) -> Array:
    """Local means in the last two axes; NaN where clipping or padding hides the noise."""
    from scipy.ndimage import uniform_filter

    def blurred(values: Array) -> Array:
        once = uniform_filter(values.astype(means.dtype), _SHADING, axes=(-2, -1))
        return uniform_filter(once, _SHADING, axes=(-2, -1))

    known = ~np.isnan(means)
    shading = blurred(np.where(known, means, 0))
    if not known.all():
        shading /= np.maximum(blurred(known), 1e-6)
    hidden = np.isin(means, limits)
    is_level = means[..., 1:, 1:] == means[..., :-1, :-1]
    if is_level.any():
        hidden[..., 1:, 1:] |= uniform_filter(is_level.astype("f4"), 4, axes=(-2, -1)) > 0.99
    if hidden.any():
        known &= blurred(hidden) < 0.005
    return np.where(known, shading, np.nan)


def change_in(
    model: NoiseModel,
    first: Array,
    second: Array,
    shading: Array,
    quantile: float,
    fine: bool = False,
) -> float:
    """A quantile of the local power of the changes, over what the model's noise would give there.

    If `fine`, only their highest frequencies count.
    """
    if model.sigma == 0 or not is_planar(first.shape[1:]):
        return 1.0
    if len(model.offset) != len(first):  # the two parts of complex channels
        model = NoiseModel(offset=np.tile(model.offset, 2)[: len(first)] / 2)
    deviations = _deviations(model, shading)
    ratios = (first - second) / deviations
    if fine:
        ratios, deviations = (
            np.diff(np.diff(ratios), axis=-2)[..., ::2, ::2] / 2,
            deviations[..., 1::2, 1::2],
        )
    squares, levels = (
        _tiles(values.reshape(len(first), 1, -1, *ratios.shape[-2:]), BLOCK).mean(axis=(2, 3, 4))
        for values in (ratios**2 / 2, deviations)
    )
    # In the dark, counts are too few for a block's power to be near its mean.
    known = [(s[~np.isnan(s)], v[~np.isnan(s)]) for s, v in zip(squares, levels, strict=True)]
    powers = np.concatenate([s[v >= 0.9 * np.median(v)] if s.size else s for s, v in known])
    if not powers.size:
        return 1.0
    from scipy.special import chdtri

    return float(np.quantile(powers, quantile) / chdtri(BLOCK**2, 1 - quantile) * BLOCK**2)


def with_measured_spectrum(
    model: NoiseModel, first: Array, second: Array, shading: Array
) -> NoiseModel:
    """With the spectrum of the changes in one channel, if it is not flat and is plainly noise.

    One frame cannot tell mildly correlated noise from texture. Two can: rough blocks change no
    more than flat ones. The fewer rough ones do so, the less may repeat in the flat ones.
    """
    if model.sigma == 0 or has_maps(model) or len(first) > 1 or not is_planar(first.shape[1:]):
        return model
    unit = 2**0.5 * _deviations(model, shading)
    sums = sample_blocks(((first + second) / unit - 2 * shading / unit)[0])
    changes = sample_blocks(((first - second) / unit)[0])
    members = np.flatnonzero(sums.usable & changes.usable)
    if len(members) < _FEWEST_BLOCKS * sums.overlap:
        return model
    radii = frequencies_of((BLOCK, BLOCK)).radii
    is_low, is_high = (radii > 0.2) & (radii < 0.55), radii > 0.8
    # The noise of a sum is independent of that of a difference, so this choice has no bias.
    detail = np.mean(sums.coefficients[members][:, is_low] ** 2, axis=1)
    order = np.argsort(detail, kind="stable")
    quarters = np.array_split(order, 4)
    powers = np.array([np.mean(changes.coefficients[members[q]] ** 2, axis=0) for q in quarters])
    flat, lows, details = (
        powers[0],
        powers[:, is_low].mean(axis=1),
        detail[[q[-1] for q in quarters]],
    )
    is_even = lows <= _MOST_GROWTH * lows[0]
    is_bare = is_even[1] and details[0] * (1 - _MOST_REPEATED) <= lows[0]
    is_still = is_even[:3].all() and details[2] > _ROUGHER * details[0]
    if lows[0] < _COLOURED * flat[is_high].mean() or not (is_bare or is_still):
        return model
    spectrum = flat.reshape(BLOCK, BLOCK)
    spectrum[0, 0] = max(spectrum[0, 1], spectrum[1, 0])  # a block's mean also holds flicker
    return replaced(scaled(model, np.sqrt(spectrum.mean())), spectrum=spectrum)


def without_moving_texture(model: NoiseModel, runs: list[Array], most: float) -> NoiseModel:
    """Scaled to what the quietest temporal frequency holds, for each place and band of detail.

    Noise is as strong in all of them, and texture that glides is in few. The variance rises by
    `most` at the most, which is where another bound lies.
    """
    runs = [r for r in runs if r.shape[1] >= _FEWEST_FRAMES and min(r.shape[-2:]) >= _TILE]
    if not runs or model.sigma == 0 or model.spectrum is not None:
        return model
    powers = np.concatenate([_quietest_powers(run, model) for run in runs], axis=1)
    if powers.shape[1] < _FEWEST_BLOCKS:
        return model
    shares, errors = powers.mean(axis=1), powers.std(axis=1) / np.sqrt(powers.shape[1])
    if has_maps(model):  # these take one factor for all channels
        shares, errors = shares.mean(), errors.mean()
    return scaled(
        model, np.sqrt(np.where(abs(shares - 1) > _CLEARLY * errors, np.minimum(shares, most), 1))
    )


def _quietest_powers(run: Array, model: NoiseModel) -> Array:
    """As (channels, cells). Half of a cell's frequencies choose, and the other half is measured."""
    run = run.reshape(*run.shape[:2], -1, *run.shape[-2:])
    mean = run.mean(axis=1)
    deviations = _deviations(model, shading_of(mean))
    tiles = _tiles(
        np.where(np.isin(run, model.limits), np.nan, run - mean[:, None]) / deviations[:, None]
    )
    # Padding does not change at all, and gaps and clipped samples have made a NaN.
    is_live = np.mean(np.abs(tiles[:, :, 0] - tiles[:, :, -1]) > 0, axis=(0, 2, 3)) > 0.5
    tiles = tiles[:, is_live & ~np.isnan(tiles).any(axis=(0, 2, 3, 4))]
    spectra = fft.rfftn(
        tiles[:, :: tiles.shape[1] // _MOST_TILES + 1], axes=(2, 3, 4), norm="ortho"
    )
    power = np.abs(spectra[:, :, 1:, :, 1:]) ** 2
    cells = power.reshape(*power.shape[:3], _TILE // _CELL, _CELL, _TILE // _CELL // 2, _CELL)
    is_odd = np.indices((_CELL, _CELL)).sum(axis=0) % 2
    halves = np.einsum("ctfiajb,hab->hctfij", cells, np.array([is_odd, 1 - is_odd]) * 2 / _CELL**2)
    is_fine = np.ones(halves.shape[-2:], bool)
    is_fine[[0, -1], 0] = False
    measured = np.moveaxis(halves[..., is_fine], (1, 3), (0, 1))
    measured = measured.reshape(*measured.shape[:3], math.prod(measured.shape[3:]))
    choosing = measured[:, :, ::-1]
    quietest = np.take_along_axis(measured, choosing.argmin(axis=1, keepdims=True), 1)
    calmest = np.argsort(choosing.mean(axis=1).reshape(len(run), -1), kind="stable")
    return np.take_along_axis(
        quietest.reshape(len(run), -1), calmest[:, : calmest.shape[1] // 2], 1
    )


def _tiles(run: Array, side: int = _TILE) -> Array:
    """From (channels, frames, planes, rows, columns) to (channels, tiles, frames, side, side)."""
    down, across = (n // side for n in run.shape[-2:])
    cut = run[..., : down * side, : across * side]
    cut = cut.reshape(*run.shape[:3], down, side, across, side).transpose(0, 2, 3, 5, 1, 4, 6)
    return cut.reshape(len(run), run.shape[2] * down * across, run.shape[1], side, side)


def _deviations(model: NoiseModel, shading: Array) -> Array:
    """NaN where the shading is."""
    typical = typical_variances(model).reshape(-1, *[1] * (shading.ndim - 1))
    floors = _FLOOR * np.where(typical > 0, typical, model.sigma**2)
    variances = np.maximum(variance_of(model, shading), floors)
    return np.where(np.isnan(shading), np.nan, np.sqrt(variances)).astype(shading.dtype)
