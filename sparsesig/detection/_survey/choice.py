"""What the objects in an image look like: their size along each axis, and whether they are flat."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..._core.arrays import Array, Shape
from ..._core.findings import report
from ..._core.imaging.coarse import blur_gain, blurred
from ..._core.imaging.significance import threshold_map
from ..._core.warnings import ModelWarning
from .._atoms import Atoms
from .._bodies.blobs import blobness
from .._bodies.outlines import Outlines, evidence_for, settled
from .._bodies.rays import profiles, quantile
from .._bodies.search import BLOB_GAIN, Bodies, blob_stds, find_bodies, least_height, levelled
from .._measuring.photometry import weighted_median
from .._measuring.regions import partition
from .._measuring.rows import at
from .._scene import Patch
from .._shapes import HALF_WIDTH, bodies, gaussians, spots
from .scales import Blobs, Window, blobs_of, chance_level, chosen_scale, evidence, ladder_for
from .spot_shape import spot_covariance

_MOST_MEASURED = 80
# These were chosen with examples/benchmarks/detection.py.
_FLAT = 0.62  # the share of the fall that lies within a third of a radius of the edge
_APART = 0.8  # the support of objects that are not pressed together
_TRIAL_SIDE = {1: 200, 2: 20, 3: 10}  # in radii
_FEWEST_BODIES = 5
_SMALLEST_BODY = 2.5  # its radius in pixels
_HARMLESS = 0.2  # a threshold under this share of the bodies' height loses none of them
_FEWEST_LOWER = 12
_DIMMEST = 30  # how much lower than the highest body the others of a crowd may be
_FAR = 1.8  # times the surround of a body
_CROWD_SHARE = 0.3  # of the decoys' height: they are the gaps between the higher objects
_OUTVOTED = 3.0  # the ratio at which the evidence for bright or for dark objects prevails


class _Kind(NamedTuple):
    """The most prominent objects."""

    blobs: Blobs
    votes: float  # zero if chance explains them
    seem_dark: bool
    centres: Array
    radii: Array
    are_flat: bool


def surveyed_atoms(patches: list[Patch], ndim: int) -> Atoms:
    """One atom that stands for the kind of object that has most evidence."""
    sample = _in_units_of_range(patches)[0]
    kind = _prevailing(sample) if sample else None
    if kind is None or not len(kind.radii):
        atoms = spots(1, ndim=ndim)
    elif kind.are_flat:
        radii = _body_radii(sample[kind.blobs.windows[0]], kind.blobs.positions[0], kind.radii)
        atoms = bodies(np.maximum(2 * radii, 1), ndim=ndim)
    else:
        images = [sample[index].values for index in kind.blobs.windows]
        atoms = gaussians(spot_covariance(images, kind.centres, kind.radii)[None], is_elastic=True)
    if kind and kind.seem_dark and not patches[0].view.dark:
        seen = "the objects seem darker than their background"
        advice = "pass dark=True to count the dark ones, or give atoms for the bright ones"
        done = "only what is bright among them is counted"
        report("objects", seen, done, advice=advice, warning=ModelWarning)
    if kind and kind.votes:
        seen = "the clearest objects " + ("have edges" if atoms.opaque else "fade like spots")
    else:
        seen = "nothing stands higher than what the negative image holds"
    radii = np.sqrt(np.diag(atoms._outlines[0]))
    what, lengths = (
        ("bodies of diameter", 2 * radii) if atoms.opaque else ("spots of std", radii / HALF_WIDTH)
    )
    report("atoms", seen, f"{what}={' x '.join(f'{n:.3g}' for n in lengths)} are sought")
    return atoms


def least_body(patches: list[Patch], radii: Array) -> float:
    """The height that a body of these radii needs: above chance, and a fair share of the others'.

    Chance is read from the atom's own response, unless objects fill the image and make that
    response themselves. The negative image then has far less evidence for bodies.
    """
    (sample, unit), stds = _in_units_of_range(patches), blob_stds(radii)
    if not sample:
        return 1.0  # nothing varies, so any value finds nothing
    images, noise = [window.values for window in sample], max(window.noise for window in sample)
    layers = (blobness(image, stds) for image in images)
    level = noise * blur_gain(stds) * len(stds) ** 0.5
    tails = (threshold_map(values, stds / factors, noise=level) for values, factors in layers)
    tail = np.median(np.concatenate([own.ravel() for own in tails])) / BLOB_GAIN
    if tail > (least := least_height(images, radii, noise)):
        image = max(images, key=np.std)
        part = _around(image, np.divide(image.shape, 2), radii)
        bright, dark = (find_bodies(sign * part, radii, noise, least, None) for sign in (1, -1))
        least = least_height(images, radii, noise, _chance(bright, dark, least, tail, part.shape))
    return unit * least


def _chance(bright: Bodies, dark: Bodies, least: float, tail: float, shape: Shape) -> float:
    """The `tail` of the response, or less if the bodies above `least` have made it themselves."""
    # An outline counts by how much of it lies on an edge, which is little for a crowd's gaps.
    merits, decoys = (least * found.scores * found.support**2 for found in (bright, dark))
    if merits @ merits <= _OUTVOTED * decoys @ decoys:
        return tail
    if np.sum(merits > merits.max() / _DIMMEST) >= _FEWEST_LOWER:
        # A few bright bodies, and the deep gaps beside them, say nothing of all the others.
        merits, decoys = levelled(merits), levelled(decoys)
    if tail < _HARMLESS * (typical := weighted_median(bright.heights, merits**2)):
        return tail
    # Far from the high bodies there may be fainter ones, or else only what chance does.
    high = bright.take(bright.heights > typical / 2)
    cells = partition(shape, high.positions, _FAR**2 * high.outlines)[0]
    is_far = at(cells, dark.positions) == 0
    lower, rivals = merits[at(cells, bright.positions) == 0], decoys[is_far]
    if (
        min(len(lower), len(rivals)) >= _FEWEST_LOWER
        and lower @ lower < _OUTVOTED * rivals @ rivals
    ):
        return min(tail, float(typical) / 2, float(dark.heights[is_far].max()))
    return min(tail, _CROWD_SHARE * chance_level(merits, decoys, decoys))


def _prevailing(sample: list[Window]) -> _Kind:
    aspect = _aspect(sample)
    kind = _at_aspect(sample, aspect)
    if len(kind.radii) and np.abs(np.log(kind.radii / _mean(kind.radii) / aspect)).max() > 0.25:
        again = _at_aspect(sample, kind.radii / _mean(kind.radii))
        return again if len(again.radii) else kind
    return kind


def _at_aspect(sample: list[Window], aspect: Array) -> _Kind:
    """If chance explains every scale, the highest blobs still say what is best sought."""
    bright, dark = blobs_of(sample, ladder_for(sample[0].values.shape, aspect))
    (votes, are_clear), dark_votes = evidence(bright, dark), np.prod(evidence(dark, bright), axis=0)
    guesses, votes = np.array([own.votes().sum() for own in bright]), votes * are_clear
    seem_dark = bool(dark_votes.max() > _OUTVOTED * guesses.max())
    index = chosen_scale(votes, bright, dark) if votes.any() else np.argmax(guesses)
    blobs = bright[index].take(np.argsort(-bright[index].heights, kind="stable")[:_MOST_MEASURED])
    if not len(blobs.heights):
        return _Kind(blobs, 0.0, seem_dark, blobs.positions, np.zeros(0), False)
    outlines, radii, flatness, support = _measured(sample, blobs)
    is_packed = support < _APART and _mean(radii) > _SMALLEST_BODY and votes.any()
    are_flat = is_packed or (flatness > _FLAT and radii.max() > _SMALLEST_BODY)
    return _Kind(blobs, votes.max(), seem_dark, outlines.centres, radii, bool(are_flat))


def _in_units_of_range(patches: list[Patch]) -> tuple[list[Window], float]:
    unit = max((float(np.ptp(patch.values)) for patch in patches), default=1.0)
    return [
        Window(
            ((patch.values - patch.values.min()) / unit).astype(np.float32),
            patch.searched,
            patch.saturated,
            max(patch.white, 30 * patch.rounding, 1e-5 * unit) / unit,
        )
        for patch in patches
    ], unit


def _mean(lengths: Array) -> float:
    return float(np.exp(np.log(lengths).mean()))


def _aspect(sample: list[Window]) -> Array:
    """A first guess: the variation along an axis measures the objects' area as seen along it."""
    ndim = sample[0].values.ndim
    if ndim < 3:
        return np.ones(ndim)
    variation = np.full(ndim, 1e-30)
    for window in sample:
        smooth = ndimage.gaussian_filter(window.values, 0.8)
        for axis in range(ndim):
            steps = np.abs(np.diff(smooth, axis=axis))
            variation[axis] += np.sum(
                steps[steps > 3 * window.noise * blur_gain(np.full(ndim, 0.8))]
            )
    depth = np.clip(_mean(variation[1:]) / variation[0], 1 / 8, 4)
    return np.array([depth, 1, 1]) / depth ** (1 / 3)


