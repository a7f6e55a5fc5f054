"""The front door of deblurring."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from .._blocks import Block, LazyImage, Tiling, is_lazy
from .._core.arrays import Array, Shape, as_array
from .._core.channels import Layout, as_channels, like_input
from .._core.checks import as_choice, as_nonnegative
from .._core.gaps import fill_smoothly
from .._core.progress import progress_bar
from .._core.threads import using_workers
from .._core.tiling import tiles
from .._core.warnings import warn
from ..noise import NoiseModel
from ..noise._internal import noise_of
from ..operators import Blur, Mask, Operator
from ..reconstruction._internal import Plan, Units, with_shared_lam

_BOUNDARIES = ("unknown", "reflect", "periodic", "zero")
_TILE_SAMPLES = {1: 1 << 22, 2: 1 << 20, 3: 1 << 22}


def deblur(
    data: ArrayLike,
    psf: ArrayLike,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    method: str = "auto",
    strength: float = 1.0,
    lam: float | None = None,
    reweightings: int = 0,
    boundary: str = "unknown",
    nonnegative: bool = False,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Array:
    """Undo a known blur of a signal, an image or a volume.

    Parameters
    ----------
    data : array
        NaN and masked entries are missing: they stay as they are and do not spread. A Dask array
        gives a lazy one with the same chunks; only a sample is computed at once.
    psf : array
        The image of a point, with as many axes as `data` has besides its channels. It is scaled to
        a sum of 1, and centred as in ``scipy.ndimage.convolve``. Remove its background first.
    sigma : float, one float per channel, or NoiseModel, optional
        The noise, estimated by default. If its variance grows with the intensity, the fit uses the
        Poisson loss. Correlation is ignored.
    method, lam, reweightings, nonnegative
        As for `reconstruct`.
    strength : float
        A factor on the noise level. Above 1 is less sharp, and rings less if the PSF is inexact.
    boundary : {"unknown", "reflect", "periodic", "zero"}
        What lay beyond the frame. "unknown" solves for it, so borders do not ring.
    channel_axis : int, optional
        The axis of colours or other channels, which share the PSF.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ndarray
        Of the shape and in the units of `data`.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> sharp, psf = camera()[100:164, 200:264], ss.deblurring.motion_psf(7, angle=30)
    >>> blurred = np.random.default_rng(0).normal(ss.operators.Blur(sharp.shape, psf)(sharp), 1)
    >>> bool(np.std(ss.deblur(blurred, psf) - sharp) < 0.5 * np.std(blurred - sharp))
    True
    """
    boundary = as_choice(boundary, "boundary", _BOUNDARIES)
    strength = as_nonnegative(strength, "strength")
    plan = Plan(method, 0, None, lam, reweightings, nonnegative=nonnegative)
    with using_workers(workers):
        if is_lazy(data):
            image = LazyImage(data, channel_axis)
            return _deblur_lazily(image, psf, sigma, strength, boundary, plan)
        stack, layout = as_channels(data, channel_axis)
        psf, plan = _normalised(psf, stack.shape[1:]), _checked(plan, stack, layout)
        model = noise_of(stack, layout, sigma, white=True)
        units = Units(stack, _scaled(model, strength), plan)
        result = _deblur_tiles(stack, psf, boundary, units, units.plan, progress)
    return like_input(layout.from_channels(result), data)


def _scaled(model: NoiseModel, strength: float) -> NoiseModel:
    return NoiseModel(gain=strength**2 * model.gain, offset=strength**2 * model.offset)


def _checked(plan: Plan, stack: Array, layout: Layout) -> Plan:
    if plan.nonnegative and layout.is_complex:
        raise TypeError("nonnegative needs real data")
    return plan.checked(stack.shape)


def _margin(psf: Array) -> int:
    return 32 + 2 * max(psf.shape)


def _deblur_tiles(
    stack: Array, psf: Array, boundary: str, units: Units, plan: Plan, progress: bool = False
) -> Array:
    shape, result = stack.shape[1:], stack.copy("K")
    most_samples = math.prod(shape) if boundary == "periodic" else _TILE_SAMPLES[len(shape)]
    parts = tiles(shape, most_samples, _margin(psf))
    plan = replace(plan, progress=progress and len(parts) == 1)
    with progress_bar(progress and len(parts) > 1, "deblur", len(parts), "tile") as bar:
        for tile in parts:
            sharp = _deblur_tile(units.forward(stack[:, *tile.outer]), psf, boundary, plan)
            result[:, *tile.inner] = units.inverse(sharp[:, *tile.kept])
            bar.update()
    return result


def _deblur_lazily(
    image: LazyImage,
    psf: ArrayLike,
    sigma: ArrayLike | NoiseModel | None,
    strength: float,
    boundary: str,
    plan: Plan,
) -> Array:
    kernel, plan = _normalised(psf, image.shape), _checked(plan, image.blank, image.layout)
    sample, margin = image.sample, _margin(kernel)
    model = noise_of(sample, image.layout, sigma, white=True)
    units = Units(sample, _scaled(model, strength), plan)
    plan, wrap = units.plan, False
    if not image.is_one_block(Tiling(1 << 40, margin)):
        plan = with_shared_lam(
            plan,
            [units.forward(window.stack) for window in image.few_windows],
            lambda window: Blur(window.shape, kernel, boundary="zero", axes=range(1, window.ndim)),
            lambda window, pilot: _deblur_tile(window, kernel, "unknown", pilot),
        )
        if wrap := boundary == "periodic":
            boundary = "unknown"
    work = partial(_deblur_chunk, kernel, boundary, units, plan)
    return image.map(work, Tiling(1 << 40, margin, wrap), "deblur")


def _deblur_chunk(psf: Array, boundary: str, units: Units, plan: Plan, chunk: Block) -> Array:
    return _deblur_tiles(chunk.stack, psf, boundary, units, plan)


def _normalised(psf: ArrayLike, shape: Shape) -> Array:
    psf, ndim = as_array(psf, "psf", real=True).astype(float), len(shape)
    if psf.ndim != ndim:
        raise ValueError(
            f"psf has shape {psf.shape}, but data has {ndim} axes besides any channel_axis"
        )
    if not psf.sum() > 1e-6 * np.abs(psf).sum():
        raise ValueError(f"psf must have a positive sum, but its sum is {psf.sum():g}")
    if all(m > n for m, n in zip(psf.shape, shape, strict=True)):
        warn(f"psf has shape {psf.shape} and data only {shape}: check that they are not swapped")
    return psf / psf.sum()


def _deblur_tile(blurred: Array, psf: Array, boundary: str, plan: Plan) -> Array:
    missing = np.isnan(blurred)
    if missing.all():
        return blurred
    scene = fill_smoothly(blurred, missing) if missing.any() else blurred
    margins, extras = [(0, 0)] * blurred.ndim, [(0, 0)] * blurred.ndim
    if boundary == "unknown":  # the scene is larger than the frame, up to a size that FFTs like
        for axis, (n, m) in enumerate(zip(blurred.shape[1:], psf.shape, strict=True), 1):
            extra = fft.next_fast_len(n, real=True) - n
            margins[axis], extras[axis] = ((m - 1) // 2, m // 2 + extra), (0, extra)
        scene, boundary = np.pad(scene, margins, "edge"), "valid"
    A: Operator = Blur(scene.shape, psf, boundary=boundary, axes=range(1, scene.ndim))
    if not (observed := np.pad(~missing, extras)).all():
        A = Mask(observed) @ A
    sharp = plan.run(A, np.pad(np.where(missing, 0, blurred), extras), start=scene)
    frame = tuple(slice(m[0], m[0] + n) for m, n in zip(margins, blurred.shape, strict=True))
    return np.where(missing, np.nan, sharp[frame])
