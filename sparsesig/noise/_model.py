"""What is known about an image's noise."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array, read_only
from .._core.checks import as_nonnegative
from .._core.immutable import Immutable

BLOCK = 8


class NoiseModel(Immutable):
    """Noise of variance ``gain * intensity + offset``, which may be correlated in space.

    `sparsesig.estimate_noise` fits one. Build one yourself from a camera's calibration. `gain`,
    `offset` and `intensity` are each a number, or one number per channel.

    Parameters
    ----------
    offset : float or array
        The variance at intensity zero. It is negative if the detector adds a pedestal.
    gain : float or array
        The variance per unit of intensity: for photon noise, the value of one photon.
    intensity : float or array
        A typical intensity, at which `sigma` is quoted.
    spectrum : array of shape (8, 8) or (channels, 8, 8), optional
        The relative variance of each DCT coefficient of an 8x8 block, over the last two spatial
        axes. The channels are first divided by their noise levels and mixed by an orthonormal DCT,
        which turns RGB into brightness and two colour differences. It is scaled to a mean of 1.
        None means white noise, independent between channels.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.NoiseModel(gain=2.0, offset=-100.0, intensity=100.0).sigma
    10.0
    """

    def __init__(
        self,
        *,
        offset: ArrayLike = 0.0,
        gain: ArrayLike = 0.0,
        intensity: ArrayLike = 0.0,
        spectrum: ArrayLike | None = None,
    ) -> None:
        given = {"offset": offset, "gain": gain, "intensity": intensity}
        arrays = [np.atleast_1d(as_array(v, name, real=True)) for name, v in given.items()]
        self.spectrum = None if spectrum is None else _as_spectrum(spectrum)
        counts = {a.shape for a in arrays} | {
            (1,) if self.spectrum is None else self.spectrum.shape[:1]
        }
        if len(counts - {(1,)}) > 1 or any(len(shape) > 1 for shape in counts):
            raise ValueError(
                "offset, gain, intensity and spectrum must each be given once or once per channel, "
                f"but their counts are {sorted(counts)}"
            )
        self.offset, self.gain, self.intensity = (
            read_only(np.broadcast_to(array, max(counts)).astype(float)) for array in arrays
        )
        if np.any((self.gain == 0) & (self.offset < 0)):
            raise ValueError(
                "offset is a variance, so it can be negative only together with a gain"
            )

    @property
    def sigma(self) -> float:
        """The standard deviation at the typical intensity, as a root mean square of channels."""
        return float(np.sqrt(np.mean(np.maximum(self.gain * self.intensity + self.offset, 0))))

    @property
    def signal_dependent(self) -> bool:
        return bool(self.gain.any())

    @property
    def correlated(self) -> bool:
        return self.spectrum is not None

    def __repr__(self) -> str:
        parts = [f"sigma={self.sigma:.4g}"]
        if self.signal_dependent:
            parts += [f"gain={_numbers(self.gain)}", f"offset={_numbers(self.offset)}"]
        return f"<NoiseModel: {', '.join(parts)}, {'correlated' if self.correlated else 'white'}>"


def as_noise_model(sigma: ArrayLike | NoiseModel, channels: int) -> NoiseModel:
    """A user's ``sigma=`` as a model with one entry for each of `channels`."""
    if not isinstance(sigma, NoiseModel):
        levels = as_array(sigma, "sigma", real=True).astype(float)
        as_nonnegative(levels.min(), "sigma")
        if levels.ndim > 1:
            raise ValueError(f"sigma must be a number or one per channel, not shape {levels.shape}")
        sigma = NoiseModel(offset=levels**2)
    if len(sigma.offset) not in (1, channels):
        raise ValueError(
            f"sigma describes {len(sigma.offset)} channels, but the data has {channels}"
        )
    spectrum = sigma.spectrum
    return NoiseModel(
        offset=np.broadcast_to(sigma.offset, channels),
        gain=sigma.gain,
        intensity=sigma.intensity,
        spectrum=None if spectrum is None else np.broadcast_to(spectrum, (channels, BLOCK, BLOCK)),
    )


def as_level(sigma: float | NoiseModel) -> float:
    """A user's ``sigma=`` as one number, for methods that take all noise to be white."""
    return sigma.sigma if isinstance(sigma, NoiseModel) else as_nonnegative(sigma, "sigma")


def _as_spectrum(value: ArrayLike) -> Array:
    spectrum = as_array(value, "spectrum", real=True).astype(float)
    if spectrum.shape[-2:] != (BLOCK, BLOCK) or spectrum.ndim > 3:
        raise ValueError(
            f"spectrum must have shape (8, 8) or (channels, 8, 8), not {spectrum.shape}"
        )
    if spectrum.min() < 0 or not spectrum.any():
        raise ValueError("spectrum holds variances, so it must be non-negative and not all zero")
    return read_only(spectrum.reshape(-1, BLOCK, BLOCK) / spectrum.mean())


def _numbers(values: Array) -> str:
    text = ", ".join(f"{value:.4g}" for value in values)
    return text if len(values) == 1 else f"({text})"
