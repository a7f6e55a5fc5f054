"""The model of a (channels, *spatial) stack, from the readings of its channels or mixtures."""

import math
from functools import partial

import numpy as np

from ..._core.arrays import Array
from ..._core.channels import Layout
from ..._core.imaging.samples import thinned
from ..._core.threads import map_threads, single_threaded_blas
from ..._defects import outlying, without_filler
from .._fitted.cells import MOST_CELLS, Grid, cells_of
from .._fitted.jpeg import jpeg_step
from .._fitted.pictures import (
    SIDE,
    colour_cells,
    colour_statistics,
    picture_grid,
    picture_statistics,
)
from .._fitted.records import SHORTEST, record_grid, record_statistics
from .._instruments.differences import first_difference_noise
from .._model import NoiseModel, replaced, typical_variances
from .channel import SURE, ChannelNoise, Measured, channel_noise, enlarged, measured
from .curve import Curve, counted_curve, curve_of_points
from .excerpt import Excerpt, excerpt_of
from .limits import clipping_limits
from .sharing import details_of, shared_noise, unshared_variances

_FEW_CHANNELS = 7  # with more, they are bands that can predict each other
_CELLS_PER_BAND = 144
_SHORTEST_FRAME, _FEWEST_FRAMES = 32, 15
_ALIKE_LEVELS = 6.0  # the most by which the variances of one camera's colours differ
_ROUNDING_FACTOR = 2.0  # a JPEG's error follows its edges, so it takes more than its mean to remove


def fit_noise(
    stack: Array, layout: Layout, *, white: bool = False, maps: bool = True
) -> NoiseModel:
    """The estimate as a user would pass it on: the two parts of a complex channel are one.

    A `white` model has a level and a gain, but no map, spectrum, covariance or speckle. Its level
    is that of the middle frequencies, which deblurring amplifies. Without `maps`, the stack may be
    a mosaic of samples.
    """
    if max(stack.shape[1:]) < SHORTEST:
        return NoiseModel()
    excerpt = excerpt_of(stack)
    stack = without_filler(excerpt.stack)
    known = np.where(wild, np.nan, stack) if (wild := outlying(stack)).any() else stack
    with single_threaded_blas():
        model = noise_of_known(
            excerpt._replace(stack=known), plain=white or layout.is_complex, maps=maps
        )
    if layout.is_complex:
        return NoiseModel(offset=typical_variances(model).reshape(2, -1).sum(axis=0))
    # In a signal, a lone sample may be the very event that was recorded.
    has_outliers = known is not stack and sum(n > 1 for n in stack.shape[1:]) > 1
    return replaced(model, outliers=has_outliers, limits=clipping_limits(known))


def noise_of_known(excerpt: Excerpt, *, plain: bool, maps: bool) -> NoiseModel:
    """For an excerpt that has NaN in the place of its defects."""
    stack = excerpt.stack
    planes, is_cube = _as_planes(stack), len(stack) > _FEW_CHANNELS
    is_picture = min(planes.shape[2:]) >= SIDE
    most = _CELLS_PER_BAND if is_cube else MOST_CELLS
    grid = (picture_grid if is_picture else record_grid)(planes.shape[1:], most)
    if not is_picture and (
        grid.cell[1] < _SHORTEST_FRAME or math.prod(grid.shape) < _FEWEST_FRAMES
    ):
        return NoiseModel(offset=[_plain_level(channel) ** 2 for channel in stack])
    # The lines of a thin image are read as signals, but the denoiser could use only their level.
    plain |= not is_picture and stack.shape[-1] != stack[0].size
    cells = map_threads(lambda channel: cells_of(grid.cut(channel)), list(planes))
    live = [c for c, own in enumerate(cells) if own.usable.any()]
    step = jpeg_step(planes[live[0] : live[-1] + 1]) if is_picture and len(live) in (1, 3) else 0.0
    fits, covariance = [ChannelNoise(Curve(0.0))] * len(stack), None
    mapped = maps and not (plain or is_cube)
    colour = None
    if is_picture and len(live) == 3 and not plain:
        colour = _of_colours(grid, np.array([grid.cut(planes[c]) for c in live]), step, mapped)
    if colour is not None:
        found = [colour] * 3
    else:
        of_picture = partial(picture_statistics, jpeg_step=step, planes=len(grid.planes))
        statistics = of_picture if is_picture else record_statistics
        seen = map_threads(lambda c: measured(grid, cells[c], statistics(cells[c])), live)
        found = _of_channels(seen, [thinned(planes[c], 4096) for c in live], plain, mapped)
        if step and len(live) == 1:
            found = [_with_rounding(found[0], step, cells[live[0]].step or step / 8)]
        if len(live) > _FEW_CHANNELS:
            found = _by_other_bands(found, details_of(seen))
        elif len(live) > 1 and not plain and (tied := shared_noise(details_of(seen))) is not None:
            covariance = np.eye(len(stack))
            covariance[np.ix_(live, live)] = tied
    for c, fit in zip(live, found, strict=True):
        fits[c] = fit
    return _assembled(fits, covariance, grid, excerpt)


