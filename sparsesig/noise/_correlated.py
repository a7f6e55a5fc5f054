"""Noise that a filter or a JPEG has spread over neighbouring samples, in all channels.

The thresholds are judgements, tried on ``examples/benchmarks/robustness.py`` and on real captures.
"""

import math

import numpy as np
from scipy import fft

from .._core.arrays import Array
from ._blocks import is_planar
from ._jpeg import Compression, fit_compression
from ._model import BLOCK, NoiseModel, replaced, typical_variances
from ._records import coloured_floor
from ._seams import seam_variance
from ._spectrum import Spectrum, fit_spectrum, resampled_variance, spectrum_at

_LEAST_EXCESS = 1.2  # of middle frequencies over high ones, to be worth a closer look
_MOST_COLOURS = 4
_ALIKE_LEVELS = 6.0  # the most by which the variances of one camera's colours differ
# Chosen on camera JPEGs and on the troubles of ``examples/benchmarks/robustness.py``. A JPEG's
# error follows its edges, so it takes more than its mean variance to remove, as does the noise that
# it has flattened in places.
_ROUNDING_FACTOR, _FLATTENED_FACTOR = 2.5, 1.25
_COLOURED = 2.8  # the ratio of low frequencies to high from which a JPEG's noise was never white
_COLOUR_SHARE = 0.6


def correlated_noise(stack: Array, white: NoiseModel, excesses: Array) -> NoiseModel | None:
    """A better model than the `white` one, which knows only high frequencies, if there is one."""
    varying = [c for c, v in enumerate(stack) if np.fmin.reduce(v, None) < np.fmax.reduce(v, None)]
    is_suspect = 2 * np.sum(excesses[varying] < _LEAST_EXCESS) <= len(varying)
    if not varying or not is_planar(stack.shape[1:]):
        is_record = sum(n > 1 for n in stack.shape[1:]) == 1
        return _of_records(stack, varying, white) if is_record and is_suspect else None
    channels, variances = [stack[c] for c in varying], typical_variances(white)[varying]
    compression = fit_compression(channels) if len(channels) in (1, 3) else None
    if not (is_suspect or compression):
        return None
    usual = int(np.argsort(variances, kind="stable")[len(channels) // 2])
    reference = channels if len(channels) <= _MOST_COLOURS else [channels[usual]]
    spectrum = fit_spectrum(_mixture(reference, 0), is_compressed=compression is not None)
    if spectrum is None and compression is None:
        return None
    levels = np.ones(len(channels))
    if spectrum is not None and compression is None and len(channels) > 1:
        levels = _levels(channels, spectrum, variances / (variances[usual] or math.inf))
    if spectrum is None or (np.all(levels == 1) and reference is channels):
        spectra = _of_photograph(channels, spectrum, compression)
    else:  # one filter, but a level for each channel
        spectra, spectrum = spectrum.variances[None], None
    factors = np.zeros(len(stack))
    factors[varying] = levels * spectra.mean()
    spectra = spectra[np.minimum(np.arange(len(stack)), len(spectra) - 1)]
    if spectrum is None or spectrum.curve.is_constant:
        return NoiseModel(offset=factors, intensity=white.intensity, spectrum=spectra)
    curve, weight = spectrum.curve, math.sqrt(len(channels))  # of a grey value in the brightness
    return NoiseModel(
        offset=factors * curve.offset,
        gain=factors * curve.gain * weight,
        speckle=factors * curve.speckle * weight**2,
        intensity=spectrum.intensity / weight,
        spectrum=spectra,
    )


def mid_frequency_noise(stack: Array, white: NoiseModel, excesses: Array) -> NoiseModel:
    """The white noise that stands for the error which deblurring amplifies."""
    hidden = np.zeros(len(stack))
    for c, channel in enumerate(stack if is_planar(stack.shape[1:]) else []):
        resampled = resampled_variance(channel) if excesses[c] > _LEAST_EXCESS else 0.0
        hidden[c] = max(seam_variance(channel), resampled)
    is_more = hidden > typical_variances(white)
    return replaced(
        white, gain=np.where(is_more, 0, white.gain), offset=np.where(is_more, hidden, white.offset)
    )


def _mixture(channels: list[Array], index: int) -> Array:
    """Brightness for an `index` of 0, and then differences of colour."""
    if len(channels) == 1:
        return channels[0]
    weights = fft.dct(np.eye(len(channels)), axis=0, norm="ortho")[index].tolist()
    return np.asarray(sum(weight * c for weight, c in zip(weights, channels, strict=True)))


def _levels(channels: list[Array], spectrum: Spectrum, highest: Array) -> Array:
    """Each channel's variance over that of `spectrum`; or ones, if they are a camera's colours."""
    if len(channels) > _MOST_COLOURS:
        return highest
    levels = np.array([spectrum_at(channel, spectrum).mean() for channel in channels])
    seen = levels[levels > 0]
    if not seen.size or seen.max() <= _ALIKE_LEVELS * seen.min():
        return np.ones(len(channels))
    return levels / spectrum.variances.mean()


def _of_photograph(
    channels: list[Array], spectrum: Spectrum | None, compression: Compression | None
) -> Array:
    """The variances of each mixture of the channels, as (mixtures, 8, 8)."""
    count = len(channels)
    noise = count * compression.noise if compression else 0.0
    rounding = count * compression.rounding if compression else 0.0
    variances = np.zeros((count, BLOCK, BLOCK))
    # Noise that was white before compression is measured best on the JPEG's own grid.
    if spectrum is not None and spectrum.variances[0, 0] > _COLOURED * noise:
        variances[0] = spectrum.variances * (1 if compression is None else _FLATTENED_FACTOR)
        for index in range(1, count):
            variances[index] = spectrum_at(_mixture(channels, index), spectrum)
    level = max(_FLATTENED_FACTOR**0.5 * noise + rounding, _ROUNDING_FACTOR * rounding)
    variances[0] = np.maximum(variances[0], level)
    # Cameras and codecs smooth colour until only its lowest frequencies have noise, where blocks
    # see it least well. It is seldom much weaker there than that of the brightness.
    share = _COLOUR_SHARE * (2.5 if noise < 2 * rounding else 1)  # a JPEG rounds colour harder
    least = share * variances[0] * np.exp(-np.hypot(*np.indices((BLOCK, BLOCK))) / 2)
    for colour in variances[1:]:
        if compression is not None or colour[0, 0] > 1e-4 * variances[0, 0, 0]:
            np.maximum(colour, least, out=colour)
    return np.maximum(variances, 1e-9 * variances.max())


def _of_records(stack: Array, varying: list[int], white: NoiseModel) -> NoiseModel | None:
    """Channels of one recorder share a filter, so most of them must show it."""
    floors = {c: coloured_floor(stack[c].ravel()) for c in varying[:: len(varying) // 8 + 1]}
    found = {c: floor for c, floor in floors.items() if floor is not None}
    if 2 * len(found) <= len(floors):
        return None
    highest = typical_variances(white)
    offset = highest * np.median([f.mean() / (highest[c] or math.inf) for c, f in found.items()])
    offset[list(found)] = [floor.mean() for floor in found.values()]
    return NoiseModel(offset=offset, intensity=white.intensity, spectrum=next(iter(found.values())))
