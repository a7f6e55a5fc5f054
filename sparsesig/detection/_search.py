"""From one window of an image to its rows of the table, for each kind of atom.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, Shape
from ._atoms import Atoms
from ._bodies import find_bodies
from ._clutter import Clutter
from ._coding import THRESHOLD, Coder, Objects
from ._defects import Sensor, unclipped, with_ceiling, without_padding
from ._photometry import fitted_fluxes, region_fluxes
from ._rows import Rows, at, no_rows
from ._scene import Patch
from ._terrain import hills, on_ridges
from ._threshold import MOST_ROUNDS, ROUNDING_MARGIN, SETTLED, TRIAL_GAP
from ._wide import joined, with_wide_objects

_FIRST_DEVIATIONS = 0.7  # of the whole response; any higher, and a crowd would pass for clutter
_OPAQUE_SHARE = 0.6  # of the clutter, much of which is their own misfit


class Table(NamedTuple):
    rows: Rows
    lam: float  # the typical one, or NaN if nothing was searched
    converged: bool


class Settings(NamedTuple):
    """What all tiles of an image share. It can be pickled."""

    atoms: Atoms
    coder: Coder | None  # elastic atoms need none
    sensor: Sensor
    lam: float  # everywhere, or else the least that a place may get
    deviations: float | None  # of noise and clutter, which an object must pass unless lam is fixed
    outliers: bool
    penalty: str
    shape: Shape


def mended(patch: Patch, settings: Settings) -> Patch:
    if settings.outliers:
        patch = settings.sensor.without_outliers(patch)
    if settings.deviations is None or settings.coder is None or settings.atoms.opaque:
        return patch
    radii = settings.coder.stds
    return unclipped(with_ceiling(without_padding(patch, radii, settings.sensor.white)), radii)


def search(patch: Patch, settings: Settings) -> Table:
    patch = mended(patch, settings) if patch.searched.any() else patch
    if not (patch.searched.any() and np.ptp(patch.values)):
        return Table(no_rows(len(settings.shape)), np.nan, True)
    if settings.coder is None:
        return _bodies(patch, settings)
    return _coded(patch, settings.coder, settings)


def _coded(patch: Patch, coder: Coder, settings: Settings) -> Table:
    foreground, opaque, deviations = (
        coder.foreground(patch.values),
        coder.atoms.opaque,
        settings.deviations,
    )
    thresholds, clutter = np.broadcast_to(THRESHOLD * settings.lam, foreground.shape), None
    if deviations is not None:
        noise = coder.noise_gain * np.sqrt(settings.sensor.variances(patch.values, 2 * coder.stds))
        noise = np.maximum(noise, ROUNDING_MARGIN * patch.rounding)
        clutter = Clutter(coder, foreground, patch.searched, noise)
        # Few photons have a longer tail than a Gaussian (the Cornish-Fisher expansion).
        tail = (deviations**2 - 1) / 6 * coder.skew_gain * settings.sensor.gain
        thresholds = np.maximum(thresholds, deviations * clutter.noise + tail)
        if not opaque:
            thresholds = _above_clutter(coder, foreground, clutter, thresholds, deviations)
    objects, converged = coder.code(foreground, thresholds / THRESHOLD, settings.penalty)
    objects = _passing(objects, thresholds)
    groups = np.arange(len(objects.strengths))
    if clutter and deviations and len(groups):
        clutter.explain(objects)
        if opaque:
            thresholds = np.maximum(thresholds, _OPAQUE_SHARE * deviations * clutter.wide())
            objects = _passing(objects, thresholds)
        objects, groups = _distinct(objects, patch, clutter, coder, deviations)
    lam = float(np.median(thresholds[patch.searched])) / THRESHOLD
    if not len(groups):
        return Table(no_rows(foreground.ndim), lam, converged)

    positions, kinds, strengths = objects
    amplitudes, outlines = strengths / coder.gains[kinds], coder.atoms._outlines[kinds]
    # What was continued over a plateau may be wrong by as much as it adds.
    variances = settings.sensor.variances(patch.values, coder.stds / 2)
    variances = variances + np.maximum(patch.values - patch.ceiling, 0) ** 2
    if opaque:
        fluxes = region_fluxes(patch.values, variances, positions, outlines)
    else:
        fitted, fluxes = fitted_fluxes(
            patch.values, variances, coder.atoms, objects, amplitudes, coder.stds
        )
        if deviations is not None:
            amplitudes = np.clip(fitted, 0.8 * amplitudes, 1.25 * amplitudes)  # blends trade light
    thresholds = np.minimum(thresholds, THRESHOLD * lam)  # so that equal objects score alike
    scores = strengths / at(thresholds, positions)
    rows = Rows(positions, kinds, outlines, amplitudes, scores, *fluxes)
    rows = joined(rows, groups)
    if deviations is not None and not opaque:
        rows = with_wide_objects(rows, patch, variances, thresholds, coder, settings.sensor.white)
    return Table(rows, lam, converged)


def _above_clutter(
    coder: Coder, foreground: Array, clutter: Clutter, floor: Array, deviations: float
) -> Array:
    """The objects set the clutter, and the clutter sets the objects, so the two are iterated."""
    thresholds = np.maximum(floor, _FIRST_DEVIATIONS * clutter.wide())
    for _ in range(MOST_ROUNDS):
        objects = coder.code(foreground, thresholds / THRESHOLD, tol=TRIAL_GAP).objects
        clutter.explain(_passing(objects, thresholds))
        previous, thresholds = thresholds, np.maximum(floor, deviations * clutter.wide())
        if np.mean(np.abs(thresholds - previous) > SETTLED * previous) < 0.2:
            break
    return thresholds


def _distinct(
    objects: Objects, patch: Patch, clutter: Clutter, coder: Coder, deviations: float
) -> tuple[Objects, Array]:
    """Drop what lies on a ridge or drowns in nearby misfit, and group the pieces of wide spots."""
    (positions, kinds, strengths), atoms = objects, coder.atoms
    misfit = deviations * at(clutter.near(), positions)
    groups, kept = np.arange(len(kinds)), np.ones(len(kinds), bool)
    if not atoms.opaque:  # opaque atoms fit only roughly, and have taken in their pieces already
        may_be_wide = (at(patch.values, positions) >= patch.ceiling) | atoms._is_elastic
        groups = hills(clutter.response(), positions, may_be_wide)
        kept = np.bincount(groups, strengths)[groups] >= misfit
    for kind in np.unique(kinds):
        own, radii = kinds == kind, np.maximum(np.sqrt(np.diag(atoms._outlines[kind])), 1)
        least = deviations * at(clutter.noise, positions[own])
        least = least if atoms.opaque else np.maximum(least, misfit[own])
        kept[own] &= ~on_ridges(clutter.response(kind), least, positions[own], radii)
    return objects.take(kept), np.unique(groups[kept], return_inverse=True)[1]


def _bodies(patch: Patch, settings: Settings) -> Table:
    radii, norm = (
        np.sqrt(np.diag(settings.atoms._outlines[0])),
        np.linalg.norm(settings.atoms.images),
    )
    least = THRESHOLD * settings.lam / float(norm)
    found = find_bodies(patch.values, radii, settings.sensor.white, least, settings.deviations)
    if not (count := len(found.scores)):
        return Table(no_rows(len(radii)), settings.lam, True)
    variances = settings.sensor.variances(patch.values, np.maximum(radii / 4, 1))
    fluxes = region_fluxes(patch.values, variances, found.positions, found.outlines)
    shapes = found.positions, np.zeros(count, np.intp), found.outlines
    return Table(Rows(*shapes, found.heights, found.scores, *fluxes), settings.lam, True)


def _passing(objects: Objects, thresholds: Array) -> Objects:
    return objects.take(objects.strengths >= at(thresholds, objects.positions))
