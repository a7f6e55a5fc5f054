"""Groups of similar patches from nearby frames of a steady film.

Patches that span frames match reliably under noise, and flat ones follow any motion. The passes
take turns with the two, so that each mends the other's errors.

The constants come from ``examples/benchmarks/films_tuning.py``.

References
----------
P. Arias and J.-M. Morel, "Video denoising via empirical Bayesian estimation of space-time
patches", Journal of Mathematical Imaging and Vision 60, 2018.
"""

from dataclasses import replace
from typing import NamedTuple

from .._core.arrays import Array, Shape
from .._patches.filters import low_rank_noise, steepening, thresholded_noise
from .._patches.groups import Groups, Search
from ._faint_texture import faint_texture


class _Pass(NamedTuple):
    search: Search
    phase: int
    blend: float  # the share of the noise that is put back into what is filtered
    pilot: float  # and into what gives the basis
    threshold: float


_HARD_THRESHOLD = 2.5
_GUIDES = 3
_SMALLEST_FRAME = 16

_CUBES = Search((4, 4, 4), (3, 3, 3), (7, 4, 4), 16, locality=0.15)
_SQUARES = Search((1, 8, 8), (1, 4, 4), (4, 6, 8), 16, locality=0.15)
_PASSES = (
    _Pass(Search((2, 7, 7), (2, 4, 4), (8, 7, 8), 32, 0.04, taper=2.5), 2, 0.8, 0.15, 0.28),
    _Pass(Search((1, 7, 7), (1, 4, 4), (8, 7, 8), 48, 0.04, taper=2.5), 1, 0.85, 0.05, 0.19),
)


def fits_film_patches(shape: Shape) -> bool:
    """For the frames and the spatial axes."""
    return len(shape) == 3 and shape[0] > 1 and min(shape[1:]) >= _SMALLEST_FRAME


def grouped_in_time(noisy: Array) -> Array:
    """For (channels, frames, rows, columns) with unit noise."""
    frames = noisy.shape[1]
    firsts = [_SQUARES, _CUBES] if frames >= 2 * _CUBES.patch[0] - 2 else [_SQUARES]
    noise = sum(
        thresholded_noise(Groups(noisy[:1], _within(search, frames)), noisy, _HARD_THRESHOLD)
        for search in firsts
    )
    estimate = noisy - noise / len(firsts)
    for shrinkage in _PASSES:
        estimate = _refined(noisy, estimate, shrinkage)
    return estimate + faint_texture(noisy - estimate)


def _refined(noisy: Array, estimate: Array, shrinkage: _Pass) -> Array:
    """Shrink each group in the basis that `estimate` suggests."""
    search = _within(shrinkage.search, noisy.shape[1])
    groups, noise = Groups(estimate[:_GUIDES], search, phase=shrinkage.phase), noisy - estimate
    blend, pilot = estimate + shrinkage.blend * noise, estimate + shrinkage.pilot * noise
    return blend - low_rank_noise(groups, blend, pilot, shrinkage.threshold, steepening(1.8))


def _within(search: Search, frames: int) -> Search:
    """A short film has fewer frames to search, so each is searched more widely."""
    reach = min(frames - search.patch[0], search.radius[0])
    if 2 * reach >= search.radius[0]:
        return replace(search, radius=(reach, *search.radius[1:]))
    return replace(search, radius=(reach, 12, 12))
