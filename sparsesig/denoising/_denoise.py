"""The front door of denoising."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .. import priors
from .._blocks import Block, Tiling, open_image
from .._core.arrays import Array
from .._core.checks import as_nonnegative
from .._core.threads import using_workers
from .._patches.shapes import without_thin_axes
from ..noise import NoiseModel
from ..noise._internal import noise_of
from ..priors._internal import PriorLike, chosen_prior
from ._noise_units import NoiseUnits, remove_noise

if TYPE_CHECKING:
    from ..dictionary import Dictionary

_METHODS = {
    "auto": priors.NonLocal,
    "nonlocal": priors.NonLocal,
    "lowrank": priors.LowRank,
    "wavelet": priors.Wavelet,
    "dct": priors.DCT,
    "tv": priors.TV,
    "dictionary": priors.Dictionary,
}
_TILE_PIXELS = {1: 1 << 22, 2: 1 << 20, 3: 1 << 22}  # by the number of spatial axes


def denoise(
    data: ArrayLike,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    method: str = "auto",
    prior: PriorLike | None = None,
    strength: float = 1.0,
    dictionary: "Dictionary | None" = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Array:
    """Remove the noise from a signal, an image or a volume.

    Parameters
    ----------
    data : array
        Real or complex, in any units. NaN and masked entries are missing: they stay as they are
        and do not spread. A Dask array gives a lazy one with the same chunks; only a sample is
        computed at once, for what must be estimated.
    sigma : float, one float per channel, or NoiseModel, optional
        The standard deviation of the noise, or a model of it. By default `estimate_noise` fits one.
    method : {"auto", "nonlocal", "lowrank", "wavelet", "dct", "tv", "dictionary"}
        "nonlocal" filters groups of similar patches, and is what "auto" picks for images and
        volumes. "lowrank" goes on from there, for a little more quality at several times the cost.
        Both use "wavelet" for signals and for images under 20 pixels on a side. "wavelet" is
        translation-invariant, locally adaptive shrinkage. "dct" filters sliding blocks of an image,
        or the whole spectrum of a signal. "tv" minimises total variation, with a weight chosen by
        Stein's risk estimate. "dictionary" codes patches by atoms learned from the noisy data.
    prior : Prior or callable, optional
        In place of `method`: one of `sparsesig.priors`, or your own ``f(noisy, sigma)``. That gets
        tiles in the layout and units of `data`, whose noise has been made white and even.
    strength : float
        A factor on the noise level. Below 1 leaves grain and fine texture; above 1 is smoother.
    dictionary : Dictionary, optional
        Atoms learned before, which imply the "dictionary" method.
    channel_axis : int, optional
        The axis of colours or other channels, which are filtered jointly.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use. The result
        does not depend on it.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ndarray
        Of the shape and in the units of `data`, not clipped. It is float32 for float32, float16 and
        integers of up to 16 bits, and masked if `data` is.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> clean = camera()[100:228, 200:328]
    >>> noisy = np.random.default_rng(0).normal(clean, 20)
    >>> bool(np.std(ss.denoise(noisy) - clean) < 9)
    True
    """
    strength = as_nonnegative(strength, "strength")
    with using_workers(workers):
        image = open_image(data, channel_axis)
        prior = chosen_prior(_METHODS, method, prior, image.layout, dictionary)
        model = noise_of(image.sample if sigma is None else image.blank, image.layout, sigma)
        ndim = without_thin_axes(image.blank).ndim - 1
        tiling = Tiling(_TILE_PIXELS[ndim], prior._reach(ndim))
        if strength * model.sigma > 0 and not image.is_one_block(tiling):
            prior = prior._settled(
                lambda: NoiseUnits(image.sample, model, strength, mixed=False).white
            )
        work = partial(_denoise_block, model, prior, strength)
        return image.map(work, tiling, "denoise", progress)


def _denoise_block(model: NoiseModel, prior: priors.Prior, strength: float, block: Block) -> Array:
    is_noisy = strength > 0 and (model.signal_dependent or model.sigma > 0)
    if not is_noisy or np.isnan(block.stack[:, *block.kept]).all():
        return block.stack
    return remove_noise(block.stack, model, prior, strength)
