"""Flat-topped objects, such as nuclei: propose outlines, and keep the best that fit together.

Brightness says little about such objects, which may be textured, and faint beside bright ones. What
marks one is an edge that falls away all round it.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..._background import estimate_background
from ..._core.arrays import Array, Shape
from ..._core.imaging.coarse import Coarse, blur_gain, blurred
from ..._core.imaging.significance import false_alarm_deviations
from .._atoms import Atoms
from .._measuring.photometry import region_fluxes, weighted_median
from .._measuring.regions import SURROUND, partition
from .._measuring.rows import Rows, Table
from .._scene import Patch
from .._templates.matched import THRESHOLD
from .._templates.merging import overlapping
from .blobs import blobness, peaks
from .outlines import Evidence, Outlines, evidence_for, settled
from .rays import directions

SIZES = (0.5, 0.7, 1.0, 1.4, 2.0, 2.8)  # of the first outlines, over the typical size
# These were chosen with examples/benchmarks/detection.py.
_SMOOTHING = (0.11, 0.3)  # the least and the most, in radii
_CLEAN = 3.0  # smoothing goes on until the least height is so many noise levels
_FAINTEST = 0.1  # of the typical height
_LEAST_SUPPORT = 0.33
_CLEAR_SUPPORT = 0.65
_SIZE_PRIOR = (0.1, 0.08)  # the support that it costs to have 1/e of the volume, and e times it
_LEAST_HIDDEN = 0.4  # of the typical volume
_HIDDEN_SUPPORT = 0.65
_HIDDEN_HEIGHT = 0.3  # of the median height
_LEAST_LIFT = (0.6, 0.9), (0.35, 0.05)  # at these supports, these shares of the typical one
_PACKED, _PACKED_HEIGHT = 0.5, 0.5  # shares of the image, and of the median height
_TOUCHING = 2.3  # in radii
_MOST_COVERED = 0.35
_TEXTURE = 0.6  # a part with less than this of its whole's height is texture
BLOB_GAIN = 0.55  # a typical object's blobness, over its height
_WIDEST = 2.0  # the width of what is no background, in radii
_AT_ONCE = 2048


class Bodies(NamedTuple):
    positions: Array
    outlines: Array
    heights: Array
    scores: Array
    support: Array

    def take(self, rows: Array) -> "Bodies":
        return Bodies(*(column[rows] for column in self))


def bodies_in(patch: Patch, atoms: Atoms, lam: float, n_pixels: int | None) -> Table:
    """Given the image's `n_pixels`, objects must also stand out from what lies between them."""
    radii, least = np.sqrt(np.diag(atoms._outlines[0])), lam / lam_per_height(atoms)
    deviations = None if n_pixels is None else false_alarm_deviations(n_pixels)
    found = find_bodies(patch.values, radii, patch.white, least, deviations)
    if not (count := len(found.scores)):
        return Table.empty(patch, lam)
    variances = patch.variances(np.maximum(radii / 4, 1))[0]
    fluxes = region_fluxes(patch, variances, found.positions, found.outlines)
    shapes = found.positions, np.zeros(count, np.intp), found.outlines
    return Table(Rows(*shapes, found.heights, found.scores, *fluxes), lam, True)


def lam_per_height(atoms: Atoms) -> float:
    return float(np.linalg.norm(atoms.images)) / THRESHOLD


def least_height(images: list[Array], radii: Array, noise: float, chance: float = 0.0) -> float:
    """For an object of the typical size: above noise and `chance`, and a share of the others'."""
    stds = blob_stds(radii)
    floor = max(6.5 * noise * blur_gain(stds), BLOB_GAIN * chance)
    responses = np.concatenate([peaks(blobness(image, stds), stds, floor)[1] for image in images])
    if not len(responses):
        return floor / BLOB_GAIN
    weights = levelled(responses)  # blobs count by their height, so that faint clutter does not
    typical = float(weighted_median(responses[:, None], weights)[0])
    return max(floor, _FAINTEST * typical) / BLOB_GAIN


