"""The usual banks of atoms: spots, bodies, ellipses and turned templates."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from .._core.arrays import Array, as_array
from .._core.channels import layout_of
from .._core.checks import as_integer, as_nonnegative
from ._atoms import Atoms, outline_of
from ._scene import as_weights

HALF_WIDTH = math.sqrt(2 * math.log(2))  # of a Gaussian at half its height, in stds
_SPOT_RADIUS = 3.5  # stds
_MOST_SAMPLES = 2**26


def spots(std: ArrayLike, *, ndim: int = 2) -> Atoms:
    """Gaussian spots of height 1, which add their light where they overlap.

    Parameters
    ----------
    std : float, sequence of float, or array of shape (count, ndim)
        In pixels: one width, several, or several with an entry for each axis.
        `estimate_spot_std` measures it in an image.
    ndim : int
        1 for signals, 2 for images, 3 for volumes.

    Returns
    -------
    Atoms

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.detection.spots(std=[1.5, 3])
    <Atoms: 2 of shape (23, 23), opaque=False>
    >>> ss.detection.spots(std=[(3, 1, 1)], ndim=3)
    <Atoms: 1 of shape (23, 9, 9), opaque=False>
    """
    ndim, stds = _as_ndim(ndim), _as_lengths(std, "std")
    if stds.ndim > 2 or (stds.ndim == 2 and stds.shape[1] != ndim):
        raise ValueError(f"std has shape {stds.shape}, but (count,) or (count, {ndim}) is expected")
    stds = np.broadcast_to(stds if stds.ndim == 2 else stds.reshape(-1, 1), (len(stds), ndim))
    return gaussians(stds[:, None] ** 2 * np.eye(ndim))


def gaussians(covariances: Array, is_elastic: bool = False) -> Atoms:
    stds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    offsets = _offsets((_SPOT_RADIUS * stds.max(axis=0)).round(9), len(stds), "std")
    squares = np.einsum("kij,i...,j...->k...", np.linalg.inv(covariances), offsets, offsets)
    images = np.where(squares <= _SPOT_RADIUS**2 + 1e-9, np.exp(-squares / 2), 0)
    return Atoms._made(images, HALF_WIDTH**2 * covariances, False, is_elastic=is_elastic)


def bodies(diameter: ArrayLike, *, ndim: int = 2) -> Atoms:
    """Flat-topped, roughly elliptic objects of about one size, such as nuclei, seeds or coins.

    `sparsesig.detect` fits each object's own outline, from about half this size to three times it
    and at any angle. The objects may touch, be textured and differ much in brightness.

    Parameters
    ----------
    diameter : float or sequence of float
        Of a typical object in pixels, for all axes or for each.
    ndim : int
        1 for signals, 2 for images, 3 for volumes.

    Returns
    -------
    Atoms
        One opaque ellipsoid of height 1.

    Examples
    --------
    >>> import skimage.data, sparsesig as ss
    >>> len(ss.detect(skimage.data.coins(), ss.detection.bodies(45)))
    24
    >>> ss.detection.bodies((6, 20, 20), ndim=3).sizes.tolist()
    [[20.0, 20.0, 6.0]]
    """
    lengths = _as_lengths(diameter, "diameter").ravel()
    if len(lengths) not in (1, _as_ndim(ndim)) or lengths.min() < 1:
        raise ValueError(
            f"diameter must be one number or {ndim}, each at least 1, not {lengths.tolist()}"
        )
    radii = lengths / 2 * np.ones(ndim)
    along = np.moveaxis(_offsets(radii, 1, "diameter"), 0, -1)
    return Atoms._made(_filled(along[None], radii), np.diag(radii**2)[None], True, is_elastic=True)


def ellipses(sizes: ArrayLike, *, n_angles: int = 12, rim: float = 2.0) -> Atoms:
    """Opaque ellipses of height 1: each size in turn, at angles spread over half a turn.

    Parameters
    ----------
    sizes : (length, width), sequence of them, or float
        In pixels. One number is the diameter of a circle, which gets one angle only.
    n_angles : int
        About three times length over width is enough.
    rim : float
        `sparsesig.detect` compares each ellipse with a band this many pixels wide around it,
        which parts neighbours that lie side by side. Zero compares it with a smooth background,
        which is more sensitive to lone objects that are faint, or that differ from the atoms by
        more than the rim.

    Returns
    -------
    Atoms

    Examples
    --------
    >>> import sparsesig as ss
    >>> atoms = ss.detection.ellipses(sizes=[(20, 6), (8, 8)], n_angles=4)
    >>> atoms.angles.tolist()
    [0.0, 45.0, 90.0, 135.0, 0.0]
    """
    lengths, rim = _as_lengths(sizes, "sizes"), as_nonnegative(rim, "rim")
    pairs = np.atleast_2d(lengths.repeat(2) if lengths.size == 1 else lengths)
    if pairs.shape[1:] != (2,) or np.any(pairs[:, 0] < pairs[:, 1]) or pairs.min() < 1:
        raise ValueError(
            f"sizes must be pairs with length >= width >= 1, not {lengths.tolist()}: "
            "write several circles as [(8, 8), (12, 12)]"
        )
    counts = np.where(pairs[:, 0] == pairs[:, 1], 1, as_integer(n_angles, "n_angles"))
    offsets = _offsets([pairs.max() / 2 + rim] * 2, counts.sum(), "sizes, with n_angles,")
    angles = np.concatenate([np.arange(count) * 180 / count for count in counts])
    radii, turns = np.repeat(pairs / 2, counts, axis=0), _rotations(angles)[:, :, ::-1]
    along = np.einsum("kij,irc->krcj", turns, offsets)
    images = _filled(along, radii[:, None, None])
    rims = _filled(along, radii[:, None, None] + rim) - images if rim else None
    outlines = (turns * radii[:, None] ** 2) @ turns.mT
    return Atoms._made(images, outlines, True, angles, rims)


def from_template(
    template: ArrayLike,
    *,
    angles: ArrayLike = 0,
    scales: ArrayLike = 1,
    opaque: bool = True,
    channel_weights: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Atoms:
    """Rotations and scalings of a picture of one object: each scale in turn, at every angle.

    Parameters
    ----------
    template : array
        Cut out with the object in the middle and a little background around it. The median of its
        border is subtracted, so an amplitude of 1 means the template's own contrast.
    angles : float or sequence of float
        Degrees counter-clockwise. Only a template with two axes can turn.
    scales : float or sequence of float
        Factors on the template's size.
    opaque : bool
        Whether objects exclude each other, or add their light where they overlap.
    channel_weights, channel_axis
        These make a colour template grey. Give the same ones to `sparsesig.detect`.

    Returns
    -------
    Atoms

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> bar = np.pad(np.ones((3, 9)), 2)
    >>> atoms = ss.detection.from_template(bar, angles=range(0, 180, 30), scales=[1, 1.5])
    >>> len(atoms), atoms.angles[:3].tolist()
    (12, [0.0, 30.0, 60.0])
    """
    picture = as_array(template, "template", real=True)
    channels = layout_of(picture, channel_axis, "template").to_channels(picture)
    picture = np.tensordot(as_weights(channel_weights, len(channels), channel_axis), channels, 1)
    turned = as_array(angles, "angles", real=True).astype(float).ravel()
    zooms, ndim = _as_lengths(scales, "scales").ravel(), picture.ndim
    if ndim != 2 and turned.any():
        raise ValueError(f"template has {ndim} axes, but must have 2 for angles")
    border = ~ndimage.binary_erosion(np.ones(picture.shape))
    if not (picture := picture - np.median(picture[border])).any():
        raise ValueError("template is constant: include some background around the object")
    turns = _rotations(turned) if ndim == 2 else np.tile(np.eye(ndim), (len(turned), 1, 1))
    maps = np.concatenate([zoom * turns for zoom in zooms])
    centre = np.array(picture.shape) // 2
    offsets = _offsets((np.abs(maps) @ centre).max(axis=0).round(9), len(maps), "scales")
    images = []
    for matrix, zoom in zip(maps, np.repeat(zooms, len(turns)), strict=True):
        smooth = ndimage.gaussian_filter(picture, max(1 / zoom - 1, 0) / 2)  # against aliasing
        sources = (np.tensordot(np.linalg.inv(matrix), offsets, 1).T + centre).T
        images.append(ndimage.map_coordinates(smooth, sources, order=1, mode="grid-constant"))
    outlines = maps @ outline_of(picture) @ maps.mT
    return Atoms._made(np.array(images), outlines, bool(opaque), np.tile(turned, len(zooms)))


def _as_lengths(value: ArrayLike, name: str) -> Array:
    lengths = np.atleast_1d(as_array(value, name, real=True)).astype(float)
    if lengths.min() <= 0:
        raise ValueError(f"{name} must be positive, but it holds {lengths.min():g}")
    return lengths


def _as_ndim(ndim: int) -> int:
    if as_integer(ndim, "ndim") > 3:
        raise ValueError(f"ndim must be 1, 2 or 3, not {ndim}")
    return ndim


def _offsets(radii: ArrayLike, count: int, name: str) -> Array:
    """The coordinates (d, *size) of a grid that reaches `radii` from its centre."""
    reach = np.ceil(radii)
    if count * math.prod((2 * reach + 1).tolist()) > _MOST_SAMPLES:
        raise ValueError(f"{name} is too large: the atoms would pass {_MOST_SAMPLES} samples")
    return np.array(np.meshgrid(*(np.arange(-r, r + 1) for r in reach), indexing="ij"))


def _rotations(angles: Array) -> Array:
    """Matrices that turn (row, column) counter-clockwise."""
    cos, sin = np.cos(np.radians(angles)), np.sin(np.radians(angles))
    return np.moveaxis(np.array([[cos, -sin], [sin, cos]]), -1, 0)


def _filled(along: Array, radii: Array) -> Array:
    """The share of each pixel that is inside, from its distance to the ellipse to first order."""
    scaled = along / radii
    level = np.linalg.norm(scaled, axis=-1)
    slope = np.linalg.norm(scaled / radii, axis=-1)
    distance = np.divide((level - 1) * level, slope, out=-np.ones_like(level), where=slope > 0)
    return np.clip(0.5 - distance, 0, 1)
