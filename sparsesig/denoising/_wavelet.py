"""Translation-invariant wavelet denoising, for unit white noise."""

import numpy as np

from .._core.arrays import Array
from .._core.jit import kernel
from .._core.threads import map_threads
from ..operators._stencil import correlate_periodic
from ..operators._undecimated import UndecimatedWavelet

# By the number of axes: the most levels, and the half-width of a coefficient's neighbourhood.
_LEVELS = {1: 8, 2: 3, 3: 2}
_REACH = {1: 5, 2: 2, 3: 1}
_NOISE_ENERGY = 2.2  # a neighbourhood with less than this many times the noise's is all noise
_WIENER_POWER = 0.7
_PILOT_SHARE = 0.25


def denoise_wavelet(noisy: Array) -> Array:
    return np.array(map_threads(_denoise_channel, list(noisy)))


def _denoise_channel(noisy: Array) -> Array:
    """Shrink by local energy in a smooth wavelet, and let that guide a Wiener filter in Haar's.

    The two bases make different errors, so their blend beats both.
    """
    axes = tuple(axis for axis, n in enumerate(noisy.shape) if n >= 4)
    if not axes:
        return noisy
    level = min(_LEVELS[len(axes)], min(noisy.shape[axis] for axis in axes).bit_length() - 1)
    margins = [2**level + 4 if axis in axes else 0 for axis in range(noisy.ndim)]
    padded = np.pad(noisy, np.array(margins)[:, None], "symmetric")
    smooth, haar = (
        UndecimatedWavelet(padded.shape, name, level=level, axes=axes) for name in ("sym4", "haar")
    )
    depths = np.repeat(np.arange(level, 0, -1), 2 ** len(axes) - 1).tolist()
    powers = [np.float32(2.0 ** (-depth * len(axes))) for depth in depths]

    bands = smooth._forward(padded)
    for band, depth, power in zip(bands[1:], depths, powers, strict=True):
        energy = _local_mean(band * band, axes, spacing=2 ** max(depth - 2, 0))
        _shrink_by_energy(band.ravel(), energy.ravel(), _NOISE_ENERGY * power)
    pilot = smooth._adjoint(bands)

    bands, guides = haar._forward(padded), haar._forward(pilot)
    bands[0] = guides[0]
    for band, guide, power in zip(bands[1:], guides[1:], powers, strict=True):
        _wiener(band.ravel(), guide.ravel(), _WIENER_POWER * power)
    result = (1 - _PILOT_SHARE) * haar._adjoint(bands) + _PILOT_SHARE * pilot
    return result[tuple(slice(m, m + n) for m, n in zip(margins, noisy.shape, strict=True))]


def _local_mean(values: Array, axes: tuple[int, ...], spacing: int) -> Array:
    shifts = np.arange(-_REACH[len(axes)], _REACH[len(axes)] + 1) * spacing
    spare = np.empty_like(values)
    for axis in axes:
        correlate_periodic(values, axis, shifts, np.full(len(shifts), 1 / len(shifts)), spare)
        values, spare = spare, values
    return values


@kernel
def _shrink_by_energy(band: Array, energy: Array, noise: np.float32) -> None:
    for i in range(band.size):
        band[i] -= band[i] * (noise / max(energy[i], noise))


@kernel
def _wiener(band: Array, guide: Array, noise: np.float32) -> None:
    for i in range(band.size):
        band[i] -= band[i] * (noise / (noise + guide[i] * guide[i]))
