"""A bounded sample of small blocks of one channel, in the DCT."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from .._core.arrays import Array, Shape
from .._core.gaps import fill_smoothly
from ._model import BLOCK, NO_LIMITS

MOST_BLOCKS = 12_000
_ENOUGH_BLOCKS = 2500
_BATCH = 32


class Blocks(NamedTuple):
    """Arrays with a row for each block, on a grid that depends on the shape alone."""

    shape: Shape
    coefficients: Array
    means: Array
    usable: Array  # known, and not at or beside a constant patch
    varied: Array  # known, and not constant
    clipped: Array  # the share of its samples that are at a limit
    centres: list[Array]  # along each axis of the grid
    overlap: float  # how many blocks cover a sample


class Frequencies(NamedTuple):
    """Of each coefficient of a block."""

    radii: Array  # the distance from zero, with 1 for the highest frequency along an axis
    is_odd: Array  # a chequerboard, whose two colours have independent noise
    is_oblique: Array  # edges, ramps and stripes leak along the axes, but not here
    is_high: Array
    is_middle: Array


@cache
def frequencies_of(shape: Shape) -> Frequencies:
    indices = np.indices(shape).reshape(2, -1)
    radii, is_planar = np.hypot(*(indices.T / shape).T), shape[0] > 1
    from_axes = indices.min(axis=0) if is_planar else 2 * indices[1]
    is_high = (from_axes >= min(shape[1] // 4, 2)) & (radii >= (0.8 if is_planar else 0.5))
    is_middle = (from_axes >= 1) & (radii >= (0.4 if is_planar else 0.2)) & ~is_high
    return Frequencies(radii, indices.sum(axis=0) % 2 == 1, from_axes >= 1, is_high, is_middle)


def is_planar(shape: Shape) -> bool:
    return len(shape) > 1 and min(shape[-2:]) >= BLOCK


def sample_blocks(
    channel: Array,
    limits: tuple[float, float] = NO_LIMITS,
    most: int = MOST_BLOCKS,
    side: int = BLOCK,
) -> Blocks:
    """Squares in the last two axes, or else runs of half as many samples along the longest."""
    if is_planar(channel.shape):
        shape = (side, side)
    else:
        channel = np.moveaxis(channel, int(np.argmax(channel.shape)), -1)[..., None, :]
        shape = (1, min(side**2 // 2, max(channel.shape[-1] // 4, 4), channel.shape[-1]))
    windows = sliding_window_view(channel, shape, axis=(-2, -1))
    starts, stride = _grid(windows.shape[:-2], shape, most)
    pixels = windows[np.ix_(*starts)]
    beside_flat = _dilated(_has_flat_part(pixels), max(round(shape[1] / 2 / stride), 1)).ravel()
    pixels = pixels.reshape(-1, *shape).astype(float, copy=False)
    clipped = np.zeros(len(pixels))
    for limit in filter(math.isfinite, limits):
        clipped += np.mean(pixels == limit, axis=(1, 2))
    pixels, known = _completed(pixels)
    # Without its first sample, a block keeps its digits however large a pedestal it stands on.
    origins = pixels[:, 0, 0]
    pixels = (pixels - origins[:, None, None]).reshape(len(pixels), -1)
    transform, weights = _transform(shape)
    coefficients = products(pixels, transform)
    if known.min() < 1:
        coefficients /= np.sqrt(np.maximum(known, 0.1))[:, None]
    varied = (known > 0) & pixels.any(axis=1)
    means = origins + np.einsum("ij,j->i", pixels, weights)
    centres = [along + (n - 1) / 2 for along, n in zip(starts[-2:], shape, strict=True)]
    overlap = max(shape[1] / stride, 1) ** (1 + (shape[0] > 1))
    return Blocks(
        shape, coefficients, means, varied & ~beside_flat, varied, clipped, centres, overlap
    )


def products(rows: Array, matrix: Array) -> Array:
    """``rows @ matrix``, in batches too small to wake BLAS's threads, which would spin for long."""
    whole = len(rows) // _BATCH * _BATCH
    batched = rows[:whole].reshape(-1, _BATCH, rows.shape[1]) @ matrix
    return np.concatenate([batched.reshape(whole, matrix.shape[1]), rows[whole:] @ matrix])


