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
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, Shape
from .._patches.filters import low_rank_noise, steepening, thresholded_noise
from .._patches.groups import Groups, Search
from ._faint_texture import faint_flashes, faint_texture


class _Pass(NamedTuple):
    search: Search
    phase: int
    blend: float  # the share of the noise that is put back into what is filtered
    pilot: float  # and into what gives the basis
    threshold: float

    def searching(self, **changes: Any) -> "_Pass":
        return self._replace(search=replace(self.search, **changes))


class Plan(NamedTuple):
    """The first estimate is the mean of what a fixed transform gives for cubes and for squares."""

    cubes: Search
    squares: Search
    passes: tuple[_Pass, ...]


_HARD_THRESHOLD = 2.5
_GUIDES = 3
_RIPPLE, _RIPPLE_SIDE = 0.006, 9  # a power, over the noise's; and the pixels it is averaged over
_BOXES = (3, 3, 3), (7, 7, 7), (7, 13, 13)
_SMALLEST_FRAME = 16
_FEWEST_FOR_CUBES = 6  # frames

_PAIRS = _Pass(Search((2, 7, 7), (2, 4, 4), (8, 7, 8), 32, 0.04, taper=2.5), 2, 0.75, 0.15, 0.28)
_SINGLES = _Pass(Search((1, 7, 7), (1, 4, 4), (8, 7, 8), 48, 0.04, taper=2.5), 1, 0.8, 0.05, 0.19)

THOROUGH = Plan(
    Search((4, 4, 4), (3, 3, 3), (7, 4, 4), 16, locality=0.15),
    Search((1, 8, 8), (1, 4, 4), (4, 6, 8), 16, locality=0.15),
    (_PAIRS, _SINGLES),
)
USUAL = Plan(
    replace(THOROUGH.cubes, radius=(5, 3, 4), group_size=8),
    replace(THOROUGH.squares, step=(1, 8, 8), radius=(3, 5, 8)),
    (_PAIRS.searching(step=(2, 6, 6)), _SINGLES.searching(step=(1, 6, 6))),
)
FAST = USUAL._replace(passes=(_PAIRS.searching(step=(2, 6, 6), radius=(6, 5, 4), group_size=24),))


def fits_film_patches(shape: Shape) -> bool:
    """For the frames and the spatial axes."""
    return len(shape) == 3 and shape[0] > 1 and min(shape[1:]) >= _SMALLEST_FRAME


def grouped_in_time(noisy: Array, plan: Plan) -> Array:
    """For (channels, frames, rows, columns) with unit noise."""
    frames = noisy.shape[1]
    firsts = [plan.squares, plan.cubes] if frames >= _FEWEST_FOR_CUBES else [THOROUGH.squares]
    noise = sum(
        thresholded_noise(Groups(noisy[:1], _within(search, frames)), noisy, _HARD_THRESHOLD)
        for search in firsts
    )
    estimate = noisy - noise / len(firsts)
    for shrinkage in plan.passes:
        estimate = _refined(noisy, estimate, shrinkage)
    estimate = _without_ripples(estimate)
    estimate += faint_flashes(noisy - estimate)
    return estimate + faint_texture(noisy - estimate)


def search_in_rounds(frames: int, fast: bool) -> Search:
    """For gaps, into which a patch carries what its other frame holds."""
    search = Search((2, 7, 7), (2, 4, 4), (4, 8, 8), 32, locality=0.05, taper=2.5)
    return _within(replace(search, step=(2, 6, 6), group_size=16) if fast else search, frames)


def _refined(noisy: Array, estimate: Array, shrinkage: _Pass) -> Array:
    """Shrink each group in the basis that `estimate` suggests."""
    search = _within(shrinkage.search, noisy.shape[1])
    groups, noise = Groups(estimate[:_GUIDES], search, phase=shrinkage.phase), noisy - estimate
    blend, pilot = estimate + shrinkage.blend * noise, estimate + shrinkage.pilot * noise
    return blend - low_rank_noise(groups, blend, pilot, shrinkage.threshold, steepening(1.8))


def _without_ripples(estimate: Array) -> Array:
    """Smooth it where all its detail is as weak as the noise that groups leave.

    In a flat region, some of the many candidates match a patch's noise, and so confirm it.
    """
    from scipy.ndimage import uniform_filter

    for box in _BOXES:
        detail = estimate - uniform_filter(estimate, (1, *box))
        power = uniform_filter(np.minimum(detail**2, 1), _RIPPLE_SIDE, axes=(2, 3))
        estimate = estimate - detail / (1 + (power / _RIPPLE) ** 2)
    return estimate


def _within(search: Search, frames: int) -> Search:
    """A short film has fewer frames to search, so each is searched more widely."""
    reach = min(frames - search.patch[0], search.radius[0])
    if 2 * reach >= search.radius[0]:
        return replace(search, radius=(reach, *search.radius[1:]))
    return replace(search, radius=(reach, 12, 12))
