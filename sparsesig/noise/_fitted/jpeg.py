"""The step of a JPEG, read from its pixels: on the file's grid, coefficients lie on a lattice."""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._core.arrays import Array
from ..._core.imaging.samples import rounding_step, spread, thinned
from .._model import BLOCK
from .pictures import cosines

_LUMA = (0.299, 0.587, 0.114)
_LOWEST = [1, 8, 2, 9, 16]  # coefficients, which are the last to be rounded to zero
_MOST_BLOCKS = 600
_STEPS = np.arange(4, 256)  # finer lattices drown in the rounding of the pixels


def jpeg_step(channels: Array) -> float:
    """The mean step of the lowest frequencies, or 0, for the planes of grey or of R, G and B."""
    values = thinned(channels[0], 2048)
    unit = rounding_step(values)
    if min(channels.shape[-2:]) < 4 * BLOCK or unit == 0 or np.ptp(values) > 256.5 * unit:
        return 0.0
    # The few greys of a chart of squares make a lattice too, but they are not evenly spaced.
    greys = (np.unique(values) - values.min()) / unit
    if np.abs(greys - greys.round()).max() > 0.1 + len(greys) / 1000:
        return 0.0
    for phase in dict.fromkeys([(0, 0), _seam_phase(channels[len(channels) // 2], unit)]):
        steps = _steps(_coefficients(channels, phase) / unit)
        if len(steps) > 1 and steps.max() < 3 * steps.min():
            return float(steps.mean() * unit)
    return 0.0


def _coefficients(channels: Array, phase: tuple[int, int]) -> Array:
    """Of the brightness in a sample of the blocks that start at `phase`."""
    windows = sliding_window_view(channels, (BLOCK, BLOCK), axis=(-2, -1))
    windows = windows[..., phase[0] :: BLOCK, phase[1] :: BLOCK, :, :]
    counts = windows.shape[1:-2]
    chosen = np.unravel_index(spread(math.prod(counts), _MOST_BLOCKS), counts)
    blocks = np.array([own[chosen].reshape(-1, BLOCK**2) for own in windows], float)
    pixels = np.einsum("c,c...->...", _LUMA if len(channels) == 3 else (1.0,), blocks)
    # Clipping moves a block off the lattice.
    ends = np.fmin.reduce(blocks, None), np.fmax.reduce(blocks, None)
    clipped = np.sum((blocks == ends[0]) | (blocks == ends[1]), axis=(0, 2))
    pixels = pixels[(clipped <= np.quantile(clipped, 0.2)) & ~np.isnan(pixels).any(axis=1)]
    return (pixels - pixels[:, :1]) @ cosines(BLOCK)[:, _LOWEST]


def _seam_phase(planes: Array, unit: float) -> tuple[int, int]:
    """Where a cropped JPEG's blocks would start: at the largest steps between rows and columns."""
    plane = planes[len(planes) // 2, :256, :256] / unit
    phases = []
    for lines in plane, plane.T:
        jumps = np.nan_to_num(np.sqrt(np.abs(np.diff(lines, 3, axis=0)))).mean(axis=1)
        by_phase = jumps[: len(jumps) // BLOCK * BLOCK].reshape(-1, BLOCK).mean(axis=0)
        phases.append(int(by_phase.argmax() + 2) % BLOCK)
    return phases[0], phases[1]


def _steps(coefficients: Array) -> Array:
    """For each column that has one, the step of which most of its values are multiples."""
    sizes = np.minimum(np.abs(coefficients).round(), 511).astype(int).T
    counts = np.array([np.bincount(column, minlength=512) for column in sizes], np.float32)
    counts[:, :3] = 0
    totals = np.maximum(counts.sum(axis=1), 1)
    scores = counts @ _lattices() / totals[:, None]
    best = scores.max(axis=1)
    # The divisors of a step fit nearly as well, so the largest good one is taken.
    largest = np.argmax(scores[:, ::-1] >= 0.9 * best[:, None], axis=1)
    return _STEPS[::-1][largest][best > np.maximum(0.45, 2.2 / np.sqrt(totals))]


@cache
def _lattices() -> Array:
    """How well each size fits each step: 1 on its multiples, and 0 on average."""
    sizes = np.arange(512)[:, None]
    misses = np.abs((sizes + _STEPS // 2) % _STEPS - _STEPS // 2)
    fits = np.where(sizes > _STEPS / 2, (misses == 0) + 0.5 * (misses == 1), 0)
    return ((fits - 2 / _STEPS) / (1 - 2 / _STEPS)).astype(np.float32)
