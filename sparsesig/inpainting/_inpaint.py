"""`inpaint`: its arguments and its decisions."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from numpy.typing import ArrayLike

from .._blocks import is_lazy
from .._core.arrays import Array
from .._core.checks import as_choice
from .._core.methods import Step, papers_of
from .._core.tasks import Deferred, task
from ..noise import NoiseModel
from ..noise._internal import noise_steps, planned_noise, replaced, scaled
from ..priors._internal import PriorLike, chosen_prior, methods_of, planned_prior, prior_steps
from ..reconstruction._internal import Restoration
from ._filling import Filling, around_filler
from ._film import WINDOWS, FilmFilling
from ._intake import noise_between_gaps, open_damaged

if TYPE_CHECKING:
    from ..dictionary import Dictionary

_METHODS = methods_of("dictionary")


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    yield from noise_steps(settings)
    sentence = "Gaps were filled by plug-and-play restoration, and wide holes from coarse to fine"
    yield Step(sentence, papers_of(inpaint, "Venkatakrishnan"))
    yield from prior_steps(settings, _METHODS)
    if settings["texture"]:
        sentence = "Wide holes got made-up detail, copied from patches of the same picture"
        yield Step(sentence, papers_of(inpaint, "Newson"))


@task(_steps, of_one_array=["missing"])
def inpaint(
    data: ArrayLike,
    *,
    missing: ArrayLike | None = None,
    sigma: ArrayLike | NoiseModel | None = 0.0,
    method: str = "auto",
    prior: PriorLike | None = None,
    strength: float = 1.0,
    outliers: bool | None = None,
    texture: bool = False,
    dictionary: "Dictionary | None" = None,
    channel_axis: int | None = None,
    time_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Array]:
    """Fill in the missing samples of a signal, an image, a volume, or a film of any of them.

    Parameters
    ----------
    data : array
        NaN and masked entries count as missing. Values under `missing` are never read. Filler,
        such as a black border or -9999, stays as it is and does not spread. A Dask array gives a
        lazy one with the same chunks; only a sample is computed at once.
    missing : array, optional
        True, or not zero, where a sample is lost. It has the shape of `data`, with or without the
        channel axis. It may be a Dask array if `data` is. The faint ripples in a mask that was
        saved as JPEG mark nothing.
    sigma : float, one float per channel, a map, NoiseModel or None
        With the default of 0, known samples come back unchanged. Otherwise they are denoised too;
        None estimates the noise.
    method : {"auto", "lowrank", "fast", "dictionary", "tv", "wavelet"}
        "dictionary" learns atoms from the damaged data; the others are those of `reconstruct`.
        "auto" is "lowrank", unless a dictionary is given. In a signal, "lowrank" takes all the
        windows near a gap as one group, which continues tones and repeated shapes.
    prior : Prior or callable, optional
        In place of `method`: one of `sparsesig.priors`, or your own denoiser ``f(noisy, sigma)``.
        That gets the surroundings of each gap, in the layout and units of `data`.
    strength : float
        A factor on the noise level, if there is any.
    outliers : bool, optional
        Whether to replace known samples that are no measurement, such as hot pixels. By default
        they are replaced if the noise model has them.
    texture : bool
        Fill a picture's holes of 7 pixels or more across with copies of its own patches, as for
        removing an object. That makes up detail. A Dask array is then computed as one chunk.
    dictionary : Dictionary, optional
        Atoms learned before, for the "dictionary" method.
    channel_axis : int, optional
        The axis of colours or other channels.
    time_axis : int, optional
        The axis of a film's frames. Gaps, and whole frames, are then filled from the frames around
        them too. `missing` may have the shape of one frame, for pixels that are always lost.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ndarray
        Of the shape and in the units of `data`, with nothing missing.

    Notes
    -----
    The default is plug-and-play with a WNNM-like prior, by the method of `sparsesig.reconstruct`.
    Wide holes are filled from coarse to fine. Without `texture`, it copies no patches, and so makes
    up no detail. With it, patches are matched by PatchMatch and blended, at each scale in turn.

    References
    ----------
    Venkatakrishnan, Bouman and Wohlberg, "Plug-and-play priors for model based reconstruction",
    IEEE GlobalSIP, 2013.

    Gu, Zhang, Zuo and Feng, "Weighted nuclear norm minimization with application to image
    denoising", IEEE CVPR, 2014.

    Newson, Almansa, Gousseau and Pérez, "Non-local patch-based image inpainting", Image Processing
    On Line 7, 2017.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> image = camera()[100:164, 200:264]
    >>> lost = np.random.default_rng(0).random(image.shape) < 0.5
    >>> bool(np.std(ss.inpaint(image * ~lost, missing=lost) - image) < 8)
    True
    """
    as_choice(method, "method", _METHODS)
    if texture and is_lazy(data):  # two chunks would make up different halves of a hole
        data = cast(Any, data).rechunk(-1)
    damaged = open_damaged(data, missing, channel_axis, time_axis)
    if texture and (damaged.is_film or len(damaged.shape) != 2):
        raise ValueError(
            f"texture=True is for pictures, but data has shape {damaged.shape} besides any "
            "channel_axis: fill a film or a stack one picture at a time"
        )
    named = chosen_prior(_METHODS, method, prior, damaged.frame_layout, dictionary)
    model = planned_noise(damaged, sigma, partial(noise_between_gaps, damaged))
    model = model if outliers is None else replaced(model, outliers=outliers)
    filling = Filling(Restoration(planned_prior(named)), scaled(model, strength)).settled(damaged)
    if damaged.is_film:
        windows = WINDOWS[len(damaged.frame_shape)]
        work = partial(around_filler, FilmFilling(filling))
        return partial(damaged.map, work, windows, "inpaint", progress)
    return partial(filling.of, damaged, progress, texture)
