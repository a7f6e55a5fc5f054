"""Denoising in the cosine transform, for unit white noise."""

import math

import numpy as np
from scipy import fft

from .._core.arrays import Array
from .._patches.filters import thresholded_noise, wiener_noise
from .._patches.groups import Groups, Search
from .._patches.shapes import as_volume, fits_patches, is_solid

_HARD_THRESHOLD = 2.7


def denoise_dct(noisy: Array) -> Array:
    """Sliding blocks, thresholded and then Wiener filtered; or the whole DCT where none fit."""
    if not fits_patches(noisy.shape[1:]):
        return np.array([_denoise_whole(channel) for channel in noisy])
    volume = as_volume(noisy)
    patch, step = ((4, 4, 4), (2, 2, 2)) if is_solid(noisy.shape[1:]) else ((1, 8, 8), (1, 1, 1))
    blocks = Groups(volume[:1], Search(patch, step, radius=(0, 0, 0), group_size=1))
    pilot = volume - thresholded_noise(blocks, volume, _HARD_THRESHOLD)
    return (volume - wiener_noise(blocks, volume, pilot)).reshape(noisy.shape)


def _denoise_whole(noisy: Array) -> Array:
    """Keep spectral lines, judged on 3 neighbours, and broad bands, judged on 33."""
    from scipy.ndimage import uniform_filter1d

    coefficients = fft.dctn(noisy, norm="ortho")
    power, along = coefficients.astype(float) ** 2, int(np.argmax(noisy.shape))
    surprise = math.log(max(noisy.size, 2))
    gain = np.zeros(noisy.shape)
    for width in 3, 33:
        # What the mean of `width` squared Gaussians exceeds about once in the whole array.
        limit = 1 + (math.sqrt(2 * width * surprise) + 1.5 * surprise) / width
        energy = uniform_filter1d(power, width, along, mode="mirror")
        gain = np.maximum(gain, np.where(energy > limit, 1 - 1 / np.maximum(energy, 1), 0))
    gain.flat[0] = 1
    return fft.idctn(coefficients * gain.astype(np.float32), norm="ortho")
