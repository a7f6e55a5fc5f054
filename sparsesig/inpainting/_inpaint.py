"""The front door of inpainting."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array, as_mask, as_numbers
from .._core.channels import Layout, layout_of
from .._core.checks import as_choice
from .._core.gaps import fill_smoothly
from .._core.progress import progress_bar
from .._core.threads import using_workers
from ..dictionary import Dictionary
from ..dictionary._restoration import checked_dictionary, inpaint_with_dictionary
from ..noise._estimate import noise_of
from ..noise._model import NoiseModel
from ..reconstruction._plan import METHODS, Plan
from ..reconstruction._units import Units
from ._filling import fill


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
        NaN and masked entries count as missing. Values under `missing` are never read.
    missing : array, optional
        True, or not zero, where a sample is lost. It has the shape of `data`, with or without the
        channel axis.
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
    given = as_numbers(data, "data")
    layout = layout_of(given, channel_axis, "data")
    lost = np.ma.getmaskarray(data) if np.ma.isMaskedArray(data) else False
    if missing is not None:
        lost = lost | _as_missing(missing, given, layout)
    array = as_array(np.ma.masked_array(given, lost), "data", allow_nan=True)
    stack = layout.to_channels(array)  # a private copy, with NaN wherever a sample is lost
    if layout.is_complex:
        stack[
            np.concatenate([np.isnan(Layout(layout.channel_axis, False).to_channels(array))] * 2)
        ] = np.nan
    gaps = np.isnan(stack)
    if any(channel.all() for channel in gaps):
        where = "data" if gaps.all() else "one of the channels"
        raise ValueError(f"every sample of {where} is missing, so nothing is known to fill it from")
    with using_workers(workers):
        model = _noise(stack, gaps, layout, sigma)
        units = Units(stack, model, Plan("auto" if method == "dictionary" else method, 0, None))
        if units.plan.sigma or gaps.any():
            work = units.forward(stack)
            total = gaps[0].size if units.plan.sigma else int(gaps.any(axis=0).sum())
            with progress_bar(progress, "inpaint", total, "px") as bar:
                if method == "dictionary":
                    work = _with_dictionary(work, gaps, units.plan, dictionary)
                    bar.update(total)
                else:
                    fill(work, gaps, units.plan, bar.update)
            np.copyto(stack, units.inverse(work), where=bool(units.plan.sigma) or gaps)
    return layout.from_channels(stack)


def _as_missing(missing: ArrayLike, data: Array, layout: Layout) -> Array:
    mask, axis = as_mask(missing, "missing"), layout.channel_axis
    if axis is not None and mask.ndim == data.ndim - 1:
        mask = np.expand_dims(mask, axis)
    pixels = tuple(1 if i == axis else n for i, n in enumerate(data.shape))
    if mask.shape not in (data.shape, pixels):
        hint = "" if axis is not None or mask.ndim >= data.ndim else ": is channel_axis= needed?"
        raise ValueError(f"missing has shape {np.shape(missing)}, but data has {data.shape}{hint}")
    return np.broadcast_to(mask, data.shape)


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
