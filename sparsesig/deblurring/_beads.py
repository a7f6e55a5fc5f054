"""Measuring a PSF from the images of points, such as beads or stars."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from .._background import estimate_background
from .._blocks import is_informative
from .._core.arrays import Array, Shape, as_array
from .._core.checks import as_shape
from .._core.imaging.gaps import fill_smoothly
from .._defects import outlying
from ..noise._internal import clipping_limits
from ._given_psf import off_pedestals
from ._grid import PSFGrid, shares_at
from ._psfs import reaches_of

_logger = logging.getLogger(__name__)

_WIDEST = 32  # pixels at half maximum; anything wider is background
_LEAST_HEIGHT = 8  # in noise levels of the smoothed image
_FAINTEST = 0.03  # of the bright points' height; fainter peaks may be their rings
_MOST_POINTS, _FEWEST_EACH = 100, 3  # for each PSF
_PULL = 0.05  # toward the mean PSF, in points
# In full widths at half maximum: the PSF's reach, and a point's least distance from others.
_REACH, _SEPARATION = 3, 2


class _Point(NamedTuple):
    values: Array  # centred, without background, and NaN where unknown
    brightness: float
    place: Array  # its row and column, from 0 to 1


@overload
def psf_from_points(
    image: ArrayLike, *, shape: Sequence[int] | None = None, grid: None = None
) -> Array: ...
@overload
def psf_from_points(
    image: ArrayLike, *, shape: Sequence[int] | None = None, grid: int | Sequence[int]
) -> PSFGrid: ...
def psf_from_points(
    image: ArrayLike, *, shape: Sequence[int] | None = None, grid: int | Sequence[int] | None = None
) -> Array | PSFGrid:
    """Average the isolated beads or stars of an image or a stack into a PSF.

    Each point is freed of its local background and centred to a fraction of a pixel. Hot pixels
    are ignored, and so are points that are saturated, cut by the frame, close to another, or unlike
    the rest. A bead's own size stays in the result, so use beads well below the resolution.

    Parameters
    ----------
    image : array
        One channel with two or three axes, showing bright points on a darker background. NaN and
        masked entries are missing.
    shape : sequence of odd int, optional
        Of the result. By default it reaches three widths at half maximum to each side, less any
        rim that shows only noise. Give more to keep the cones of a widefield stack.
    grid : int or (rows, columns), optional
        Measure a PSF that varies: so many PSFs from corner to corner, fitted to the points between
        them. That takes at least three points for each.

    Returns
    -------
    ndarray or PSFGrid
        Non-negative, with a sum of 1 and its peak in the middle.

    Examples
    --------
    >>> import numpy as np, scipy.ndimage, sparsesig as ss
    >>> stars = np.zeros((64, 64))
    >>> stars[[15, 20, 48], [14, 45, 30]] = 5e4
    >>> sky = np.random.default_rng(0).poisson(scipy.ndimage.gaussian_filter(stars, 1.5) + 100)
    >>> psf = ss.deblurring.psf_from_points(sky, shape=(13, 13))
    >>> round(float(psf.max()), 2), round(1 / (2 * np.pi * 1.5**2), 2)
    (0.07, 0.07)
    """
    values = as_array(image, "image", real=True, allow_nan=True)
    if values.ndim not in (2, 3) or min(values.shape) < 5:
        raise ValueError(
            f"image has shape {values.shape}, but must be one channel with 2 or 3 axes, "
            "each of at least 5 pixels"
        )
    reach = None if shape is None else np.array(reaches_of(shape, values.ndim))
    counts = (1, 1) if grid is None else as_shape(grid, "grid") * (1 + (np.ndim(grid) == 0))
    if len(counts) != 2:
        raise ValueError(f"grid must be one number or (rows, columns), not {grid}")
    if not is_informative(values[None]):
        raise ValueError("image is flat, so it shows no points")
    ceiling = clipping_limits(values[None])[1]
    missing = np.isnan(values) | outlying(values[None])[0]
    values = _mended(values, missing)
    peaks, widths = _peaks(values)
    if reach is None:
        reach = np.minimum(np.ceil(_REACH * widths).astype(int), (np.array(values.shape) - 1) // 2)
    points = []
    for index, peak in enumerate(peaks):
        others = np.delete(peaks, index, axis=0) - peak
        core = _window(values, peak, np.ceil(widths / 2).astype(int))
        if (np.linalg.norm(others / widths, axis=1) > _SEPARATION).all() and (core < ceiling).all():
            points.append(_centred_point(values, peak, others, widths, reach))
        if len(points) == _MOST_POINTS * math.prod(counts):
            break
    if not (points := _alike([point for point in points if point.brightness > 0], counts)):
        raise ValueError(
            f"each of the {len(peaks)} points in image is saturated, at the edge or near another"
        )
    _logger.info("averaged %d of %d points", len(points), len(peaks))
    if grid is not None and len(points) < _FEWEST_EACH * math.prod(counts):
        raise ValueError(
            f"a grid of {counts[0]}x{counts[1]} needs {_FEWEST_EACH * math.prod(counts)} isolated "
            f"points, but image has {len(points)}: ask for a coarser one"
        )
    # Faint neighbours raise the wings of every point alike.
    psfs = off_pedestals(_fitted(points, counts))[0]
    psfs = np.array([_above_noise(psf, widths) for psf in psfs])
    psfs = psfs if shape is not None else _trimmed(psfs)
    return psfs[0] if grid is None else PSFGrid(psfs.reshape(*counts, *psfs.shape[1:]))


def _mended(values: Array, missing: Array) -> Array:
    """Lone gaps are filled, and larger ones stay NaN."""
    holes = ndimage.binary_opening(missing, np.ones([1] * (values.ndim - 2) + [2, 2], bool))
    return np.where(holes, np.nan, fill_smoothly(values[None], missing[None])[0])


def _peaks(values: Array) -> tuple[Array, Array]:
    """The places of the points, brightest first, and their usual width at half maximum."""
    smooth = ndimage.gaussian_filter(fill_smoothly(values[None], np.isnan(values)[None])[0], 1)
    heights = smooth - estimate_background(smooth, _WIDEST)
    heights -= np.median(heights)
    noise = -np.quantile(heights, 0.16)
    is_peak = (heights == ndimage.maximum_filter(heights, 3)) & (heights > _LEAST_HEIGHT * noise)
    if not is_peak.any():
        raise ValueError("image shows no bright points that stand clear of its noise")
    tops = heights[is_peak]
    order = np.argsort(-tops, kind="stable")
    order = order[tops[order] > _FAINTEST * np.median(tops[tops > tops.max() / 10])]
    places = np.argwhere(is_peak)[order[: 50 * _MOST_POINTS]]
    bright = places[tops[order[: len(places)]] > tops.max() / 10][:_MOST_POINTS]
    widths = np.median([_widths_at(heights, place) for place in bright], axis=0)
    # Noise or saturation gives one point several summits.
    is_first = [
        not (np.abs(places[:i] - place) <= widths / 2).all(axis=1).any()
        for i, place in enumerate(places)
    ]
    return places[is_first], widths


def _widths_at(heights: Array, place: Array) -> list[int]:
    widths = []
    for axis, at in enumerate(place):
        line = heights[(*place[:axis], slice(None), *place[axis + 1 :])]
        runs = ndimage.label(line > line[at] / 2)[0]
        widths.append(int(np.count_nonzero(runs == runs[at])))
    return widths


def _window(values: Array, centre: Array, reach: Array) -> Array:
    """With NaN beyond the frame."""
    starts, stops = centre - reach, centre + reach + 1
    inside = values[tuple(map(slice, starts.clip(0), stops))].astype(float)
    extras = np.transpose([-starts, stops - values.shape]).clip(0)
    return np.asarray(np.pad(inside, extras, constant_values=np.nan))


def _centred_point(
    values: Array, peak: Array, others: Array, widths: Array, reach: Array
) -> _Point:
    """`others` are the places of the other points, relative to `peak`."""
    wide = np.maximum(reach, np.ceil(_REACH * widths).astype(int)) + 2
    window = _window(values, peak, wide)
    offsets = np.ogrid[tuple(slice(-r, r + 1) for r in wide)]

    def squared_distances(place: Array) -> Array:
        return np.asarray(
            sum(((at - p) / w) ** 2 for at, p, w in zip(offsets, place, widths, strict=True))
        )

    centre = np.zeros(values.ndim)
    own = squared_distances(centre)
    for other in others[(np.abs(others) < wide + _SEPARATION * widths).all(axis=1)]:
        window[squared_distances(other) < np.maximum(own, np.minimum(2 * own, _SEPARATION**2))] = (
            np.nan
        )
    missing = np.isnan(window)
    known = own[~missing]
    window -= np.median(window[~missing][known >= np.quantile(known, 0.6)])
    window = fill_smoothly(window[None], missing[None])[0]
    for _ in range(12):  # the centroid under a Gaussian weight, which follows it
        weighted = window * np.exp(-4 * squared_distances(centre))
        if (brightness := float(weighted.sum())) <= 0:
            break
        centre = np.array([np.sum(weighted * at) for at in offsets]) / brightness
    flux = float(window[own < _SEPARATION**2].sum()) * (brightness > 0)
    centred = ndimage.shift(window, -centre, order=5 if values.ndim == 2 else 3, mode="nearest")
    centred[missing] = np.nan
    return _Point(
        _window(centred, wide, reach), flux, peak[-2:] / np.subtract(values.shape[-2:], 1)
    )


def _alike(points: list[_Point], counts: Shape) -> list[_Point]:
    """Without clumps, galaxies and cosmic rays, which differ from the median shape."""
    if len(points) < 3:
        return points
    shapes = np.ma.masked_invalid([point.values.ravel() / point.brightness for point in points])
    if counts != (1, 1):  # what the place accounts for is no fault of a point
        fits = _fitted(points, counts).reshape(math.prod(counts), -1)
        shapes -= np.array([shares_at(counts, p.place).ravel() for p in points]) @ (
            fits - fits.mean(0)
        )
    usual = np.ma.median(shapes, axis=0).filled(0)
    misfits = np.sqrt(((shapes - usual)[:, usual > usual.max() / 10] ** 2).mean(axis=1))
    limit = max(2 * np.ma.median(misfits), 0.02 * usual.max())
    return [point for point, misfit in zip(points, misfits, strict=True) if misfit <= limit]


def _fitted(points: list[_Point], counts: Shape) -> Array:
    """The PSFs whose blends fit the points best. One that few points see stays near the mean."""
    values = np.array([point.values.ravel() for point in points])
    brightness = np.array([[point.brightness] for point in points])
    weights = np.sum(brightness * ~np.isnan(values), axis=0)
    mean = np.nansum(values, axis=0) / np.where(weights, weights, 1)
    shares = np.array([shares_at(counts, point.place).ravel() for point in points])
    normal = shares.T @ (brightness * shares)
    normal += _PULL * np.median(brightness) * np.eye(len(normal))
    changes = np.linalg.solve(normal, shares.T @ np.nan_to_num(values - brightness * mean))
    return (mean + changes).reshape(-1, *points[0].values.shape)


def _above_noise(psf: Array, widths: Array) -> Array:
    """Clipping noisy wings at zero would leave a pedestal, so they are smoothed first."""
    smooth = ndimage.gaussian_filter(psf, widths / 4)
    noise, smooth_noise = (
        np.sqrt(np.mean(a[a < 0] ** 2)) if (a < 0).any() else 0 for a in (psf, smooth)
    )
    labels = ndimage.label(smooth > 2 * smooth_noise)[0]
    support = labels == labels.flat[smooth.argmax()]
    psf = np.where(smooth > 2 * noise, psf, smooth).clip(0) * support
    return np.asarray(psf / psf.sum())


def _trimmed(psfs: Array) -> Array:
    centre = np.array(psfs.shape[1:]) // 2
    reach = np.abs(np.argwhere(psfs.any(axis=0)) - centre).max(axis=0)
    return np.array([_window(psf, centre, reach) for psf in psfs])
