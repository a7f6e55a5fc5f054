"""Denoising a film: one model and one prior, for windows of frames or for each frame alone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._blocks import Block, Film, Image, Tiling, Windows
from .._core.arrays import Array
from .._core.motion import is_repeat
from .._core.warnings import warn
from ..noise import NoiseModel
from ..noise._internal import cropped, film_noise, fit_film_noise, of_frame
from ..priors._internal import FilmPrior
from ._noise_units import in_noise_units
from ._treatment import Treatment
from ._vetting import Remedies, vetted

_MOSTLY = 0.6
# By the number of a frame's axes. A prior's own reach matters little beside the other frames.
_WINDOWS = {
    1: Windows(32, 0, Tiling(1 << 22, 1 << 12)),
    2: Windows(24, 4, Tiling(1 << 22, 16)),
    3: Windows(16, 0, Tiling(1 << 23, 8)),
}


def vetted_film_noise(
    film: Film, remedies: Remedies, outliers: bool | None, stripes: bool, mixes: bool
) -> NoiseModel:
    """An estimate, with a warning for each part of it that the user may not want."""
    model, fixed_share = fit_film_noise(film, between=mixes)
    if fixed_share > _MOSTLY:
        warn(
            "most of what looks like noise is the same from frame to frame, and is kept as "
            f"texture: pass {remedies.frames} if it is a fixed pattern or frames were averaged"
        )
    model = film_noise(film, model)
    planes = of_frame(model, 0) if len(film.shape) == 4 else model
    checked = vetted(planes, film.sample, remedies, outliers=outliers, stripes=stripes)
    return model if checked is planes else film_noise(film, checked)


def denoise_film(film: Film, treatment: Treatment, tiling: Tiling | None, progress: bool) -> Any:
    """With a `tiling`, each frame is on its own."""
    if treatment.strength * treatment.model.sigma > 0:
        prior = treatment.prior._settled(partial(_typical_in_noise_units, film, treatment))
        treatment = replace(treatment, prior=prior)
    if tiling is not None:
        return film.map_frames(partial(_alone, treatment, tiling), "denoise", progress)
    windows = _WINDOWS[len(film.frame_shape)]
    return film.map(_Together(treatment), windows, "denoise", progress)


def _typical_in_noise_units(film: Film, treatment: Treatment) -> Array:
    image, index = film.typical()
    return in_noise_units(image.sample, of_frame(treatment.model, index), treatment.strength)


def _alone(treatment: Treatment, tiling: Tiling, frame: Image, index: int) -> Array:
    return frame.map(replace(treatment, model=of_frame(treatment.model, index)), tiling, "denoise")


@dataclass(frozen=True)
class _Together:
    """The work on a window of frames."""

    treatment: Treatment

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
        together = replace(treatment, prior=FilmPrior(treatment.prior))
        result = together.denoised(np.stack(frames, axis=1), model)
        source = np.searchsorted(used, np.arange(len(is_new)), "right") - 1
        is_kept = np.stack(missing, axis=1)[:, source]
        is_kept[:, is_blank] = True
        return np.where(is_kept, stack, result[:, source])
