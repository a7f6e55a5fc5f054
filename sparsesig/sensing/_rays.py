"""Where the rays of a tomographic scan lie, and what rays between them would have measured.

The constants are judgements, made with the data of ``examples/benchmarks/instruments.py`` in view.
"""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Array

_WIDEST_GAP = 2.5  # times the usual step between views; a wider one is a wedge that was not seen


class Geometry(NamedTuple):
    """Lengths are in detector widths at the axis, which are also the pixels of the slice."""

    angles: Array  # in degrees
    detectors: int
    axis: float
    source_distance: float | None

    @property
    def reach(self) -> float:
        """From the axis to the detector's farther end."""
        return max(self.axis, self.detectors - 1 - self.axis) + 0.5

    def fan_angles(self, offsets: Array) -> Array:
        """Between the central ray and those at these distances from it, in degrees."""
        return np.degrees(np.arctan(offsets / (self.source_distance or np.inf)))


def usual_step(angles: Array, period: float = 360) -> float:
    """Between neighbouring views. Repeats and the one widest gap do not count."""
    ordered = np.sort(angles % period)
    gaps = np.sort(np.diff(ordered, append=ordered[0] + period))[: -1 if len(angles) > 1 else None]
    distinct = gaps[gaps > 1e-6]
    return float(np.quantile(distinct, 0.75)) if distinct.size else period


def view_widths(angles: Array) -> Array:
    """The share of a half turn, in radians, that each view of a parallel beam stands for."""
    order = np.argsort(angles % 180, kind="stable")
    ordered = angles[order] % 180
    gaps = np.diff(ordered, append=ordered[0] + 180)
    gaps[gaps.argmax()] = min(gaps.max(), _WIDEST_GAP * usual_step(angles, 180))
    widths = np.empty(len(angles))
    widths[order] = np.radians(gaps + np.roll(gaps, 1)) / 2
    return widths


def interpolated_rays(sinogram: Array, angles: Array, wanted: Array, places: Array) -> Array:
    """At the `wanted` angles and fractional detectors; NaN where nothing was measured nearby.

    At the ends of the scanned arc, the last two views are continued for a step and a half.
    """
    turns, views = np.unique(np.round(angles % 360, 6), return_index=True)
    turns = np.concatenate([turns - 360, turns, turns + 360, turns + 720])
    step, wanted = usual_step(angles), wanted % 360
    before = np.searchsorted(turns, wanted, "right") - 1
    behind, ahead = wanted - turns[before], turns[before + 1] - wanted
    in_wedge = behind + ahead > _WIDEST_GAP * step
    before = before + in_wedge * np.where(behind < ahead, -1, 1)
    share = ((wanted - turns[before]) / (turns[before + 1] - turns[before])).clip(-1.5, 2.5)
    last = sinogram.shape[1] - 1
    left = np.clip(np.floor(places), 0, max(last - 1, 0)).astype(int)
    right, beyond = np.minimum(left + 1, last), np.clip(places - left, 0, 1)
    first, second = (
        (1 - beyond) * sinogram[rows, left] + beyond * sinogram[rows, right]
        for rows in (views[before % len(views)], views[(before + 1) % len(views)])
    )
    unseen = in_wedge & (np.minimum(behind, ahead) > 1.5 * step)
    unseen = unseen | (places < -0.5) | (places > last + 0.5)
    return np.where(unseen, np.nan, first + share * (second - first))


def without_gaps(sinograms: Array) -> Array:
    """NaN is bridged along the detector. A view without any value gets its slice's mean view."""
    gaps = np.isnan(sinograms)
    if not gaps.any():
        return sinograms
    filled, places = np.where(gaps, 0, sinograms), np.arange(sinograms.shape[-1])
    is_lost = np.asarray(gaps.all(axis=-1, keepdims=True))
    for view in zip(*np.nonzero(gaps.any(axis=-1) & ~is_lost[..., 0]), strict=True):
        known = ~gaps[view]
        filled[view] = np.interp(places, places[known], sinograms[view][known])
    counts = np.maximum(np.sum(~is_lost, axis=-2, keepdims=True), 1).astype(filled.dtype)
    return np.where(is_lost, filled.sum(axis=-2, keepdims=True) / counts, filled)


def is_truncated(sinogram: Array) -> bool:
    """Whether the object's shadow reaches past an end of the detector in some views."""
    width = max(min(3, sinogram.shape[1] // 8), 1)
    ends = np.array([sinogram[:, :width].mean(axis=1), sinogram[:, -width:].mean(axis=1)])
    scatter = np.median(np.abs(np.diff(ends))) if len(sinogram) > 1 else 0
    return bool(np.quantile(ends, 0.9, axis=1).max() > 0.02 * sinogram.max() + 2 * scatter)


def disc(size: int, radius: float) -> Array:
    offsets = np.arange(size) - (size - 1) / 2
    return np.hypot(offsets[:, None], offsets) <= radius
