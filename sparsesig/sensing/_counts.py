"""From what a tomograph's detector counted to line integrals."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import checked_lazy, chunked_like, is_lazy
from .._core.arrays import Array, Shape, as_array, as_floats, in_precision_of


def sinogram_from_counts(
    counts: ArrayLike, flats: ArrayLike, darks: ArrayLike | None = None
) -> Array:
    """The line integrals ``-log((counts - dark) / (flat - dark))``, as `reconstruct_ct` takes them.

    Parameters
    ----------
    counts : array of shape (views, detectors) or (views, rows, detectors)
        One frame for each view. A Dask array gives a lazy one.
    flats, darks : array
        Frames of the open beam, and without the beam. Each is a number, one frame, or several
        along a first axis, which are averaged.

    Returns
    -------
    ndarray of shape (views, detectors) or (rows, views, detectors)
        NaN, which is missing, where a detector is dead or a ray brought no more than the dark.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.sensing.sinogram_from_counts([[110.0, 60.0, 10.0]], flats=210.0, darks=10.0).round(3)
    array([[0.693, 1.386,   nan]])
    """
    frames: Any = checked_lazy(counts, "counts") if is_lazy(counts) else as_floats(counts, "counts")
    if frames.ndim not in (2, 3):
        raise ValueError(
            f"counts must have shape (views, detectors) or (views, rows, detectors), "
            f"not {frames.shape}"
        )
    dark = _mean_frame(0 if darks is None else darks, "darks", frames.shape[1:])
    beam = _mean_frame(flats, "flats", frames.shape[1:]) - dark
    if not np.any(beam > 0):
        raise ValueError("flats are nowhere brighter than darks: are the two swapped?")
    if is_lazy(frames):
        parts = chunked_like(dark, frames), chunked_like(beam, frames)
        meta = _attenuation(np.ones((1,) * frames.ndim, frames.dtype), np.zeros(1), np.ones(1))[:0]
        integrals = frames.map_blocks(_attenuation, *parts, meta=meta)
    else:
        integrals = _attenuation(frames, dark, beam)
    return integrals if frames.ndim == 2 else integrals.swapaxes(0, 1)


def _mean_frame(value: ArrayLike, name: str, shape: Shape) -> Array:
    frames = as_array(value, name, real=True, allow_nan=True)
    if frames.ndim and shape not in (frames.shape, frames.shape[1:]):
        raise ValueError(f"{name} has shape {frames.shape}, but a frame of counts has {shape}")
    mean = frames.mean(axis=0, dtype=float) if frames.ndim > len(shape) else frames
    return np.broadcast_to(mean, (1, *shape))


def _attenuation(counts: Array, dark: Array, beam: Array) -> Array:
    counts = as_array(counts, "counts", real=True, allow_nan=True)
    passed, beam = counts - in_precision_of(counts, dark), in_precision_of(counts, beam)
    ratios = np.full_like(passed, np.nan)
    np.divide(beam, passed, out=ratios, where=(passed > 0) & (beam > 0))
    return np.log(ratios, out=ratios)
