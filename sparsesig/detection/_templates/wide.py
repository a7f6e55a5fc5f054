"""Objects among spots that are wider than their atom, and must count once.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

import numpy as np
from scipy import sparse

from ..._core.arrays import Array
from .._bodies.search import find_bodies
from .._measuring.photometry import placed_atoms, region_fluxes
from .._measuring.regions import partition
from .._measuring.rows import Rows, at
from .._scene import Patch
from .._shapes import HALF_WIDTH, gaussians
from .matched import Filters, Objects

# A wide object's least height, over the median spot's. It is far more if the user gave the atoms.
_LEAST_HEIGHT = {"surveyed": 2.0, "given": 30.0}
_WIDE_SIZE, _LEAST_WIDTH = 4.0, 1.6  # in radii of a spot
_WIDE_SUPPORT = 0.7
_WIDE_REACH = 1.6  # in its own radii, since it has no sharp edge
_CLUSTER = 1.5
_MOST_BLENDED = 2  # spots that one maximum may hide, if they may differ in width
_WIDER = np.array([1.1, 1.2, 1.32, 1.45, 1.6, 1.8])
_AS_WELL = 0.995  # of the explained energy, which a step between those widths can cost


def pieces_of_one(
    objects: Objects, hills: Array, foreground: Array, patch: Patch, filters: Filters
) -> Array:
    """A label for each spot. Those on one hill share it if one wider spot fits there as well."""
    (positions, kinds, strengths), atoms, counts = objects, filters.atoms, np.bincount(hills)
    may_be_wide = np.bincount(hills, at(patch.saturated, positions) | atoms._is_elastic) > 0
    is_whole = may_be_wide & (counts > _MOST_BLENDED)
    if len(shared := np.flatnonzero((counts > 1) & ~is_whole)):
        members = sparse.csc_array((strengths, (np.arange(len(hills)), hills)))[:, shared]
        centres = (members.T @ positions) / members.sum(axis=0)[:, None]
        seen = (filters.as_seen(atoms.images).T / filters.gains).T
        columns = placed_atoms(seen, positions, kinds, foreground.shape)
        pieces, left = columns @ members, foreground.ravel() - columns @ strengths
        explained = 2 * pieces.T @ left + pieces.power(2).sum(axis=0)
        covariance = atoms._outlines[atoms.sizes.prod(axis=1).argmax()] / HALF_WIDTH**2
        for factor in _WIDER:
            wider = filters.as_seen(gaussians(factor**2 * covariance[None]).images)
            one = placed_atoms(wider, centres, np.zeros(len(shared), int), foreground.shape)
            fits = (one.T @ left + (one * pieces).sum(axis=0)) ** 2 / one.power(2).sum(axis=0)
            is_whole[shared] |= fits >= _AS_WELL * explained
    own = len(counts) + np.arange(len(hills))
    return np.unique(np.where(is_whole[hills], hills, own), return_inverse=True)[1]


def joined(rows: Rows, groups: Array) -> Rows:
    """One row for each group, with the centre, the spread and the flux of all its pieces."""
    if (count := groups.max() + 1) == len(groups):
        return rows
    shares = rows.amplitudes / np.bincount(groups, rows.amplitudes)[groups]

    def mean(values: Array) -> Array:
        sums = np.zeros((count, *values.shape[1:]))
        np.add.at(sums, groups, (values.T * shares).T)
        return sums

    positions = mean(rows.positions)
    offsets = rows.positions - positions[groups]
    order = np.argsort(-rows.scores, kind="stable")
    return rows.take(order[np.unique(groups[order], return_index=True)[1]])._replace(
        positions=positions,
        outlines=mean(rows.outlines + HALF_WIDTH**2 * offsets[:, None] * offsets[..., None]),
        fluxes=np.transpose([np.bincount(groups, column) for column in rows.fluxes.T]),
        flux_errors=np.sqrt(np.bincount(groups, rows.flux_errors**2)),
    )


def with_wide_objects(
    rows: Rows, patch: Patch, variances: Array, thresholds: Array, filters: Filters
) -> Rows:
    """A galaxy or a glaring star among spots counts once, and the spots on it are its texture."""
    least = _LEAST_HEIGHT["surveyed" if filters.atoms._is_elastic else "given"] * float(
        np.median(rows.amplitudes)
    )
    if np.ptp(patch.values) < least:
        return rows
    spot = np.sqrt(np.diagonal(filters.atoms._outlines, axis1=1, axis2=2)).max(axis=0)
    wide = find_bodies(patch.values, _WIDE_SIZE * spot, patch.white, least, None)
    widths = np.sqrt(np.linalg.eigvalsh(wide.outlines / np.outer(spot, spot))[:, 0])
    wide = wide.take((wide.support > _WIDE_SUPPORT) & (widths > _LEAST_WIDTH))
    cells = partition(patch.values.shape, wide.positions, _WIDE_REACH**2 * wide.outlines)
    owners, distances = (at(part, rows.positions) for part in cells)
    # What holds a spot that is higher than itself is a cluster.
    stands_out = rows.amplitudes > _CLUSTER * np.append(np.inf, wide.heights)[owners]
    clusters = owners[stands_out & (distances < 1 / _WIDE_REACH)]
    is_whole = np.isin(np.arange(len(wide.heights) + 1), np.setdiff1d(owners, [0, *clusters]))
    if not is_whole.any():
        return rows
    positions, outlines, heights, *_ = wide.take(is_whole[1:])
    kind = int(filters.atoms.sizes.prod(axis=1).argmax())
    fluxes = region_fluxes(patch, variances, positions, _WIDE_REACH**2 * outlines)
    scores = np.maximum(heights * filters.gains[kind] / at(thresholds, positions), 1)
    new = Rows(positions, np.full(len(scores), kind), outlines, heights, scores, *fluxes)
    kept = rows.take(stands_out | ~is_whole[owners])
    return Rows.stacked([kept, new])
