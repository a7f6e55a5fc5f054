"""The PSF of a fluorescence microscope, from diffraction theory."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from .._core.arrays import Array
from .._core.checks import as_nonnegative, as_positive
from ._psfs import checked_reaches, reaches_of

_SAMPLES = 8  # from the peak to the first zero, across the axis and along it
_COARSEST, _FINEST = 20, 1 / 100  # pixels, in Airy radii


def microscope_psf(
    *,
    numerical_aperture: float,
    wavelength: float,
    refractive_index: float,
    voxel_size: Sequence[float],
    pinhole: float | None = None,
    excitation: float | None = None,
    shape: Sequence[int] | None = None,
) -> Array:
    """The PSF of a widefield or confocal fluorescence microscope without aberrations.

    Parameters
    ----------
    numerical_aperture : float
        Of the objective.
    wavelength : float
        Of the emitted light in vacuum, in the unit of `voxel_size`.
    refractive_index : float
        Of the immersion medium, which the sample is taken to match: 1 for air, 1.33 for water and
        1.518 for oil.
    voxel_size : sequence of float
        Along (Z, Y, X) in the sample. Two sizes give the plane of focus alone.
    pinhole : float, optional
        The diameter of a confocal pinhole in Airy units, ``1.22 * wavelength /
        numerical_aperture``. By default there is none, as in a widefield microscope.
    excitation : float, optional
        The wavelength of a confocal microscope's laser; by default, `wavelength`.
    shape : sequence of odd int, optional
        Of the result. By default it reaches the second zero along the axis, and as far sideways
        as the light has spread there.

    Returns
    -------
    ndarray
        Integrated over its voxels, with a sum of 1.

    Notes
    -----
    This is the vectorial Debye integral for unpolarised light. A confocal PSF is that of the
    excitation, times that of the emission summed over the pinhole. Deep in a sample of another
    index the true PSF is longer and lopsided: measure it with `psf_from_points`.

    References
    ----------
    B. Richards and E. Wolf, "Electromagnetic diffraction in optical systems II. Structure of the
    image field in an aplanatic system", Proceedings of the Royal Society A 253, 1959.

    Examples
    --------
    >>> import sparsesig as ss
    >>> psf = ss.deblurring.microscope_psf(
    ...     numerical_aperture=1.4, wavelength=0.52, refractive_index=1.518,
    ...     voxel_size=(0.2, 0.065, 0.065), pinhole=1, excitation=0.488,
    ... )
    >>> psf.shape
    (13, 23, 23)
    """
    aperture = as_positive(numerical_aperture, "numerical_aperture")
    wavelength = as_positive(wavelength, "wavelength")
    index = as_positive(refractive_index, "refractive_index")
    if aperture >= index:
        raise ValueError(
            f"numerical_aperture {aperture:g} must be below refractive_index {index:g}"
        )
    if excitation is not None and pinhole is None:
        raise ValueError("excitation matters only to a confocal microscope: give its pinhole too")
    laser = wavelength if excitation is None else as_positive(excitation, "excitation")
    steps = np.array([as_positive(step, "voxel_size") for step in np.ravel(voxel_size)])
    if len(steps) not in (2, 3):
        raise ValueError(f"voxel_size needs sizes along (Z, Y, X) or (Y, X), not {len(steps)}")
    airy = 0.61 * wavelength / aperture
    depth = wavelength / (index - math.sqrt(index**2 - aperture**2))
    zeros = np.array([depth, airy, airy][-len(steps) :])
    ratios = steps / zeros
    if ratios.max() > _COARSEST or ratios[-2:].min() < _FINEST or not 0.1 < laser / wavelength < 10:
        raise ValueError(
            f"voxel_size {steps.tolist()} and the wavelengths must be in one unit, but the Airy "
            f"radius would be {airy / steps[-1]:.3g} pixels"
        )
    hole = 0 if pinhole is None else min(as_nonnegative(pinhole, "pinhole"), 20) * airy
    if shape is None:
        cone = 2 * depth * aperture / index if pinhole is None and len(steps) == 3 else 0
        across = max(cone + airy, (4.3 if pinhole is None else 3) * airy)
        lengths = np.array([2 * depth, across, across][-len(steps) :])
        reaches = checked_reaches(lengths / steps, "voxel_size")
    else:
        reaches = reaches_of(shape, len(steps))

    counts = np.ceil(_SAMPLES * ratios).astype(int) | 1
    *along, rows, columns = (
        (np.arange((2 * reach + 1) * count) - reach * count - count // 2) * step / count
        for reach, count, step in zip(reaches, counts, steps, strict=True)
    )
    depths, distances = along[0] if along else np.zeros(1), np.hypot.outer(rows, columns)
    radii = np.arange(0, distances.max() + hole + airy, airy / 32)
    profiles = _intensity(radii, depths, aperture / index, wavelength / index)
    if pinhole is not None:
        profiles = _through_pinhole(profiles, radii, hole)
        profiles *= _intensity(radii, depths, aperture / index, laser / index)
    slabs = profiles.reshape(-1, counts[0] if along else 1, len(radii)).sum(axis=1)
    pixels = (-1, counts[-2], 2 * reaches[-1] + 1, counts[-1])
    psf = np.array([np.interp(distances, radii, s).reshape(pixels).sum(axis=(1, 3)) for s in slabs])
    return np.asarray((psf if along else psf[0]) / psf.sum())


def _intensity(radii: Array, depths: Array, sine: float, wavelength: float) -> Array:
    """Of shape (depths, radii), for a cone of half-angle ``asin(sine)`` and its medium's light."""
    wavenumber, widest = 2 * math.pi / wavelength, math.asin(sine)
    phase = wavenumber * (radii[-1] * sine + depths[-1] * (1 - math.cos(widest)))
    nodes, weights = special.roots_legendre(32 + math.ceil(phase))
    sines, cosines = np.sin(widest * (nodes + 1) / 2), np.cos(widest * (nodes + 1) / 2)
    waves = np.exp(1j * wavenumber * np.outer(depths, cosines)) * weights * np.sqrt(cosines) * sines
    polarisations = 1 + cosines, math.sqrt(2) * sines, 1 - cosines
    fields = (
        (waves * share) @ special.jv(order, wavenumber * np.outer(sines, radii))
        for order, share in enumerate(polarisations)
    )
    return np.asarray(sum(np.abs(field) ** 2 for field in fields))


def _through_pinhole(profiles: Array, radii: Array, hole: float) -> Array:
    """Radial profiles summed over a disc of radius `hole`, for each distance of its centre."""
    if hole < 2 * radii[1]:
        return profiles
    rings, centres = radii[1:, None], np.maximum(radii, radii[1] / 1000)
    cosines = (rings**2 + centres**2 - hole**2) / (2 * rings * centres)
    return np.asarray(profiles[:, 1:] @ (rings * np.arccos(cosines.clip(-1, 1))))
