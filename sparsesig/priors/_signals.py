"""Denoise a signal in wavelets and in windows of several lengths, and blend by estimated risk.

Every filter here returns the noise that it finds. For unit white noise in y and a finding r(y),
Stein's estimate of the squared error is ``r² - 2 dr/dy`` plus a constant. The derivative comes from
filtering a second, slightly perturbed copy. The estimate holds for each coefficient of a frame, so
it is pooled over regions of a spectrogram, and each region gets the filters that suit it.

The constants come from ``tuning`` in ``examples/benchmarks/sound.py``.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from .._core.arrays import Array
from .._core.threads import map_threads
from .._core.tiling import Tile, tiles
from ..operators._internal import Frames
from ._wavelet import denoise_wavelet

LENGTHS = (64, 256, 1024, 4096)

_OVERLAP = 4
_TILE_SAMPLES = 1 << 16
_NEIGHBOURS = np.array([1, 3, 4, 3, 1]) / 12  # in time
_NOISE_ENERGY = 2.8  # a neighbourhood with less than this many times the noise's is all noise
_WIENER_POWER = 0.9
_PERTURBATION = 0.1
_REGION_WINDOW = 256
_REGION = 15  # frames, and bands
_TEMPERATURE = 4.0  # a filter's weight falls by a factor of e with this much more squared error
_HEAD_START = 4.0  # of wavelets, in squared error, so that chance does not take a step from them


def denoise_signals(noisy: Array, lengths: Sequence[int] = LENGTHS, *, wavelets: bool) -> Array:
    """For a stack with one long axis, and unit noise."""
    lines = noisy.reshape(len(noisy), -1)
    size = lines.shape[1]
    if size < min(lengths) and wavelets:
        return denoise_wavelet(noisy)
    fitting = [n for n in lengths if n <= size] or [min(min(lengths), max(size, _OVERLAP))]
    result = np.empty_like(lines)

    def run(job: tuple[int, Tile]) -> None:
        channel, (outer, inner, kept) = job
        line = lines[channel][outer]
        result[channel][inner] = (line - _noise(line, fitting, wavelets))[kept]

    parts = tiles((size,), max(_TILE_SAMPLES, 8 * max(fitting)), max(fitting))
    map_threads(run, [(channel, tile) for channel in range(len(lines)) for tile in parts])
    return result.reshape(noisy.shape)


def noise_by_neighbours(lines: Array, length: int) -> Array:
    """The persistent empirical Wiener filter."""
    frames = frames_of(lines, length)
    spectra = frames.spectra(lines)
    energy = ndimage.correlate1d(power_of(spectra), _NEIGHBOURS, axis=-2, mode="constant")
    spectra *= _NOISE_ENERGY / np.maximum(energy, _NOISE_ENERGY, out=energy)
    return frames.signals(spectra)


def _noise_by_pilot(lines: Array, pilots: Array, length: int) -> Array:
    frames = frames_of(lines, length)
    spectra = frames.spectra(lines)
    spectra *= _WIENER_POWER / (_WIENER_POWER + power_of(frames.spectra(pilots)))
    return frames.signals(spectra)


def _noise(line: Array, lengths: list[int], wavelets: bool) -> Array:
    centred = line - line.mean()
    probe = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), len(line))
    pair = np.array([centred, centred + _PERTURBATION * probe])
    in_wavelets = [pair - denoise_wavelet(pair)] if wavelets else []
    head_start = _HEAD_START * wavelets
    first = in_wavelets + [noise_by_neighbours(pair, n) for n in lengths]
    pilots = pair - _blend(np.array(first), probe, head_start)
    second = in_wavelets + [_noise_by_pilot(pair, pilots, n) for n in lengths]
    return _blend(np.array(second), probe, head_start)[0]


def _blend(findings: Array, probe: Array, head_start: float) -> Array:
    """From (filters, 2, samples): what each finds in the signal, and in its perturbed copy."""
    if len(findings) == 1:
        return findings[0]
    frames = frames_of(probe, _REGION_WINDOW)
    spectra = frames.spectra(findings)
    plain, perturbed = spectra[:, 0], spectra[:, 1]
    slopes = ((perturbed - plain) * frames.spectra(probe).conj()).real / _PERTURBATION
    risks = _pooled(power_of(plain) - 2 * slopes)
    risks[0] -= head_start
    weights = np.exp((risks.min(axis=0) - risks) / _TEMPERATURE)
    weights /= weights.sum(axis=0)
    return frames.signals(np.sum(weights[:, None] * spectra, axis=0))


def _pooled(errors: Array) -> Array:
    """Each region's risk. Where that is in doubt the surroundings decide, but overrule nothing."""
    risks = _smoothed(errors, _REGION) * (_REGION**2 / _OVERLAP)
    regrets = np.minimum(risks - risks.min(axis=0), 2 * _TEMPERATURE)
    return risks + 2 * _smoothed(regrets, 3 * _REGION)


def _smoothed(values: Array, width: int) -> Array:
    for _ in range(2):
        values = ndimage.uniform_filter(values, width, mode="mirror", axes=(1, 2))
    return values


def frames_of(lines: Array, length: int) -> Frames:
    return Frames(lines.shape[-1], length, length // _OVERLAP)


def power_of(spectra: Array) -> Array:
    return spectra.real**2 + spectra.imag**2
