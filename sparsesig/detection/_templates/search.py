"""From one window of an image to its objects, for fixed atoms.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from ..._core.arrays import Array
from ..._core.imaging.significance import (
    crowd_threshold,
    false_alarm_deviations,
    misfit_of,
    nearby_spread,
    response_spread,
    threshold_map,
)
from .._measuring.photometry import fitted_fluxes, region_fluxes
from .._measuring.rows import Rows, Table, at
from .._scene import Patch
from .._shapes import HALF_WIDTH
from .._terrain import hills, on_ridges
from .coding import coded
from .matched import THRESHOLD, Filters, Objects, rendered
from .opaque import opaque_objects, uncovered
from .wide import joined, pieces_of_one, with_wide_objects

_FALSE_ALARMS, _FALSE_SHARE = 0.03, 1e-3  # in a whole image, or of its objects if that is more
_ROUNDING_MARGIN = 30
_DEEPEST = 1e-5  # of the strongest value, for single precision
_FIRST_DEVIATIONS = 0.7  # of the data's own response; any higher, and a crowd passes for clutter
_MOST_ROUNDS, _SETTLED = 6, 0.1
_TRIAL_GAP = 0.1  # the duality gap of a trial, which moves the threshold by a few percent at most
_FAINTEST = 0.05  # of the typical score in a crowd
_SAMPLE_ACTIVATIONS, _SAMPLE_MAXIMA = 2**24, 2500


class _Field:
    """A window as the filters see it, in a unit in which its foreground is at most 1."""

    def __init__(self, patch: Patch, filters: Filters, n_pixels: int) -> None:
        self.patch, self.filters, self.stds = patch, filters, filters.radii / HALF_WIDTH
        foreground = filters.foreground(patch.values)
        self.unit = float(np.abs(foreground).max()) or 1.0
        self.foreground = (foreground / self.unit).astype(np.float32)
        self.A = filters.operator(foreground.shape)
        noise = filters.noise_gain * np.sqrt(patch.variances(2 * filters.radii)[0])
        self.noise = np.maximum(noise, _ROUNDING_MARGIN * patch.rounding) / self.unit
        self.noise = np.maximum(self.noise, _DEEPEST)
        self.deviations = false_alarm_deviations(n_pixels * len(filters.atoms), _FALSE_ALARMS)
        # Few photons have a longer tail than a Gaussian (the Cornish-Fisher expansion).
        tail = (self.deviations**2 - 1) / 6 * filters.skew_gain * patch.photon / self.unit
        self.floor = self.deviations * self.noise + max(tail, 0)
        self._false_alarms = _FALSE_ALARMS * foreground.size / n_pixels

    def thresholds(self, fit: Callable[[Array], Objects]) -> Array:
        """The objects leave the response that sets the threshold, so the two are iterated."""
        data, usable = self.filters.probes.correlate(self.foreground), self.patch.searched
        spreads = [response_spread(own, self.stds, usable, self.noise) for own in data]
        first = _FIRST_DEVIATIONS * np.max(spreads, axis=0)
        thresholds = np.maximum(np.maximum(self.floor, first), misfit_of(data[0], self.stds) / 3)

        def above(objects: Objects, gaussian: bool) -> Array:
            share = 0 if gaussian else _FALSE_SHARE * len(objects.strengths)
            allowed = max(self._false_alarms, share) / len(self.filters.atoms)
            read = partial(threshold_map, noise=self.noise, usable=usable, false_alarms=allowed)
            pairs = zip(data, self.responses_to(objects), strict=True)
            maps = [read(own - fit, self.stds, fitted=fit, gaussian=gaussian) for own, fit in pairs]
            return np.maximum(self.floor, np.max(maps, axis=0))

        for _ in range(_MOST_ROUNDS):
            objects = fit(previous := thresholds)
            thresholds = above(objects, True)
            if np.mean((np.abs(thresholds - previous) > _SETTLED * previous)[usable]) < 0.2:
                break
        # A false object hides the troughs beside it, so the tail grows as such ones are dropped.
        thresholds = self.floor
        for _ in range(_MOST_ROUNDS):
            thresholds = np.maximum(thresholds, above(objects, False))
            kept = objects.strengths >= at(thresholds, objects.positions)
            if np.sum(~kept) <= _SETTLED * len(kept) / 2:
                break
            objects = objects.take(kept)
        return thresholds

    def responses_to(self, objects: Objects) -> Array:
        return self.filters.probes.correlate(rendered(self.A, *objects).astype(np.float32))

    def opaque(
        self, maps: Array, least: Array, sign: int = 1, most: int | None = None
    ) -> tuple[Objects, Array]:
        values = sign * (self.patch.values - self.patch.values.mean()) / self.unit
        return opaque_objects(self.filters, values, maps, least, self.patch.white / self.unit, most)

    def rows(self, objects: Objects, scores: Array, fluxes: tuple[Array, Array]) -> Rows:
        positions, kinds, strengths = objects
        amplitudes = self.unit * strengths / self.filters.gains[kinds]
        outlines = self.filters.atoms._outlines[kinds]
        return Rows(positions, kinds, outlines, amplitudes, scores, *fluxes)

    def lam_of(self, thresholds: Array) -> float:
        return self.unit * float(np.median(thresholds[self.patch.searched])) / THRESHOLD


def find_spots(
    patch: Patch, filters: Filters, lam: float | None, penalty: str, n_pixels: int
) -> Table:
    """For atoms that add their light. The image has `n_pixels` in all."""
    atoms, radii = filters.atoms, filters.radii
    added = patch.continue_spots(radii)
    field = _Field(patch, filters, n_pixels)
    if lam is None:
        thresholds = field.thresholds(
            lambda trial: coded(filters, field.foreground, trial, "l1", _TRIAL_GAP)[0]
        )
    else:
        thresholds = np.full(field.floor.shape, THRESHOLD * lam / field.unit)
    objects, converged = coded(filters, field.foreground, thresholds, penalty)
    objects, groups = _distinct(objects, field, lam is None)
    lam = field.lam_of(thresholds)
    if not len(groups):
        return Table.empty(patch, lam, converged)

    # What was continued over a plateau may be wrong by as much as it adds.
    variances = patch.variances(radii / 2)
    variances[0] = variances[0] + added**2
    amplitudes = field.unit * objects.strengths / filters.gains[objects.atom_indices]
    fitted, fluxes = fitted_fluxes(patch, variances, atoms, *objects[:2], amplitudes, radii)
    # Scores are relative to at most the typical threshold, so that equal objects score alike.
    thresholds = np.minimum(field.unit * thresholds, THRESHOLD * lam)
    scores = field.unit * objects.strengths / at(thresholds, objects.positions)
    rows = field.rows(objects, scores, fluxes)
    # The joint fit can move much light between blended spots, so it may change little.
    rows = rows._replace(amplitudes=np.clip(fitted, 0.8 * amplitudes, 1.25 * amplitudes))
    rows = with_wide_objects(joined(rows, groups), patch, variances[0], thresholds, filters)
    return Table(rows, lam, converged)


def find_opaque(patch: Patch, filters: Filters, lam: float | None, n_pixels: int) -> Table:
    field = _Field(patch, filters, n_pixels)
    maps = field.A._adjoint(field.foreground)
    if lam is None:
        objects, closures = field.opaque(maps, field.floor)
        scores = objects.strengths * closures
        thresholds = field.thresholds(
            lambda trial: objects.take(scores >= at(trial, objects.positions))
        )
    else:
        thresholds = np.full(field.floor.shape, THRESHOLD * lam / field.unit)
        objects, closures = field.opaque(maps, thresholds)
    lam, scores = field.lam_of(thresholds), objects.strengths * closures
    if not (kept := scores >= at(thresholds, objects.positions)).any():
        return Table.empty(patch, lam)
    objects, scores = objects.take(kept), scores[kept]
    scores /= np.minimum(at(thresholds, objects.positions), THRESHOLD * lam / field.unit)
    outlines = filters.atoms._outlines[objects.atom_indices]
    fluxes = region_fluxes(
        patch, patch.variances(filters.radii / 2)[0], objects.positions, outlines
    )
    return Table(field.rows(objects, scores, fluxes), lam, True)


def crowd_lam(sample: Iterable[Patch], filters: Filters, n_pixels: int) -> float | None:
    """One `lam` for everywhere, if opaque objects clearly outnumber those of the negative image.

    They fit their atoms only roughly, so in a crowd their own misfit would set a local threshold.
    """
    targets: list[float] = []
    decoys: list[float] = []
    floor, activations = 0.0, 0
    for patch in sample:
        field = _Field(patch, filters, n_pixels)
        maps = field.A._adjoint(field.foreground)
        floor = max(floor, field.unit * float(np.median(field.floor)))
        (bright, whole), (dark, hollow) = (
            field.opaque(s * maps, field.floor, s, _SAMPLE_MAXIMA) for s in (1, -1)
        )
        positions, kinds, strengths = map(np.concatenate, zip(bright, dark, strict=True))
        scores = field.unit * strengths * np.append(whole, hollow)
        # Both compete for room, or the shadow that an object casts in the response would count.
        rows = np.argsort(-scores, kind="stable")
        rows = rows[uncovered(positions[rows], filters.atoms._outlines[kinds[rows]])]
        rows = rows[at(patch.searched, positions[rows])]
        targets.extend(scores[rows[rows < len(whole)]])
        decoys.extend(scores[rows[rows >= len(whole)]])
        if (activations := activations + maps.size) >= _SAMPLE_ACTIVATIONS:
            break
    threshold = crowd_threshold(np.array(targets), np.array(decoys))
    if threshold == math.inf:
        return None
    typical = float(np.median([score for score in targets if score >= threshold]))
    return max(threshold, floor, _FAINTEST * typical) / THRESHOLD


def _distinct(objects: Objects, field: _Field, must_stand_out: bool) -> tuple[Objects, Array]:
    """Drop what lies on a ridge or drowns in nearby misfit, and group the pieces of wide spots."""
    (positions, kinds, strengths), patch, atoms = objects, field.patch, field.filters.atoms
    if not len(kinds):
        return objects, kinds
    maps = field.A._adjoint(field.foreground)
    left = field.filters.probes.correlate(field.foreground) - field.responses_to(objects)
    spreads = [nearby_spread(own, field.stds, patch.searched, positions) for own in left]
    misfit = field.deviations * np.mean(spreads, axis=0)
    groups = pieces_of_one(
        objects, hills(maps.max(axis=0), positions), field.foreground, patch, field.filters
    )
    kept = np.bincount(groups, strengths)[groups] >= misfit * must_stand_out
    least = np.maximum(field.deviations * at(field.noise, positions), misfit)
    for kind in np.unique(kinds):
        own, radii = kinds == kind, np.sqrt(np.diag(atoms._outlines[kind])).clip(1)
        kept[own] &= ~on_ridges(maps[kind], least[own], positions[own], radii)
    return objects.take(kept), np.unique(groups[kept], return_inverse=True)[1]
