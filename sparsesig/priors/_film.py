"""A prior for frames, made into one for films."""

import numpy as np

from .._core.arrays import Array, Shape
from .._core.imaging.motion import shifted, shots_of
from .._patches.groups import Search
from ..noise._internal import with_noisy_pixels_calmed
from ._base import Gaps, Prior, Shrinkage
from ._film_groups import fits_film_patches, search_in_rounds
from ._grouped import LowRank, NonLocal
from ._low_rank_rounds import GroupShrinkage

_SAMPLED = 8000
_CLEARLY = 7.0  # four standard errors of the median of one difference


class FilmPrior(Prior):
    """For stacks of (channels, frames, *spatial). Each shot is steadied, and denoised apart."""

    def __init__(self, prior: Prior, calms_pixels: bool = False) -> None:
        self._prior, self._calms_pixels = prior, calms_pixels

    @property
    def _mixes_channels(self) -> bool:  # type: ignore[override]
        return self._prior._mixes_channels

    def _denoise(self, noisy: Array) -> Array:
        noisy = with_noisy_pixels_calmed(noisy) if self._calms_pixels else noisy
        grey = noisy[0] if self._mixes_channels else _brightness(noisy)
        shots = shots_of(grey, noise=1)
        return np.concatenate([self._steadied(noisy[:, s.frames], s.path) for s in shots], axis=1)

    def _steadied(self, noisy: Array, path: Array) -> Array:
        if noisy.shape[1] == 1:
            return self._prior._denoise(np.ascontiguousarray(noisy[:, 0]))[:, None]
        steady = shifted(noisy, -path)
        steady -= (flicker := _flicker(steady))
        return shifted(self._prior._denoise_film(steady) + flicker, path)

    def _in_units(self, origin: Array, unit: float) -> Prior:
        return FilmPrior(self._prior._in_units(origin[:, 0], unit), self._calms_pixels)


def in_steady_film(prior: Prior, shape: Shape) -> Prior | None:
    """For the rounds of a reconstruction, if `prior` can group patches across such frames."""
    is_grouped = type(prior) is LowRank or (type(prior) is NonLocal and prior.fast)
    return (
        _PairedPatches(type(prior) is NonLocal) if is_grouped and fits_film_patches(shape) else None
    )


class _PairedPatches(LowRank):
    def __init__(self, fast: bool) -> None:
        self._fast = fast

    def _in_rounds(self, shape: Shape, gaps: Gaps | None) -> Shrinkage:
        if fits_film_patches(shape[1:]):
            return _PairShrinkage(gaps, self._fast)
        return super()._in_rounds(shape, gaps)


class _PairShrinkage(GroupShrinkage):
    def _search(self, shape: Shape) -> Search:
        return search_in_rounds(shape[0], self._fast)


def _flicker(steady: Array) -> Array:
    """The offset of each frame, which is no reason to tell its patches from those of the next."""
    pixels = steady.reshape(*steady.shape[:2], -1)
    steps = np.median(np.diff(pixels[..., :: pixels.shape[2] // _SAMPLED + 1], axis=1), axis=2)
    # The median of so few noisy samples would add a flicker of its own.
    steps *= np.abs(steps) > _CLEARLY / min(pixels.shape[2], _SAMPLED // 2) ** 0.5
    offsets = np.cumsum(np.pad(steps, [(0, 0), (1, 0)]), axis=1)
    offsets -= offsets.mean(axis=1, keepdims=True)
    return offsets.reshape(*offsets.shape, *[1] * (steady.ndim - 2))


def _brightness(stack: Array) -> Array:
    """With unit noise."""
    return stack.sum(axis=0) / len(stack) ** 0.5
