"""Lone pixels: those that neither the noise, nor a blur, nor the detail around them explains.

The thresholds are judgements, tried on ``examples/benchmarks/robustness.py`` and on real captures.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array
from ._windows import windows_at

_LEAST_HEIGHT = 6.0  # in noise levels; Gaussian noise gets there once in a billion samples
# Of a peak's height, what its neighbours get from a Gaussian blur of 0.42 pixels.
_LEAST_SHOULDER = 0.13
# Times the height of the detail nearby.
_CERTAIN, _PROBABLE, _PROMINENT, _LIKELY = 6.0, 4.0, 2.5, 1.3
_MANY = 8
_SOFT = 1.5  # a ridge up to so many times its shoulders is soft, as a star is
# By the number of axes: how far detail is sought, and how many samples it takes to be detail.
_CONTEXT = {1: ((25,), 4), 2: ((8, 8), 6), 3: ((3, 6, 6), 6)}
_AT_ONCE = 4096


class _Peaks(NamedTuple):
    """Samples that neither the noise nor a blur explains."""

    places: Array  # a row of coordinates for each
    backgrounds: Array
    heights: Array
    prominences: Array  # over the detail nearby; zero for a part of something larger


def lone_points(image: Array, level: float, thorough: bool) -> Array:
    """First those beyond doubt. If they are many, the sensor has more, amid detail or in clumps."""
    marks, peaks = np.zeros(image.shape, bool), _peaks(image, level)
    lone = _beyond_doubt(peaks)
    least = 0.4 * np.quantile(peaks.heights[lone], 0.1) if lone.sum() >= _MANY else None
    lone |= thorough & (peaks.prominences > _PROBABLE)
    marks[*peaks.places[lone].T] = True
    if least is None:
        return marks
    image = image.copy()
    for _ in range(2):
        image[*peaks.places[lone].T] = peaks.backgrounds[lone]
        peaks = _peaks(image, max(level, least / _LEAST_HEIGHT / 2))
        lone = (peaks.prominences > _LIKELY) | _beyond_the_scene(image, peaks.places)
        lone &= peaks.heights > least
        marks[*peaks.places[lone].T] = True
    return marks


def _beyond_the_scene(image: Array, places: Array) -> Array:
    """Whether each is brighter or darker than all but a few samples near it, by a margin."""
    near = windows_at(image, places, _CONTEXT[min(image.ndim, 2)][0])
    near = np.sort(near.reshape(len(places), math.prod(near.shape[1:])))
    low, high, values = near[:, 4], near[:, -5], image[*places.T]
    return np.maximum(values - high, low - values) > 0.25 * (high - low)


def _beyond_doubt(peaks: _Peaks) -> Array:
    """The prominent peaks, down to the height at which the scene's own glints come near them."""
    prominent = peaks.prominences > _PROMINENT
    against = 2 * (peaks.prominences > 0)  # the corner of something is no glint
    order = np.argsort(-peaks.heights * np.where(prominent, 1, 1.6), kind="stable")
    lead = np.cumsum(np.append(0, np.where(prominent, 1, -against)[order]))
    prominent[order[lead.argmax() :]] = False
    return prominent & (prominent.sum() >= _MANY or np.any(peaks.prominences[prominent] > _CERTAIN))


