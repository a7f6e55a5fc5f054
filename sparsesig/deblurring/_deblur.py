"""The front door of deblurring."""

from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from .._blocks import Film, Image, open_film_or_image
from .._core.arrays import Array
from .._core.checks import as_choice, as_nonnegative
from .._core.threads import using_workers
from ..noise import NoiseModel
from ..noise._internal import film_noise, has_maps, noise_of, of_frame, replaced, scaled
from ..priors import Points
from ..priors._internal import PriorLike, chosen_prior
from ..reconstruction._internal import METHODS, Restoration
from ._blind import psf_of, unchanged
from ._blurs import BOUNDARIES
from ._deconvolution import Deconvolution
from ._given_psf import as_psfs
from ._light import white_of

_METHODS = METHODS | {"points": Points}


def deblur(
    data: ArrayLike,
    psf: ArrayLike | None = None,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    method: str = "auto",
    prior: PriorLike | None = None,
    strength: float = 1.0,
    outliers: bool | None = None,
    lam: float | None = None,
    reweightings: int = 0,
    boundary: str = "unknown",
    nonnegative: bool = False,
    remove_pedestal: bool = True,
    linear_light: bool = False,
    channel_axis: int | None = None,
    time_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Array:
    """Undo the blur of a signal, an image, a volume, or each frame of a film.

    Parameters
    ----------
    data : array
        NaN and masked entries are missing: they stay as they are and do not spread. A Dask array
        gives a lazy one with the same chunks; only a sample is computed at once.
    psf : array, optional
        The image of a point, with as many axes as `data` has besides its channels; or with the
        channel axis too, to give each channel its own. It is scaled to a sum of 1, and centred as
        in ``scipy.ndimage.convolve``. By default `estimate_psf` finds it; with no blur, `data`
        comes back with a warning.
    sigma : float, one float per channel, a map, or NoiseModel, optional
        The noise. By default it is estimated, clipped values are taken as bounds, and the error of
        the PSF is allowed for. A given `sigma` is obeyed, and so is the PSF that comes with it.
        Photon counts are weighted by their variance. Correlation is ignored.
    method : {"auto", "lowrank", "fast", "points", "tv", "wavelet"}
        As for `reconstruct`. "points" is `sparsesig.priors.Points`, for stars and beads. "auto"
        picks it where it predicts held-out pixels clearly better than "lowrank".
    prior, lam, reweightings, nonnegative
        As for `reconstruct`. A function gets tiles that are larger by the PSF.
    strength : float
        A factor on the noise level. Above 1 is less sharp, and rings less if the PSF is inexact.
    outliers : bool, optional
        Whether to leave out pixels that no blur explains, such as hot ones. By default they are
        left out unless `sigma` or `lam` is given.
    boundary : {"unknown", "reflect", "periodic", "zero"}
        What lay beyond the frame. "unknown" solves for it, so borders do not ring.
    remove_pedestal : bool
        Subtract a wide, flat rim around the PSF's peak, such as the background of a bead.
    linear_light : bool
        Take `data` to be in sRGB, as photographs are, and deblur the light that it stands for.
        White is the least of 1, 255 and 65535 that the data does not clearly exceed.
    channel_axis : int, optional
        The axis of colours or other channels.
    time_axis : int, optional
        The axis of a film's frames. Each is deblurred on its own, by the `psf` of one frame. They
        share one noise model, one PSF and one prior, so that the result does not flicker.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ndarray
        Of the shape and in the units of `data`.

    Warns
    -----
    UserWarning
        If the PSF has a pedestal, is off centre, or does not fit the data; or if an estimated one
        is in doubt.

    Notes
    -----
    This is plug-and-play deconvolution by the method of `sparsesig.reconstruct`. The scene beyond
    the frame is part of the unknown, as in Almeida and Figueiredo's method, and outliers and
    saturated pixels are reweighted, much as in that of Cho, Wang and Lee. The checks of the PSF and
    the choice of the prior are this package's own.

    References
    ----------
    Venkatakrishnan, Bouman and Wohlberg, "Plug-and-play priors for model based reconstruction",
    IEEE GlobalSIP, 2013.

    Almeida and Figueiredo, "Deconvolving images with unknown boundaries using the alternating
    direction method of multipliers", IEEE Transactions on Image Processing 22(8), 2013.

    Cho, Wang and Lee, "Handling outliers in non-blind image deconvolution", IEEE ICCV, 2011.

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
        opened = open_film_or_image(data, time_axis, channel_axis)
        image, index = opened.typical() if isinstance(opened, Film) else (opened, 0)
        if (nonnegative or linear_light) and image.layout.is_complex:
            raise TypeError("nonnegative and linear_light need real data")
        restore = Restoration(
            chosen_prior(_METHODS, method, prior, image.layout), lam, reweightings
        )
        decides = sigma is None and lam is None
        if isinstance(opened, Film):
            model = of_frame(of_film := film_noise(opened, sigma, white=True), index)
        else:
            stack = image.sample if sigma is None else image.blank
            model = noise_of(stack, image.layout, sigma, white=True)
        if outliers is not None or sigma is None:
            model = replaced(model, outliers=decides if outliers is None else outliers)
        psfs = psf_of(image)[None] if psf is None else as_psfs(psf, image, remove_pedestal)
        if psf is None and psfs.size == 1:
            return unchanged(opened)
        white = white_of(image.sample) if linear_light else None
        task = Deconvolution(psfs, boundary, restore, model, nonnegative, white)
        task = task.checked(image, backs_off=decides, is_estimate=psf is None)
        if method == "auto" and prior is None:
            task = task.with_prior_by_evidence(image)
        task = replace(task, model=scaled(task.model, strength))
        if not isinstance(opened, Film):
            return task.of(image, progress)
        maps = replaced(scaled(of_film, strength), outliers=model.outliers)
        work = partial(_frame_of, task.settled(image), maps if has_maps(maps) else None)
        return opened.map_frames(work, "deblur", progress)


def _frame_of(task: Deconvolution, maps: NoiseModel | None, frame: Image, index: int) -> Array:
    return (task if maps is None else replace(task, model=of_frame(maps, index))).of(frame, False)
