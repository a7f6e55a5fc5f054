"""The linear map that makes stabilised noise white, and the image sparse across channels."""

import numpy as np
from scipy import fft

from .._core.arrays import Array
from .._core.threads import worker_count
from ._model import BLOCK

_SHARED_NOISE_EXPONENT = 0.22


def channel_basis(stack: Array) -> Array:
    """Rows are the principal components of the image's detail, strongest first."""
    if len(stack) == 1:
        return np.ones((1, 1))
    along = 1 + int(np.argmax(stack.shape[1:]))
    lines = np.moveaxis(stack, along, -1).reshape(len(stack), -1, stack.shape[along])
    detail = np.diff(lines[:, :: 1 + lines[0].size // 100_000].astype(float), axis=-1)
    detail = np.nan_to_num(detail).reshape(len(stack), -1)
    return np.linalg.eigh(np.einsum("ik,jk->ij", detail, detail))[1].T[::-1]


def mix_channels(matrix: Array, stack: Array) -> Array:
    return stack if len(stack) == 1 else np.einsum("ij,j...->i...", matrix.astype("f4"), stack)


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
