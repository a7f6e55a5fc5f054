"""The group filters, applied to whole images. Each returns the noise that it finds."""

import math
from functools import cache

import numpy as np
import pywt
from scipy import fft

from .._core.arrays import Array, Shape
from .groups import Groups
from .lowrank_filter import filter_low_rank
from .transform_filter import filter_in_transform


def thresholded_noise(groups: Groups, noisy: Array, threshold: float) -> Array:
    """What lies below `threshold` in a fixed transform of each group."""
    # A wavelet makes other errors than the later passes do, so they correct more of them.
    transform = _patch_transform(groups.search.patch, wavelet=groups.search.group_size > 1)
    return groups.noise(filter_in_transform, noisy, None, *transform, threshold**2)


def wiener_noise(groups: Groups, noisy: Array, pilot: Array) -> Array:
    """What a Wiener filter in the DCT removes, taking the signal's power from `pilot`."""
    transform = _patch_transform(groups.search.patch, wavelet=False)
    return groups.noise(filter_in_transform, noisy, pilot, *transform, 1.0)


def low_rank_noise(
    groups: Groups, noisy: Array, pilot: Array | None, threshold: float, curve: Array
) -> Array:
    """What lies along the weak singular vectors of each group of `pilot`, or else of `noisy`.

    Half is removed where the squared singular value is `threshold` times the largest that unit
    noise gives.
    """
    edge = (math.sqrt(math.prod(groups.search.patch)) + math.sqrt(groups.search.group_size)) ** 2
    return groups.noise(filter_low_rank, noisy, pilot, threshold * edge, curve)


def steepening(*slopes: float) -> Array:
    """Cubics that keep 0, 1/2 and 1 in place, and multiply the slope at 1/2 by each of `slopes`."""
    return np.array([(3 - 2 * s, 6 * (s - 1)) for s in slopes], np.float32).reshape(-1, 2)


@cache
def _patch_transform(patch: Shape, wavelet: bool) -> tuple[Array, Array, Array]:
    """The stages' matrices, their inverses and their strides, for an 8x8 or 4x4x4 patch."""
    if patch == (4, 4, 4):
        cosines, pair = fft.dct(np.eye(4), axis=0, norm="ortho"), np.eye(2)
        stages = [np.kron(pair, cosines), np.kron(pair, cosines), np.kron(cosines, pair)]
        strides = [1, 4, 8]
    else:
        matrix = _wavelet_matrix() if wavelet else fft.dct(np.eye(8), axis=0, norm="ortho")
        stages, strides = [matrix, matrix], [1, 8]
    forward, inverse = (np.array(m, "f4").reshape(-1, 64) for m in (stages, np.linalg.inv(stages)))
    return forward, inverse, np.array(strides)


def _wavelet_matrix() -> Array:
    low = np.eye(8)
    bands: list[Array] = []
    while len(low) > 1:
        low, high = pywt.dwt(low, "bior1.5", "periodization", axis=0)
        bands.insert(0, high)
    matrix = np.concatenate([low, *bands])
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
