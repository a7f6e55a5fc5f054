"""Channels that predict each other fill each other's gaps.

The constants are judgements, made on the simulations of ``examples/benchmarks/separation.py``.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from .._core.arrays import Array
from .._core.imaging.gaps import has_hole
from .._core.imaging.samples import spread

# By the number of axes.
_NARROWEST = 128, 8, 6  # gap; a channel's own neighbours fill narrower ones as well
_REACHES = (0, 4, 16, 32, 64), (0, 1), (0,)  # of the filters that are tried
_CONTEXT = 1024, 24, 8
_MOST_HELPERS, _MOST_SAMPLES = 3, 4096
_MOST_LEFT = 0.8  # of a channel's variance, by a prediction that is worth using


def filled_from_other_channels(
    stack: Array, filled: Array, fill: Callable[[Array], Array]
) -> Array:
    """Improve `filled`, a fill of the NaN in `stack`, where another channel is known.

    There the gap is a filter of the others, fitted around it, plus a `fill` of what that misses.
    """
    missing, ndim = np.isnan(stack), stack.ndim - 1
    alone, side = missing & ~missing.all(axis=0), _NARROWEST[ndim - 1]
    if not alone.any():
        return filled
    better = filled.copy()
    for channel in range(len(stack)):
        if not has_hole(alone[channel], (side + 1) // 2):
            continue
        gaps = ndimage.grey_opening(alone[channel], side)
        # Gaps that lie close together share a filter.
        labels = ndimage.label(ndimage.maximum_filter(gaps, _CONTEXT[ndim - 1] // 8 + 1))[0]
        for number, span in enumerate(ndimage.find_objects(labels), 1):
            box = tuple(
                slice(max(s.start - _CONTEXT[ndim - 1], 0), s.stop + _CONTEXT[ndim - 1])
                for s in span
            )
            gap = gaps[box] & (labels[box] == number)
            found = _prediction(filled[:, *box], missing[:, *box], channel, gap)
            if found is not None:
                prediction, unknown = found
                rest = np.where(unknown, np.nan, filled[channel][box] - prediction)
                prediction += fill(rest[None].astype(stack.dtype))[0]
                better[channel][box][gap] = prediction[gap]
    return better


def _prediction(
    filled: Array, missing: Array, channel: int, gap: Array
) -> tuple[Array, Array] | None:
    """The best filter's output, if it holds on samples it has not seen, and where it is unsure."""
    ndim = gap.ndim
    known = np.flatnonzero(missing[:, gap].mean(axis=1) < 0.1)
    values = filled.astype(float) - filled.mean(axis=tuple(range(1, ndim + 1)), keepdims=True)
    # In a picture any fill finds the broad shading, so a helper is judged by its detail.
    steps = (np.diff(values, axis=a, prepend=values.take([0], a)) for a in range(1, ndim + 1))
    detail: Any = values if ndim == 1 else sum(steps)
    seen = detail[:, ~missing[channel]]
    likeness = abs(seen[known] @ seen[channel]) / (np.linalg.norm(seen[known], axis=1) + 1e-300)
    helpers = known[np.argsort(-likeness, kind="stable")[:_MOST_HELPERS]]
    unknown = missing[channel] | missing[helpers].any(axis=0)
    usable = np.flatnonzero(~ndimage.maximum_filter(unknown, 3))
    places = np.unravel_index(usable[spread(len(usable), _MOST_SAMPLES)], gap.shape)
    target, best = detail[channel][places], None
    least = _MOST_LEFT * target @ target
    is_trial = np.arange(len(target)) * 8 // max(len(target), 1) % 2 == 0
    for reach in _REACHES[ndim - 1]:
        if not 0 < 8 * len(helpers) * (2 * reach + 1) ** ndim <= len(target):
            break
        columns = _neighbours(detail[helpers], reach)[places].reshape(len(target), -1)
        left = sum(
            np.sum((columns[~half] @ _taps(columns[half], target[half]) - target[~half]) ** 2)
            for half in (is_trial, ~is_trial)
        )
        if left < least:
            least, best = left, (reach, _taps(columns, target))
    if best is None:
        return None
    windows = _neighbours(values[helpers], best[0])
    taps = best[1].reshape(windows.shape[ndim:])
    axes = "cijk"[: taps.ndim]
    return np.einsum(f"...{axes},{axes}", windows, taps), unknown


def _neighbours(stack: Array, reach: int) -> Array:
    """A view of (*spatial, channels, *window)."""
    ndim = stack.ndim - 1
    padded = np.pad(stack, [(0, 0)] + [(reach, reach)] * ndim, "edge")
    windows = sliding_window_view(padded, [2 * reach + 1] * ndim, tuple(range(1, ndim + 1)))
    return np.moveaxis(windows, 0, ndim)


def _taps(columns: Array, target: Array) -> Array:
    gram = columns.T @ columns
    ridge = 1e-6 * gram.diagonal().mean() or 1.0
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), columns.T @ target)
