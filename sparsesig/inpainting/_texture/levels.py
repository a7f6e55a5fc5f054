"""A picture with a hole, at several scales.

The constants are judgements, made with the pictures of ``examples/benchmarks/patterns.py`` in view.
"""

from typing import Any

import numpy as np
from scipy import ndimage

from ..._core.arrays import Array
from ..._core.channels import mix_channels
from ..._core.imaging.gaps import halved
from .kernels import SIDE

FEWEST_SOURCES = 200
_RARE, _ABSENT = 0.3, 40  # tolls on what the hole's rim has little of, and none of
_STRIDE = 2  # between targets
_TEXTURE = 4.0  # the weight of the local steepness, against the values
# Flat patches are close to everything, so distances are divided by this power of their variance.
_CONTRAST_POWER, _LEAST_VARIANCE = 0.25, 0.1


class Level:
    """One scale: patches that touch the hole are targets, and wholly known ones are sources.

    `planes` are the channels, and then their local steepness down and across. That keeps the
    textures apart which halving would turn into the same grey.
    """

    def __init__(self, planes: Array, hole: Array, unknown: Array, foreign: Array) -> None:
        self.planes, self.hole, known = planes, hole, known_patches(unknown)
        self.known_corners = np.flatnonzero(known)
        means = (_over_patches(plane, np.add) / SIDE**2 for plane in planes[:-2])
        variances = _over_patches(np.square(planes[:-2]).sum(axis=0), np.add) / SIDE**2
        variances = np.maximum(variances - sum(mean**2 for mean in means), 0)
        contrasts = variances / (variances.mean(where=known) + 1e-6) + _LEAST_VARIANCE
        self.prices = known * contrasts**-_CONTRAST_POWER
        self.tolls = self.prices * _over_patches(foreign, np.add)

        spans = [np.flatnonzero(hole.any(axis)) for axis in (1, 0)]
        self.grid = tops, lefts = tuple(
            np.unique(np.arange(s[0] - SIDE + _STRIDE, s[-1] + 1, _STRIDE).clip(0, n - SIDE))
            for s, n in zip(spans, hole.shape, strict=True)
        )
        self.box = np.s_[tops[0] : tops[-1] + SIDE, lefts[0] : lefts[-1] + SIDE]
        self.gap = hole[self.box]
        self.depths = ndimage.distance_transform_edt(self.gap).astype(np.float32)
        depths = _over_patches(self.depths, np.add)[np.ix_(tops - tops[0], lefts - lefts[0])]
        order = np.argsort(depths, None, kind="stable")[np.count_nonzero(depths == 0) :]
        self.targets = np.stack(np.unravel_index(order, depths.shape), axis=1)  # outermost first
        self.corners = np.stack([tops[self.targets[:, 0]], lefts[self.targets[:, 1]]], axis=1)


def pyramid(picture: Array, hole: Array, unknown: Array) -> list[Level]:
    """Coarsest first, where the hole is about a patch deep. `unknown` includes the hole."""
    planes = _with_steepness(picture, unknown)
    foreign = _foreignness(planes, hole)
    levels = [Level(planes, hole, unknown, foreign)]
    while levels[0].depths.max() > SIDE and min(hole.shape) >= 4 * SIDE:
        counts = halved(np.ones(hole.shape, np.float32))
        hole, unknown = halved(hole) > 0, halved(unknown) > 0
        if np.count_nonzero(known_patches(unknown)) < FEWEST_SOURCES:
            break
        planes, foreign = np.stack([halved(p) / counts for p in planes]), halved(foreign) / counts
        levels.insert(0, Level(planes, hole, unknown, foreign))
    return levels


def _foreignness(planes: Array, hole: Array) -> Array:
    """How far each pixel's colour and steepness are beyond those on the hole's rim.

    Such pixels belong to other objects, which should not appear in place of the one removed.
    """
    rim, steepness = ndimage.maximum_filter(hole, 5) & ~hole, np.hypot(*planes[-2:])
    axes = np.linalg.eigh(np.atleast_2d(np.cov(planes[:-2, rim], bias=True)))[1].T
    features = [*mix_channels(axes, planes[:-2]), steepness]
    beyond = sum((f - f.clip(f[rim].min(), f[rim].max())) ** 2 for f in features)
    rare = np.maximum(steepness - float(np.quantile(steepness[rim], 0.9)), 0) ** 2
    return _RARE * rare + _ABSENT * beyond


def known_patches(hole: Array) -> Array:
    """True at the corner of each patch that the hole does not touch."""
    return ~_over_patches(hole, np.logical_or)


def _over_patches(array: Array, combine: np.ufunc) -> Array:
    """For each corner, all the entries of its patch combined."""
    for reach in 1, 2, 4:
        array = combine(array[reach:], array[:-reach])
        array = combine(array[:, reach:], array[:, :-reach])
    return array


def _with_steepness(picture: Array, hole: Array) -> Array:
    planes = np.zeros((len(picture) + 2, *hole.shape), np.float32)
    planes[:-2] = picture
    neighbours: Any = (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])
    for plane, (after, before) in zip(planes[-2:], neighbours, strict=True):
        known = np.zeros(hole.shape, np.float32)
        known[before] = ~(hole[after] | hole[before])
        plane[before] = np.sqrt(sum((c[after] - c[before]) ** 2 for c in planes[:-2]))
        sums, counts = (ndimage.uniform_filter(part, 5) for part in (plane * known, known))
        plane[:] = _TEXTURE * sums / np.maximum(counts, 0.02)
    return planes
