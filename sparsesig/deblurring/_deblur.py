"""The front door of deblurring."""

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import open_image
from .._core.arrays import Array, Shape, as_array
from .._core.checks import as_choice, as_nonnegative
from .._core.threads import using_workers
from .._core.warnings import warn
from ..noise import NoiseModel
from ..noise._internal import noise_of, scaled
from ..priors._internal import PriorLike, chosen_prior
from ..reconstruction._internal import METHODS, Restoration
from ._blind import psf_of, unchanged
from ._deconvolution import BOUNDARIES, Deconvolution


def deblur(
    data: ArrayLike,
    psf: ArrayLike | None = None,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    method: str = "auto",
    prior: PriorLike | None = None,
    strength: float = 1.0,
    lam: float | None = None,
    reweightings: int = 0,
    boundary: str = "unknown",
    nonnegative: bool = False,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Array:
    """Undo the blur of a signal, an image or a volume.

    Parameters
    ----------
    data : array
        NaN and masked entries are missing: they stay as they are and do not spread. A Dask array
        gives a lazy one with the same chunks; only a sample is computed at once.
    psf : array, optional
        The image of a point, with as many axes as `data` has besides its channels. It is scaled to
        a sum of 1, and centred as in ``scipy.ndimage.convolve``. Remove its background first.
        By default `estimate_psf` finds it; with no blur, `data` comes back with a warning.
    sigma : float, one float per channel, or NoiseModel, optional
        The noise, estimated by default. If its variance grows with the intensity, the fit uses the
        Poisson loss. Correlation is ignored.
    method, prior, lam, reweightings, nonnegative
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
    boundary = as_choice(boundary, "boundary", BOUNDARIES)
    strength = as_nonnegative(strength, "strength")
    with using_workers(workers):
        image = open_image(data, channel_axis)
        if nonnegative and image.layout.is_complex:
            raise TypeError("nonnegative needs real data")
        restore = Restoration(chosen_prior(METHODS, method, prior, image.layout), lam, reweightings)
        model = noise_of(
            image.sample if sigma is None else image.blank, image.layout, sigma, white=True
        )
        if psf is None:
            psf = psf_of(image)
            if psf.size == 1:
                return unchanged(image)
        psf = _normalised(psf, image.shape)
        task = Deconvolution(psf, boundary, restore, scaled(model, strength), nonnegative)
        return task.of(image, progress)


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