def _peaks(image: Array, level: float) -> _Peaks:
    suspects = _suspects(image, level)
    if not suspects.size:
        return _Peaks(np.empty((0, image.ndim), int), *np.empty((3, 0)))
    places = np.transpose(np.unravel_index(suspects, image.shape))
    parts = np.array_split(places, len(places) // _AT_ONCE + 1)
    return _Peaks(
        *map(np.concatenate, zip(*(_judged(image, level, p) for p in parts), strict=True))
    )


def _judged(image: Array, level: float, places: Array) -> _Peaks:
    near = windows_at(image, places, (2,) * min(image.ndim, 2))
    values, backgrounds = image[*places.T].astype(float), _median(_ring(near))
    heights = np.abs(values - backgrounds)
    keep = np.flatnonzero(heights > _LEAST_HEIGHT * level)
    shapes = ((near[keep].T - backgrounds[keep]) / (values - backgrounds)[keep]).T
    is_sharp = _shoulders(shapes) < _LEAST_SHOULDER
    keep, alone = keep[is_sharp], _stands_alone(shapes[is_sharp])
    prominences = np.zeros(len(keep))
    detail = _detail(image, places[keep[alone]])
    ring = np.sort(_ring(shapes[is_sharp][alone]))
    detail = np.maximum(detail, (ring[:, -3] - ring[:, 0]) * heights[keep[alone]])  # a slope
    prominences[alone] = heights[keep[alone]] / np.maximum(detail, level)
    return _Peaks(places[keep], backgrounds[keep], heights[keep], prominences)


def _stands_alone(shapes: Array) -> Array:
    """A peak of height 1 touches at most two of its kind, and they lead nowhere."""
    raised = shapes > 1 / 3
    touching, nearby = _ring(raised).sum(axis=1), raised.sum(axis=tuple(range(1, shapes.ndim)))
    return (touching == 0) | ((touching <= 2) & (nearby <= shapes.ndim + 1))


def _suspects(image: Array, level: float) -> Array:
    """The flat places of samples that jump away and back along a line. Nearly none, as a rule."""
    line, width = image.ravel(), image.shape[-1]
    least = (_LEAST_HEIGHT - 1.5) * level
    found = np.zeros(line.size, bool)
    for stride in (1, 2) if image.ndim == 1 else (1, width):
        with np.errstate(over="ignore"):
            steps = line[stride:] - line[:-stride]
        up, down = steps > least, steps < -least
        found[stride:-stride] |= up[:-stride] & down[stride:] | down[:-stride] & up[stride:]
        for end in np.s_[:stride], np.s_[-stride:]:
            found[end] |= up[end] | down[end]
    return np.flatnonzero(found)


def _median(rows: Array) -> Array:
    """Of rows of even length. NumPy's is slow for short ones."""
    middle, ordered = rows.shape[1] // 2, np.sort(rows)
    return (ordered[:, middle - 1] + ordered[:, middle]) / 2


def _ring(near: Array) -> Array:
    inner = near if near.ndim == 2 else near[:, 1:4, 1:4].reshape(-1, 9)
    return np.delete(inner, inner.shape[1] // 2, axis=1)


def _shoulders(near: Array) -> Array:
    """How far a peak lifts its neighbours over the next ones, in the least direction."""
    if near.ndim == 2:
        return np.minimum(near[:, 1] - near[:, 0], near[:, 3] - near[:, 4])
    lift = np.array([-0.5, 0.5, 0, 0.5, -0.5])
    return np.minimum(near[:, 2] @ lift, near[:, :, 2] @ lift)


def _detail(image: Array, places: Array) -> Array:
    """The height of the sharp ridges and peaks nearby, if they are enough to be detail."""
    reach, count = _CONTEXT[image.ndim]
    planar = range(-min(image.ndim, 2), 0)
    windows = windows_at(image, places, reach)
    inner: Any = (..., *[slice(2, -2) for _ in planar])
    ridges: Array = np.zeros(windows[inner].shape)
    for axis in planar:
        far, near, own, after, last = (np.roll(windows, n, axis)[inner] for n in range(-2, 3))
        shoulders = (near - far + after - last) / 2
        for sign in 1, -1:
            heights = np.minimum(sign * (own - near), sign * (own - after))
            ridges = np.maximum(ridges, heights - _SOFT * np.maximum(sign * shoulders, 0))
    # A hot pixel is in the same place in every plane, so it is no evidence for itself.
    centre: Any = (..., *[reach[axis] - 2 for axis in planar])
    ridges[centre] = 0
    ridges = ridges.reshape(len(places), math.prod(ridges.shape[1:]))
    return np.partition(ridges, -count, axis=1)[:, -count]
