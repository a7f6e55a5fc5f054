"""A caller's ``sigma=``, checked against the data."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array
from .._core.channels import Layout
from .._core.checks import as_nonnegative
from ._model import BLOCK, NoiseModel, coefficients_of, has_maps, replaced


def as_noise_model(sigma: ArrayLike | NoiseModel, shape: Shape, layout: Layout) -> NoiseModel:
    """A model with an entry for each channel of a stack of `shape`, and maps with as many axes."""
    shape = (shape[0] // (1 + layout.is_complex), *shape[1:])
    model = sigma if isinstance(sigma, NoiseModel) else _of_levels(sigma, shape, layout)
    if len(model.offset) not in (1, shape[0]):
        raise ValueError(
            f"sigma describes {len(model.offset)} channels, but the data has {shape[0]}"
        )
    spectrum = model.spectrum
    if spectrum is not None and spectrum.ndim == 3:
        spectrum = np.broadcast_to(spectrum, (shape[0], BLOCK, BLOCK))
    maps = {"offset": model.offset_map, "gain": model.gain_map}
    model = replaced(
        model,
        intensity=np.broadcast_to(model.intensity, shape[0]),
        spectrum=spectrum,
        **{name: _laid_over(m, shape) for name, m in maps.items() if m is not None},
    )
    if not layout.is_complex:
        return model
    if model.signal_dependent or model.correlated:
        raise ValueError("sigma must describe white noise with no gain for complex data")
    offset = coefficients_of(model, len(shape))[0] if has_maps(model) else model.offset
    offset = np.concatenate([np.broadcast_to(offset, (shape[0], *offset.shape[1:])) / 2] * 2)
    return NoiseModel(offset=offset, intensity=np.zeros(len(offset)), outliers=model.outliers)


def as_level(sigma: float | NoiseModel) -> float:
    """A user's ``sigma=`` as one number, for methods that take all noise to be white."""
    return sigma.sigma if isinstance(sigma, NoiseModel) else as_nonnegative(sigma, "sigma")


def _of_levels(sigma: ArrayLike, shape: Shape, layout: Layout) -> NoiseModel:
    """A number, one for each channel, or a map with or without the data's channel axis."""
    levels = as_array(sigma, "sigma", real=True).astype(float)
    as_nonnegative(levels.min(), "sigma")
    is_signal_map = levels.shape == shape[1:] and levels.shape != shape[:1]
    if levels.size == 1 or (levels.ndim == 1 and not is_signal_map):
        return NoiseModel(offset=levels.ravel() ** 2)
    if layout.channel_axis is not None and levels.ndim == len(shape):
        levels = np.moveaxis(levels, layout.channel_axis, 0)
    if levels.ndim == len(shape) and levels[0].size == 1:
        return NoiseModel(offset=levels.ravel() ** 2)
    return NoiseModel(offset=np.atleast_2d(levels) ** 2)


def _laid_over(values: Array, shape: Shape) -> Array:
    """A map with the axes of a stack. One that was found in a film also fits its frames."""
    laid = values[:, 0] if values.ndim > len(shape) and values.shape[1] == 1 else values
    laid = laid[(None,) * (len(shape) - laid.ndim)]
    if laid.ndim > len(shape) or any(
        n not in (1, m) for n, m in zip(laid.shape, shape, strict=True)
    ):
        raise ValueError(
            f"sigma has a map of shape {values.shape}, which does not fit "
            f"{shape[0]} channel(s) of shape {shape[1:]}"
        )
    return laid
