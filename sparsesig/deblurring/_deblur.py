"""`deblur`: its arguments and its decisions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Data, Tiling
from .._core.arrays import Array
from .._core.checks import as_choice
from .._core.findings import report
from .._core.methods import Step, papers_of
from .._core.tasks import Deferred, estimate, settle, task
from .._core.warnings import ModelWarning
from .._defects import without_filler
from ..noise import NoiseModel
from ..noise._internal import is_noiseless, noise_in, noise_steps, planned_noise, replaced, scaled
from ..priors import Points, Prior
from ..priors._internal import PriorLike, chosen_prior, methods_of, planned_prior, prior_steps
from ..reconstruction._internal import Restoration
from ._assessment import (
    checked,
    detailed_part,
    fits_plainly,
    is_light,
    least_variance,
    without_defects,
)
from ._blind import blur_of, estimate_psf
from ._blurs import BOUNDARIES
from ._deconvolution import Deconvolution, copied
from ._given_psf import as_psfs, stacked, unstacked
from ._grid import PSFGrid
from ._light import white_of

_METHODS = methods_of("points")


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    yield from noise_steps(settings)
    if settings.get("is_blind"):
        yield Step("The PSF was estimated from the image's edges", papers_of(estimate_psf))
    sentence = "The blur was undone by plug-and-play deconvolution"
    if settings["method"] in ("tv", "wavelet"):
        yield Step("The blur was undone by penalised least squares, to a certified duality gap")
    else:
        yield Step(sentence, papers_of(deblur, "Venkatakrishnan"))
    yield from prior_steps(settings, _METHODS)
    if settings["boundary"] == "unknown":
        yield Step("The scene beyond the frame was solved for", papers_of(deblur, "Almeida"))
    if settings["outliers"] is not False:
        yield Step("Outliers and saturated pixels were reweighted", papers_of(deblur, "Cho"))


@task(_steps)
def deblur(
    data: ArrayLike,
    psf: ArrayLike | PSFGrid | None = None,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    method: str = "auto",
    prior: PriorLike | None = None,
    strength: float = 1.0,
    outliers: bool | None = None,
    lam: float | None = None,
    reweightings: int = 0,
    boundary: str = "unknown",
    nonnegative: bool | None = None,
    remove_pedestal: bool = True,
    check_psf: bool = True,
    linear_light: bool = False,
    channel_axis: int | None = None,
    time_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Array]:
    """Undo the blur of a signal, an image, a volume, or each frame of a film.

    Parameters
    ----------
    data : array
        NaN, masked entries and filler, such as a black border or -9999, are missing: they stay as
        they are and do not spread. A Dask array gives a lazy one with the same chunks; only a
        sample is computed at once.
    psf : array or PSFGrid, optional
        The image of a point, with as many axes as `data` has besides its channels; or with the
        channel axis too, to give each channel its own. It is scaled to a sum of 1, and centred as
        in ``scipy.ndimage.convolve``. A `PSFGrid` gives one that varies. By default
        `estimate_psf` finds it, and a defocus that differs from place to place becomes a grid. With
        no blur, `data` comes back with a warning.
    sigma : float, one float per channel, a map, or NoiseModel, optional
        The noise. By default it is estimated, and clipped values are taken as bounds. With 0 the
        data and the PSF are exact. Photon counts are weighted by their variance. Correlation is
        ignored.
    method : {"auto", "lowrank", "fast", "points", "tv", "wavelet"}
        As for `reconstruct`. "points" is `sparsesig.priors.Points`, for stars and beads. "auto"
        picks it where it predicts held-out pixels clearly better than "lowrank".
    prior, lam, reweightings
        As for `reconstruct`. A function gets tiles that are larger by the PSF.
    strength : float
        A factor on the noise level. Above 1 is less sharp, and rings less if the PSF is inexact.
    outliers : bool, optional
        Whether to replace samples that no blurred scene explains, such as hot pixels, tracks and
        bad columns. By default they are replaced, unless the data is exact.
    boundary : {"unknown", "reflect", "periodic", "zero"}
        What lay beyond the frame. "unknown" solves for it, so borders do not ring.
    nonnegative : bool, optional
        Whether the result is kept from being negative. By default it is, unless the data is
        negative somewhere by more than its noise.
    remove_pedestal : bool
        Subtract a wide, flat rim around the PSF's peak, such as the background of a bead.
    check_psf : bool
        Check the answer: allow for a small error of the PSF as if it were more noise, narrow one
        that would ring, and keep the data wherever the answer does not explain it. With False the
        PSF is used as it is, everywhere.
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
    ModelWarning
        If the PSF has a pedestal, is off centre, or does not fit the data; or if an estimated one
        is in doubt.

    Notes
    -----
    This is plug-and-play deconvolution by the method of `sparsesig.reconstruct`. The scene beyond
    the frame is part of the unknown, as in Almeida and Figueiredo's method, and outliers and
    saturated pixels are reweighted, much as in that of Cho, Wang and Lee. The check of the answer
    and the choice of the prior are this package's own.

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
    opened = Data(data, channel_axis, time_axis)
    if (nonnegative or linear_light) and opened.layout.is_complex:
        raise TypeError("nonnegative and linear_light need real data")
    named = chosen_prior(_METHODS, method, prior, opened.frame_layout)
    restore = Restoration(named, lam, reweightings)

    model = planned_noise(opened, sigma, partial(noise_in, opened, white=True))
    is_exact = sigma is not None and is_noiseless(model)
    model = replaced(model, outliers=not is_exact if outliers is None else outliers)
    white = (
        settle("white", lambda: white_of(without_filler(opened.sample))) if linear_light else None
    )
    job = Deconvolution(
        np.ones(1), boundary, restore, model, False, white, check_psf and not is_exact
    )
    if sigma is None:
        job = job.with_more_noise(
            settle("rounding", partial(least_variance, job, opened), ["sigma"])
        )
    job = replace(
        job, nonnegative=estimate("nonnegative", nonnegative, partial(is_light, job, opened))
    )
    inspection = _Inspection(job, opened, psf, remove_pedestal, method == "auto" and not prior)

    if psf is None:
        settle("is_blind", lambda: True, ["psf"])
        left_alone = settle("left_alone", lambda: inspection.blur[1], ["psf"])
        inspection.job = job = replace(job, left_alone=left_alone)
    rests_on = "remove_pedestal", "check_psf"
    used = settle("psf", lambda: unstacked(inspection.verdict[0], opened), rests_on)
    if (psfs := stacked(used, opened)).size == 1:
        return partial(opened.map, copied, Tiling(1 << 24, 0), "deblur")
    error = settle("psf_error", lambda: inspection.verdict[1], ["psf"])
    best = planned_prior(
        named, lambda _: inspection.best_prior(psfs, float(np.max(error))), ["psf"]
    )
    job = replace(job.with_more_noise(error), psfs=psfs, restore=replace(restore, prior=best))
    return replace(job, model=scaled(job.model, strength)).settled(opened).work_on(opened, progress)


