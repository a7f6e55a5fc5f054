"""Fit a noise model to one image, from its flattest blocks.

Blocks are always chosen by some DCT coefficients and measured by others. Noise in the two sets is
independent, so picking the quietest blocks avoids texture without picking the quietest noise.
"""

import logging
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array
from .._core.channels import Layout, as_channels
from ._blocks import Blocks, sample_blocks
from ._correlation import odd_coefficients, with_shared_channels, with_spectrum
from ._given import as_noise_model
from ._model import BLOCK, NoiseModel
from ._seams import seam_variance

_logger = logging.getLogger(__name__)

_FLATTEST_SHARE = 0.2
_FEWEST_MEASURED = 24
_MOST_BINS = 12
_BLOCKS_PER_BIN = 100
_LEAST_VARIANCE_RATIO = 1.6  # between dark and bright, to call the noise signal-dependent


def estimate_noise(data: ArrayLike, *, channel_axis: int | None = None) -> NoiseModel:
    """Fit a model of the noise in a signal, image or volume.

    The model is white Gaussian noise unless the data shows clearly that the variance grows with the
    intensity, that neighbouring pixels are correlated, or both. Flat, clipped and missing regions
    are skipped. The cost is bounded, since large images are sampled.

    Parameters
    ----------
    data : array
        NaN and masked entries are missing. The noise of complex data is taken to be white, and its
        variance is that of both parts together.
    channel_axis : int, optional
        The axis of colours or other channels, each of which gets its own level.

    Returns
    -------
    NoiseModel
        Pass it as ``sigma=`` to treat other images from the same source alike.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> noisy = np.random.default_rng(0).normal(100, 5, (256, 256))
    >>> round(ss.estimate_noise(noisy).sigma)
    5
    """
    stack, layout = as_channels(data, channel_axis)
    return _fit(stack, layout.is_complex)


def noise_of(
    stack: Array, layout: Layout, sigma: ArrayLike | NoiseModel | None, *, white: bool = False
) -> NoiseModel:
    """The model for a user's ``sigma=``, with one entry for each channel of `stack`.

    `white` rules out correlation, which blurred texture would be taken for. A JPEG then gets the
    white level that stands for its error.
    """
    model = _fit(stack, layout.is_complex, white) if sigma is None else sigma
    return as_noise_model(model, stack.shape, layout)


def _fit(stack: Array, is_complex: bool, white: bool = False) -> NoiseModel:
    if max(stack.shape[1:]) < 4:
        return NoiseModel()
    blocks = sample_blocks(stack)
    fits = np.array([_fit_channel(blocks, channel) for channel in range(len(stack))])
    constant, strict, lenient = (
        NoiseModel(gain=gain, offset=offset, intensity=intensity)
        for gain, offset, intensity in fits.transpose(1, 2, 0)
    )
    if is_complex:
        model = NoiseModel(offset=constant.offset.reshape(2, -1).sum(axis=0))
    elif white:
        seams = np.array([seam_variance(channel) for channel in stack])
        is_jpeg = seams > np.maximum(strict.gain * strict.intensity + strict.offset, 0)
        model = NoiseModel(
            gain=np.where(is_jpeg, 0, strict.gain),
            offset=np.where(is_jpeg, seams, strict.offset),
            intensity=strict.intensity,
        )
    else:
        model = (
            with_spectrum(blocks, lenient)
            or (with_spectrum(blocks, constant) if lenient.signal_dependent else None)
            or with_shared_channels(blocks, strict)
        )
    _logger.info("estimated the noise: %s", model)
    return model


