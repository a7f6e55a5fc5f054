"""Objects among spots that are much wider than their atom, and must count once.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

import numpy as np

from .._core.arrays import Array
from ._atoms import HALF_WIDTH
from ._bodies import find_bodies
from ._coding import Coder
from ._photometry import region_fluxes
from ._regions import partition
from ._rows import Rows, at
from ._scene import Patch

# Over the median spot's: far more if the user has said what the objects look like.
_LEAST_HEIGHT = {"surveyed": 2.0, "given": 30.0}
_WIDE_SIZE, _LEAST_WIDTH = 4.0, 1.6  # in radii of a spot
_WIDE_SUPPORT = 0.7
_WIDE_REACH = 1.6  # in its own radii, since it has no sharp edge
_CLUSTER = 1.5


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
        fluxes=np.bincount(groups, rows.fluxes),
        flux_errors=np.sqrt(np.bincount(groups, rows.flux_errors**2)),
    )


def with_wide_objects(
    rows: Rows, patch: Patch, variances: Array, thresholds: Array, coder: Coder, noise: float
) -> Rows:
    """A galaxy or a glaring star among spots counts once, and the spots on it are its texture."""
    least = _LEAST_HEIGHT["surveyed" if coder.atoms._is_elastic else "given"] * float(
        np.median(rows.amplitudes)
    )
    if np.ptp(patch.values) < least:
        return rows
    spot = np.sqrt(np.diagonal(coder.atoms._outlines, axis1=1, axis2=2)).max(axis=0)
    wide = find_bodies(patch.values, _WIDE_SIZE * spot, noise, least, None)
    widths = np.sqrt(np.linalg.eigvalsh(wide.outlines / np.outer(spot, spot))[:, 0])
    wide = wide.take((wide.support > _WIDE_SUPPORT) & (widths > _LEAST_WIDTH))
    cells = partition(patch.values.shape, wide.positions, _WIDE_REACH**2 * wide.outlines)
    owners, distances = (at(part, rows.positions) for part in cells)
    # What holds a spot that is higher than itself is a cluster.
    stands_out = rows.amplitudes > _CLUSTER * np.append(np.inf, wide.heights)[owners]
    clusters = owners[stands_out & (distances < 1 / _WIDE_REACH)]
    is_whole = ~np.isin(np.arange(len(wide.heights) + 1), [0, *clusters])
    if not is_whole.any():
        return rows
    positions, outlines, heights, *_ = wide.take(is_whole[1:])
    kind = int(coder.atoms.sizes.prod(axis=1).argmax())
    fluxes = region_fluxes(patch.values, variances, positions, _WIDE_REACH**2 * outlines)
    scores = np.maximum(heights * coder.gains[kind] / at(thresholds, positions), 1)
    new = Rows(positions, np.full(len(scores), kind), outlines, heights, scores, *fluxes)
    kept = rows.take(stands_out | ~is_whole[owners])
    return Rows(*map(np.concatenate, zip(kept, new, strict=True)))
