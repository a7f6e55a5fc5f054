"""What is known about an image's noise."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array, read_only
from .._core.checks import as_nonnegative
from .._core.records import Storable

BLOCK = 8
NO_LIMITS = (-math.inf, math.inf)


class NoiseModel(Storable):
    """Noise of variance ``offset + gain * x + speckle * x**2`` at intensity x, with other traits.

    `sparsesig.estimate_noise` fits one. Build one yourself from a camera's calibration. `offset`,
    `gain`, `speckle` and `intensity` are each a number, or one number per channel. `offset` and
    `gain` may also be maps, with a value for each pixel: arrays of two or more axes that broadcast
    against the data with its channels first.

    Parameters
    ----------
    offset : float or array
        The variance at intensity zero. It is negative if the detector adds a pedestal.
    gain : float or array
        The variance per unit of intensity: for photon noise, the value of one photon. It is
        negative if the dark parts are the noisier, as in a negative.
    speckle : float or array
        The variance per squared intensity: for radar or ultrasound, one over the number of looks.
    intensity : float or array
        A typical intensity, at which `sigma` is quoted.
    spectrum : array of shape (8, 8) or (channels, 8, 8), optional
        The relative variance of each DCT coefficient of an 8x8 block, over the last two spatial
        axes. The channels are first divided by their noise levels and mixed by an orthonormal DCT,
        which turns RGB into brightness and two colour differences. It is scaled to a mean of 1.
        For a signal, it is one axis of relative variances at even steps from zero frequency to the
        highest. None means white noise.
    covariance : array of shape (channels, channels), optional
        The covariance of the channels' noise. It is kept scaled to a diagonal of ones. Its diagonal
        becomes `offset` if no level is given. None means that the channels are independent.
    outliers : bool
        Whether some samples are unrelated to the scene, as hot pixels and cosmic rays are.
    limits : (float, float), optional
        The values at which the data was clipped. Either may be infinite.
    persistence : float
        The share of a film's noise that stays from one frame to the next, from 0 to 1: as a fixed
        pattern does, or the noise behind a slow screen or a running mean.

    Attributes
    ----------
    offset, gain, speckle, intensity : ndarray
        One number for each channel, or one for all. For a map, this is its mean.
    offset_map, gain_map : ndarray or None
        The maps, if any were given or found.
    covariance, outliers, limits, persistence
        As above.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.NoiseModel(gain=2.0, offset=-100.0, intensity=100.0).sigma
    10.0
    >>> ss.NoiseModel(offset=25.0, outliers=True, limits=(0, 255))
    <NoiseModel: sigma=5, white, with outliers, clipped at 0 and 255>
    """

    _kind, _version, _required = "noise_model", 1, ("offset",)

    def __init__(
        self,
        *,
        offset: ArrayLike = 0.0,
        gain: ArrayLike = 0.0,
        speckle: ArrayLike = 0.0,
        intensity: ArrayLike = 0.0,
        spectrum: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        outliers: bool = False,
        limits: ArrayLike | None = None,
        persistence: float = 0.0,
    ) -> None:
        given = {"offset": offset, "gain": gain, "speckle": speckle, "intensity": intensity}
        terms = {name: np.atleast_1d(as_array(v, name, real=True)) for name, v in given.items()}
        self.spectrum = None if spectrum is None else _as_spectrum(spectrum)
        counts, correlations = set(), None
        if covariance is not None:
            variances, correlations = _as_covariance(covariance)
            counts.add(variances.shape)
            if not any(terms[name].any() for name in ("offset", "gain", "speckle")):
                terms["offset"] = variances
        self.covariance = correlations
        if self.spectrum is not None and self.spectrum.ndim == 3:
            counts.add(self.spectrum.shape[:1])
        maps = {name: terms[name] for name in ("offset", "gain") if terms[name].ndim > 1}
        counts |= {term.shape for name, term in terms.items() if name not in maps}
        if len(counts - {(1,)}) > 1 or any(len(shape) > 1 for shape in counts):
            raise ValueError(
                "offset, gain, speckle, intensity, spectrum and covariance must each be given once "
                f"or once per channel, but their counts are {sorted(counts)}"
            )
        if terms["speckle"].min() < 0:
            raise ValueError("speckle is a relative variance, so it must not be negative")
        terms |= {name: values.mean(dtype=float) for name, values in maps.items()}
        self.offset, self.gain, self.speckle, self.intensity = (
            read_only(np.broadcast_to(term, max(counts)).astype(float)) for term in terms.values()
        )
        self.offset_map, self.gain_map = (
            read_only(maps[name]) if name in maps else None for name in ("offset", "gain")
        )
        least = maps["offset"].min() if "offset" in maps else self.offset
        if np.any((self.gain == 0) & (self.speckle == 0) & (least < 0)):
            raise ValueError(
                "offset is a variance, so it can be negative only together with a gain"
            )
        self.outliers = bool(outliers)
        self.limits = NO_LIMITS if limits is None else _as_limits(limits)
        self.persistence = as_nonnegative(np.asarray(persistence)[()], "persistence")
        if self.persistence > 1:
            raise ValueError(f"persistence is a share, so it must be at most 1, not {persistence}")

    @property
    def sigma(self) -> float:
        """The standard deviation at the typical intensity, as a root mean square of channels."""
        return float(np.sqrt(np.mean(typical_variances(self))))

    @property
    def signal_dependent(self) -> bool:
        return bool(self.gain.any() or self.speckle.any())

    @property
    def correlated(self) -> bool:
        """Whether the noise of a sample says something about its neighbours or other channels."""
        return self.spectrum is not None or self.covariance is not None

    def _record(self) -> dict[str, Any]:
        parts = _parts(self) | {"persistence": self.persistence or None}
        return {name: part for name, part in parts.items() if part is not None}

    def __repr__(self) -> str:
        return f"<NoiseModel: {described(self)}>"


def described(model: NoiseModel) -> str:
    """The model in plain words."""
    words = [f"sigma={model.sigma:.4g}"]
    if model.signal_dependent:
        terms = {"gain": model.gain, "offset": model.offset, "speckle": model.speckle}
        listed = ", ".join(f"{name}={_numbers(v)}" for name, v in terms.items() if v.any())
        trend = "falling" if np.all(model.gain < 0) else "growing"
        words.append(f"{trend} with the intensity ({listed})")
    elif np.ptp(levels := np.sqrt(model.offset)) > 0.5 * levels.max():
        words.append(f"from {levels.min():.3g} to {levels.max():.3g} across the channels")
    if has_maps(model):
        words.append("varying from place to place")
    words.append("white" if model.spectrum is None else "correlated between neighbours")
    if model.covariance is not None:
        words.append("shared between channels")
    if model.persistence:
        words.append(f"with {model.persistence:.0%} of it staying from frame to frame")
    if model.outliers:
        words.append("with outliers")
    if limits := [f"{limit:.6g}" for limit in model.limits if math.isfinite(limit)]:
        words.append(f"clipped at {' and '.join(limits)}")
    return ", ".join(words)


def has_maps(model: NoiseModel) -> bool:
    return model.offset_map is not None or model.gain_map is not None


def is_noiseless(model: NoiseModel) -> bool:
    return not (model.signal_dependent or model.sigma > 0)


def noisy_channels(model: NoiseModel) -> Array:
    return np.flatnonzero((model.offset > 0) | (model.gain != 0) | (model.speckle > 0))


def typical_variances(model: NoiseModel) -> Array:
    """Of each channel, at its typical intensity."""
    x = model.intensity
    return np.maximum(model.offset + (model.gain + model.speckle * x) * x, 0)


def coefficients_of(model: NoiseModel, ndim: int) -> tuple[Array, Array, Array]:
    """The offset, gain and speckle, to broadcast against a (channels, *spatial) array of `ndim`."""
    parts, column = _parts(model), (-1, *[1] * (ndim - 1))
    offset, gain, speckle = (
        term.reshape(column) if term.ndim == 1 else term[(None,) * (ndim - term.ndim)]
        for term in (parts["offset"], parts["gain"], parts["speckle"])
    )
    return offset, gain, speckle


def variance_of(model: NoiseModel, means: Array) -> Array:
    """Of each sample of a (channels, *spatial) stack, given its expected value. It broadcasts."""
    offset, gain, speckle = coefficients_of(model, means.ndim)
    if not model.signal_dependent:
        return offset
    return np.maximum(offset + (gain + speckle * means) * means, 0)


def replaced(model: NoiseModel, **parts: Any) -> NoiseModel:
    """`model`, with some of the constructor's arguments changed."""
    return NoiseModel(**_parts(model) | parts)


