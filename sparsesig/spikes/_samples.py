"""What each sample is worth: whether it is a measurement at all, and how noisy."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from .._core.arrays import Array
from .._core.imaging.samples import MEDIAN_SIZE
from .._defects import outlying, without_filler
from ..noise import NoiseModel
from ..noise._internal import clipping_limits, variance_of
from ._models import Lines, Model
from ._settings import Settings

_SMOOTH = 0.55  # an atom's correlation with itself one sample on, as for a Gaussian of 0.6 pixels
_FAR = 6.0  # robust standard deviations
_NEAR = 11  # samples
_MOST_FAR = 0.05  # of the samples; more are a misfit
_DEEPEST_NOISE = 1e-5  # of the largest signal: no model is exact beyond this
_MOST_MISFIT = 0.45
CLEAR = 30.0  # the strength of a peak that shows its shape, in standard deviations


def has_smooth_atoms(model: Model) -> bool:
    """Whether no atom can be taken for a lone sample, nor a lone sample for part of one."""
    if isinstance(model, Lines):
        return True
    places = model.bounds[:, 0] + np.outer([0.23, 0.52, 0.81], np.diff(model.bounds))
    atoms = model._expansion(places)[1][:, 0]
    if atoms.dtype.kind == "c" or atoms.ndim > 4:
        return False
    energies = np.sum(atoms.reshape(3, -1) ** 2, axis=1)
    steps = (
        np.sum(np.diff(atoms, axis=axis).reshape(3, -1) ** 2, axis=1)
        for axis in range(-min(atoms.ndim - 1, 2), 0)
    )
    return all(np.all(step < 2 * (1 - _SMOOTH) * energies) for step in steps)


def without_defects(
    channels: Array, model: Model, settings: Settings, smooth: bool | None = None
) -> Array:
    """(channels, *shape) with NaN for filler, hot pixels, cosmic rays and saturated samples."""
    if settings.outliers is False or channels.dtype.kind == "c" or channels.ndim > 4:
        return channels
    order = np.argsort(model.axis, stable=True) if isinstance(model, Lines) else slice(None)
    known = without_filler(channels[:, order])
    if smooth is None and isinstance(model, Lines) and settings.shape is not None:
        smooth = settings.shape.half_width > 1.2 * np.median(np.diff(model.axis[order]))
    if has_smooth_atoms(model) if smooth is None else smooth:
        known = np.where(outlying(known, thorough=bool(settings.outliers)), np.nan, known)
    if has_smooth_atoms(model):
        given = settings.noise.limits[1] if settings.noise else np.inf
        limit = min(clipping_limits(known)[1], given)
        if np.mean(saturated := known >= limit) < 0.25:
            known = np.where(saturated, np.nan, known)
    if np.isfinite(known).sum() < np.isfinite(channels).sum() / 10:  # too little would be left
        return channels
    restored = np.empty_like(known)
    restored[:, order] = known
    return restored


def far_from_fit(residual: Array, model: Model, floor: float) -> Array:
    """The samples of (channels, *shape) that are far larger than most, and than those near."""
    sizes = np.abs(residual).reshape(len(residual), -1)
    bar = _FAR / (math.sqrt(math.log(4)) if residual.dtype.kind == "c" else MEDIAN_SIZE)
    far = sizes > bar * max(np.median(sizes[sizes > 0]) if sizes.any() else 0.0, floor)
    if far.any():
        order = np.argsort(getattr(model, "times", np.arange(sizes.shape[1])), stable=True)
        near = ndimage.median_filter(sizes[:, order], (1, _NEAR), mode="nearest")
        far[:, order] &= sizes[:, order] > bar / 2 * near
    return far.reshape(residual.shape) & (far.mean() <= _MOST_FAR)


def noise_floor(data: Array) -> float:
    """The least noise to assume. Data that are all zero have no scale, and any level will do."""
    largest = float(np.nanmax(np.abs(data)))
    signal = float(np.nanmax(np.abs(data - np.nanmedian(data))))
    return max(_DEEPEST_NOISE * signal, 1e-10 * largest) or 1e-30


def variances(noise: NoiseModel, means: Array, atom: Array | None = None) -> Array:
    """For (channels, *shape), that of the white noise which would disturb this atom as much.

    It broadcasts against `means`.
    """
    found = variance_of(noise, means)
    if noise.signal_dependent:  # a fitted mean may stray to where the curve reaches zero
        least = np.minimum(np.max(noise.gain) ** 2 * 3 / 8 + 0.02 * np.median(found), found.max())
        found = np.maximum(found, least or noise.sigma**2)
    if noise.spectrum is not None and atom is not None and atom.ndim >= min(noise.spectrum.ndim, 2):
        found = found * _colour(noise.spectrum, atom)
    return found


def _colour(spectrum: Array, atom: Array) -> float:
    spectrum = spectrum if spectrum.ndim == 1 else spectrum.mean(axis=0)
    powers = fft.dctn(atom, axes=range(-spectrum.ndim, 0), norm="ortho") ** 2
    bands = [
        np.rint(np.arange(n) * (m - (spectrum.ndim == 1)) / n).astype(int).clip(0, m - 1)
        for n, m in zip(atom.shape[-spectrum.ndim :], spectrum.shape, strict=True)
    ]
    return float(np.sum(powers * spectrum[np.ix_(*bands)]) / powers.sum())


def typical_misfit(shares: Sequence[float] | Array) -> float:
    """The model's misfit, from what one atom leaves of each clear peak.

    A cluster of true sources leaves as much, so the better peaks decide, and there must be several.
    """
    if len(shares) < 3:
        return 0.0
    low, high = np.quantile(shares, [0.3, 0.85])
    return float(min(np.clip(high, 1.5 * low, 3 * low), _MOST_MISFIT))
