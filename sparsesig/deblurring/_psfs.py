"""Point-spread functions. Each has odd sizes and a sum of 1, and is integrated over its pixels."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from scipy import special

from .._core.arrays import Array
from .._core.checks import as_integer, as_number, as_positive, as_shape

_MOST_ENTRIES = 1 << 24


def gaussian_psf(std: float | Sequence[float], *, ndim: int = 2) -> Array:
    """A Gaussian blur, cut off at four standard deviations.

    Parameters
    ----------
    std : float, or one for each axis
        In pixels.
    ndim : int
        The number of axes, if `std` is one number.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.deblurring.gaussian_psf((2.0, 1.0, 1.0)).shape
    (17, 9, 9)
    """
    given = np.ravel(std) if np.ndim(std) else [std] * as_integer(ndim, "ndim")
    widths = [as_positive(width, "std") for width in given]
    reaches = checked_reaches([4 * width for width in widths], "std")
    profiles = [
        np.diff(special.ndtr((np.arange(-r, r + 2) - 0.5) / s))
        for r, s in zip(reaches, widths, strict=True)
    ]
    psf = reduce(np.multiply.outer, [(p + p[::-1]) / 2 for p in profiles])
    return psf / psf.sum()


def disc_psf(radius: float) -> Array:
    """The blur of a lens that is out of focus: a uniform disc of `radius` pixels.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.deblurring.disc_psf(2.5).shape
    (5, 5)
    """
    radius = as_positive(radius, "radius")
    return _radial(lambda distance: distance <= max(radius, 0.5), radius - 0.5, "radius")


def airy_psf(radius: float) -> Array:
    """The diffraction pattern of a round aperture, out to about its fifth dark ring.

    `radius` is that of the first dark ring, in pixels: ``0.61 * wavelength / (NA * pixel_size)``.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.deblurring.airy_psf(3.0).shape
    (27, 27)
    """
    radius, zeros = as_positive(radius, "radius"), special.jn_zeros(1, 5)

    def intensity(distance: Array) -> Array:
        phase = distance * zeros[0] / radius
        return (special.j1(phase) / phase) ** 2

    return _radial(intensity, radius * zeros[-1] / zeros[0], "radius")


def motion_psf(length: float, *, angle: float = 0.0) -> Array:
    """The blur of steady motion over `length` pixels.

    `angle` is in degrees, anticlockwise from the horizontal as the image is displayed.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.deblurring.motion_psf(4, angle=90).round(3).T
    array([[0.125, 0.25 , 0.25 , 0.25 , 0.125]])
    """
    length, radians = as_positive(length, "length"), math.radians(as_number(angle, "angle"))
    extent = length * np.round([-math.sin(radians), math.cos(radians)], 12)
    reaches = checked_reaches(np.abs(extent) / 2 - 0.5, "length")
    count = 256 * math.ceil(length)
    track = np.outer((np.arange(count) + 0.5) / count - 0.5, extent)
    psf = np.histogramdd(track, [np.arange(-r, r + 2) - 0.5 for r in reaches])[0]
    return (psf + psf[::-1, ::-1]) / (2 * count)


def reaches_of(shape: Sequence[int], ndim: int) -> list[int]:
    """How far a PSF of the `shape` that a user asks for reaches from its middle."""
    sizes = as_shape(shape)
    if len(sizes) != ndim or not all(size % 2 for size in sizes):
        raise ValueError(f"shape must be {ndim} odd sizes, not {sizes}")
    return checked_reaches([size // 2 for size in sizes], "shape")


def checked_reaches(distances: Sequence[float] | Array, name: str) -> list[int]:
    reaches = [max(math.ceil(distance), 0) for distance in distances]
    if math.prod(2 * reach + 1 for reach in reaches) > _MOST_ENTRIES:
        raise ValueError(f"{name} is in pixels, and this one needs a PSF of over 2**24 entries")
    return reaches


def _radial(profile: Callable[[Array], Array], distance: float, name: str) -> Array:
    reach = checked_reaches([distance] * 2, name)[0]
    centres, count = np.arange(-reach, reach + 1), 16 if reach < 32 else 4
    shifts = (np.arange(count) + 0.5) / count - 0.5
    psf = np.zeros((len(centres),) * 2)
    for down in shifts:
        for across in shifts:
            psf += profile(np.hypot.outer(centres + down, centres + across))
    return psf / psf.sum()
