"""Any prior on a steady film: it is given means of ever fewer frames, and their differences.

This is a Haar transform along time, whose bands the prior shrinks. A mean of n frames has 1/n of
the noise's variance, so what stands still gains that much. Motion would leave ghosts in the bands,
so where two halves differ, each half's own estimate takes over, down to single frames.
"""

import math
from collections.abc import Callable

import numpy as np

from .._core.arrays import Array

# From ``examples/benchmarks/films_tuning.py``.
_CHANGE = 0.7  # the power of a difference, over its noise's, at which both estimates weigh alike
_NEIGHBOURHOOD = 1.5  # pixels


def pooled_in_time(shrink: Callable[[Array, float], Array], noisy: Array) -> Array:
    """For (channels, frames, *spatial) with unit noise. It takes three shrinkages a frame."""
    from scipy.ndimage import gaussian_filter

    result = np.empty_like(noisy)
    widths = (0, *[_NEIGHBOURHOOD] * (noisy.ndim - 2))

    def split(start: int, stop: int, estimate: Array) -> None:
        """`estimate` is of the mean of these frames."""
        if stop - start == 1:
            result[:, start] = estimate
            return
        middle = (start + stop) // 2
        early, late = noisy[:, start:middle].mean(axis=1), noisy[:, middle:stop].mean(axis=1)
        n_early, n_late = middle - start, stop - middle
        share, level = n_early / (stop - start), math.sqrt(1 / n_early + 1 / n_late)
        difference = shrink(early - late, level)
        early, late = shrink(early, n_early**-0.5), shrink(late, n_late**-0.5)
        change = gaussian_filter((difference / level) ** 2, widths, truncate=3)
        apart = change / (change + _CHANGE)
        difference = difference + apart * (early - late - difference)
        estimate = estimate + apart * (share * early + (1 - share) * late - estimate)
        split(start, middle, estimate + (1 - share) * difference)
        split(middle, stop, estimate - share * difference)

    split(0, noisy.shape[1], shrink(noisy.mean(axis=1), noisy.shape[1] ** -0.5))
    return result
