"""Noise that no change of intensity scale makes even and Gaussian: maps, speckle, a few photons.

Around a first estimate, the residuals are divided by their own deviations, and added to that
estimate in a scale where its detail has the same units. This is Fisher scoring with the prior in
the place of the linear fit, and it needs only the noise's variance, not its distribution.
"""

import math
from collections.abc import Callable

import numpy as np

from .._core.arrays import Array
from ..noise import NoiseModel
from ..noise._internal import has_maps, replaced, typical_variances, variance_of

_FEW_PHOTONS = 3.0  # on average; with fewer, Anscombe's transform no longer evens them out
_FIRST_PRECISION = 0.18  # the relative error of the variances that the first estimate gives
_FLOOR = 0.05  # of the typical variance, added so that no dark estimate makes its samples certain
# Changes slower than this many samples are kept from a map's factors, and their noise stays.
_SHADING, _SIGNAL_SHADING = 24.0, 576.0

# From a stack and its model to the stack without noise.
Remover = Callable[[Array, NoiseModel], Array]


def is_uneven(stack: Array, model: NoiseModel) -> bool:
    if has_maps(model) or model.speckle.any():
        return True
    if not np.all(model.gain > 0):
        return False
    return bool(np.all(variance_of(model, _means(stack)).ravel() < _FEW_PHOTONS * model.gain**2))


def remove_uneven_noise(stack: Array, model: NoiseModel, remove: Remover) -> Array:
    """`remove` is given noise of one level for each channel, in about the units of the stack."""
    means = _means(stack)
    mapless = replaced(model, offset=model.offset, gain=model.gain, intensity=means.ravel())
    typical = typical_variances(mapless).reshape(means.shape)
    if not typical.any():
        return stack
    even = replaced(mapless, offset=typical.ravel(), gain=0, speckle=0)
    typical = np.where(typical > 0, typical, typical.max())
    unit, floor = np.sqrt(typical), typical * (_FLOOR if model.signal_dependent else 1e-8)
    is_exact = False if model.signal_dependent else variance_of(model, means) == 0

    def factors_at(estimate: Array) -> tuple[Array, Array]:
        """What a map multiplies each variance by, and the part of that which is smooth."""
        if not has_maps(model):
            return np.ones(1), np.ones(1)
        factors = (variance_of(model, estimate) + floor) / (variance_of(mapless, estimate) + floor)
        factors = np.broadcast_to(np.where(is_exact, 1, factors), stack.shape)
        return factors, 1 / _blurred(1 / factors, 1.5)  # precise samples count for more

    factors, smooth = factors_at(means)
    is_rough = np.abs(np.log(factors / smooth)).max() > 0.2
    width, weights = (
        _first_width(mapless, stack.ndim - 1),
        np.broadcast_to(1 / factors, stack.shape),
    )
    estimate = _blurred(weights * stack, width) / _blurred(weights, width)
    for _ in range(2 if is_rough or model.signal_dependent else 1):
        if model.signal_dependent:
            factors, smooth = factors_at(estimate)
        scales = [_Scale(values, mapless, c, floor.flat[c]) for c, values in enumerate(estimate)]
        even_scene = np.array([scale.forward(e) for scale, e in zip(scales, estimate, strict=True)])
        scene = even_scene
        if has_maps(model):
            shading = _blurred(scene, _SHADING if stack.ndim > 2 else _SIGNAL_SHADING)
            scene = (scene - shading) / np.sqrt(smooth)
        variances = (variance_of(mapless, estimate) + floor) * np.maximum(factors, smooth / 2)
        noisy = means + unit * (scene + (stack - estimate) / np.sqrt(variances))
        change = ((remove(noisy.astype(stack.dtype), even) - means) / unit - scene) * np.sqrt(
            smooth
        )
        steps = zip(scales, estimate, even_scene, change, strict=True)
        estimate = np.array([scale.moved(*arrays) for scale, *arrays in steps])
    return np.where(is_exact, stack, estimate).astype(stack.dtype)


class _Scale:
    """The integral of one over the deviation, in which a channel's detail has units of noise."""

    def __init__(self, values: Array, model: NoiseModel, channel: int, floor: float) -> None:
        low, high = float(values.min()), float(values.max())
        self._knots = low + (high - low) * np.linspace(0, 1, 1024) ** 3
        everywhere = np.broadcast_to(self._knots, (len(model.offset), len(self._knots)))
        variances = np.broadcast_to(variance_of(model, everywhere), everywhere.shape)[channel]
        self._deviations = np.sqrt(variances + floor)
        steps = 2 * np.diff(self._knots) / (self._deviations[1:] + self._deviations[:-1])
        integral = np.append(0, np.cumsum(steps))
        self._integral = integral - np.interp(values.mean(), self._knots, integral)

    def forward(self, values: Array) -> Array:
        return np.interp(values, self._knots, self._integral)

    def moved(self, values: Array, scaled: Array, change: Array) -> Array:
        """Upward along the tangent, which cannot overshoot, and downward on the curve."""
        ends = np.maximum(scaled + np.minimum(change, 0), self._integral[0])
        values = np.interp(ends, self._integral, self._knots)
        rest = change - (ends - scaled)
        return values + rest * np.interp(values, self._knots, self._deviations)


def _first_width(model: NoiseModel, ndim: int) -> float:
    """Of the blur that averages enough samples to know their variance."""
    deviations = np.sqrt(typical_variances(model))
    slopes = (model.gain + 2 * model.speckle * model.intensity)[deviations > 0]
    samples = np.max(slopes / deviations[deviations > 0] / _FIRST_PRECISION) ** 2
    return float(np.clip(samples ** (1 / ndim) / math.sqrt(4 * math.pi), 0.7, 200 / ndim**2))


def _means(stack: Array) -> Array:
    return stack.mean(axis=tuple(range(1, stack.ndim)), keepdims=True, dtype=float)


def _blurred(stack: Array, width: float) -> Array:
    from scipy import ndimage

    axes = tuple(range(1, stack.ndim))
    if width < 4:
        return ndimage.gaussian_filter(stack, (0, *[width] * len(axes)), truncate=3)
    sizes = (1, *[round(width) * 2 + 1] * len(axes))
    return ndimage.uniform_filter(ndimage.uniform_filter(stack, sizes), sizes)