def _plain_level(channel: Array) -> float:
    """From the median difference, for data that is too small for the fitted map."""
    channel = channel.astype(float)
    bends = thinned(np.diff(channel, 2, int(np.argmax(channel.shape))), 4096) / 6**0.5
    level = 1.4826 * float(np.median(np.abs(bends))) if bends.size else 0.0
    return min(level, first_difference_noise([channel]))


def _as_planes(stack: Array) -> Array:
    """As (channels, planes, rows, columns). What is too thin for cells is lines of one row."""
    if stack.ndim > 2 and min(stack.shape[-2:]) >= SIDE:
        return stack.reshape(len(stack), -1, *stack.shape[-2:])
    lines = np.moveaxis(stack, 1 + int(np.argmax(stack.shape[1:])), -1)
    return lines.reshape(len(stack), -1, 1, lines.shape[-1])


def _of_channels(
    seen: list[Measured], values: list[Array], plain: bool, mapped: bool
) -> list[ChannelNoise]:
    """Channels of one instrument share a filter, so most of them must show a spectrum."""
    coloured = 2 * sum(one.is_coloured for one in seen) > len(seen)
    # Among many bands, a few show a curve by chance. A detector's physics shows in most.
    may_curve = len(seen) <= _FEW_CHANNELS or np.median([s.reading.odds[0] for s in seen]) > SURE
    fits = []
    for one, some in zip(seen, values, strict=True):
        means = one.cells.means[one.found.usable]
        if (counted := counted_curve(some, means, one.finest[one.found.usable])) is not None:
            fits.append(ChannelNoise(counted, float(means.mean())))
        else:
            curved = may_curve and one.follows_brightness
            fit = channel_noise(one, coloured=coloured, curved=curved, mapped=mapped, plain=plain)
            if one.is_picture and fit.spectrum is None and fit.factors is None:
                fit = fit._replace(curve=curve_of_points(one.cells, fit.curve) or fit.curve)
            fits.append(fit)
    return fits


def _of_colours(grid: Grid, windows: Array, step: float, mapped: bool) -> ChannelNoise | None:
    """If they are a camera's colours: one curve for all, and a spectrum for each mixture."""
    mixtures = colour_cells(windows)
    levels = np.mean(np.nan_to_num(np.abs(np.diff(windows[:, ::4], 2))), axis=(1, 2, 3)) ** 2
    if not all(cells.usable.any() for cells in mixtures):
        return None
    if levels.max() > _ALIKE_LEVELS * levels.min() and not step:
        return None
    found = colour_statistics(mixtures, step, len(grid.planes))
    seen = [
        measured(grid, *two)._replace(is_mixture=True) for two in zip(mixtures, found, strict=True)
    ]
    if not (step or seen[0].is_coloured or (seen[1].is_coloured and seen[2].is_coloured)):
        return None
    light, *colours = (
        channel_noise(one, coloured=True, curved=one.follows_brightness, mapped=mapped)
        for one in seen
    )
    weight = 3**0.5  # of a grey value in the brightness
    if step:
        light = _with_rounding(light, weight * step, weight * (mixtures[0].step or step / 8))
    if light.spectrum is None or light.variance == 0:
        return ChannelNoise(Curve(0.0))
    spectra = np.array([light.variance * light.spectrum] * 3)
    for spectrum, fit in zip(spectra[1:], colours, strict=True):
        spectrum[:] = 1e-6 * spectrum + (0 if fit.spectrum is None else fit.variance * fit.spectrum)
    offset, gain, speckle = light.curve.times(spectra.mean() / light.variance)
    curve = Curve(offset, gain * weight, speckle * weight**2)
    return ChannelNoise(curve, light.intensity / weight, spectra / spectra.mean(), light.factors)


