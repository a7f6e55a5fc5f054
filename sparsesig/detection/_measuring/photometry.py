"""Each object's sum above the background, with its standard error.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

import itertools

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg

from ..._background import Splines, estimate_background
from ..._core.arrays import Array, Shape
from ..._core.imaging.coarse import blur_gain, blurred
from .._atoms import Atoms
from .._scene import Patch
from .regions import partition

_RINGS = (2.0, 3.2, 4.6)  # where they end, in radii of a spot
_SPOT_WIDTH, _BODY_WIDTH = 5.0, 4.0  # of what is no background, in radii
_OUTSKIRTS, _OPENING = 1.2, 6.0  # in radii
_ROUNDS = 3
_RIDGE = 1e-3
_SIGNIFICANT = 2.5  # standard errors
_MEDIAN_SQUARE = 0.455  # of a standard Gaussian
_FEWEST_ALIKE = 5


def region_fluxes(
    patch: Patch, variances: Array, positions: Array, outlines: Array
) -> tuple[Array, Array]:
    """Opaque objects share no pixel. The background comes from the pixels that none of them has."""
    labels, distances = partition(patch.values.shape, positions, outlines)
    radii = np.median(np.sqrt(np.diagonal(outlines, axis1=1, axis2=2)), axis=0)
    # In a crowd only the outskirts are free, and what is bright there is an object that was missed.
    smooth = blurred(patch.values, np.maximum(radii / 5, 0.6))
    floor = ndimage.grey_opening(
        smooth.values, np.ceil(_OPENING * radii / smooth.factors).astype(int)
    )
    heights = smooth._replace(values=smooth.values - floor).enlarged(labels.shape)
    is_dark = heights <= np.median(heights[labels > 0] if labels.any() else 0) / 3 + np.sqrt(
        variances
    )
    weights = is_dark * np.where(labels == 0, 1, 0.05 * (distances > _OUTSKIRTS))
    weights = weights + (not weights.any())

    def sums(image: Array) -> Array:
        return np.bincount(labels.ravel(), image.ravel(), len(positions) + 1)[1:]

    images = _images(patch)
    lifts = [im - estimate_background(im, _BODY_WIDTH * radii, weights=weights) for im in images]
    excess = _excess_variance(lifts[0], variances, radii / 2, patch.searched & (labels == 0))
    areas = sums(np.ones(labels.shape))
    errors = np.sqrt(excess * sums(variances) * (1 + areas * blur_gain(radii) ** 2))
    return _columns([sums(lift) for lift in lifts]), errors


def fitted_fluxes(
    patch: Patch,
    variances: list[Array],
    atoms: Atoms,
    positions: Array,
    kinds: Array,
    amplitudes: Array,
    radii: Array,
) -> tuple[Array, tuple[Array, Array]]:
    """Amplitudes, and fluxes with their errors, of objects that add their light.

    A fit is the most precise measure of an object that is like its atom, and an aperture is right
    for any. So all atoms are fitted at once, and what they leave in rings around each is added.
    """
    shape = patch.values.shape
    M = placed_atoms(atoms.images, positions, kinds, shape)
    normal, masses = M.T @ M, atoms.images.reshape(len(atoms), -1).sum(axis=1)[kinds]
    energies = np.maximum(normal.diagonal(), 1e-300)
    damped = normal + sparse.diags_array(_RIDGE * energies)
    scales = sparse.diags_array(energies**-0.5)
    blending = np.clip(2 - (scales @ normal @ scales).power(2).sum(axis=1), 0.05, 1)
    rings, cover, glow = _rings(positions, atoms._outlines[kinds], amplitudes, shape)
    # Near a bright object, the wings that its atom lacks are no background.
    weights = 1 / (1 + 300 * cover) / (1 + glow**2 / variances[0])
    is_empty = patch.searched & (weights > min(np.median(weights), 0.3))
    background = Splines(shape, _SPOT_WIDTH * radii).fitter(weights)
    share_of_background = 2 * blur_gain(0.7 * _SPOT_WIDTH * radii) ** 2

    def measured(image: Array, variance: Array) -> tuple[Array, Array, Array]:
        fitted = amplitudes
        for _ in range(_ROUNDS):
            rest = image - (M @ fitted).reshape(shape)
            residual = (rest - background(rest)).ravel()
            change = cg(damped, M.T @ residual, rtol=1e-4, maxiter=50)[0]
            fitted = fitted + change
        residual -= M @ change
        excess = _excess_variance(residual.reshape(shape), variance, radii, is_empty)
        variance = excess * variance.ravel()
        fits = fluxes = fitted * masses
        fit_variances = (M.power(2).T @ variance) * (masses / energies) ** 2 / blending
        errors, area = fit_variances, masses * M.sum(axis=0) / energies
        for ring in rings:
            noise = ring.power(2).T @ variance + 1e-6 * variance.min()
            # The fit has taken its own part of the noise out of the ring.
            taken = (ring * M).sum(axis=0) ** 2 / masses**2 * fit_variances * blending
            left = np.maximum(noise - taken, noise / 10)
            added, trust = _pooled(ring.T @ residual, left, fits)
            fluxes, errors = fluxes + added, errors + trust * left
            area = area + trust * ring.sum(axis=0) * (1 - taken / noise).clip(0)
        level = (rings[-1].T @ variance) / np.maximum(rings[-1].sum(axis=0), 1e-300)
        return fitted, fluxes, np.sqrt(errors + area**2 * share_of_background * level)

    results = list(map(measured, _images(patch), variances))
    return results[0][0], (_columns([result[1] for result in results]), results[0][2])


def _pooled(sums: Array, variances: Array, fits: Array) -> tuple[Array, Array]:
    """What a ring adds to each flux, and how far that rests on the object's own sum.

    The share that the bright objects agree on is added to all. Each departs from it as far as the
    objects are seen to differ, or as its noise cannot explain.
    """
    precisions = fits**2 / variances
    if np.count_nonzero(precisions) < _FEWEST_ALIKE:
        common = spread = np.zeros(())
    else:
        # No few objects outweigh the rest for being very bright.
        votes = np.minimum(precisions, np.quantile(precisions, 0.9))
        shares = sums / np.where(fits == 0, np.inf, fits)
        common = weighted_median(shares, votes)
        excesses = (shares - common) ** 2 / _MEDIAN_SQUARE - 1 / (precisions + 1e-30)
        spread = weighted_median(excesses, votes).clip(0)
    departures = sums - common * fits
    own = 1 - variances / np.maximum((departures / _SIGNIFICANT) ** 2, variances)
    trust = np.maximum(spread * precisions / (1 + spread * precisions), own)
    return common * fits + trust * departures, trust


def weighted_median(values: Array, weights: Array) -> Array:
    """Of each column."""
    return np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf")


def _rings(
    positions: Array, outlines: Array, amplitudes: Array, shape: Shape
) -> tuple[list["sparse.csc_array[np.float64]"], Array, Array]:
    """For each ring a column for each object; and all their wings, at height 1 and at their own.

    Where rings overlap, a pixel is shared in proportion to those wings.
    """
    reach = (_RINGS[-1] * np.sqrt(np.diagonal(outlines, axis1=1, axis2=2)).max(axis=0)).astype(int)
    steps = np.argwhere(np.ones(2 * reach + 3)) - reach - 1
    pixels = np.rint(positions).astype(int)[:, None] + steps
    offsets = pixels - positions[:, None]
    distances = np.sqrt(np.vecdot(offsets @ np.linalg.inv(outlines), offsets))
    inside = np.all((pixels >= 0) & (pixels < shape), axis=-1) & (distances < _RINGS[-1] + 0.25)
    rows, columns = np.ravel_multi_index(tuple(pixels[inside].T), shape), np.nonzero(inside)[0]
    distances, size = distances[inside], int(np.prod(shape))
    falls = 1 / (1 + distances**2 / 3) ** 3
    wings = np.abs(amplitudes)[columns] * falls
    glow = np.bincount(rows, wings, size)
    shares = wings / (glow[rows] + 1e-300)
    discs = [0, *((0.5 + 2 * (end - distances)).clip(0, 1) for end in _RINGS)]  # with soft edges
    rings = [
        sparse.csc_array((shares * (outer - inner), (rows, columns)), (size, len(positions)))
        for inner, outer in itertools.pairwise(discs)
    ]
    return rings, np.bincount(rows, falls, size).reshape(shape), glow.reshape(shape) / 10


def _excess_variance(residual: Array, variances: Array, stds: Array, empty: Array) -> float:
    """How much more the sums in empty apertures vary than white noise of these variances would."""
    scores = residual / np.sqrt(variances) * empty
    means, seen = (blurred(image, stds).values for image in (scores, 1.0 * empty))
    if not (is_clear := seen > 0.9).any():
        return 1.0
    squares = (means[is_clear] - np.median(means[is_clear])) ** 2
    return max(float(np.median(squares)) / _MEDIAN_SQUARE / blur_gain(stds) ** 2, 1.0)


def _images(patch: Patch) -> list[Array]:
    """The grey image, and each of several channels, with bright objects."""
    return [patch.values, *(patch.view.sign * patch.channels if len(patch.channels) > 1 else ())]


def _columns(fluxes: list[Array]) -> Array:
    """One channel is the grey image."""
    return np.stack(fluxes * (2 if len(fluxes) == 1 else 1), axis=1)


def placed_atoms(
    images: Array, positions: Array, kinds: Array, shape: Shape
) -> "sparse.csc_array[np.float64]":
    """A column for each object: its atom, moved to its position by cubic splines."""
    size, count = np.array(images.shape[1:]), len(positions)
    nearest = np.rint(positions).astype(int)
    rows, columns, entries = [], [], []
    for kind in np.unique(kinds):
        atom, own = images[kind], np.flatnonzero(kinds == kind)
        moved = np.repeat(ndimage.spline_filter(atom, mode="mirror")[None], len(own), axis=0)
        for axis, n in enumerate(size, 1):
            shifts = (positions - nearest)[own, axis - 1, None, None]
            gaps = np.abs(np.arange(n)[:, None] - np.arange(n) - shifts)
            weights = (np.maximum(2 - gaps, 0) ** 3 - 4 * np.maximum(1 - gaps, 0) ** 3) / 6
            lines = np.moveaxis(moved, axis, 1)
            moved = np.moveaxis(
                (weights @ lines.reshape(len(own), n, -1)).reshape(lines.shape), 1, axis
            )
        support = np.argwhere(atom)
        pixels = nearest[own, None] + support - size // 2
        inside = np.all((pixels >= 0) & (pixels < shape), axis=-1)
        rows.append(np.ravel_multi_index(tuple(pixels[inside].T), shape))
        columns.append(np.broadcast_to(own[:, None], inside.shape)[inside])
        entries.append(moved[:, *support.T][inside])
    places = np.concatenate(rows), np.concatenate(columns)
    return sparse.csc_array((np.concatenate(entries), places), shape=(int(np.prod(shape)), count))
