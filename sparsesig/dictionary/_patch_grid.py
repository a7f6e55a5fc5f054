"""The patches of an image with its channels first, and atoms that fit them."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import fft

from .._core.arrays import Array, Shape
from .._core.threads import map_threads, worker_count
from ..operators._internal import add_patches, cut, flat_indices
from ._coder import BLOCK
from ._dictionary import Dictionary, overcomplete_dct

# From the corners of patches to an estimate of each, and its weight.
Estimator: TypeAlias = Callable[[Array], tuple[Array, Array]]

BATCH = 512
PATCHES_PER_ATOM = 8  # with fewer, atoms would memorise the damage, so the cosines stay
_BLOCKS_IN_HAND = 16  # for each worker
_MOST_GREY_ATOMS = 256


class PatchGrid:
    """Patches of `size`, each known by its corner: a flat index into the first channel."""

    def __init__(self, shape: Shape, size: Shape) -> None:
        self.shape, self.size, self.n_channels = shape, size, shape[0]
        self.positions = tuple(n - s + 1 for n, s in zip(shape[1:], size, strict=True))
        self.offsets = flat_indices(shape, [np.arange(n) for n in (shape[0], *size)]).ravel()

    def centred(self, image: Array, corners: Array) -> tuple[Array, Array]:
        """Patches as rows with zero mean in each channel, and the rows that were subtracted."""
        rows = cut(image, corners, self.offsets)
        n_pixels = math.prod(self.size)
        means = rows.reshape(-1, n_pixels) @ np.full(n_pixels, 1 / n_pixels, rows.dtype)
        means = means.repeat(n_pixels).reshape(rows.shape)
        rows -= means
        return rows, means

    def blend(self, corners: Array, estimate: Estimator, at: Array | slice) -> Array:
        """The weighted mean of the estimates that cover the flat indices `at`."""
        total, weight = (np.zeros(math.prod(self.shape), np.float32) for _ in range(2))

        def weighted(block: Array) -> tuple[Array, Array]:
            rows, trust = estimate(block)
            weights = trust.astype(np.float32).repeat(rows.shape[1])
            return rows * weights.reshape(rows.shape), weights.reshape(rows.shape)

        blocks = [corners[start : start + BLOCK] for start in range(0, corners.size, BLOCK)]
        in_hand = _BLOCKS_IN_HAND * worker_count()
        for first in range(0, len(blocks), in_hand):
            wave = blocks[first : first + in_hand]
            # Adding in order keeps the bits the same for any number of workers.
            for block, (rows, weights) in zip(wave, map_threads(weighted, wave), strict=True):
                add_patches(total, block, self.offsets, rows)
                add_patches(weight, block, self.offsets, weights)
        return total[at] / weight[at]

    def cosines(self) -> Array:
        """Atoms to start from: overcomplete for the channels' mean, complete for the rest."""
        n_pixels = math.prod(self.size)
        mixes = fft.dct(np.eye(self.n_channels), norm="ortho", axis=0)
        grey, colour = (
            overcomplete_dct(self.size, count).atoms.reshape(count, -1)[1:]
            for count in (min(4 * n_pixels, _MOST_GREY_ATOMS), n_pixels)
        )
        return np.vstack([np.kron(mixes[:1], grey), np.kron(mixes[1:], colour)], dtype=np.float32)

    def rows_of(self, dictionary: Dictionary) -> Array:
        """A dictionary's atoms in the form of `centred`, with unit norm and none constant."""
        atoms = dictionary.atoms.reshape(len(dictionary.atoms), -1, self.n_channels).astype(float)
        varying = (atoms - atoms.mean(axis=1, keepdims=True)).swapaxes(1, 2)
        norms = np.linalg.norm(varying, axis=(1, 2))
        kept = norms > 1e-5 * np.linalg.norm(atoms, axis=(1, 2))
        if not kept.any():
            raise ValueError("dictionary cannot describe any detail: all its atoms are constant")
        return (varying.reshape(len(atoms), -1)[kept] / norms[kept, None]).astype(np.float32)


def patch_size(shape: Shape, dictionary: Dictionary | None, n_pixels: int) -> Shape:
    """The dictionary's, or else as near to a cube of `n_pixels` as the image allows."""
    n_channels, *lengths = shape
    if dictionary is None:
        wanted = n_pixels / math.sqrt(n_channels)
        sizes = [tuple(min(side, n) for n in lengths) for side in range(2, n_pixels + 1)]
        return min(sizes, key=lambda size: abs(math.log(math.prod(size) / wanted)))
    size, rest = dictionary.patch_shape[: len(lengths)], dictionary.patch_shape[len(lengths) :]
    if len(size) < len(lengths) or len(rest) > 1:
        raise ValueError(
            f"dictionary has patch shape {dictionary.patch_shape}, but the data need patches with "
            f"{len(lengths)} axes, then one for any channels: learn it from operators.Patches"
        )
    if math.prod(rest) != n_channels:
        raise ValueError(
            f"dictionary has patch shape {dictionary.patch_shape}, which holds {math.prod(rest)} "
            f"channel(s), but the data have {n_channels}"
        )
    return size


def at_least_a_patch(image: Array, size: Shape) -> Array:
    """`image`, mirrored past its far edges where it is shorter than `size`."""
    lacking = [(0, max(0, s - n)) for n, s in zip(image.shape, (1, *size), strict=True)]
    return np.pad(image, lacking, "symmetric") if np.any(lacking) else np.ascontiguousarray(image)