def _with_rounding(fit: ChannelNoise, step: float, unit: float) -> ChannelNoise:
    """With at least the white noise that stands for a JPEG's error, at a grey level of `unit`.

    References
    ----------
    A. Foi, V. Katkovnik and K. Egiazarian, "Pointwise shape-adaptive DCT for high-quality denoising
    and deblocking of grayscale and color images", IEEE Transactions on Image Processing 16, 2007.
    """
    least = _ROUNDING_FACTOR * 0.69 * (1.1 * step / unit) ** 1.3 * unit**2
    variances = np.maximum(fit.variance * (1 if fit.spectrum is None else fit.spectrum), least)
    mean = float(np.mean(variances))
    if fit.variance < least:
        fit = fit._replace(curve=Curve(mean), factors=None)
    spectrum = None if fit.spectrum is None else variances / mean
    return fit._replace(curve=fit.curve.times(mean / fit.variance), spectrum=spectrum)


def _by_other_bands(fits: list[ChannelNoise], details: Array) -> list[ChannelNoise]:
    """The other bands show the scene, so what they cannot predict is the better measure."""
    pairs = zip(fits, unshared_variances(details), strict=True)
    return [
        fit._replace(curve=Curve(variance))
        if variance > 0 and fit.spectrum is None and not any(fit.curve[1:]) and fit.variance
        else fit
        for fit, variance in pairs
    ]


def _assembled(
    fits: list[ChannelNoise], covariance: Array | None, grid: Grid, excerpt: Excerpt
) -> NoiseModel:
    offset, gain, speckle = np.transpose([fit.curve for fit in fits])
    spectra = [fit.spectrum for fit in fits if fit.spectrum is not None]
    spectrum = np.exp(np.mean(np.log(spectra), axis=0)) if spectra else None
    if spectrum is not None and spectrum.ndim > 1:  # constant channels repeat the last mixture
        spectrum = spectrum.reshape(-1, *spectrum.shape[-2:])
        spectrum = spectrum[np.minimum(np.arange(len(fits)), len(spectrum) - 1)]
    if any(fit.factors is not None for fit in fits):
        shape, is_picture = excerpt.shape, grid.cell[0] > 1
        plane = shape[-2:] if is_picture else (1, math.prod(shape))
        places = excerpt.places[-2:] if is_picture else [np.zeros(1), max(excerpt.places, key=len)]
        middles = [
            kept[starts] + (side - 1) / 2
            for kept, starts, side in zip(places, grid[1:3], grid.cell, strict=True)
        ]
        maps = np.array(
            [
                np.ones(plane) if f.factors is None else enlarged(f.factors, middles, plane)
                for f in fits
            ]
        )
        # One channel's map has the shape of a plane, so that it fits a film or a colour image too.
        lead = (len(fits), *[1] * (len(shape) - 2)) if len(fits) > 1 or len(shape) == 1 else ()
        offset, gain = (
            (term[:, None, None] * maps).reshape(*lead, *shape[-2:]) if term.any() else term
            for term in (offset, gain)
        )
    return NoiseModel(
        offset=offset,
        gain=gain,
        speckle=speckle,
        intensity=[fit.intensity for fit in fits],
        spectrum=spectrum,
        covariance=covariance if np.any(offset) or np.any(gain) else None,
    )
