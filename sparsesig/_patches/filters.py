"""The group filters, applied to whole images. Each returns the noise that it finds."""

import math

import numpy as np

from .._core.arrays import Array
from .bases import bases_for
from .groups import Groups
from .lowrank_filter import shrink_singular_values
from .transform_filter import shrink_in_transform


def thresholded_noise(groups: Groups, noisy: Array, threshold: float) -> Array:
    """What lies below `threshold` in a fixed transform of each group."""
    # A wavelet makes other errors than the later passes do, so they correct more of them.
    bases = bases_for(groups.search.patch, wavelet=groups.search.group_size > 1)
    return groups.noise(shrink_in_transform, noisy, None, bases, threshold**2)


def wiener_noise(groups: Groups, noisy: Array, pilot: Array) -> Array:
    """What a Wiener filter in the DCT removes, taking the signal's power from `pilot`."""
    bases = bases_for(groups.search.patch, wavelet=False)
    return groups.noise(shrink_in_transform, noisy, pilot, bases, 1.0)


def low_rank_noise(
    groups: Groups, noisy: Array, pilot: Array | None, threshold: float, curve: Array
) -> Array:
    """What lies along the weak singular vectors of each group of `pilot`, or else of `noisy`.

    Half is removed where the squared singular value is `threshold` times the largest that unit
    noise gives.
    """
    edge = (math.sqrt(math.prod(groups.search.patch)) + math.sqrt(groups.search.group_size)) ** 2
    return groups.noise(shrink_singular_values, noisy, pilot, threshold * edge, curve)


def steepening(*slopes: float) -> Array:
    """Cubics that keep 0, 1/2 and 1 in place, and multiply the slope at 1/2 by each of `slopes`."""
    return np.array([(3 - 2 * s, 6 * (s - 1)) for s in slopes], np.float32).reshape(-1, 2)
