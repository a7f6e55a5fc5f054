"""`denoise`: its arguments and its decisions."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from .._blocks import Data, Tiling
from .._core.arrays import Array
from .._core.checks import as_axis
from .._core.methods import Step, papers_of
from .._core.tasks import Deferred, estimate, settle, task
from .._patches.shapes import without_thin_axes
from ..noise import NoiseModel
from ..noise._internal import is_kymograph, noise_in, noise_steps, planned_noise, replaced
from ..priors._internal import PriorLike, chosen_prior, methods_of, planned_prior, prior_steps
from . import _decisions
from ._film import WINDOWS, Together
from ._treatment import Treatment

if TYPE_CHECKING:
    from ..dictionary import Dictionary

_METHODS = methods_of("nonlocal", "dct", "dictionary", in_rounds=False)
_TILE_PIXELS = {1: 1 << 22, 2: 1 << 20, 3: 1 << 22}  # by the number of spatial axes


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    yield from noise_steps(settings)
    if getattr(settings["sigma"], "signal_dependent", False):
        sentence = "Its variance was evened out by the generalised Anscombe transform"
        yield Step(sentence, papers_of(denoise, "Mäkitalo"))
    yield from prior_steps(settings, _METHODS)
    if settings["time_axis"] is not None and settings["mix_frames"] is not False:
        yield Step("The frames of each shot were filtered together", papers_of(denoise, "Arias"))


@task(_steps)
def denoise(
    data: ArrayLike,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    method: str = "auto",
    prior: PriorLike | None = None,
    strength: float = 1.0,
    dictionary: "Dictionary | None" = None,
    outliers: bool | None = None,
    stripes: int | None = None,
    mix_channels: bool | None = None,
    mix_frames: bool | None = None,
    channel_axis: int | None = None,
    time_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Array]:
    """Remove the noise from a signal, an image, a volume, or a film of any of them.

    Parameters
    ----------
    data : array
        Real or complex, in any units. NaN and masked entries are missing: they stay as they are
        and do not spread. A Dask array gives a lazy one with the same chunks; only a sample is
        computed at once, for what must be estimated.
    sigma : float, one float per channel, array or NoiseModel, optional
        The standard deviation of the noise, a map of it with the shape of `data` or of one channel,
        or a model. It is obeyed as it stands. By default `estimate_noise` fits a model.
    method : {"auto", "nonlocal", "lowrank", "fast", "wavelet", "dct", "tv", "dictionary"}
        "nonlocal" filters groups of similar patches, and is what "auto" picks for images and
        volumes. "lowrank" goes on from there, for a little more quality at several times the cost.
        "fast" gives up about 0.4 dB, and is several times as quick. For signals, all three blend
        wavelets and spectrograms, and for images under 20 pixels on a side they use "wavelet".
        That is translation-invariant, locally adaptive shrinkage. "dct" filters sliding blocks of
        an image, or the whole spectrum of a signal. "tv" minimises total variation, with a weight
        chosen by Stein's risk estimate. "dictionary" codes patches by atoms learned from the noisy
        data.
    prior : Prior or callable, optional
        In place of `method`: one of `sparsesig.priors`, or your own ``f(noisy, sigma)``. That gets
        tiles in the layout and units of `data`, whose noise has been made white and even.
    strength : float
        A factor on the noise level. Below 1 leaves grain and fine texture; above 1 is smoother.
    dictionary : Dictionary, optional
        Atoms learned before, which imply the "dictionary" method.
    outliers : bool, optional
        Whether to replace lone samples that nothing around them explains: hot pixels, cosmic rays,
        salt and pepper. By default they are replaced in an image, with a warning, and kept in a
        signal, unless `sigma` is a model that has them.
    stripes : int, optional
        The axis along which stripes run: 0 for vertical ones in a grey image. The offset that each
        such line has against its neighbours is removed.
    mix_channels : bool, optional
        Whether channels are filtered together. By default those whose detail is clearly correlated
        are. With False, no channel has any say in another, as a study of colocalisation needs.
    mix_frames : bool, optional
        Whether the frames of a film are filtered together. By default those of one shot are, unless
        their noise persists. With False, they share their estimates and nothing else.
    channel_axis : int, optional
        The axis of colours or other channels.
    time_axis : int, optional
        The axis of a film's frames. Camera shake is followed, cuts are respected, and the noise is
        also measured between frames. Only a window of frames is worked on at a time. A `prior`
        function gets single frames, means of several, and their differences.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use. The result
        does not depend on it.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ndarray
        Of the shape and in the units of `data`, and clipped only at the model's limits. It is
        float32 for float32, float16 and integers of up to 16 bits, and masked if `data` is.

    Notes
    -----
    The default is BM3D-like: similar patches are grouped and filtered together. Shot noise is first
    evened out by the generalised Anscombe transform. The second pass of
    `sparsesig.priors.NonLocal` and the way that each part of a noise model is used are this
    package's own.

    References
    ----------
    Dabov, Foi, Katkovnik and Egiazarian, "Image denoising by sparse 3-D transform-domain
    collaborative filtering", IEEE Transactions on Image Processing 16(8), 2007.

    Arias and Morel, "Video denoising via empirical Bayesian estimation of space-time patches",
    Journal of Mathematical Imaging and Vision 60, 2018.

    Mäkitalo and Foi, "Optimal inversion of the generalized Anscombe transformation for
    Poisson-Gaussian noise", IEEE Transactions on Image Processing 22(1), 2013.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> clean = camera()[100:228, 200:328]
    >>> noisy = np.random.default_rng(0).normal(clean, 20)
    >>> bool(np.std(ss.denoise(noisy) - clean) < 9)
    True
    """
    opened = Data(data, channel_axis, time_axis)
    is_stack_of_signals = opened.is_film and len(opened.frame_shape) == 1
    if is_stack_of_signals and mix_frames is not False:
        as_image = settle("as_image", partial(is_kymograph, opened), ["mix_frames"])
        opened = Data(data, channel_axis) if as_image else opened
    named = chosen_prior(_METHODS, method, prior, opened.frame_layout, dictionary)
    along = _spatial_axis(stripes, opened)
    calms_pixels, thorough = outliers is not False, outliers is True

    sigma = 0 if strength == 0 and not outliers and sigma is None else sigma
    model = planned_noise(opened, sigma, partial(noise_in, opened, between=mix_frames is not False))
    if opened.is_film:
        helps = partial(_decisions.frames_help_each_other, model)
        mix_frames = estimate("mix_frames", mix_frames, helps, ["sigma"])
    outliers = estimate(
        "outliers", outliers, partial(_decisions.seeks_outliers, opened, model, sigma is None)
    )
    if stripes is None and (sigma is None or not opened.is_lazy):
        settle("stripes", partial(_decisions.point_out_stripes, opened, model))
    groups = [[0]]
    if opened.n_channels > 1:
        grouped = partial(_decisions.channel_groups, opened, model, named, mix_channels)
        rests_on = "sigma", "mix_channels", "method", "prior", "dictionary"
        groups = settle("channel_groups", grouped, rests_on)
    fitted = partial(
        _decisions.fitted_prior, data=opened, model=model, strength=strength, groups=groups
    )
    prior = planned_prior(named, fitted, ["mix_channels"])

    model = replaced(model, outliers=outliers)
    treatment = Treatment(model, prior, strength, groups, along, thorough)
    if opened.is_film and mix_frames:
        work, windows = Together(treatment, calms_pixels), WINDOWS[len(opened.frame_shape)]
        return partial(opened.map, work, windows, "denoise", progress)
    ndim = without_thin_axes(opened.blank[:, 0] if opened.is_film else opened.blank).ndim - 1
    tiling = Tiling(_TILE_PIXELS[ndim], prior._reach(ndim), side_by_side=prior._is_thread_safe)
    return partial(opened.map, treatment, tiling, "denoise", progress)


def _spatial_axis(stripes: int | None, data: Data) -> int | None:
    if stripes is None:
        return None
    axis = as_axis(stripes, data.array.ndim, "stripes")
    if axis not in data.space_axes or len(data.space_axes) < 2:
        raise ValueError("stripes must be a spatial axis of an image or a volume")
    return data.space_axes.index(axis)
