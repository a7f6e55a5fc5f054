"""The filter that makes correlated noise nearly white."""

import numpy as np
from scipy import fft

from ..._core.arrays import Array, Shape
from ..._core.threads import worker_count
from .._model import BLOCK

# Chosen on camera shots and on the troubles of ``examples/benchmarks/robustness.py``.
_WHITENING = 0.6
_RAISE, _RAISE_EXPONENT = 1.1, 0.16


def deviations_by_frequency(spectrum: Array, shape: Shape) -> Array:
    """The noise level to assume in each DCT coefficient of a (channels, *spatial) array.

    A signal is whitened fully. An image goes part of the way, in the logarithm, since the rest
    would only inflate the rounding noise of the highest frequencies. The level is raised with the
    correlation, because nearby patches then share their noise and averaging removes less of it.
    """
    spectrum = np.maximum(spectrum, 1e-4 * spectrum.max())
    if spectrum.ndim == 1:
        logarithms = np.log(spectrum) / 2
        places = np.linspace(0, len(spectrum) - 1, shape[-1])
        levels = np.exp(np.interp(places, np.arange(len(spectrum)), logarithms), dtype=np.float32)
        return levels.reshape(*(1,) * (len(shape) - 1), -1)
    low = np.exp(np.log(spectrum[:, :2, :2]).mean((1, 2), keepdims=True))
    logarithms = _partly_whitened(spectrum, low, spectrum.mean(axis=(1, 2), keepdims=True))
    down, across = (
        np.array([np.interp(np.arange(n) * BLOCK / n, np.arange(BLOCK), e) for e in np.eye(BLOCK)])
        for n in shape[-2:]
    )
    levels = np.exp(np.einsum("cib,ia->cab", logarithms @ across, down).astype(np.float32))
    return levels.reshape(len(levels), *(1,) * (len(shape) - 3), *shape[-2:])


def _partly_whitened(spectrum: Array, low: Array, mean: Array) -> Array:
    """Logarithms of deviations."""
    excess = np.maximum(low / mean, 1)
    raised = np.minimum(_RAISE, excess) * excess**_RAISE_EXPONENT
    return np.log(spectrum**_WHITENING * low ** (1 - _WHITENING) * raised**2) / 2


def filtered(stack: Array, response: Array) -> Array:
    """With its DCT multiplied by `response`, along the spatial axes in which that varies."""
    axes = [axis for axis in range(1, stack.ndim) if response.shape[axis] > 1]
    options = {"axes": axes, "norm": "ortho", "workers": worker_count()}
    return fft.idctn(fft.dctn(stack, **options) * response, **options)
