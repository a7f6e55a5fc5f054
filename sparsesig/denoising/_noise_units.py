"""Run a prior, which expects unit white noise, on data with any noise model."""

import numpy as np
from scipy import fft

from .._core.arrays import Array
from .._core.channels import channel_basis, mix_channels
from .._core.gaps import fill_smoothly
from ..noise import NoiseModel
from ..noise._internal import Stabiliser, deviations_by_frequency, filter_planes
from ..priors import Prior
from ..priors._internal import LARGEST_SIGNAL

_LARGEST_NOISE = 12.0


def remove_noise(stack: Array, model: NoiseModel, prior: Prior, strength: float) -> Array:
    """The prior only finds the noise, so double-precision data loses no digits to it."""
    units = NoiseUnits(stack, model, strength, mixed=prior._mixes_channels)
    return units.without(
        units.white - prior._in_units(units.origin, units.unit)._denoise(units.white)
    )


class NoiseUnits:
    """A stack with its gaps filled, changed so that its noise is white and of variance 1.

    `white` is that float32 array. Unless it is `mixed`, its channels are those of the stack, and
    ``origin + unit * white`` is close to the stack.
    """

    def __init__(self, stack: Array, model: NoiseModel, strength: float, *, mixed: bool) -> None:
        self._missing, self._strength = np.isnan(stack), strength
        self._filled = fill_smoothly(stack, self._missing) if self._missing.any() else stack
        middles = [_middle(channel) for channel in self._filled]
        origins = np.where(model.gain != 0, model.intensity, middles)
        self.origin = origins.reshape(-1, *[1] * (stack.ndim - 1)).astype(stack.dtype)
        self.unit = strength * (model.sigma or float(np.abs(model.gain).max()))
        active = np.flatnonzero((model.gain != 0) | (model.offset > 0))
        self._stabilisers = {
            c: Stabiliser(model.gain[c], model.offset[c], origins[c]) for c in active
        }
        self._stabilised = np.zeros(stack.shape, np.float32)
        for c, stabiliser in self._stabilisers.items():
            values = stabiliser.forward(self._filled[c])
            np.clip(values, -LARGEST_SIGNAL, LARGEST_SIGNAL, out=self._stabilised[c])
        self._mixed, self._levels = mixed, None
        if model.spectrum is not None and stack.ndim > 2:
            self._basis = fft.dct(np.eye(len(stack)), axis=0, norm="ortho")
            self._levels = deviations_by_frequency(model.spectrum, stack.shape)
        else:
            self._basis = channel_basis(self._stabilised) if mixed else np.eye(len(stack))
        white = mix_channels(self._basis, self._stabilised) * np.float32(1 / strength)
        if self._levels is not None:
            white = filter_planes(white, 1 / self._levels)
        self.white = white if mixed else mix_channels(self._basis.T, white)

    def without(self, noise: Array) -> Array:
        """The stack, less the `noise` that was found in `white`."""
        noise = noise if self._mixed else mix_channels(self._basis, noise)
        if self._levels is not None:
            noise = filter_planes(noise, self._levels)
        noise = mix_channels(self._basis.T, noise)
        noise *= self._strength
        limit = _LARGEST_NOISE * max(self._strength, 1)
        np.clip(noise, -limit, limit, out=noise)
        result = self._filled.copy()
        for c, stabiliser in self._stabilisers.items():
            stabiliser.restore(result[c], self._stabilised[c], noise[c])
        np.copyto(result, np.nan, where=self._missing)
        return result


def _middle(channel: Array) -> float:
    """A typical value, which one wild pixel cannot move as it would the mean."""
    return float(np.median(channel.flat[:: channel.size // 1000 + 1]))
