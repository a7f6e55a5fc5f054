"""The origin and scale of intensity in which the engine works."""

import numpy as np

from .._core.arrays import Array, in_precision_of, real_dtype
from .._core.channels import Layout
from .._core.vectors import norm
from ..operators import Operator
from ._uncertainty import Uncertainty

_LEAST_CHANNEL_SCALE = 0.1


class Units:
    """The user's unknown is ``origin + scales * x``, and x is small enough for single precision.

    The origin is the flat image that fits best. If A treats each channel on its own, each has its
    own origin, and a scale that evens out the noise. The user's data is ``factors * y``.
    """

    def __init__(
        self,
        A: Operator,
        y: Array,
        factors: Array,
        known: Array,
        noise: Uncertainty,
        layout: Layout,
        gain: float,
    ) -> None:
        self._known, self._factors, self._blind_power = known, factors, (1e-4 * gain) ** 2
        axis = layout.channel_axis if keeps_channels_apart(A, layout.channel_axis) else None
        self._axes = tuple(other for other in range(y.ndim) if other != axis)
        self._shape = [-1 if other == axis else 1 for other in range(len(A.in_shape))]
        self._response = A._forward(np.ones(A.in_shape, real_dtype(y)))
        level = self._flat_fit(y) if layout.is_complex else self._flat_fit(y).real
        self._baseline = self._response * level
        levels = np.sqrt(self._mean(noise.variance((factors * y).real)))
        usual = np.sqrt(np.mean(levels**2))
        shares = np.maximum(levels / usual, _LEAST_CHANNEL_SCALE) if usual else np.ones_like(levels)
        rest = known * (y - self._baseline) / in_precision_of(y, shares)
        self.unit = norm(rest) / max(int(known.sum()), 1) ** 0.5 or 1.0
        self._scales_of_y = in_precision_of(y, self.unit * shares)
        self.origin, self._scales = (a.reshape(self._shape) for a in (level, self._scales_of_y))

    @property
    def stretch(self) -> Array:
        """How many of the user's units each of ours is, for each measurement."""
        return np.abs(self._factors) * self._scales_of_y

    def measurements(self, y: Array) -> Array:
        return (y - self._baseline) / self._scales_of_y

    def users_data(self, y: Array) -> Array:
        return self._factors * (self._baseline + self._scales_of_y * y)

    def unknown(self, x: Array) -> Array:
        return (x - self.origin) / self._scales

    def users_unknown(self, x: Array) -> Array:
        return self.origin + self._scales * x

    def darkness(self, noise: Uncertainty, y: Array) -> Array:
        """The user's flat image that gives no photons, unless the data is darker than that."""
        ratios = np.divide(y, self._response, out=np.full_like(y, np.inf), where=self._known)
        dark = self._flat_fit(-noise.offset / noise.gain / self._factors)
        return np.minimum(dark, ratios.min(self._axes, keepdims=True)).reshape(self._shape)

    def _flat_fit(self, y: Array) -> Array:
        power = self._mean(np.abs(self._response) ** 2)
        fit = self._mean(self._response.conj() * y)
        # What a flat image leaves in an operator that is blind to it is rounding error.
        level = np.divide(fit, power, out=np.zeros_like(fit), where=power > self._blind_power)
        return in_precision_of(self._response, level)

    def _mean(self, values: Array) -> Array:
        """Over the known measurements of each channel."""
        values = np.broadcast_to(values, self._known.shape)
        dtype = np.result_type(values, float)
        total = np.sum(values, self._axes, dtype, where=self._known, keepdims=True)
        return total / np.maximum(self._known.sum(self._axes, keepdims=True), 1)


def keeps_channels_apart(A: Operator, axis: int | None) -> bool:
    """Whether y has the unknown's channels along the same axis, each measured on its own."""
    shape = A.in_shape
    if axis is None or len(A.out_shape) != len(shape) or A.out_shape[axis] != shape[axis]:
        return False
    if shape[axis] == 1:
        return True
    rng = np.random.default_rng(0)
    probe = rng.standard_normal(shape, np.float32)
    scales = rng.uniform(1, 2, shape[axis]).astype(np.float32)
    scales = scales.reshape(-1, *[1] * (len(shape) - 1 - axis))
    image = A._forward(probe)
    return norm(A._forward(scales * probe) - scales * image) <= 1e-4 * norm(image)