def levelled(weights: Array) -> Array:
    """With the highest few lowered to the next, so that they cannot outweigh all the others."""
    if not len(ranked := np.sort(weights)):
        return weights
    few = max(5, int(np.count_nonzero(ranked > _FAINTEST * ranked[-5:][0])) // 6)
    return np.minimum(weights, ranked[-few:][0])


def find_bodies(
    image: Array, radii: Array, noise: float, least: float, deviations: float | None
) -> Bodies:
    """The objects of about these `radii` above `least`, and so many `deviations` of clutter."""
    image = ((image - image.min()) / least).astype(np.float32)
    widths = (np.maximum(share * radii, 0.6) for share in np.linspace(*_SMOOTHING, 9))
    for stds in widths:
        if _CLEAN * noise * blur_gain(stds) < least:
            break
    smooth = blurred(image, stds, 0.7)
    layers = _layers(image, radii, SIZES)
    outlines, evidence = _candidates(smooth, _proposals(layers, radii), radii)
    rows = _chosen(outlines, evidence, _ranked(outlines, evidence, radii), radii)
    if deviations is not None and len(rows):
        # Brighter neighbours hide an object's edge, until they are taken away.
        rest = _without(smooth, outlines.take(rows), radii)
        starts = _proposals(
            _layers(rest.values, radii / rest.factors, (1.0,)), radii / rest.factors
        )
        starts = Outlines(rest.to_pixels(starts.centres), starts.frames * rest.factors[:, None])
        hidden, seen = _candidates(rest, starts, radii)
        more = _ranked(hidden, seen, radii)
        more = more[
            (hidden.volumes[more] > _LEAST_HIDDEN * np.prod(radii))
            & (seen.support[more] > _HIDDEN_SUPPORT)
        ]
        more = more[seen.heights[more] > _HIDDEN_HEIGHT * np.median(evidence.heights[rows])]
        rows = np.append(rows, len(outlines.centres) + more)
        outlines = Outlines(*map(np.concatenate, zip(outlines, hidden, strict=True)))
        evidence = Evidence(*map(np.concatenate, zip(evidence, seen, strict=True)))
        rows = _chosen(outlines, evidence, rows, radii)

    shapes, scores = _relative(outlines, radii), _scores(outlines, evidence, radii)
    # An object that touches no other must have an edge nearly all round.
    alone = rows[~overlapping(shapes.centres[rows], shapes.matrices[rows], _TOUCHING)]
    scores[alone] *= np.minimum(evidence.support[alone] / _CLEAR_SUPPORT, 1) ** 2
    # Noise can give an outline a high edge, but rarely a strong blob response as well.
    responses = np.max(
        [
            min(size, 1) ** (image.ndim / 2) * layer.at(outlines.centres[alone])
            for size, layer in layers.items()
        ],
        axis=0,
    )
    scores[alone] *= responses >= BLOB_GAIN
    if deviations is not None and len(rows):
        background, roughness = _between(smooth, outlines.take(rows), radii)
        thresholds = deviations * roughness
        if np.mean(_cells(smooth, outlines.take(rows))[0] > 0) > _PACKED:
            # What lies between packed objects is their own flanks, and no clutter.
            thresholds = np.minimum(thresholds, _PACKED_HEIGHT * np.median(evidence.heights[rows]))
        clearance = evidence.heights[rows] / thresholds
        # The rim of a hollow, or the top of a slope, falls on one side but is no higher for that.
        lifts = np.maximum(evidence.levels[rows] - background, 1e-6)
        typical = weighted_median(lifts[:, None], np.sqrt(lifts) * clearance.clip(0, 1) ** 4)[0]
        needed = typical * np.interp(evidence.support[rows], *_LEAST_LIFT)
        scores[rows] = np.min([scores[rows], clearance, lifts / needed], axis=0)
    rows = rows[scores[rows] >= 1]
    heights = least * evidence.heights[rows].astype(float)
    return Bodies(
        *_visible(outlines.take(rows), image.shape), heights, scores[rows], evidence.support[rows]
    )


def _relative(outlines: Outlines, radii: Array) -> Outlines:
    return Outlines(outlines.centres / radii, outlines.frames / radii[:, None])


def _scores(outlines: Outlines, evidence: Evidence, radii: Array) -> Array:
    """A small object must be higher, and so must one at the border, where any slope has an edge."""
    seen = np.mean(~np.isnan(evidence.falls), axis=1)
    return evidence.heights * np.sqrt(np.minimum(outlines.volumes / np.prod(radii), 1)) * seen


def _ranked(outlines: Outlines, evidence: Evidence, radii: Array) -> Array:
    """The plausible outlines, best first."""
    sizes = np.log(outlines.volumes / np.prod(radii))
    merits = evidence.support - np.where(sizes < 0, *_SIZE_PRIOR) * sizes**2
    rows = np.flatnonzero((merits > _LEAST_SUPPORT) & (_scores(outlines, evidence, radii) >= 1))
    return rows[np.argsort(-merits[rows], kind="stable")]


def _chosen(outlines: Outlines, evidence: Evidence, rows: Array, radii: Array) -> Array:
    shapes = _relative(outlines.take(rows), radii)
    return rows[_compatible(shapes, evidence.heights[rows], evidence.support[rows])]


def _without(smooth: Coarse, outlines: Outlines, radii: Array) -> Coarse:
    """The image with these objects sunk to the level of the darker places between them."""
    labels, distances = _cells(smooth, outlines)
    values, width = smooth.values, _WIDEST * radii / smooth.factors
    background = np.fmin(estimate_background(values, width, weights=labels == 0), values)
    kept = np.clip((distances - 1.0) / (SURROUND - 1.0), 0, 1)
    return smooth._replace(values=(background + kept * (values - background)).astype(np.float32))


def _cells(smooth: Coarse, outlines: Outlines) -> tuple[Array, Array]:
    matrices = outlines.matrices / np.outer(smooth.factors, smooth.factors)
    return partition(smooth.values.shape, smooth.from_pixels(outlines.centres), matrices)


def _visible(outlines: Outlines, shape: Shape) -> tuple[Array, Array]:
    """The centres and matrices of the ellipsoids with the moments of the parts in the image."""
    ndim, last = len(shape), np.array(shape) - 1
    probes = _probes(ndim)
    points = outlines.centres[:, None] + probes @ outlines.frames.mT
    inside = np.all((points >= -0.5) & (points <= last + 0.5), axis=-1)
    centres, matrices = outlines.centres.copy(), outlines.matrices
    for index in np.flatnonzero(~inside.all(axis=1) & (inside.sum(axis=1) > 2 * ndim)):
        seen = points[index, inside[index]]
        centres[index] = seen.mean(axis=0)
        matrices[index] = (np.cov(seen.T, bias=True) + np.eye(ndim) / 12) / probes[:, 0].var()
    return np.clip(centres, 0, last), matrices


def _probes(ndim: int) -> Array:
    """Points that fill the unit ball evenly."""
    shells = (np.array([1, 3, 5]) / 6) ** (1 / ndim)
    return np.concatenate([shell * directions(ndim) for shell in shells])


def _candidates(smooth: Coarse, starts: Outlines, radii: Array) -> tuple[Outlines, Evidence]:
    scales, count, parts = smooth.factors[:, None], len(starts.centres), []
    starts = Outlines(smooth.from_pixels(starts.centres), starts.frames / scales)
    for rows in np.array_split(np.arange(count), count // _AT_ONCE + 1):
        fitted = settled(smooth.values, starts.take(rows), radii / smooth.factors)
        parts.append((*fitted, *evidence_for(smooth.values, fitted)))
    centres, frames, *columns = map(np.concatenate, zip(*parts, strict=True))
    return Outlines(smooth.to_pixels(centres), frames * scales), Evidence(*columns)


def _between(smooth: Coarse, outlines: Outlines, radii: Array) -> tuple[Array, Array]:
    """The image's level between the objects and how much it varies there, near each of them."""
    values, factors = smooth
    between, radii = _cells(smooth, outlines)[0] == 0, radii / factors
    between |= not between.any()
    background = estimate_background(values, _WIDEST * radii, sign=0, weights=between)
    # A few missed objects hardly move the mean root. For Gaussian noise its square is 0.68 sigma.
    roots = blurred(between * np.sqrt(np.abs(values - background)), 3 * radii)
    seen = blurred(1.0 * between, 3 * radii).values
    means = (roots.values + 0.01 * roots.values.mean()) / (seen + 0.01 * seen.mean())
    roughness = Coarse(means**2 / 0.68 + 1e-6, factors * roots.factors)
    return Coarse(background, factors).at(outlines.centres), roughness.at(outlines.centres)


def blob_stds(radii: Array) -> Array:
    return np.maximum(0.85 * radii / len(radii) ** 0.5, 0.5)


def _layers(image: Array, radii: Array, sizes: tuple[float, ...]) -> dict[float, Coarse]:
    return {size: blobness(image, blob_stds(size * radii)) for size in sizes}


def _proposals(layers: dict[float, Coarse], radii: Array) -> Outlines:
    centres, frames = [], []
    for size, layer in layers.items():
        places = peaks(layer, blob_stds(size * radii), BLOB_GAIN / 2 / min(size, 1))[0]
        centres.append(places)
        frames.append(np.tile(np.diag(size * radii), (len(places), 1, 1)))
    return Outlines(np.concatenate(centres), np.concatenate(frames))


def _compatible(shapes: Outlines, heights: Array, support: Array) -> Array:
    """Take each outline in turn, unless those before it already cover too much of it."""
    count, ndim = shapes.centres.shape
    probes = _probes(ndim)
    reaches, volumes = np.linalg.norm(shapes.frames, axis=1).max(axis=1, initial=0), shapes.volumes
    inverses, tree = np.linalg.inv(shapes.frames), KDTree(shapes.centres)
    taken = np.zeros(count, bool)
    rivals: list[list[int]] = [[] for _ in range(count)]
    for index in range(count):
        near = np.array([rival for rival in rivals[index] if taken[rival]], int)
        points = shapes.centres[index] + probes @ shapes.frames[index].T
        offsets = (points - shapes.centres[near, None]) @ inverses[near].mT
        inside = np.vecdot(offsets, offsets) < 1
        within = inside.mean(axis=1) * volumes[index] > 0.6 * volumes[near]
        is_part = within & (volumes[near] < volumes[index] / 2) & (support[index] > _CLEAR_SUPPORT)
        is_texture = is_part & (heights[near] < _TEXTURE * heights[index])
        is_part &= is_texture | (volumes[near] < 0.5**ndim * 1.5)
        if inside[~is_texture].any(axis=0).mean() > _MOST_COVERED:
            continue
        if (within & ~is_part).any():
            continue
        taken[near[is_part]], taken[index] = False, True
        others = np.array(
            tree.query_ball_point(shapes.centres[index], reaches[index] + reaches.max())
        )
        distances = np.linalg.norm(shapes.centres[others] - shapes.centres[index], axis=1)
        for other in others[distances < reaches[index] + reaches[others]].tolist():
            rivals[other].append(index)
    return taken