def _fit_channel(blocks: Blocks, channel: int) -> list[tuple[float, float, float]]:
    """Three fits of gain, offset and typical intensity.

    The first has no gain. The second suits white noise, and the third noise that may fade with
    frequency.
    """
    usable = blocks.usable[channel]
    if not usable.any():
        return [(0.0, 0.0, 0.0)] * 3
    coefficients, means = blocks.coefficients[channel], blocks.means[channel, usable]
    is_high = blocks.is_high

    def energy(band: Array) -> Array:
        return np.einsum("ij,ij,j->i", coefficients, coefficients, band / band.sum())[usable]

    texture = energy(
        (blocks.frequencies > 0) & (blocks.frequencies < blocks.frequencies[is_high].min())
    )
    noise = energy(is_high)
    is_highest = blocks.frequencies >= np.sort(blocks.frequencies)[int(0.85 * len(is_high))]
    finest = energy(is_highest)

    def flattest(members: Array, ranking: Array) -> Array:
        count = max(_FEWEST_MEASURED * blocks.overlap, math.ceil(_FLATTEST_SHARE * len(members)))
        return members[np.argsort(ranking[members], kind="stable")[:count]]

    def variance_in(chosen: Array) -> float:
        """Fine texture reaches the high frequencies too.

        Unlike noise it fades with frequency and spares some blocks, which gives two bounds that
        noise alone stays under.
        """
        independent = len(chosen) / blocks.overlap
        slack = 1 + 3 * math.sqrt(2 / (independent * is_highest.sum()))
        bounds = [_trimmed_mean(noise[chosen]), slack * finest[chosen].mean()]
        if independent >= 100:
            bounds.append(1.15 * np.quantile(noise[chosen], 0.1) / _low_quantile(is_high.sum()))
        return min(bounds)

    def line(ranking: Array, measure: Callable[[Array], float]) -> tuple[float, float] | None:
        bins = [flattest(members, ranking) for members in _intensity_bins(means, blocks.overlap)]
        return _significant_line(*np.transpose([(means[b].mean(), measure(b)) for b in bins]))

    constant = 0.0, variance_in(flattest(np.arange(len(means)), texture))
    strict, lenient = line(texture, variance_in), None
    if len(is_high) == BLOCK**2:  # correlated noise is measured in the middle frequencies
        is_low, odd = (blocks.frequencies > 0) & (blocks.frequencies < 0.75), odd_coefficients()
        middle = energy(is_low & ~odd & (blocks.frequencies > 0.4))
        lenient = line(energy(is_low & odd), lambda chosen: _trimmed_mean(middle[chosen]))
    return [(*(fit or constant), float(np.median(means))) for fit in (None, strict, lenient)]


def _low_quantile(degrees: int) -> float:
    """The 10% quantile of a chi-squared variable over its mean, by Wilson and Hilferty."""
    variance = 2 / (9 * degrees)
    return (1 - variance - 1.2816 * math.sqrt(variance)) ** 3


def _intensity_bins(means: Array, overlap: int) -> list[Array]:
    """Bins of equal counts; the brightest is split again, as sparse images have little there."""
    least = _BLOCKS_PER_BIN * overlap
    bins = np.array_split(
        np.argsort(means, kind="stable"), np.clip(len(means) // least, 1, _MOST_BINS)
    )
    while len(bins[-1]) >= 2 * least:
        bins[-1:] = np.array_split(bins[-1], 2)
    return bins


def _trimmed_mean(energies: Array) -> float:
    """Blocks far above the median hold an edge or a hot pixel."""
    return float(energies[energies <= 4 * np.sort(energies)[len(energies) // 2]].mean())


def _significant_line(levels: Array, variances: Array) -> tuple[float, float] | None:
    """A robust fit of variance against intensity, if it beats a constant by a wide margin."""
    if len(levels) < 3 or variances.min() <= 0 or (spread := np.ptp(levels)) == 0:
        return None
    design = np.stack([(levels - levels.min()) / spread, np.ones(len(levels))], axis=1)
    weights = 1 / variances
    for _ in range(8):
        slope, base = np.linalg.lstsq(design * weights[:, None], variances * weights)[0]
        fitted = np.maximum(design @ (slope, base), variances.min() / 2)
        errors = np.log(variances / fitted)
        weights = 1 / (fitted * np.sqrt(1 + (errors / 0.15) ** 2))
    constant_errors = np.log(variances / np.median(variances))
    grows = fitted.max() > _LEAST_VARIANCE_RATIO * fitted.min() and slope > 0
    if not grows or np.abs(errors).mean() > 0.5 * np.abs(constant_errors).mean():
        return None
    return slope / spread, base - slope / spread * levels.min()
