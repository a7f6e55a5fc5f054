"""The least penalty for opaque atoms, from the noise and clutter in a sample of the image.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

import logging
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from .._core.arrays import Array
from .._core.threads import map_threads
from ._coding import THRESHOLD, Coder, rendered
from ._merging import overlapping
from ._scene import Patch, Scene, white_noise

_logger = logging.getLogger(__name__)

_FALSE_ALARMS = 0.1  # expected in a whole image of Gaussian noise, at most
_SAMPLE_ACTIVATIONS = 2**24
_SAMPLE_PIXELS = 2**19
_FIRST_SHARE = 1 / 3  # the first threshold, over the strongest response
_LEAST_SHARE = 1e-3
ROUNDING_MARGIN = 30
MOST_ROUNDS = 6
SETTLED = 0.1
TRIAL_GAP = 0.1  # the duality gap of a trial, which moves the threshold by a few percent at most
_FEWEST_CLEAR = 10  # objects
_MOST_DOUBTFUL = 0.25  # for each one found; noise and textures give 0.4 or more


class _Trial(NamedTuple):
    """The responses that the objects above a threshold leave, and a count of those objects."""

    peak: float
    energy: float
    n_found: int
    n_doubtful: int

    @property
    def is_clear(self) -> bool:
        """Clutter would give objects that just miss the threshold, or that overlap."""
        return self.n_found >= _FEWEST_CLEAR and self.n_doubtful <= _MOST_DOUBTFUL * self.n_found


def sample_of(scene: Scene, coder: Coder) -> list[Patch]:
    most_pixels = min(_SAMPLE_ACTIVATIONS // len(coder.atoms), _SAMPLE_PIXELS)
    return scene.sample(most_pixels, tuple(2 * n for n in coder.bank.size))


def false_alarm_deviations(n_trials: int) -> float:
    """How many standard deviations Gaussian noise rarely passes in so many trials."""
    return float(-special.ndtri(_FALSE_ALARMS / n_trials))


def estimate_lam(coder: Coder, sample: list[Patch], deviations: float) -> float:
    """Put the threshold where noise, as strong as what the objects leave, would rarely reach.

    The objects depend on the threshold in turn, so the two are found by iteration. It starts low,
    or else a crowd of objects would pass for clutter.
    """
    if not sample:
        return 1.0  # nothing varies, so any value finds nothing
    foregrounds = [coder.foreground(patch.values) for patch in sample]
    unit = max(float(np.abs(foreground).max()) for foreground in foregrounds) or 1.0
    count = len(coder.atoms) * sum(np.count_nonzero(patch.searched) for patch in sample)

    def trial(threshold: float) -> _Trial:
        def measure(index: int) -> _Trial:
            return _trial(coder, foregrounds[index] / unit, sample[index].searched, threshold)

        peaks, *sums = zip(*map_threads(measure, range(len(sample))), strict=True)
        return _Trial(max(peaks), *map(sum, sums))

    def above_clutter(left: _Trial) -> float:
        return deviations * math.sqrt(left.energy / count)

    everything = trial(math.inf)
    rounding = ROUNDING_MARGIN * max(patch.rounding for patch in sample)
    noise = deviations * max(coder.noise_gain * white_noise(sample), rounding) / unit
    floor = max(noise, _LEAST_SHARE * everything.peak)
    threshold = max(min(_FIRST_SHARE * everything.peak, above_clutter(everything)), floor)
    for _ in range(MOST_ROUNDS):
        previous, left = threshold, trial(threshold)
        threshold = max(above_clutter(left), floor)
        if left.is_clear:  # what is left is the objects' misfit, which raises no false alarms
            threshold = min(threshold, previous)
        if abs(threshold - previous) <= SETTLED * previous:
            break
    lam = float(unit * threshold / THRESHOLD)
    _logger.info("chose lam=%.4g, of which noise accounts for %.4g", lam, unit * noise / THRESHOLD)
    if threshold > 2 * floor:
        _logger.info("clutter and misfit set lam: lower it if objects are missed")
    return lam


def _trial(coder: Coder, foreground: Array, searched: Array, threshold: float) -> _Trial:
    A, n_found, n_doubtful = coder.operator(foreground.shape), 0, 0
    if threshold < math.inf:
        objects = coder.code(foreground, threshold / THRESHOLD, tol=TRIAL_GAP).objects
        found = objects.strengths >= threshold
        foreground = foreground - rendered(A, *objects.take(found))
        positions, outlines = objects.positions, coder.atoms._outlines[objects.atom_indices]
        counted = searched[*np.rint(positions).astype(int).T]
        n_found = int(np.sum(counted & found))
        n_doubtful = int(np.sum(counted & (~found | overlapping(positions, outlines))))
    maps = A._adjoint(foreground.astype(np.float32))
    energy = np.einsum("k...,k...->...", maps, maps)[searched].sum(dtype=float)
    return _Trial(float(maps.max(axis=0)[searched].max()), float(energy), n_found, n_doubtful)
