"""Magnetic resonance images from undersampled k-space."""

import logging

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array
from .._core.channels import in_any_channel
from .._core.checks import ShapeLike
from .._core.threads import using_workers
from ..noise._internal import kspace_noise
from ..operators import SampledFourier
from ..reconstruction import reconstruct
from ._coil_maps import as_cartesian, cartesian_maps, centred_transform
from ._trajectory import Trajectory

_logger = logging.getLogger(__name__)


def reconstruct_mri(
    kspace: ArrayLike,
    *,
    coordinates: ArrayLike | None = None,
    shape: ShapeLike | None = None,
    coil_maps: ArrayLike | None = None,
    sigma: float | None = None,
    method: str = "auto",
    keep_samples: bool = True,
    workers: int | None = None,
    progress: bool = False,
) -> Array:
    """The complex image behind an undersampled scan, on the grid or off it.

    Parameters
    ----------
    kspace : complex array of shape (coils, rows, columns) or (rows, columns)
        Centred, as ``fftshift(fft2(ifftshift(image), norm="ortho"))`` is, and zero where it was not
        sampled. Several coils need a fully sampled centre of at least 8x8, and their noise should
        be white and independent. With `coordinates`, it has their leading axes instead, after any
        axis of coils, and NaN is missing.
    coordinates : array of shape (..., 2) or (..., 3), optional
        For a radial, spiral or other scan off the grid: where each sample lies, in cycles per field
        of view, as for `sparsesig.operators.NonuniformFourier`. No density weights are needed.
    shape : tuple of int, optional
        Of the image or volume, with `coordinates`. By default, what their range resolves.
    coil_maps : array of shape (coils, *shape), optional
        By default they are found as in `estimate_coil_maps`, from the densely sampled centre.
    sigma : float, optional
        The noise of a complex sample. By default it is read from the edge of k-space.
    keep_samples : bool
        Use the reconstruction only for what was not sampled, and take the magnitude from the root
        of the sum of the squared coil images, as scanners do. Nothing measured is then lost, not
        even to an error of the maps. False gives the reconstruction itself, which has less noise
        and a black background.
    method, workers, progress
        As for `sparsesig.reconstruct`.

    Notes
    -----
    This is compressed sensing with parallel imaging (SENSE), with coil maps from ESPIRiT. The
    plug-and-play prior of `sparsesig.reconstruct` replaces the usual L1 norm of wavelets. Samples
    off the grid are weighted by Pipe and Menon's density compensation.

    References
    ----------
    Lustig, Donoho and Pauly, "Sparse MRI: the application of compressed sensing for rapid MR
    imaging", Magnetic Resonance in Medicine 58(6), 2007.

    Uecker, Lai, Murphy, Virtue, Elad, Pauly, Vasanawala and Lustig, "ESPIRiT: an eigenvalue
    approach to autocalibrating parallel MRI: where SENSE meets GRAPPA", Magnetic Resonance in
    Medicine 71(3), 2014.

    Pipe and Menon, "Sampling density compensation in MRI: rationale and an iterative numerical
    solution", Magnetic Resonance in Medicine 41(1), 1999.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> image = np.pad(np.ones((20, 24)), 14)
    >>> scan = ss.operators.SampledFourier(ss.sensing.radial_mask(image.shape, 0.4))(image)
    >>> bool(np.std(abs(ss.sensing.reconstruct_mri(scan, sigma=0)) - image) < 0.02)
    True
    """
    with using_workers(workers):
        if coordinates is not None:
            scan = Trajectory.of(kspace, coordinates, shape)
            maps = _as_maps(coil_maps, (len(scan.samples), *scan.shape))
            image, maps, unexplained = scan.reconstructed(maps, sigma, method, progress)
            return _with_samples(image, maps, unexplained()) if keep_samples else image
        if shape is not None:
            raise ValueError(
                "shape goes with coordinates: a Cartesian kspace has the image's shape"
            )
        kspace = as_cartesian(kspace)
        mask, maps = in_any_channel(kspace != 0), _as_maps(coil_maps, kspace.shape)
        if maps is None and len(kspace) > 1:
            maps = cartesian_maps(kspace)
        if sigma is None:
            places = zip(np.nonzero(mask), mask.shape, strict=True)
            sigma = kspace_noise(kspace[:, mask], np.hypot(*((i - n // 2) / n for i, n in places)))
            _logger.info("estimated the noise from the edge of k-space: sigma=%.4g", sigma)
        A = SampledFourier(mask, coil_maps=maps)
        y = kspace.reshape(A.out_shape)
        image = reconstruct(A, y, sigma=sigma, method=method, progress=progress)
        if not keep_samples:
            return image
        residuals = kspace - A._forward(image)
        return _with_samples(image, maps, centred_transform(residuals, inverse=True))


def _as_maps(coil_maps: ArrayLike | None, shape: Shape) -> Array | None:
    if coil_maps is None:
        return None
    maps = as_array(coil_maps, "coil_maps")
    return as_array(maps[None] if maps.ndim < len(shape) else maps, "coil_maps", shape=shape)


def _with_samples(image: Array, maps: Array | None, unexplained: Array) -> Array:
    """The coils combined, after each has got back what the image does not explain of it."""
    if maps is None:
        return image + unexplained[0]
    maps = maps.astype(image.dtype, copy=False)
    coil_images, lengths = maps * image + unexplained, np.linalg.norm(maps, axis=0)
    ratios = np.divide(
        np.linalg.norm(coil_images, axis=0), lengths, out=0 * lengths, where=lengths > 0
    )
    return ratios * np.exp(1j * np.angle(np.sum(maps.conj() * coil_images, axis=0)))