def _measured(sample: list[Window], blobs: Blobs) -> tuple[Outlines, Array, float, float]:
    """The blobs' outlines, and their typical radii, share of the fall at the edge, and support."""
    count, ndim = blobs.positions.shape
    start, steps = blobs.stds * ndim**0.5, np.array([0.15, 2 / 3, 4 / 3, 1.8])
    centres, frames = np.empty((count, ndim)), np.empty((count, ndim, ndim))
    support, flatness = np.empty(count), np.empty(count)
    for index in np.unique(blobs.windows):
        rows, smooth = (
            blobs.windows == index,
            blurred(sample[index].values, np.maximum(start / 10, 0.5), 0.6),
        )
        radii = start / smooth.factors
        first = Outlines(
            smooth.from_pixels(blobs.positions[rows]), np.tile(np.diag(radii), (rows.sum(), 1, 1))
        )
        fitted = settled(smooth.values, first, radii)
        support[rows] = evidence_for(smooth.values, fitted).support
        values = profiles(smooth.values, *fitted, steps)
        levels = [quantile(values[..., k], share) for k, share in enumerate([0.5, 0.5, 0.25, 0.25])]
        fall = np.fmax(levels[0], levels[1]) - np.fmin(levels[2], levels[3])
        flatness[rows] = np.nan_to_num((levels[1] - levels[2]) / np.where(fall > 0, fall, np.nan))
        centres[rows], frames[rows] = (
            smooth.to_pixels(fitted.centres),
            fitted.frames * smooth.factors[:, None],
        )
    weights = np.sqrt(blobs.votes()) * support**2 + 1e-300
    radii = weighted_median(np.linalg.norm(frames, axis=2), weights)
    share, typical_support = weighted_median(np.c_[flatness, support], weights)
    return Outlines(centres, frames), radii, share, typical_support


def _around(image: Array, centre: ArrayLike, radii: Array) -> Array:
    """A part that is large enough for a trial."""
    sides = (_TRIAL_SIDE[len(radii)] * radii).astype(int) + 1
    starts = (np.array(centre, int) - sides // 2).clip(0, np.maximum(image.shape - sides, 0))
    return image[*map(slice, starts, starts + sides)]


def _body_radii(window: Window, centre: Array, radii: Array) -> Array:
    """The typical radii of the whole objects around `centre`. Blobs may be only their parts."""
    image, noise = _around(window.values, centre, radii), window.noise
    for _ in range(2):
        found = find_bodies(image, radii, noise, least_height([image], radii, noise), None)
        if np.sum(found.heights > np.max(found.heights, initial=0) / 10) < _FEWEST_BODIES:
            break
        lengths = np.sqrt(np.diagonal(found.outlines, axis1=1, axis2=2))
        assumed, radii = (
            radii,
            weighted_median(
                lengths, lengths.prod(axis=1) * np.sqrt(found.heights) * found.support**2
            ),
        )
        if np.abs(np.log(radii / assumed)).max() < 0.15:
            break
    return radii