@dataclass
class _Inspection:
    """The decisions about the PSF and the prior, which share their trials."""

    job: Deconvolution
    data: Data
    psf: ArrayLike | PSFGrid | None
    removes_pedestal: bool
    chooses_prior: bool
    _tried: tuple[Array, Prior] | None = None

    @cached_property
    def blur(self) -> tuple[Array | PSFGrid, Array | None]:
        return blur_of(self.data.typical()[0])

    @cached_property
    def verdict(self) -> tuple[Array, float]:
        """The PSFs to use, and the variance that stands for their error."""
        if self.psf is None:
            psfs = stacked(self.blur[0], self.data)
        else:
            psfs = as_psfs(self.psf, self.data, self.removes_pedestal)
        if psfs.size == 1:
            seen = "found no shake or defocus" if self.psf is None else "psf is a single point"
            advice = "give a psf if it is blurred"
            report("psf", seen, "the image is unchanged", advice=advice, warning=ModelWarning)
        elif not is_noiseless(self.job.model):
            part = detailed_part(job := replace(self.job, psfs=psfs), self.data)
            if job.is_checked and fits_plainly(job, part):
                return psfs, 0.0
            part = without_defects(job, part)
            if job.is_checked:
                return checked(job, part, lambda e: isinstance(self.best_prior(psfs, e), Points))
        return psfs, 0.0

    def best_prior(self, psfs: Array, error: float) -> Prior:
        """The trial is repeated only for PSFs that are clearly other ones."""
        if not self.chooses_prior:
            return self.job.restore.prior
        if self._tried is None or np.abs(self._tried[0] - psfs).max() > 0.3 * psfs.max():
            job = replace(self.job.with_more_noise(error), psfs=psfs)
            self._tried = psfs, job.prior_by_evidence(self.data)
        return self._tried[1]
