"""The sensitivities of receiver coils, from the centre of k-space."""

from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import fft

from .._core.arrays import Array, Shape, as_array
from .._core.channels import in_any_channel
from .._core.threads import map_threads, single_threaded_blas, using_workers, worker_count
from ._masks import centred_box

SMALLEST_CALIBRATION = 8
_KERNEL = {1: 6, 2: 6, 3: 4}  # by the number of axes
_LARGEST_CALIBRATION = 32
_SINGULAR_VALUE_CUT = 0.02
_POWER_STEPS = 12
_MATRIX_ENTRIES = 2**17  # in hand at a time, of the coils x coils that each pixel has


def estimate_coil_maps(kspace: ArrayLike, *, workers: int | None = None) -> Array:
    """Each coil's sensitivity, from the fully sampled centre of `kspace`, by ESPIRiT.

    The maps have the shape of `kspace`, and unit length across the coils at each pixel. They carry
    the image's smooth phase. One set of maps cannot describe an object that overfills the field of
    view.

    References
    ----------
    Uecker, Lai, Murphy, Virtue, Elad, Pauly, Vasanawala and Lustig, "ESPIRiT: an eigenvalue
    approach to autocalibrating parallel MRI: where SENSE meets GRAPPA", Magnetic Resonance in
    Medicine 71(3), 2014.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> image = np.pad(np.ones((20, 20)), 6)
    >>> A = ss.operators.SampledFourier(image >= 0, coil_maps=[0.6 + 0 * image, 0.8 + 0 * image])
    >>> abs(ss.sensing.estimate_coil_maps(A(image) + 1e-9))[:, 16, 16].round(3)
    array([0.6, 0.8])
    """
    with using_workers(workers):
        return cartesian_maps(as_cartesian(kspace))


def as_cartesian(value: ArrayLike) -> Array:
    kspace = as_array(value, "kspace")
    if kspace.ndim not in (2, 3):
        raise ValueError(f"kspace must have shape (coils, rows, columns), not {kspace.shape}")
    if not kspace.any():
        raise ValueError("kspace is all zero, so nothing was sampled")
    return kspace.reshape(-1, *kspace.shape[-2:]).astype(np.result_type(kspace, np.complex64))


def cartesian_maps(kspace: Array) -> Array:
    centre = kspace[:, *_calibration_box(in_any_channel(kspace != 0))]
    return espirit(centre, kspace.shape[1:])


def espirit(centre: Array, shape: Shape) -> Array:
    """Windows of k-space span a subspace; at each pixel, the maps are what that subspace keeps.

    `centre` is (coils, *sides), with zero frequency at ``sides // 2``.
    """
    coils, ndim, dtype = len(centre), len(shape), centre.dtype
    centre = centre / np.abs(centre).max()
    with single_threaded_blas():
        lags = _projector_by_lag(centre.astype(complex))
        reach = len(lags) // 2
        down, *others = (
            np.exp(
                2j * np.pi * np.outer(np.arange(n) - n // 2, np.arange(-reach, reach + 1)) / n
            ).astype(np.complex64)
            for n in shape
        )
        maps = np.moveaxis(_blurred_images(centre, shape), 0, -1).copy()

        def refine(rows: slice) -> None:
            matrices = down[rows] @ lags.reshape(len(lags), -1)
            for later, waves in enumerate(others, 2):
                matrices = waves @ matrices.reshape(-1, len(lags), lags[(0,) * later].size)
            maps[rows] = _leading_vectors(matrices.reshape(*maps[rows].shape, coils), maps[rows])

        step = max(1, _MATRIX_ENTRIES // (maps[0].size * coils))
        map_threads(refine, [slice(i, i + step) for i in range(0, shape[0], step)])
    return np.moveaxis(maps, ndim, 0).astype(dtype, order="C")


def _projector_by_lag(centre: Array) -> Array:
    """The projector onto the windows' subspace, summed by their lag: (*lags, coils, coils)."""
    coils, ndim = len(centre), centre.ndim - 1
    width = min(_KERNEL[ndim], min(centre.shape[1:]) // 2)
    window = (width,) * ndim
    windows = sliding_window_view(centre, window, axis=tuple(range(1, ndim + 1)))
    rows = np.moveaxis(windows, 0, -1).reshape(-1, width**ndim * coils)
    powers, vectors = np.linalg.eigh(rows.T @ rows.conj())
    kernels = vectors[:, powers > _SINGULAR_VALUE_CUT**2 * powers[-1]]
    projector = (kernels @ kernels.conj().T).reshape(*window, coils, *window, coils)
    lags = np.zeros((*(2 * width - 1,) * ndim, coils, coils), np.complex64)
    for place in np.ndindex(window):
        shifted = tuple(slice(width - 1 - i, 2 * width - 1 - i) for i in place)
        lags[shifted] += projector[..., *place, :]
    return lags


def _leading_vectors(matrices: Array, starts: Array) -> Array:
    """Power iteration, which keeps the phase of each start."""
    vectors = starts[..., None]
    for _ in range(_POWER_STEPS // 2):
        vectors = matrices @ (matrices @ vectors)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=-2, keepdims=True), 1e-30)
    return vectors[..., 0]


def _blurred_images(centre: Array, shape: Shape) -> Array:
    padded, sides = np.zeros((len(centre), *shape), np.complex64), centre.shape[1:]
    taper = reduce(np.multiply.outer, (np.hanning(n + 2)[1:-1] for n in sides))
    padded[:, *centred_box(shape, sides)] = centre * taper
    return centred_transform(padded, inverse=True)


def centred_transform(coils: Array, *, inverse: bool) -> Array:
    """From each coil's image to its k-space, or back."""
    axes, transform = tuple(range(1, coils.ndim)), fft.ifftn if inverse else fft.fftn
    result = transform(fft.ifftshift(coils, axes), axes=axes, norm="ortho", workers=worker_count())
    return fft.fftshift(result, axes)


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
    if min(sides) < SMALLEST_CALIBRATION:
        raise ValueError(
            f"kspace has a fully sampled centre of {sides[0]}x{sides[1]}, but estimating coil maps "
            f"takes {SMALLEST_CALIBRATION}x{SMALLEST_CALIBRATION}: is zero frequency in the "
            "middle, and are the coils on the first axis? Otherwise pass coil_maps="
        )
    return centred_box(mask.shape, tuple(sides))
