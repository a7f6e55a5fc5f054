"""What is known about the error of each measurement."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array
from .._core.channels import Layout
from .._core.checks import as_nonnegative
from ..noise import NoiseModel
from ..noise._internal import as_noise_model, coefficients_of


class Uncertainty(NamedTuple):
    """A variance of ``offset + gain * mean + speckle * mean**2``. All three broadcast to y."""

    offset: Array
    gain: Array = np.zeros(())
    speckle: Array = np.zeros(())
    limits: tuple[float, float] = (-np.inf, np.inf)
    outliers: bool | None = False  # None: they are sought once; True: and again in each round

    @classmethod
    def of_stack(cls, model: NoiseModel, ndim: int) -> "Uncertainty":
        """For measurements of shape (channels, *spatial)."""
        return cls(*coefficients_of(model, ndim), model.limits, model.outliers)

    @property
    def signal_dependent(self) -> bool:
        return bool(self.gain.any() or self.speckle.any())

    def variance(self, means: Array) -> Array:
        if not self.signal_dependent:
            return self.offset
        return np.maximum(self.offset + (self.gain + self.speckle * means) * means, 0)

    def padded(self, widths: list[tuple[int, int]]) -> "Uncertainty":
        """For measurements that were padded so."""

        def pad(term: Array) -> Array:
            if term.size == 1:
                return term
            sides = zip(widths[len(widths) - term.ndim :], term.shape, strict=True)
            return np.pad(term, [w if n > 1 else (0, 0) for w, n in sides], "edge")

        return self._replace(offset=pad(self.offset), gain=pad(self.gain))

    def seeking(self, outliers: bool | None, is_estimate: bool) -> "Uncertainty":
        """With a task's ``outliers=``. By default, only data that is said to be exact has none."""
        if outliers is None and (
            self.outliers or not (is_estimate or any(a.any() for a in self[:3]))
        ):
            return self
        return self._replace(outliers=outliers)

    def times(self, factor: float) -> "Uncertainty":
        offset, gain, speckle = (factor**2 * term for term in self[:3])
        return self._replace(offset=offset, gain=gain, speckle=speckle)


EXACT = Uncertainty(np.zeros(()))


def as_uncertainty(
    sigma: ArrayLike | NoiseModel, y: Array, channel_axis: int | None
) -> Uncertainty:
    """A user's ``sigma=``, for measurements of any shape that have channels along this axis."""
    if isinstance(sigma, NoiseModel):
        return _of_model(sigma, y, channel_axis)
    levels = as_array(sigma, "sigma", real=True).astype(float)
    as_nonnegative(levels.min(), "sigma")
    if channel_axis is not None and y.ndim > 1 and levels.shape == (y.shape[channel_axis],):
        levels = levels.reshape(-1, *[1] * (y.ndim - 1 - channel_axis))
    try:
        np.broadcast_to(levels, y.shape)
    except ValueError:
        raise ValueError(
            f"sigma has shape {levels.shape}, which does not broadcast to that of y, {y.shape}"
        ) from None
    return Uncertainty(levels**2)


def _of_model(model: NoiseModel, y: Array, channel_axis: int | None) -> Uncertainty:
    if len(model.offset) > 1 and channel_axis is None:  # which measurement is whose is unknown
        return Uncertainty(np.asarray(model.sigma**2), outliers=model.outliers)
    if y.dtype.kind == "c" and (model.signal_dependent or np.isfinite(model.limits).any()):
        raise ValueError("sigma must have no gain, speckle or limits if y is complex")
    layout = Layout(channel_axis, False)
    stack = layout.to_channels(y)
    laid = Uncertainty.of_stack(as_noise_model(model, stack.shape, layout), stack.ndim)
    offset, gain, speckle = map(layout.from_channels, laid[:3])
    return laid._replace(offset=offset, gain=gain, speckle=speckle)