def scaled(model: NoiseModel, factor: float | Array) -> NoiseModel:
    """Noise that is `factor` times as strong."""
    parts = _parts(model)
    terms = {name: factor**2 * parts[name] for name in ("offset", "gain", "speckle")}
    return replaced(model, **terms, covariance=model.covariance if np.any(factor) else None)


def cropped(model: NoiseModel, box: tuple[slice, ...]) -> NoiseModel:
    """The model of the part of the image that `box` cuts from its spatial axes."""

    def cut(values: Array) -> Array:
        spans = zip(reversed(box), reversed(values.shape), strict=False)
        return values[..., *[span if n > 1 else slice(None) for span, n in spans][::-1]]

    maps = {"offset": model.offset_map, "gain": model.gain_map}
    parts = {name: cut(values) for name, values in maps.items() if values is not None}
    return replaced(model, **parts) if parts else model


def of_frame(model: NoiseModel, index: int) -> NoiseModel:
    """For one frame, of a model whose maps have the axes (channels, frames, *spatial)."""
    maps = {"offset": model.offset_map, "gain": model.gain_map}
    parts = {name: m[:, index % m.shape[1]] for name, m in maps.items() if m is not None}
    return replaced(model, **parts) if parts else model


def of_channels(model: NoiseModel, channels: Array) -> NoiseModel:
    """For some channels of a model that has an entry for each.

    The mixtures of fewer channels get the first of the spectra.
    """
    parts = _parts(model)
    for name in "offset", "gain", "speckle", "intensity":
        parts[name] = parts[name][channels] if len(parts[name]) > 1 else parts[name]
    if model.covariance is not None:
        parts["covariance"] = model.covariance[np.ix_(channels, channels)]
    if model.spectrum is not None and model.spectrum.ndim == 3:
        parts["spectrum"] = model.spectrum[: len(channels)]
    return NoiseModel(**parts)


