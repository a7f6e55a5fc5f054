"""`reconstruct`: restoration through any operator."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array
from .._core.channels import Layout, layout_of
from .._core.findings import report
from .._core.methods import Step
from .._core.tasks import Deferred, estimate, task
from .._core.warnings import DefectWarning
from .._defects import without_filler
from ..noise import NoiseModel
from ..operators import Operator, as_operator
from ..operators._internal import OperatorLike
from ..priors._internal import PriorLike, chosen_prior, planned_prior
from ..solvers import Result
from ._data_term import DataTerm
from ._operator_checks import warn_of_flattened_image, warn_of_wrong_adjoint
from ._outliers import screened
from ._restoration import METHODS, Restoration, restoration_steps
from ._uncertainty import EXACT, Uncertainty, as_uncertainty
from ._validation import held_out_level, screened_if_it_pays


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    return restoration_steps(settings, reconstruct)


@task(_steps, data="y", of_one_array=["x0"])
def reconstruct(
    A: OperatorLike,
    y: ArrayLike,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    method: str = "auto",
    prior: PriorLike | None = None,
    strength: float = 1.0,
    outliers: bool | None = None,
    lam: float | None = None,
    reweightings: int = 0,
    real: bool = False,
    nonnegative: bool = False,
    x0: ArrayLike | None = None,
    channel_axis: int | None = None,
    callback: Callable[[Result], object] | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Array]:
    """Recover a signal, image or volume x from linear measurements ``y = A(x) + noise``.

    Parameters
    ----------
    A : Operator or matrix
        Its ``in_shape`` is the shape of the unknown. A matrix acts on vectors, so for an image wrap
        it as ``sparsesig.operators.Matrix(A, in_shape=image_shape)``.
    y : array
        NaN and masked entries are missing. So is filler in a picture, such as -9999.
    sigma : float, array or NoiseModel, optional
        The standard deviation of the noise in `y`: one number, one for each channel, or an array
        that broadcasts to `y`. 0 means none. A `NoiseModel` can also describe photon counts,
        outliers and clipped values. By default one level is estimated from held-out measurements,
        which is less exact than knowing it.
    method : {"auto", "lowrank", "fast", "tv", "wavelet"}
        "lowrank", which "auto" picks, is `sparsesig.priors.LowRank`. It gives the best images, and
        has no certificate. "fast" uses fewer groups of patches, and gives up a few tenths of a
        decibel. "tv" (`sparsesig.priors.TV`) and "wavelet" (`sparsesig.priors.Frame`)
        are convex, and are solved to a proved relative gap of 1e-3.
    prior : Prior or callable, optional
        In place of `method`: one of `sparsesig.priors`, or your own denoiser ``f(noisy, sigma)``.
        That is called once in each round, with an array of the unknown's shape and units.
    strength : float
        A factor on the noise level. Above 1 is smoother, and more tolerant of an inexact `A`.
    outliers : bool, optional
        Whether a few measurements may be grossly wrong. By default those that the fit cannot
        explain are left out, unless the data is exact.
    lam : float, optional
        The weight of a convex penalty against ``0.5 * ||A x - y||**2``, in which each squared error
        is weighted by the mean variance over its own. By default it follows from the noise, and
        without noise the data is fitted exactly.
    reweightings : int
        Solve a convex method this many times more, each time sparing the edges found before.
    real, nonnegative : bool
        Constraints on x. Otherwise it is complex if ``A.H(y)`` is.
    x0 : array, optional
        A warm start, such as the previous frame of a sequence.
    channel_axis : int, optional
        The axis of x that holds colours or other channels.
    callback : callable, optional
        Called with a `sparsesig.solvers.Result` after each round, or each iteration of a convex
        method. Return True to stop.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ndarray
        In the precision of `y`, though the work is done in single precision.

    Warns
    -----
    ConvergenceWarning
        If a convex method does not reach its gap.
    DefectWarning
        If outliers were left out unasked, and `y` is no picture of the unknown.
    ModelWarning
        If the adjoint of `A` fails a dot test.

    Notes
    -----
    The default is plug-and-play by half-quadratic splitting at a falling noise level, as in DPIR,
    with a WNNM-like denoiser in place of a network. The smooth start, the momentum, the schedule
    that waits for the image to settle, and the estimate of the noise from held-out measurements are
    this package's own. No convergence is proved.

    References
    ----------
    Venkatakrishnan, Bouman and Wohlberg, "Plug-and-play priors for model based reconstruction",
    IEEE GlobalSIP, 2013.

    Zhang, Li, Zuo, Zhang, Van Gool and Timofte, "Plug-and-play image restoration with deep denoiser
    prior", IEEE Transactions on Pattern Analysis and Machine Intelligence 44(10), 2021.

    Gu, Zhang, Zuo and Feng, "Weighted nuclear norm minimization with application to image
    denoising", IEEE CVPR, 2014.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> image = camera()[100:164, 200:264]
    >>> A = ss.operators.Hadamard(image.shape, image.size // 3)
    >>> bool(np.std(ss.reconstruct(A, A(image), sigma=0) - image) < 6)
    True
    """
    is_bare_matrix, A = not isinstance(A, Operator), as_operator(A)
    y = as_array(y, "y", shape=A.out_shape, allow_nan=True)
    if np.isnan(y).all():
        raise ValueError("every entry of y is missing, so nothing is known")
    axis = layout_of(np.broadcast_to(0.0, A.in_shape), channel_axis, "the input of A").channel_axis
    is_complex = not (real or nonnegative) and A._adjoint(np.zeros_like(y)).dtype.kind == "c"
    named = chosen_prior(METHODS, method, prior, Layout(axis, is_complex))
    restore = Restoration(named, lam, reweightings, callback, progress)
    x0 = None if x0 is None else as_array(x0, "x0", shape=A.in_shape, real=not is_complex)
    warn_of_wrong_adjoint(A)
    if is_bare_matrix:
        warn_of_flattened_image(A)

    if y.dtype.kind != "c" and y.ndim == len(A.in_shape) > 1:  # a picture, or a sinogram
        layout = Layout(_axis_in_data(A, axis), False)
        y = layout.from_channels(without_filler(layout.to_channels(y)))

    def term_for(noise: Uncertainty) -> DataTerm:
        term = DataTerm(A, y, noise, axis, real=real, nonnegative=nonnegative)
        return screened(term) if noise.outliers else screened_if_it_pays(term)

    def measured_noise() -> float:
        level = held_out_level(term_for(EXACT._replace(outliers=outliers)))
        seen = "the noise was measured on held-out data"
        report("noise", seen, f"sigma={level:.6g} is used", sigma=level)
        return level

    level = estimate("sigma", sigma, measured_noise, ["outliers"])
    noise = as_uncertainty(level, y, _axis_in_data(A, axis)).seeking(outliers, sigma is None)
    noise = restore.noise_for(noise.times(strength), y)
    restore = replace(restore, prior=planned_prior(named)).settled(map(term_for, [noise]))

    def work() -> Array:
        term = term_for(noise)
        if noise.outliers is None and (count := int(term.outliers.sum())):
            seen, done = f"{count} measurements contradict all others", "they are left out"
            advice = "pass outliers=True if that is expected, or outliers=False to fit them"
            # In a picture, the user can see them for themselves.
            warning = None if term.is_blur or not term.seeks_outliers else DefectWarning
            report("outliers", seen, done, advice=advice, warning=warning, count=count)
        return restore(term, x0)

    return work


def _axis_in_data(A: Operator, channel_axis: int | None) -> int | None:
    """The channels are taken to be in the same place in y, if their number says that they may."""
    if channel_axis is None or len(A.in_shape) != len(A.out_shape):
        return None
    return channel_axis if A.in_shape[channel_axis] == A.out_shape[channel_axis] else None
