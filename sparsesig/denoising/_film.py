"""Denoising a film: one model and one prior, for windows of frames or for each frame alone.

The sizes are judgements, between memory and what margins cost.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._blocks import Block, Tiling
from .._core.arrays import Array
from .._core.imaging.motion import is_repeat
from ..noise._internal import cropped, of_frame
from ..priors._internal import FilmPrior
from ._treatment import Treatment

# By the number of a frame's axes. A prior's own reach matters little beside the other frames.
WINDOWS = {
    1: Tiling(1 << 22, 1 << 12, frames=32),
    2: Tiling(1 << 22, 16, frames=24, frame_margin=4),
    3: Tiling(1 << 23, 8, frames=16),
}


@dataclass(frozen=True)
class Together:
    """The work on a window of frames."""

    treatment: Treatment
    calms_pixels: bool

    def __call__(self, block: Block) -> Array:
        treatment, stack = self.treatment, block.stack
        # A copy of a frame would confirm its noise, and a missing frame has nothing to add.
        is_new = ~is_repeat(stack)
        is_blank = np.isnan(stack).all(axis=(0, *range(2, stack.ndim)))
        if not (used := np.flatnonzero(is_new & ~is_blank)).size:
            return stack
        box: Any = (used + block.corner[0], *block.box[1:])
        model = cropped(treatment.model, box)
        frames, missing = zip(
            *(treatment.prepared(stack[:, t], of_frame(model, i)) for i, t in enumerate(used)),
            strict=True,
        )
        together = replace(treatment, prior=FilmPrior(treatment.prior, self.calms_pixels))
        result = together.denoised(np.stack(frames, axis=1), model)
        source = np.searchsorted(used, np.arange(len(is_new)), "right") - 1
        is_kept = np.stack(missing, axis=1)[:, source]
        is_kept[:, is_blank] = True
        return np.where(is_kept, stack, result[:, source])