def _parts(model: NoiseModel) -> dict[str, Any]:
    """The constructor's arguments."""
    return {
        "offset": model.offset if model.offset_map is None else model.offset_map,
        "gain": model.gain if model.gain_map is None else model.gain_map,
        "speckle": model.speckle,
        "intensity": model.intensity,
        "spectrum": model.spectrum,
        "covariance": model.covariance,
        "outliers": model.outliers,
        "limits": model.limits,
        "persistence": model.persistence,
    }


def _as_spectrum(value: ArrayLike) -> Array:
    spectrum = as_array(value, "spectrum", real=True).astype(float)
    if spectrum.ndim != 1 and (spectrum.shape[-2:] != (BLOCK, BLOCK) or spectrum.ndim > 3):
        raise ValueError(
            "spectrum must have shape (8, 8) or (channels, 8, 8), or one axis for a signal, "
            f"not {spectrum.shape}"
        )
    if spectrum.min() < 0 or not spectrum.any():
        raise ValueError("spectrum holds variances, so it must be non-negative and not all zero")
    shape = spectrum.shape if spectrum.ndim == 1 else (-1, BLOCK, BLOCK)
    # One that is scaled already must keep its bits, or a saved model would give another result.
    scale = 1.0 if math.isclose(spectrum.mean(), 1) else spectrum.mean()
    return read_only(spectrum.reshape(shape) / scale)


def _as_covariance(value: ArrayLike) -> tuple[Array, Array]:
    """The variances, and the correlations."""
    matrix = as_array(value, "covariance", real=True).astype(float)
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        raise ValueError(f"covariance must have shape (channels, channels), not {matrix.shape}")
    variances = np.diag(matrix)
    levels = np.sqrt(np.where(variances > 0, variances, 1))
    matrix = matrix / np.outer(levels, levels) + np.diag(variances == 0)
    if not np.allclose(matrix, matrix.T, atol=1e-5) or np.linalg.eigvalsh(matrix)[0] < -1e-5:
        raise ValueError("covariance must be symmetric and positive semidefinite")
    return variances, read_only(matrix)


def _as_limits(value: ArrayLike) -> tuple[float, float]:
    limits = np.asarray(value)
    if limits.shape != (2,) or limits.dtype.kind not in "iuf" or not limits[0] < limits[1]:
        raise ValueError(f"limits must be a lower and a higher number, not {value!r}")
    return float(limits[0]), float(limits[1])


def _numbers(values: Array) -> str:
    if len(values) > 4:
        return f"{values.min():.4g} to {values.max():.4g}"
    text = ", ".join(f"{value:.4g}" for value in values)
    return text if len(values) == 1 else f"({text})"
