"""Orthonormal bases of length 8, each as a fast transform of eight vectors.

Kernels name one by an integer code. The first vector of each is constant.
"""

from typing import Any

import numpy as np
from scipy import fft

from .._core.arrays import Array, Shape
from .._core.jit import inlined
from .._core.simd_rows import Rows, linear_map

# The last two are the DCTs of a 2x4 and of a 4x2 array.
HAAR, COSINES, TWO_BY_FOUR, FOUR_BY_TWO = range(4)


def bases_for(patch: Shape, wavelet: bool) -> tuple[int, int]:
    """For a patch of 64 pixels as eight vectors: from one vector to the next, and along each."""
    whole = HAAR if wavelet else COSINES
    planes, _, columns = patch
    down = {1: whole, 2: TWO_BY_FOUR, 4: FOUR_BY_TWO, 8: whole}[planes]
    return down, whole if columns == 8 else TWO_BY_FOUR


def _cosines(size: int) -> Array:
    return fft.dct(np.eye(size), axis=0, norm="ortho")


def _butterflies(*pairs: tuple[int, int]) -> Array:
    """Replaces each pair of entries by their sum and their difference."""
    matrix = np.eye(8)
    for pair in pairs:
        matrix[np.ix_(pair, pair)] = [[1, 1], [1, -1]]
    return matrix


def _fast_pair(basis: Array | None, *stages: Array) -> tuple[Any, Any]:
    """Analysis and synthesis, by `stages` and what then remains to be done of `basis`."""
    product = np.linalg.multi_dot([*stages[::-1], np.eye(8)])
    if basis is None:  # the stages are all, but for their scale
        basis = product / np.linalg.norm(product, axis=1, keepdims=True)
    stages = (*stages, basis @ np.linalg.inv(product))
    return linear_map(*stages), linear_map(*(stage.T for stage in stages[::-1]))


_NEIGHBOURS = _butterflies((0, 1), (2, 3), (4, 5), (6, 7))
_MIRRORED = _butterflies((0, 7), (1, 6), (2, 5), (3, 4))
_haar, _from_haar = _fast_pair(
    None, _NEIGHBOURS, _butterflies((0, 2), (4, 6)), _butterflies((0, 4))
)
_dct, _from_dct = _fast_pair(_cosines(8), _MIRRORED, _butterflies((0, 3), (1, 2)))
_wide, _from_wide = _fast_pair(
    np.kron(_cosines(2), _cosines(4)), _MIRRORED, _butterflies((0, 3), (1, 2), (7, 4), (6, 5))
)
_tall, _from_tall = _fast_pair(
    np.kron(_cosines(4), _cosines(2)), _NEIGHBOURS, _butterflies((0, 6), (2, 4), (1, 7), (3, 5))
)


@inlined
def analysed(rows: Rows, basis: int) -> Rows:
    if basis <= COSINES:
        return _haar(rows) if basis == HAAR else _dct(rows)
    return _wide(rows) if basis == TWO_BY_FOUR else _tall(rows)


@inlined
def synthesised(rows: Rows, basis: int) -> Rows:
    if basis <= COSINES:
        return _from_haar(rows) if basis == HAAR else _from_dct(rows)
    return _from_wide(rows) if basis == TWO_BY_FOUR else _from_tall(rows)
