"""The front door of denoising."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Chunk, LazyImage, is_lazy
from .._core.arrays import Array
from .._core.channels import as_channels, like_input
from .._core.checks import as_choice, as_nonnegative
from .._core.progress import progress_bar
from .._core.threads import using_workers
from .._core.tiling import tiles
from .._patches.shapes import fits_patches
from ..noise import NoiseModel
from ..noise._internal import noise_of
from ._dct import denoise_dct
from ._grouped import denoise_low_rank, denoise_nonlocal
from ._noise_units import Denoiser, UnmixedDenoiser, remove_noise
from ._tv import denoise_tv, tv_weight
from ._wavelet import denoise_wavelet

if TYPE_CHECKING:
    from ..dictionary import Dictionary

_METHODS: dict[str, Denoiser] = {
    "auto": denoise_nonlocal,
    "nonlocal": denoise_nonlocal,
    "lowrank": denoise_low_rank,
    "wavelet": denoise_wavelet,
    "dct": denoise_dct,
    "tv": denoise_tv,
}
# By the number of spatial axes: the most samples in a tile, and its margin.
_TILING = {1: (1 << 22, 1 << 12), 2: (1 << 20, 32), 3: (1 << 22, 12)}


def denoise(
    data: ArrayLike,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    method: str = "auto",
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
    denoiser = _denoiser(as_choice(method, "method", (*_METHODS, "dictionary")), dictionary)
    strength = as_nonnegative(strength, "strength")
    with using_workers(workers):
        if is_lazy(data):
            return _denoise_lazily(LazyImage(data, channel_axis), sigma, denoiser, strength)
        stack, layout = as_channels(data, channel_axis)
        result = _denoise_tiles(stack, noise_of(stack, layout, sigma), denoiser, strength, progress)
    return like_input(layout.from_channels(result), data)


def _denoiser(method: str, dictionary: "Dictionary | None") -> Denoiser:
    if dictionary is None and method in _METHODS:
        return _METHODS[method]
    from ..dictionary._internal import checked_dictionary, denoise_with_dictionary

    checked_dictionary(dictionary, method)
    if dictionary is None:
        return denoise_with_dictionary
    return UnmixedDenoiser(partial(denoise_with_dictionary, dictionary=dictionary))


def _denoise_tiles(
    stack: Array, model: NoiseModel, denoiser: Denoiser, strength: float, progress: bool = False
) -> Array:
    result = stack.copy("K")
    if strength == 0 or not (model.signal_dependent or model.sigma > 0):
        return result
    stack, out = _squeezed(stack), _squeezed(result)
    shape = stack.shape[1:]
    if denoiser in (denoise_nonlocal, denoise_low_rank) and not fits_patches(shape):
        denoiser = denoise_wavelet
    most_samples, margin = _TILING[len(shape)]
    with progress_bar(progress, "denoise", math.prod(shape), unit="px") as bar:
        for tile in tiles(shape, most_samples // max(len(stack) // 4, 1), margin):
            cleaned = remove_noise(stack[:, *tile.outer], model, denoiser, strength)[:, *tile.kept]
            out[:, *tile.inner] = cleaned
            bar.update(cleaned[0].size)
    return result


def _squeezed(stack: Array) -> Array:
    """Without spatial axes of length 1, but with at least one."""
    single = tuple(axis for axis in range(1, stack.ndim) if stack.shape[axis] == 1)
    return stack.squeeze(single[: stack.ndim - 2])


def _denoise_lazily(
    image: LazyImage, sigma: ArrayLike | NoiseModel | None, denoiser: Denoiser, strength: float
) -> Array:
    model = noise_of(image.sample if sigma is None else image.blank, image.layout, sigma)
    margin = _TILING[_squeezed(image.blank).ndim - 1][1]
    if strength * model.sigma > 0 and not image.is_one_chunk(margin):
        denoiser = _settled(denoiser, image, model, strength)
    return image.map(partial(_denoise_chunk, model, denoiser, strength), margin, "denoise")


def _denoise_chunk(model: NoiseModel, denoiser: Denoiser, strength: float, chunk: Chunk) -> Array:
    if np.isnan(own := chunk.stack[:, *chunk.kept]).all():
        return own
    return _denoise_tiles(chunk.stack, model, denoiser, strength)[:, *chunk.kept]


def _settled(denoiser: Denoiser, image: LazyImage, model: NoiseModel, strength: float) -> Denoiser:
    """Fix the weight or the atoms of a method that would fit its own to each chunk."""
    from ..dictionary._internal import denoise_with_dictionary, dictionary_for

    if denoiser not in (denoise_tv, denoise_with_dictionary):
        return denoiser
    sample, settled = _squeezed(image.sample), list[Denoiser]()

    def settle(noisy: Array) -> Array:
        if denoiser is denoise_tv:
            settled.append(partial(denoise_tv, lam=tv_weight(noisy)))
        else:
            settled.append(partial(denoise_with_dictionary, dictionary=dictionary_for(noisy)))
        return noisy

    # Shared atoms need the same channels in every chunk, and only whitening mixes them all alike.
    is_whitened = model.correlated and sample.ndim > 2
    remove_noise(sample, model, settle if is_whitened else UnmixedDenoiser(settle), strength)
    return settled[0] if is_whitened else UnmixedDenoiser(settled[0])
