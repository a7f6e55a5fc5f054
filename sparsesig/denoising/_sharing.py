"""Which channels show the same scene. Filtering others together would make them alike."""

import numpy as np

from .._core.arrays import Array
from .._core.threads import single_threaded_blas
from ..noise import NoiseModel
from ..noise._internal import noisy_channels, typical_variances

_ALIKE = 0.5  # the correlation of their detail
_MOST_SAMPLES = 1 << 15  # of one channel
_CLEAR = 3.0  # times the noise's variance


def alike_channels(sample: Array, model: NoiseModel) -> list[Array]:
    """Groups of channels, linked by the correlation of the finest detail that the noise leaves."""
    variances = typical_variances(model)
    noisy = noisy_channels(model)
    most = min(_MOST_SAMPLES, (1 << 21) // len(noisy))
    stack = np.array([_some_of(sample[c], most) for c in noisy], float)
    stack /= np.sqrt(
        np.where(variances > 0, variances, model.gain**2 + model.speckle)[noisy]
    ).reshape(-1, *[1] * (stack.ndim - 1))
    for _ in range(4):
        covariance = _covariance_of_detail(stack)
        if np.median(np.diag(covariance)) > _CLEAR or max(stack.shape[1:]) < 32:
            break
        stack = _binned(stack)
    spreads = np.sqrt(np.maximum(np.diag(covariance) - 1, np.diag(covariance) / 4))
    linked = (np.abs(covariance) > _ALIKE * np.outer(spreads, spreads)) | np.eye(
        len(noisy), dtype=bool
    )
    labels = np.arange(len(noisy))
    while not np.array_equal(labels, lower := np.where(linked, labels, len(noisy)).min(axis=1)):
        labels = lower
    return [noisy[labels == label] for label in np.unique(labels)]


def _some_of(channel: Array, most: int) -> Array:
    """Evenly spread bands of the longest axis."""
    axis = int(np.argmax(channel.shape))
    step = channel.size // most + 1
    band = max(min(channel.shape[axis] // (4 * step), 64), 1)
    return channel.compress(np.arange(channel.shape[axis]) // band % step == step // 2, axis)


def _covariance_of_detail(stack: Array) -> Array:
    """Of second differences, scaled so that unit noise gives 1."""
    parts = [np.diff(stack, 2, axis).reshape(len(stack), -1) for axis in range(1, stack.ndim)]
    detail = np.nan_to_num(np.concatenate(parts, axis=1))
    # A few hot pixels or bright spots must not decide for the whole image.
    limits = (
        np.quantile(np.abs(detail[:, :: detail.shape[1] // 5000 + 1]), 0.995, axis=1, keepdims=True)
        if detail.size
        else 0
    )
    detail = detail.clip(-limits, limits)
    if len(detail) <= 8:
        return np.einsum("ik,jk->ij", detail, detail) / (6 * max(detail.shape[1], 1))
    with single_threaded_blas():
        return detail @ detail.T / (6 * max(detail.shape[1], 1))


def _binned(stack: Array) -> Array:
    for axis, n in enumerate(stack.shape):
        if axis and n >= 16:
            lines = np.moveaxis(stack, axis, 0)
            stack = np.moveaxis(lines[: n - 1 : 2] + lines[1::2], 0, axis) / np.sqrt(2)
    return stack
