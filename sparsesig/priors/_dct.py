"""Sparsity in the cosine transform.

The constants were tuned on crops of four scikit-image and two Berkeley photographs.
"""

import math

import numpy as np
from scipy import fft

from .._core.arrays import Array
from .._patches.filters import thresholded_noise, wiener_noise
from .._patches.groups import Groups, Search
from .._patches.shapes import as_volume, fits_patches, is_solid, without_thin_axes
from ._base import Prior

_HARD_THRESHOLD = 2.7


class DCT(Prior):
    """Sliding blocks are sparse in the cosine transform.

    They are thresholded, and then Wiener filtered. A signal, or an image too small for blocks, is
    filtered in its whole spectrum.

    References
    ----------
    Yu and Sapiro, "DCT image denoising: a simple and effective image denoising algorithm", Image
    Processing On Line 1, 2011.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> tone = np.cos(np.pi * 40 * (np.arange(500) + 0.5) / 500)
    >>> noisy = np.random.default_rng(0).normal(tone, 0.5)
    >>> bool(np.std(ss.priors.DCT()(noisy, 0.5) - tone) < 0.2)
    True
    """

    _mixes_channels = _is_thread_safe = True

    def _denoise(self, noisy: Array) -> Array:
        stack = without_thin_axes(noisy)
        if fits_patches(stack.shape[1:]):
            return _denoise_blocks(stack).reshape(noisy.shape)
        return np.array([_denoise_whole(channel) for channel in stack]).reshape(noisy.shape)


def _denoise_blocks(noisy: Array) -> Array:
    volume = as_volume(noisy)
    # A cube's middle axis has a Hadamard transform, which needs every shift.
    patch, step = ((4, 4, 4), (2, 1, 1)) if is_solid(noisy.shape[1:]) else ((1, 8, 8), (1, 1, 1))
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
