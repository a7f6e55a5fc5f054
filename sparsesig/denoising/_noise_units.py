"""Run a prior, which expects unit white noise, on data whose noise is the same everywhere."""

import numpy as np
from scipy import fft

from .._core.arrays import Array
from .._core.channels import channel_basis
from .._core.imaging.gaps import fill_smoothly
from .._core.threads import single_threaded_blas
from .._defects import without_filler
from ..noise import NoiseModel
from ..noise._internal import (
    Stabiliser,
    deviations_by_frequency,
    filtered,
    noisy_channels,
    replaced,
    typical_variances,
)
from ..priors import Prior
from ..priors._internal import LARGEST_SIGNAL, FilmPrior

_LARGEST_NOISE = 12.0
_RUN = 16
_NO_NOISE = 1e-4  # of a channel's variance; a mixture with less is left alone


def remove_noise(stack: Array, model: NoiseModel, prior: Prior, strength: float) -> Array:
    """The prior only finds the noise, so double-precision data loses no digits to it."""
    # Over many frames, the wild samples of a sensor's noisiest pixels would pass for detail.
    floored = isinstance(prior, FilmPrior)
    units = NoiseUnits(stack, model, strength, mixed=prior._mixes_channels, floored=floored)
    return units.without(
        units.white - prior._in_units(units.origin, units.unit)._denoise(units.white)
    )


def in_noise_units(sample: Array, model: NoiseModel, strength: float = 1.0) -> Array:
    """A sample as a prior would see it, near enough to fit that prior's parameters."""
    sample = without_filler(sample)
    sample = fill_smoothly(sample, gaps) if (gaps := np.isnan(sample)).any() else sample
    plain = replaced(model, offset=model.offset, gain=model.gain)
    if model.speckle.any():
        plain = replaced(model, offset=typical_variances(model), gain=0, speckle=0)
    return NoiseUnits(sample, plain, strength, mixed=False).white


class NoiseUnits:
    """A stack without gaps, changed so that its noise is white and of variance 1.

    `white` is that float32 array. Unless it is `mixed`, its channels are those of the stack, and
    ``origin + unit * white`` is close to the stack.
    """

    def __init__(
        self,
        stack: Array,
        model: NoiseModel,
        strength: float,
        *,
        mixed: bool,
        floored: bool = False,
    ) -> None:
        self._stack, self._strength = stack, strength
        origins = np.where(model.gain != 0, model.intensity, [_middle(c) for c in stack])
        self.origin = origins.reshape(-1, *[1] * (stack.ndim - 1)).astype(stack.dtype)
        self.unit = strength * (model.sigma or float(np.abs(model.gain).max()))
        active = noisy_channels(model)
        self._stabilisers = {
            c: Stabiliser(
                model.gain[c],
                model.offset[c],
                origins[c],
                _darkest(stack[c]) if floored and model.gain[c] else None,
            )
            for c in active
        }
        self._stabilised = np.zeros(stack.shape, np.float32)
        for c, stabiliser in self._stabilisers.items():
            values = stabiliser.forward(stack[c])
            np.clip(values, -LARGEST_SIGNAL, LARGEST_SIGNAL, out=self._stabilised[c])
        spectrum = model.spectrum
        if spectrum is not None and spectrum.ndim == 3 and stack.ndim == 2:
            spectrum = None
        if spectrum is not None and spectrum.ndim == 3 and model.covariance is not None:
            spectrum = spectrum.mean(axis=0, keepdims=True)
        basis, deviations = _independent_mixtures(model, mixed)
        self._levels = None if spectrum is None else deviations_by_frequency(spectrum, stack.shape)
        self._unmixing = basis.T * deviations
        white = _mixed(basis / deviations[:, None], self._stabilised) * np.float32(1 / strength)
        if self._levels is not None:
            white = filtered(white, 1 / self._levels)
        if not mixed:
            self._turn = basis.T
        else:
            self._turn = np.eye(len(white)) if mixes_noise(model) else channel_basis(white)
        self.white = _mixed(self._turn, white)

    def without(self, noise: Array) -> Array:
        """The stack, less the `noise` that was found in `white`."""
        noise = _mixed(self._turn.T, noise)
        if self._levels is not None:
            noise = filtered(noise, self._levels)
        noise = _mixed(self._unmixing, noise)
        noise *= self._strength
        limit = _LARGEST_NOISE * max(self._strength, 1)
        np.clip(noise, -limit, limit, out=noise)
        result = self._stack.copy()
        for c, stabiliser in self._stabilisers.items():
            stabiliser.restore(result[c], self._stabilised[c], noise[c])
        return result


def mixes_noise(model: NoiseModel) -> bool:
    """Whether the channels' noise is independent only in certain mixtures of them."""
    spectrum = model.spectrum
    differs = spectrum is not None and spectrum.ndim == 3 and np.any(spectrum != spectrum[0])
    return bool(differs) or model.covariance is not None


def _independent_mixtures(model: NoiseModel, may_drop: bool) -> tuple[Array, Array]:
    """Orthonormal rows, and the deviation of the noise along each."""
    count = len(model.offset)
    if model.covariance is None:
        basis = (
            fft.dct(np.eye(count), axis=0, norm="ortho") if mixes_noise(model) else np.eye(count)
        )
        return basis, np.ones(count)
    with single_threaded_blas():
        variances, directions = np.linalg.eigh(model.covariance)
    kept = np.flatnonzero((variances > _NO_NOISE) | (not may_drop))[::-1]
    return directions.T[kept], np.sqrt(variances[kept].clip(_NO_NOISE))


def _mixed(matrix: Array, stack: Array) -> Array:
    if np.array_equal(matrix, np.eye(len(stack))):
        return stack
    return np.einsum("ij,j...->i...", matrix.astype(np.float32), stack)


def _darkest(film: Array) -> float:
    """A low quantile of the means of short runs of samples."""
    runs = film.reshape(-1)[: film.size // _RUN * _RUN].reshape(-1, _RUN)
    return (
        float(np.quantile(runs[:: len(runs) // 4001 + 1].mean(axis=1), 0.01)) if runs.size else 0.0
    )


def _middle(channel: Array) -> float:
    """A typical value, which one wild pixel cannot move as it would the mean."""
    return float(np.median(channel.flat[:: channel.size // 1000 + 1]))
