"""A user's denoising function as a prior."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array
from .._core.channels import Layout
from ._base import Prior

Denoiser: TypeAlias = Callable[[Array, float], ArrayLike]


class FunctionPrior(Prior):
    """It turns each stack back into the user's layout and units, which a trained network needs."""

    def __init__(
        self, function: Denoiser, layout: Layout, origin: ArrayLike = 0.0, unit: float = 1.0
    ) -> None:
        self._function, self._layout = function, layout
        self._origin, self._unit = np.asarray(origin), float(unit)

    def _in_units(self, origin: Array, unit: float) -> Prior:
        return FunctionPrior(self._function, self._layout, origin, unit)

    def _denoise(self, noisy: Array) -> Array:
        return self._shrunk(noisy, 1.0)

    def _shrunk(self, stack: Array, level: float) -> Array:
        layout = self._layout
        noisy = layout.from_channels(
            self._origin + np.multiply(stack, self._unit, dtype=self._origin.dtype)
        )
        sigma = level * self._unit * math.sqrt(1 + layout.is_complex)
        answer = self._function(noisy.copy(), sigma)  # it may work in place
        clean = as_array(
            answer, "the result of prior", shape=noisy.shape, real=not layout.is_complex
        )
        return stack - (layout.to_channels(noisy - clean) / self._unit).astype(stack.dtype)

    def __repr__(self) -> str:
        return getattr(self._function, "__name__", "the given prior")
