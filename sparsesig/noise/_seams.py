"""Measure a JPEG's error by the steps between its blocks.

Compression removes the highest frequencies, in which white noise is measured, and leaves its error
in the middle ones, which deblurring amplifies.

The thresholds are judgements, tried on ``examples/benchmarks/robustness.py`` and on real captures.
"""

import math

import numpy as np

from .._core.arrays import Array
from ._model import BLOCK

_MOST_SIDE = 1024
_FEWEST_BLOCKS = 6
_MOST_SHARE = 0.15  # of the image's variance; larger steps are a test chart


def seam_variance(channel: Array) -> float:
    """The variance of the error at the edges of 8x8 blocks, or 0 if they do not show."""
    if channel.ndim < 2 or min(channel.shape[-2:]) < _FEWEST_BLOCKS * BLOCK:
        return 0.0
    plane = channel[tuple(n // 2 for n in channel.shape[:-2])]
    middle = (slice(max((n - _MOST_SIDE) // 2, 0), (n + _MOST_SIDE) // 2) for n in plane.shape)
    plane = plane[*middle].astype(float)
    variance, fine = (min(_step_variance(p, order) for p in (plane, plane.T)) for order in (3, 5))
    # The edges of a regular scene are blurred, so they fade in differences of a higher order.
    is_sharp = variance > 0 and fine > 0.9 * variance
    return variance if is_sharp and variance < _MOST_SHARE * np.nanvar(plane) else 0.0


def _step_variance(plane: Array, order: int) -> float:
    """By how much one row in eight stands out in differences that are blind to smooth shading."""
    squares = np.diff(plane, order, axis=0) ** 2
    known = np.isfinite(squares)
    rows = np.where(known, squares, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    phases = np.median(rows[: len(rows) // BLOCK * BLOCK].reshape(-1, BLOCK), axis=0)
    peak, level = phases.max(), np.median(phases)
    chance = max(0.15, 15 * math.sqrt(BLOCK / max(known.sum(), 1)))
    gain = 2 * math.comb(order - 1, order // 2) ** 2
    return float(peak - level) / gain if peak > (1 + chance * 3 / order) * level else 0.0
