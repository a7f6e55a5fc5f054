"""The front door of inpainting."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Block, LazyArray, LazyImage, Tiling, checked_lazy, is_lazy
from .._core.arrays import Array, as_array, as_mask, as_numbers
from .._core.channels import Layout, in_any_channel, layout_of
from .._core.checks import as_choice
from .._core.gaps import fill_smoothly
from .._core.progress import progress_bar
from .._core.threads import using_workers
from .._core.warnings import warn
from ..dictionary import Dictionary
from ..dictionary._internal import checked_dictionary, inpaint_with_dictionary
from ..noise import NoiseModel
from ..noise._internal import noise_of
from ..operators import Mask
from ..reconstruction._internal import METHODS, Plan, Units, with_shared_lam
from ._filling import fill
from ._regions import grown, has_hole

# By the number of spatial axes: how far a chunk of a Dask array sees into its neighbours.
_REACH = {1: 4096, 2: 128, 3: 32}


def inpaint(
    data: ArrayLike,
    *,
    missing: ArrayLike | None = None,
    sigma: ArrayLike | NoiseModel | None = 0.0,
    method: str = "auto",
    dictionary: Dictionary | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Array:
    """Fill in the missing samples of a signal, an image or a volume.

    Parameters
    ----------
    data : array
        NaN and masked entries count as missing. Values under `missing` are never read. A Dask
        array gives a lazy one with the same chunks; only a sample is computed at once.
    missing : array, optional
        True, or not zero, where a sample is lost. It has the shape of `data`, with or without the
        channel axis. It may be a Dask array if `data` is.
    sigma : float, one float per channel, NoiseModel or None
        With the default of 0, known samples come back unchanged. Otherwise they are denoised too;
        None estimates the noise.
    method : {"auto", "lowrank", "dictionary", "tv", "wavelet"}
        "dictionary" learns atoms from the damaged data; the others are those of `reconstruct`.
        "auto" is "lowrank", unless a dictionary is given. In a signal, "lowrank" takes all the
        windows near a gap as one group, which continues tones and repeated shapes.
    dictionary : Dictionary, optional
        Atoms learned before, for the "dictionary" method.
    channel_axis : int, optional
        The axis of colours or other channels.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    ndarray
        Of the shape and in the units of `data`, with nothing missing.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> from skimage.data import camera
    >>> image = camera()[100:164, 200:264]
    >>> lost = np.random.default_rng(0).random(image.shape) < 0.5
    >>> bool(np.std(ss.inpaint(image * ~lost, missing=lost) - image) < 8)
    True
    """
    method = checked_dictionary(dictionary, as_choice(method, "method", (*METHODS, "dictionary")))
    with using_workers(workers):
        if is_lazy(data):
            return _inpaint_lazily(data, missing, sigma, method, dictionary, channel_axis)
        given = as_numbers(data, "data")
        layout = layout_of(given, channel_axis, "data")
        lost = None if missing is None else _laid_over(as_mask(missing, "missing"), given, layout)
        stack = layout.to_channels(_blanked(data, lost))
        if missing is None and not np.ma.isMaskedArray(data) and not np.isnan(stack).any():
            warn("data has no NaN, so there is nothing to fill: mark the gaps with missing=")
        units = _units(stack, layout, sigma, method, is_whole=True)
        _fill_in(stack, units, units.plan, method, dictionary, progress)
    return layout.from_channels(stack)


def _blanked(data: Any, lost: Array | None) -> Array:
    """A private copy, with NaN wherever a sample is lost, and in both parts if it is complex."""
    given = np.asarray(data)
    mask = np.ma.getmask(data) | np.broadcast_to(False if lost is None else lost, given.shape)
    array = as_array(np.ma.masked_array(given, mask), "data", allow_nan=True)
    if array.dtype.kind == "c":
        array[np.isnan(array)] = complex(np.nan, np.nan)
    return array


def _units(
    stack: Array, layout: Layout, sigma: ArrayLike | NoiseModel | None, method: str, is_whole: bool
) -> Units:
    gaps = np.isnan(stack)
    if any(channel.all() for channel in gaps):
        where = "data" if gaps.all() else "one of the channels"
        where += "" if is_whole else " that was looked at"
        raise ValueError(f"every sample of {where} is missing, so nothing is known to fill it from")
    plan = Plan("auto" if method == "dictionary" else method, 0, None)
    return Units(stack, _noise(stack, gaps, layout, sigma), plan)


def _fill_in(
    stack: Array,
    units: Units,
    plan: Plan,
    method: str,
    dictionary: Dictionary | None,
    progress: bool = False,
) -> None:
    gaps = np.isnan(stack)
    if not (plan.sigma or gaps.any()):
        return
    work = units.forward(stack)
    total = gaps[0].size if plan.sigma else int(gaps.any(axis=0).sum())
    with progress_bar(progress, "inpaint", total, "px") as bar:
        if method == "dictionary":
            work = _with_dictionary(work, gaps, plan, dictionary)
            bar.update(total)
        else:
            fill(work, gaps, plan, bar.update)
    np.copyto(stack, units.inverse(work), where=bool(plan.sigma) or gaps)


def _inpaint_lazily(
    data: LazyArray,
    missing: Any,
    sigma: ArrayLike | NoiseModel | None,
    method: str,
    dictionary: Dictionary | None,
    channel_axis: int | None,
) -> Array:
    image = LazyImage(data, channel_axis)
    if missing is not None:
        mask = checked_lazy(missing, "missing") if is_lazy(missing) else as_mask(missing, "missing")
        missing = _laid_over(mask != 0, data, image.layout)
    image = image.converted(_blanked, missing)
    units = _units(image.sample, image.layout, sigma, method, image.is_small)
    plan, reach = units.plan, _REACH[len(image.shape)]
    if not image.is_one_block(Tiling(1 << 40, reach)):
        windows = [units.forward(window.stack) for window in image.few_windows]
        plan = with_shared_lam(plan, windows, lambda window: Mask(~np.isnan(window)), _pilot)
    return image.map(
        partial(_inpaint_chunk, units, plan, method, dictionary), Tiling(1 << 40, reach), "inpaint"
    )


def _pilot(window: Array, plan: Plan) -> Array:
    fill(filled := window.copy(), np.isnan(window), plan, lambda count: None)
    return filled


def _inpaint_chunk(
    units: Units, plan: Plan, method: str, dictionary: Dictionary | None, chunk: Block
) -> Array:
    own, gaps = chunk.stack[:, *chunk.kept], ~in_any_channel(~np.isnan(chunk.stack))
    if not (plan.sigma or np.isnan(own).any()):
        return chunk.stack
    widest = _REACH[gaps.ndim]
    for reach in widest // 4, widest // 2, widest:  # narrow gaps need less of the margin
        if not has_hole(gaps[(context := grown(chunk.kept, reach, gaps.shape))], reach // 4):
            break
    if own.shape != chunk.stack.shape and has_hole(gaps, widest):
        warn(f"a hole is wider than {widest} samples, and may show a seam if it spans two chunks")
    _fill_in((stack := chunk.stack.copy())[:, *context], units, plan, method, dictionary)
    return stack


def _laid_over(mask: Array, data: Array, layout: Layout) -> Array:
    """The mask with as many axes as `data`."""
    given, axis = mask.shape, layout.channel_axis
    if axis is not None and mask.ndim == data.ndim - 1:
        mask = np.expand_dims(mask, axis)
    pixels = tuple(1 if i == axis else n for i, n in enumerate(data.shape))
    if mask.shape not in (data.shape, pixels):
        hint = "" if axis is not None or mask.ndim >= data.ndim else ": is channel_axis= needed?"
        raise ValueError(f"missing has shape {given}, but data has {data.shape}{hint}")
    return mask


def _noise(
    stack: Array, gaps: Array, layout: Layout, sigma: ArrayLike | NoiseModel | None
) -> NoiseModel:
    model = noise_of(stack, layout, sigma, white=True)
    if sigma is not None or model.sigma > 0 or not gaps.any():
        return model
    # Scattered gaps leave no whole block to measure. Close them up along the last axis: that adds
    # to the texture, but leaves white noise as it is.
    known = [channel[~lost] for channel, lost in zip(stack, gaps, strict=True)]
    return noise_of(np.array([k[: min(map(len, known))] for k in known]), layout, None, white=True)


def _with_dictionary(stack: Array, gaps: Array, plan: Plan, dictionary: Dictionary | None) -> Array:
    unit = plan.contrast or 1.0
    start = (fill_smoothly(stack, gaps) / unit).astype(np.float32)
    sigma = (plan.sigma or 0) / unit
    return unit * inpaint_with_dictionary(start, gaps, sigma=sigma, dictionary=dictionary).astype(
        stack.dtype
    )
