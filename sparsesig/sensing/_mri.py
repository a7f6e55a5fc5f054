"""Magnetic resonance images from undersampled k-space."""

import logging

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import fft

from .._core.arrays import Array, as_array
from .._core.channels import in_any_channel
from .._core.threads import map_threads, single_threaded_blas, using_workers, worker_count
from ..noise._internal import kspace_noise
from ..operators import SampledFourier
from ..reconstruction import reconstruct
from ._masks import centred_box

_logger = logging.getLogger(__name__)

_KERNEL = 6
_SMALLEST_CALIBRATION = 8
_LARGEST_CALIBRATION = 32
_SINGULAR_VALUE_CUT = 0.02
_POWER_STEPS = 12
_MATRIX_ENTRIES = 2**17  # in hand at a time, of the coils x coils that each pixel has


def reconstruct_mri(
    kspace: ArrayLike,
    *,
    coil_maps: ArrayLike | None = None,
    sigma: float | None = None,
    method: str = "auto",
    keep_samples: bool = True,
    workers: int | None = None,
    progress: bool = False,
) -> Array:
    """The complex image behind an undersampled Cartesian scan.

    Parameters
    ----------
    kspace : complex array of shape (coils, rows, columns) or (rows, columns)
        Centred, as ``fftshift(fft2(ifftshift(image), norm="ortho"))`` is, and zero where it was not
        sampled. Several coils need a fully sampled centre of at least 8x8, and their noise should
        be white and independent.
    coil_maps : array of the shape of `kspace`, optional
        By default `estimate_coil_maps` finds them.
    sigma : float, optional
        The noise of a complex sample. By default it is read from the edge of k-space.
    keep_samples : bool
        Use the reconstruction only for what was not sampled, and take the magnitude from the root
        of the sum of the squared coil images, as scanners do. Nothing measured is then lost, not
        even to an error of the maps. False gives the reconstruction itself, which has less noise
        and a black background.
    method, workers, progress
        As for `sparsesig.reconstruct`.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> image = np.pad(np.ones((20, 24)), 14)
    >>> scan = ss.operators.SampledFourier(ss.sensing.radial_mask(image.shape, 0.4))(image)
    >>> bool(np.std(abs(ss.sensing.reconstruct_mri(scan, sigma=0)) - image) < 0.02)
    True
    """
    kspace = _as_kspace(kspace)
    mask, maps = in_any_channel(kspace != 0), None
    with using_workers(workers):
        if coil_maps is not None:
            given = as_array(coil_maps, "coil_maps")
            maps = as_array(
                given[None] if given.ndim == 2 else given, "coil_maps", shape=kspace.shape
            )
        elif len(kspace) > 1:
            maps = _espirit(kspace)
        if sigma is None:
            places = zip(np.nonzero(mask), mask.shape, strict=True)
            sigma = kspace_noise(kspace[:, mask], np.hypot(*((i - n // 2) / n for i, n in places)))
            _logger.info("estimated the noise from the edge of k-space: sigma=%.4g", sigma)
        A = SampledFourier(mask, coil_maps=maps)
        y = kspace.reshape(A.out_shape)
        image = reconstruct(A, y, sigma=sigma, method=method, progress=progress)
        if not keep_samples:
            return image
        coil_images = A._to_coils(image) + _images(y - A._forward(image))
    if maps is None:
        return coil_images
    lengths = np.linalg.norm(maps, axis=0).astype(image.real.dtype)
    ratios = np.divide(
        np.linalg.norm(coil_images, axis=0), lengths, out=0 * lengths, where=lengths > 0
    )
    return ratios * np.exp(1j * np.angle(A._from_coils(coil_images)))


def estimate_coil_maps(kspace: ArrayLike, *, workers: int | None = None) -> Array:
    """Each coil's sensitivity, from the fully sampled centre of `kspace`, by ESPIRiT.

    The maps have the shape of `kspace`, and unit length across the coils at each pixel. They carry
    the image's smooth phase. One set of maps cannot describe an object that overfills the field of
    view.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> image = np.pad(np.ones((20, 20)), 6)
    >>> A = ss.operators.SampledFourier(image >= 0, coil_maps=[0.6 + 0 * image, 0.8 + 0 * image])
    >>> abs(ss.sensing.estimate_coil_maps(A(image) + 1e-9))[:, 16, 16].round(3)
    array([0.6, 0.8])
    """
    with using_workers(workers):
        return _espirit(_as_kspace(kspace))


def _as_kspace(value: ArrayLike) -> Array:
    kspace = as_array(value, "kspace")
    if kspace.ndim not in (2, 3):
        raise ValueError(f"kspace must have shape (coils, rows, columns), not {kspace.shape}")
    if not kspace.any():
        raise ValueError("kspace is all zero, so nothing was sampled")
    return kspace.reshape(-1, *kspace.shape[-2:]).astype(np.result_type(kspace, np.complex64))


def _espirit(kspace: Array) -> Array:
    """Windows of k-space span a subspace; at each pixel, the maps are what that subspace keeps."""
    coils, shape = len(kspace), kspace.shape[1:]
    box = _calibration_box(in_any_channel(kspace != 0))
    centre = kspace[:, *box] / np.abs(kspace).max()
    width = min(_KERNEL, min(centre.shape[1:]) // 2)
    windows = sliding_window_view(centre.astype(complex), (width, width), axis=(1, 2))
    rows = windows.transpose(1, 2, 0, 3, 4).reshape(-1, coils * width**2)
    with single_threaded_blas():
        _, values, vectors = np.linalg.svd(rows, full_matrices=False)
        kernels = vectors[values > _SINGULAR_VALUE_CUT * values[0]]
        projector = (kernels.T @ kernels.conj()).reshape(coils, width, width, coils, width, width)
        lags = np.zeros((2 * width - 1, 2 * width - 1, coils, coils), np.complex64)
        for i, j in np.ndindex(width, width):
            shifted = np.s_[width - 1 - i : 2 * width - 1 - i, width - 1 - j : 2 * width - 1 - j]
            lags[shifted] += projector[..., i, j].transpose(1, 2, 0, 3)
        down, across = (
            np.exp(
                2j * np.pi * np.outer(np.arange(n) - n // 2, np.arange(1 - width, width)) / n
            ).astype(np.complex64)
            for n in shape
        )
        by_column = (across @ lags.reshape(len(lags), len(lags), -1)).reshape(len(lags), -1)
        maps = np.moveaxis(_blurred_images(centre, box, shape), 0, -1).copy()

        def refine(rows: slice) -> None:
            matrices = (down[rows] @ by_column).reshape(-1, shape[1], coils, coils)
            maps[rows] = _leading_vectors(matrices, maps[rows])

        step = max(1, _MATRIX_ENTRIES // by_column.shape[1])
        map_threads(refine, [slice(i, i + step) for i in range(0, shape[0], step)])
    return np.moveaxis(maps, -1, 0).astype(kspace.dtype, order="C")


def _leading_vectors(matrices: Array, starts: Array) -> Array:
    """Power iteration, which keeps the phase of each start."""
    vectors = starts[..., None]
    for _ in range(_POWER_STEPS // 2):
        vectors = matrices @ (matrices @ vectors)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=-2, keepdims=True), 1e-30)
    return vectors[..., 0]


def _blurred_images(centre: Array, box: tuple[slice, ...], shape: tuple[int, ...]) -> Array:
    padded = np.zeros((len(centre), *shape), np.complex64)
    padded[:, *box] = centre * np.outer(*(np.hanning(n + 2)[1:-1] for n in centre.shape[1:]))
    return _images(padded)


def _images(kspace: Array) -> Array:
    images = fft.ifft2(fft.ifftshift(kspace, (-2, -1)), norm="ortho", workers=worker_count())
    return fft.fftshift(images, (-2, -1))


def _calibration_box(mask: Array) -> tuple[slice, ...]:
    """The largest centred box that is fully sampled, grown a line at a time."""
    sides = [0, 0]
    while True:
        before = list(sides)
        for axis in 0, 1:
            trial = [
                max(side, 1) if other != axis else side + 1 for other, side in enumerate(sides)
            ]
            fits = trial[axis] <= min(mask.shape[axis], _LARGEST_CALIBRATION)
            if fits and mask[centred_box(mask.shape, tuple(trial))].all():
                sides = trial
        if sides == before:
            break
    if min(sides) < _SMALLEST_CALIBRATION:
        raise ValueError(
            f"kspace has a fully sampled centre of {sides[0]}x{sides[1]}, but estimating coil maps "
            f"takes {_SMALLEST_CALIBRATION}x{_SMALLEST_CALIBRATION}: is zero frequency in the "
            "middle, and are the coils on the first axis? Otherwise pass coil_maps="
        )
    return centred_box(mask.shape, tuple(sides))
