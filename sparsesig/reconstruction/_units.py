"""The scale of intensity in which to restore an image that is measured pixel by pixel."""

from dataclasses import replace

import numpy as np

from .._core.arrays import Array
from ..noise import NoiseModel
from ._plan import Plan

_SAMPLE_SIZE = 1 << 18


class Units:
    """Photon counts if the noise is Poisson. Otherwise channels are centred, with equal noise.

    It is fitted once to the whole of a (channels, *spatial) array, so that all tiles agree.
    """

    def __init__(self, stack: Array, model: NoiseModel, plan: Plan) -> None:
        step = max(round((stack[0].size / _SAMPLE_SIZE) ** (1 / (stack.ndim - 1))), 1)
        grid = stack[:, *[slice(None, None, step)] * (stack.ndim - 1)].reshape(len(stack), -1)
        # A regular grid may meet nothing but the gaps of a regular mask.
        grid = grid if np.isfinite(grid).any(axis=1).all() else stack.reshape(len(stack), -1)
        sample = np.ma.masked_invalid(grid.astype(float))
        means, variances = sample.mean(axis=1).filled(0), sample.var(axis=1).filled(0)
        counts = plan.lam is None and bool(
            np.all(model.gain > 0) and np.all(model.gain * means + model.offset > 0)
        )
        if counts:
            scales, origins = model.gain, -model.offset / model.gain
            sigma = float(np.sqrt(np.mean((means - origins) / scales)))
        else:
            levels = np.sqrt(np.maximum(model.gain * means + model.offset, 0))
            sigma = float(np.sqrt(np.mean(levels**2)))
            scales = np.maximum(levels / sigma, 0.1) if sigma else np.ones(len(stack))
            origins = 0 * means if plan.nonnegative else means
        self._floor = 0 if plan.nonnegative else None
        column = (-1, *[1] * (stack.ndim - 1))
        self._scales, self._origins = (
            a.reshape(column).astype(stack.dtype) for a in (scales, origins)
        )
        contrast = float(np.sqrt(np.mean(variances / scales**2)))
        self.plan = replace(
            plan,
            sigma=sigma,
            counts=counts,
            contrast=contrast,
            nonnegative=plan.nonnegative or counts,
        )

    def forward(self, stack: Array) -> Array:
        scaled = (stack - self._origins) / self._scales
        return np.maximum(scaled, 0) if self.plan.counts else scaled

    def inverse(self, scaled: Array) -> Array:
        stack = scaled * self._scales + self._origins
        return stack if self._floor is None else np.maximum(stack, self._floor)
