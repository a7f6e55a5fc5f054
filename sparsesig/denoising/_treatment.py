"""Everything that is done to one block, in order."""

from dataclasses import dataclass

import numpy as np

from .._blocks import Block
from .._core.arrays import Array
from .._core.imaging.gaps import fill_smoothly
from .._defects import outlying, without_filler
from ..noise import NoiseModel
from ..noise._internal import (
    is_noiseless,
    noise_at,
    of_channels,
    stripe_offsets,
    unclipped,
)
from ..priors import Prior
from ._noise_units import remove_noise
from ._uneven import is_uneven, remove_uneven_noise

_CROWDED = 0.01  # the share of outliers from which they are worth filling with care


@dataclass(frozen=True)
class Treatment:
    model: NoiseModel
    prior: Prior
    strength: float
    groups: list[list[int]]  # of the channels that are filtered together
    stripes: int | None  # the spatial axis along which they run
    thorough: bool = False  # whether tracks and faint outliers are sought too

    def __call__(self, block: Block) -> Array:
        if np.isnan(block.stack[:, *block.kept]).all():
            return block.stack
        model = noise_at(self.model, block)
        stack, missing = self.prepared(block.stack, model)
        stack = self.denoised(stack, model)
        return np.where(missing, block.stack, stack) if missing.any() else stack

    def prepared(self, stack: Array, model: NoiseModel) -> tuple[Array, Array]:
        """Without stripes, outliers and gaps; and where the gaps were."""
        stack = without_filler(stack)
        missing = np.isnan(stack)
        if self.stripes is not None:
            stack = np.array([channel - stripe_offsets(channel, self.stripes) for channel in stack])
        # In a signal, only prediction tells a faint click from the crest of a fast wave.
        if seeks_clicks := self.thorough and stack.ndim == 2:
            from ..separation._internal import clicks_in  # images should not wait for this import

            stack = stack - clicks_in(stack)
        if model.outliers and (lone := outlying(stack, self.thorough and not seeks_clicks)).any():
            stack = _mended(stack, lone)
        return fill_smoothly(stack, missing) if missing.any() else stack, missing

    def denoised(self, stack: Array, model: NoiseModel) -> Array:
        if self.strength == 0 or is_noiseless(model):
            return stack
        if len(self.groups) == 1 and len(self.groups[0]) == len(stack):
            return self._denoised_together(stack, model)
        result = stack.copy()
        for group in filter(None, self.groups):
            result[group] = self._denoised_together(
                stack[group], of_channels(model, np.array(group))
            )
        return result

    def _denoised_together(self, stack: Array, model: NoiseModel) -> Array:
        def remove(stack: Array, model: NoiseModel) -> Array:
            return remove_noise(stack, model, self.prior, self.strength)

        if is_uneven(stack, model):
            return unclipped(remove_uneven_noise(stack, model, remove), model)
        return unclipped(remove(stack, model), model)


def _mended(stack: Array, lone: Array) -> Array:
    gaps = np.where(lone, np.nan, stack)
    if lone.mean() < _CROWDED:
        return fill_smoothly(gaps, np.isnan(gaps))
    from ..inpainting import inpaint

    return inpaint(fill_smoothly(gaps, np.isnan(gaps)), missing=lone, channel_axis=0)