@cache
def _transform(shape: Shape) -> tuple[Array, Array]:
    """The DCT of a flattened block, and the weights of its mean.

    High frequencies see little of a block's rim, so neither may the mean that sets their noise.
    """
    matrix = np.kron(*(fft.dct(np.eye(n), axis=0, norm="ortho") for n in shape))
    return matrix.T.copy(), np.mean(matrix[frequencies_of(shape).is_high] ** 2, axis=0)


def _grid(counts: Shape, shape: Shape, most: int) -> tuple[list[Array], float]:
    """Where blocks start along each axis, and their distance within a plane."""
    ndim, side = 1 + (shape[0] > 1), shape[1]
    # A stride just over a block drifts through every phase of a mosaic or of a JPEG's grid.
    enough = min(most, _ENOUGH_BLOCKS * (BLOCK / min(side, BLOCK)) ** 2)
    stride = float(np.clip((math.prod(counts) / enough) ** (1 / ndim), side / 4, side * 17 / 16))
    steps = [1.0] * (len(counts) - ndim) + [max(stride, 1)] * ndim
    while (
        math.prod(lengths := [math.ceil(n / s) for n, s in zip(counts, steps, strict=True)]) > most
    ):
        steps[int(np.argmax(lengths))] *= 1.21
    return [
        np.arange(0, n - 1e-6, s).astype(int) for n, s in zip(counts, steps, strict=True)
    ], steps[-1]


def _has_flat_part(pixels: Array) -> Array:
    """Blocks with a constant part: padding, saturation or a drawing."""
    rows, columns = pixels.shape[-2:]
    flat = np.zeros(pixels.shape[:-2], bool)
    height, width = min(rows, BLOCK // 2), BLOCK // 2 if rows > 1 else columns
    for top in range(0, rows, height):
        for left in range(0, columns, width):
            part = pixels[..., top : top + height, left : left + width]
            suspect = part[..., 0, 0] == part[..., -1, -1]
            candidates = part[suspect]
            flat[suspect] |= (candidates == candidates[:, :1, :1]).all(axis=(1, 2))
    return flat


def _dilated(marks: Array, reach: int) -> Array:
    for axis in (-2, -1) * reach:
        line = np.moveaxis(marks, axis, 0)
        line[1:] |= line[:-1].copy()
        line[:-1] |= line[1:].copy()
    return marks


def _completed(pixels: Array) -> tuple[Array, Array]:
    """Blocks without gaps, and the share of each that was known; 0 if it is not to be used.

    Gaps are filled only if they are so scattered that few blocks are whole.
    """
    gaps = np.isnan(pixels)
    if not gaps.any():
        return pixels, np.ones(len(pixels))
    known = 1 - gaps.mean(axis=(1, 2))
    if np.sum(known == 1) >= 0.2 * np.sum(known >= 0.5):
        return np.where(gaps, 0, pixels), 1.0 * (known == 1)
    known[known < 0.5] = 0
    gaps[known == 0], pixels = False, np.where((known == 0)[:, None, None], 0, pixels)
    # Side by side, with a missing rim so that none borrows much from the next.
    strip, holes = (np.pad(a, [(0, 0), (0, 0), (2, 2)], constant_values=1) for a in (pixels, gaps))
    strip, holes = (a.transpose(1, 0, 2).reshape(1, a.shape[1], -1) for a in (strip, holes))
    filled = fill_smoothly(strip, holes).reshape(pixels.shape[1], len(pixels), -1)
    return filled[..., 2:-2].transpose(1, 0, 2), known
