"""Run a denoiser that expects unit white noise on data with any noise model, tile by tile."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft

from .._core.arrays import Array
from .._core.channels import channel_basis, mix_channels
from .._core.gaps import fill_smoothly
from ..noise import NoiseModel
from ..noise._internal import Stabiliser, deviations_by_frequency, filter_planes

# Takes and returns float32 arrays of shape (channels, *spatial).
Denoiser = Callable[[Array], Array]

_LARGEST_SIGNAL = 1e9  # in noise levels; squares of this still fit in single precision
LARGEST_NOISE = 12.0


@dataclass(frozen=True)
class UnmixedDenoiser:
    """A denoiser that must see the channels as they are, such as one with colour atoms."""

    denoiser: Denoiser

    def __call__(self, noisy: Array) -> Array:
        return self.denoiser(noisy)


def remove_noise(stack: Array, model: NoiseModel, denoiser: Denoiser, strength: float) -> Array:
    """`denoiser` only finds the noise, so double-precision data loses no digits to it."""
    missing = np.isnan(stack)
    filled = fill_smoothly(stack, missing) if missing.any() else stack
    active = np.flatnonzero((model.gain != 0) | (model.offset > 0))
    origins = np.where(model.gain != 0, model.intensity, [_middle(channel) for channel in filled])
    stabilisers = {c: Stabiliser(model.gain[c], model.offset[c], origins[c]) for c in active}
    stabilised = np.zeros(stack.shape, np.float32)
    for c, stabiliser in stabilisers.items():
        np.clip(stabiliser.forward(filled[c]), -_LARGEST_SIGNAL, _LARGEST_SIGNAL, out=stabilised[c])
    noise = _find_noise(stabilised, model, denoiser, strength)
    limit = LARGEST_NOISE * max(strength, 1)
    np.clip(noise, -limit, limit, out=noise)
    result = filled.copy()
    for c, stabiliser in stabilisers.items():
        stabiliser.restore(result[c], stabilised[c], noise[c])
    np.copyto(result, np.nan, where=missing)
    return result


def _middle(channel: Array) -> float:
    """A typical value, which one wild pixel cannot move as it would the mean."""
    return float(np.median(channel.flat[:: channel.size // 1000 + 1]))


def _find_noise(stack: Array, model: NoiseModel, denoiser: Denoiser, strength: float) -> Array:
    unmixed = isinstance(denoiser, UnmixedDenoiser) and len(stack) > 1
    if model.spectrum is None or stack.ndim == 2 or unmixed:
        basis = np.eye(len(stack)) if unmixed else channel_basis(stack)
        white = mix_channels(basis, stack) * np.float32(1 / strength)
        noise = np.subtract(white, denoiser(white), out=white)
        noise *= strength
    else:
        basis = fft.dct(np.eye(len(stack)), axis=0, norm="ortho")
        levels = deviations_by_frequency(model.spectrum, stack.shape) * np.float32(strength)
        white = filter_planes(mix_channels(basis, stack), 1 / levels)
        noise = filter_planes(white - denoiser(white), levels)
    return mix_channels(basis.T, noise)
