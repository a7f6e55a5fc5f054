"""`find_spikes`: check the input, and report what was found."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import checked_lazy, in_memory, is_lazy
from .._core.arrays import as_array, with_numpy_mask, working_dtype
from .._core.checks import as_axis, as_integer, as_positive
from .._core.findings import report
from .._core.tasks import Deferred, task
from .._core.threads import single_threaded_blas
from .._core.warnings import ConvergenceWarning
from ..noise import NoiseModel
from ._decisions import Survey, steps
from ._models import PSF, Lines, Model
from ._result import Spikes
from ._settings import Settings
from ._stack import checked_frames, solve_frame, solve_lazy_stack, solve_stack

_logger = logging.getLogger(__name__)

_DEFAULT_PASSES = 100


@task(steps)
def find_spikes(
    data: ArrayLike,
    model: Model,
    *,
    lam: float | None = None,
    sigma: ArrayLike | NoiseModel | None = None,
    channel_axis: int | None = None,
    debias: bool = True,
    background: bool = True,
    outliers: bool | None = None,
    fit_width: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Spikes]:
    """Find point sources or peaks at continuous positions, with their amplitudes and errors.

    The data is taken to be ``sum(a * atom(x)) + background + noise``, with an unknown number of
    spikes, positions x and amplitudes a. A spike is reported if it explains more than the noise,
    the clutter and the model's own misfit rarely do.

    Parameters
    ----------
    data : array_like
        One frame of the model's shape, or a stack of them along a first axis. NaN and masked
        entries are missing. A stack that is a Dask array is searched chunk by chunk, at once;
        the result's `background` is then lazy. Using it or `certificate` fits the chunk again.
    model : spikes.Model
        `GaussianPSF`, `MeasuredPSF`, `Lines`, `Sinusoids`, `DampedSinusoids`, `LowPass` or your
        own. If it is only roughly right, its error counts as noise in proportion to each spike.
    lam : float, optional
        The least correlation of an atom with the data that makes a spike, which is the lasso's
        penalty. By default, what noise and clutter overcome in about one frame of a thousand.
    sigma : float, array or NoiseModel, optional
        The noise, which sets the default `lam` and the standard errors. By default it is estimated
        on a few frames; 0 means noiseless. For complex data it is the root of the mean squared
        modulus, and for a model of Poisson noise a number is the ratio to the root of the counts.
    channel_axis : int, optional
        The axis of channels, snapshots or spectra that share their positions and shapes. Each
        spike then has an amplitude for each.
    debias : bool
        Fit the spikes without a penalty, and keep those that the likelihood supports. False
        solves the Beurling lasso, ``0.5 * ||residual||^2 + lam * sum|a|``, whose amplitudes are too
        small. With channels ``|a|`` is the norm over them, and for a PSF with Poisson noise the
        negative log-likelihood replaces the squares.
    background : bool
        Fit a smooth background, or a trend. It is made as fine as the data needs.
    outliers : bool, optional
        Leave out padding, hot pixels, saturated samples and other values that no spike can explain.
        By default those that are beyond doubt; True adds fainter ones, tracks and lines.
    fit_width : bool
        Refine the width of a `GaussianPSF` or of `Lines`, from within a factor of about 2, on a few
        of the frames. The result's `model` has it.
    tol : float, optional
        Bound on the lasso's relative duality gap, and on its certificate's excess over 1. By
        default 1e-6, or 1e-4 in single precision and for `Lines` of their own shapes.
    max_iter : int, optional
        The most passes of insertion and sliding for a frame; by default 100.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a bar that counts frames, or the passes of a single frame.

    Returns
    -------
    spikes.Spikes

    Warns
    -----
    ConvergenceWarning
        If a frame is not solved within `max_iter` passes, or is no sum of few spikes.
    ModelWarning
        If the spots or peaks clearly have another shape than the model's.

    Notes
    -----
    The lasso's solver is sliding Frank-Wolfe. This package's version inserts many spikes in each
    pass, slides them by damped Newton steps in small groups, and fits a background with them. The
    criterion that decides the number of spikes and their shapes is the package's own.

    References
    ----------
    Denoyelle, Duval, Peyré and Soubies, "The sliding Frank-Wolfe algorithm and its application to
    super-resolution microscopy", Inverse Problems 36(1), 2019.

    Examples
    --------
    Two molecules that blur into one spot:

    >>> import numpy as np, sparsesig as ss
    >>> model = ss.spikes.GaussianPSF((32, 32), std=1.2)
    >>> frame = model([[15.2, 14.7], [16.1, 16.4]], [4000, 3000]) + 100
    >>> frame += np.random.default_rng(0).normal(0, 2, frame.shape)
    >>> found = ss.find_spikes(frame, model)
    >>> found.positions.round(1).tolist(), found.converged
    ([[15.2, 14.7], [16.1, 16.4]], True)
    """
    array, is_stack = _as_frames(data, model, channel_axis)
    is_rough = np.finfo(working_dtype(array.dtype)).bits == 32 or (
        isinstance(model, Lines) and model.half_width is None
    )
    default_tol = 1e-4 if is_rough else 1e-6
    settings = Settings(
        lam=None if lam is None else as_positive(lam, "lam"),
        debias=debias,
        background=background,
        outliers=outliers,
        tol=default_tol if tol is None else as_positive(tol, "tol"),
        max_iter=_DEFAULT_PASSES if max_iter is None else as_integer(max_iter, "max_iter"),
        counts=model.noise == "poisson",
    )
    survey = Survey(
        array[:, None] if channel_axis is None else array, model._suited_to(array), settings
    )
    with single_threaded_blas():
        survey.decide(sigma, fit_width)

    def work() -> Spikes:
        model, settings = survey.model, survey.settings
        with single_threaded_blas():
            if is_lazy(array) and is_stack:
                found = solve_lazy_stack(array, model, settings, progress)
            else:
                frames = checked_frames(
                    as_array(in_memory(array), "data", allow_nan=True), model, 0
                )
                if is_stack:
                    found = solve_stack(frames, model, settings, progress, workers)
                else:
                    found = solve_frame(frames[0], model, settings, progress)
        _logger.info("find_spikes: %d spikes in %d frames", len(found), found.n_frames)
        _report_failure(found, settings)
        if channel_axis is None:
            return found
        return replace(found, background=np.moveaxis(found.background, int(is_stack), channel_axis))

    return work


def _as_frames(data: ArrayLike, model: Model, channel_axis: int | None) -> tuple[Any, bool]:
    """The data as (frames, *channels, *shape), and whether the user gave it an axis of frames."""
    if not isinstance(model, Model):
        raise TypeError(f"model must be a sparsesig.spikes.Model, not {type(model).__name__}")
    given: Any = with_numpy_mask(data)
    given = (
        checked_lazy(given, "data") if is_lazy(given) else as_array(given, "data", allow_nan=True)
    )
    array, shape, besides = given, given.shape, ""
    if channel_axis is not None:
        array = np.moveaxis(given, as_axis(channel_axis, given.ndim, "channel_axis"), 0)
        shape, besides = array.shape[1:], f", even without its channel_axis {channel_axis}"
    if model.shape not in (shape, shape[1:]):
        raise ValueError(
            f"model {type(model).__name__} describes frames of shape {model.shape}, but data has "
            f"shape {given.shape}, which is neither one such frame nor a stack of them{besides}"
        )
    is_complex = given.dtype.kind == "c"
    if (isinstance(model, PSF) or model.noise == "poisson") and (is_complex or not model.real):
        raise TypeError(f"data and amplitudes must be real for {type(model).__name__}")
    if shape == model.shape:
        return array[None], False
    return array if channel_axis is None else array.swapaxes(0, 1), True


def _report_failure(found: Spikes, settings: Settings) -> None:
    if found._is_dense:
        report(
            "model",
            f"data is not a sum of few spikes of {type(found.model).__name__}: they would lie "
            "packed together, as those do that imitate a photograph",
            "only those that stand out from the rest are kept",
            advice="check the model",
            warning=ConvergenceWarning,
        )
    elif not found.converged:
        report(
            "solver",
            f"after {found.n_iter} passes the certificate maximum is {found.certificate_max:.7g} "
            f"and the relative duality gap {found.optimality:.2g}, short of tol={settings.tol:g}",
            "find_spikes stopped",
            advice="raise max_iter or lam, or check the model",
            warning=ConvergenceWarning,
        )
