"""From a user's data and mask to an image in which NaN marks all that is missing."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Film, Image, LazyImage, MemoryImage, checked_lazy, chunked_like, is_lazy
from .._core.arrays import Array, as_array, as_mask, as_numbers, working_dtype
from .._core.channels import Layout, layout_of
from .._core.warnings import warn
from ..noise import NoiseModel
from ..noise._internal import film_noise, noise_of
from ._peak_gaps import point_out_peak_gaps

_NOTHING_MISSING = "data has no NaN, so there is nothing to fill: mark the gaps with missing="


def open_damaged(data: Any, missing: Any, channel_axis: int | None) -> Image:
    image: Image
    if is_lazy(data):
        image = LazyImage(data, channel_axis)
        if missing is not None:
            mask = (checked_lazy if is_lazy(missing) else as_mask)(missing, "missing")
            missing = _laid_over(mask != 0, data, image.layout)
        image = image.converted(_blanked, missing)
    else:
        given = as_numbers(data, "data")
        layout = layout_of(given, channel_axis, "data")
        lost = None if missing is None else _laid_over(as_mask(missing, "missing"), given, layout)
        image = MemoryImage(layout.to_channels(_blanked(data, lost)), layout)
        if missing is None and not np.ma.isMaskedArray(data) and not np.isnan(image.sample).any():
            hint = ", or use declip if it is clipped" if len(image.shape) == 1 else ""
            warn(_NOTHING_MISSING + hint)
    if any(empty := [np.isnan(channel).all() for channel in image.sample]):
        where = "data" if all(empty) else "one of the channels"
        where += "" if image.sample.shape[1:] == image.shape else " that was looked at"
        raise ValueError(f"every sample of {where} is missing, so nothing is known to fill it from")
    point_out_peak_gaps(image.sample)
    return image


def open_damaged_film(data: Any, missing: Any, time_axis: int, channel_axis: int | None) -> Film:
    """Its gaps are blanked only as its windows are read."""
    film, lost = Film(data, time_axis, channel_axis), None
    if missing is not None:
        mask = (
            checked_lazy(missing, "missing") != 0
            if is_lazy(missing)
            else as_mask(missing, "missing")
        )
        lost, axis = film.time_first(mask), film.layout.channel_axis
        if axis is not None and lost.ndim < film.frames.ndim:
            lost = np.expand_dims(lost, axis)
        spans = zip(lost.shape, film.frames.shape, strict=False)
        if lost.ndim != film.frames.ndim or any(n not in (1, m) for n, m in spans):
            raise ValueError(
                f"missing has shape {mask.shape}, which fits neither data of shape "
                f"{np.shape(data)} nor one of its frames"
            )
    if is_lazy(frames := film.frames):
        meta = np.empty((0,) * frames.ndim, working_dtype(frames.dtype))
        frames = frames.map_blocks(_blanked, chunked_like(lost, frames), meta=meta)
    elif film.layout.is_complex:
        frames = _blanked(frames, lost)
    elif lost is not None:
        frames = np.ma.masked_array(frames, np.broadcast_to(lost, frames.shape))
    elif not (np.ma.isMaskedArray(frames) or any(np.isnan(frame).any() for frame in frames)):
        warn(_NOTHING_MISSING)
    film = Film(np.moveaxis(frames, 0, film.time_axis), time_axis, channel_axis)
    if not is_lazy(frames) and all(
        np.isnan(film.part((slice(t, t + 1),))).all() for t in range(len(film))
    ):
        raise ValueError("every sample of data is missing, so nothing is known to fill it from")
    return film


def noise_between_gaps(image: Image | Film, sigma: ArrayLike | NoiseModel | None) -> NoiseModel:
    if isinstance(image, Film):
        model = film_noise(image, sigma, white=True)
    else:
        model = noise_of(
            image.sample if sigma is None else image.blank, image.layout, sigma, white=True
        )
    if sigma is not None or model.sigma > 0 or not np.isnan(image.sample).any():
        return model
    # Scattered gaps leave no whole block to measure. Close them up along the last axis: that adds
    # to the texture, but leaves white noise as it is.
    known = [channel[~np.isnan(channel)] for channel in image.sample]
    lines = np.array([line[: min(map(len, known))] for line in known])
    return noise_of(lines, image.layout, None, white=True)


def _blanked(data: Any, lost: Array | None) -> Array:
    """A private copy, with NaN wherever a sample is lost, and in both parts if it is complex."""
    given = np.asarray(data)
    mask = np.ma.getmask(data) | np.broadcast_to(False if lost is None else lost, given.shape)
    array = as_array(np.ma.masked_array(given, mask), "data", allow_nan=True)
    if array.dtype.kind == "c":
        array[np.isnan(array)] = complex(np.nan, np.nan)
    return array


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
