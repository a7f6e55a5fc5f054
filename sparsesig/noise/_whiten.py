"""The filter that makes correlated noise nearly white."""

import numpy as np
from scipy import fft

from .._core.arrays import Array
from .._core.threads import worker_count
from ._model import BLOCK

_SHARED_NOISE_EXPONENT = 0.22


def deviations_by_frequency(spectrum: Array, shape: tuple[int, ...]) -> Array:
    """The noise level to assume in each DCT coefficient of a (channels, ..., rows, columns) array.

    Whitening goes half way, in the logarithm, since the rest would only inflate the rounding noise
    of the highest frequencies. The level is raised with the correlation, because nearby patches
    then share their noise and averaging removes less of it.
    """
    spectrum = np.maximum(spectrum, 1e-4 * spectrum.max())
    low = np.exp(np.log(spectrum[:, :2, :2]).mean((1, 2)))[:, None, None]
    excess = np.maximum(low / spectrum.mean(axis=(1, 2), keepdims=True), 1)
    logarithms = np.log(np.sqrt(spectrum * low) * excess**_SHARED_NOISE_EXPONENT) / 2
    down, across = (
        np.array([np.interp(np.arange(n) * BLOCK / n, np.arange(BLOCK), e) for e in np.eye(BLOCK)])
        for n in shape[-2:]
    )
    levels = np.exp(np.einsum("cib,ia->cab", logarithms @ across, down).astype(np.float32))
    return levels.reshape(len(levels), *(1,) * (len(shape) - 3), *shape[-2:])


def filter_planes(stack: Array, response: Array) -> Array:
    options = {"axes": (-2, -1), "norm": "ortho", "workers": worker_count()}
    return fft.idctn(fft.dctn(stack, **options) * response, **options)
