"""Objects that exclude each other, and so need no sparse code: the best take their room in turn.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..._core.arrays import Array
from ..._core.imaging.coarse import blur_gain
from .._bodies.rays import closures_of
from .._measuring.rows import at
from .._terrain import on_ridges
from .matched import Filters, Objects
from .merging import outshone, squared_distances

_SPACING = 1.5  # in radii of the mean of the two outlines, so that equal objects touch at 2
_SMOOTHING = 0.15  # in radii


def opaque_objects(
    filters: Filters, image: Array, maps: Array, least: Array, noise: float, most: int | None
) -> tuple[Objects, Array]:
    """The objects in the atoms' responses, and how far each is a whole and not a part of an edge.

    A strength times that share passes `least`. Only the `most` highest maxima are tried.
    """
    atoms, best = filters.atoms, maps.max(axis=0)
    places = np.argwhere((best > least) & (best == ndimage.maximum_filter(best, 3)))
    places = places[np.argsort(-best[*places.T], kind="stable")[:most]]
    kinds, strengths = maps[:, *places.T].argmax(axis=0), best[*places.T].astype(float)
    stds = np.maximum(_SMOOTHING * filters.radii, 0.5)
    smooth = ndimage.gaussian_filter(image, stds)
    closures = closures_of(smooth, places, atoms._outlines[kinds], noise * blur_gain(stds))
    closures = np.where(filters.are_solid[kinds], closures, 1)

    scores = strengths * closures
    rows = np.argsort(-scores, kind="stable")
    rows = rows[scores[rows] > at(least, places[rows])]
    rows = rows[uncovered(places[rows].astype(float), atoms._outlines[kinds[rows]])]
    rows = rows[~outshone(places[rows], atoms._outlines[kinds[rows]], scores[rows])]
    for kind in np.unique(kinds[rows]):
        mine, radii = rows[kinds[rows] == kind], np.sqrt(np.diag(atoms._outlines[kind])).clip(1)
        closures[mine] *= ~on_ridges(maps[kind], at(least, places[mine]), places[mine], radii)
    rows = rows[closures[rows] > 0]
    positions = _refined(maps, kinds[rows], places[rows])
    return Objects(positions, kinds[rows], strengths[rows]), closures[rows]


def uncovered(centres: Array, outlines: Array) -> Array:
    """Each in turn stays, unless an earlier one that stayed is too near it."""
    outlines = outlines + 0.5 * np.eye(centres.shape[1])  # even the narrowest fills its pixel
    tree, is_free = KDTree(centres), np.ones(len(centres), bool)
    reach = _SPACING * np.sqrt(np.linalg.eigvalsh(outlines).max(initial=0))
    for index in range(len(centres)):
        if is_free[index]:
            near = np.array(tree.query_ball_point(centres[index], reach))
            near = near[(near > index) & is_free[near]]
            is_free[near] = squared_distances(centres, outlines, index, near) > _SPACING**2
    return is_free


def _refined(maps: Array, kinds: Array, places: Array) -> Array:
    """To the top of a parabola along each axis."""
    positions, last = places.astype(float), np.array(maps.shape[1:]) - 1
    for axis, step in enumerate(np.eye(len(last), dtype=int)):
        before, top, after = (maps[kinds, *(places + k * step).clip(0, last).T] for k in (-1, 0, 1))
        positions[:, axis] += (after - before) / np.maximum(2 * (2 * top - before - after), 1e-30)
    return positions.clip(0, last)
