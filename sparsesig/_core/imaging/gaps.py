"""A quick, smooth fill of missing samples, for methods that need a value everywhere."""

import numpy as np

from ..arrays import Array


def fill_smoothly(stack: Array, missing: Array) -> Array:
    """Fill each channel of (channels, *spatial) with averages of ever wider neighbourhoods."""
    filled = np.where(missing, 0, stack)
    for channel, gaps in zip(filled, missing, strict=True):
        if gaps.any() and not gaps.all():
            np.copyto(channel, _from_coarser(channel, (~gaps).astype(stack.dtype)), where=gaps)
    return filled


def interpolated(stack: Array, missing: Array) -> Array:
    """Like `fill_smoothly`, but it keeps a trend: by straight lines, or a tilted plane."""
    filled = np.where(missing, 0, stack)
    for channel, gaps in zip(filled, missing, strict=True):
        if gaps.all() or not gaps.any():
            continue
        if max(channel.shape) == channel.size:
            places = np.flatnonzero(gaps), np.flatnonzero(~gaps)
            channel[gaps] = np.interp(*places, channel[~gaps])
        else:
            plane = _plane(channel, gaps)
            rest = _from_coarser((channel - plane) * ~gaps, (~gaps).astype(stack.dtype))
            np.copyto(channel, plane + rest, where=gaps)
    return filled


def _plane(channel: Array, gaps: Array) -> Array:
    """The least-squares plane through a sample of the known values, level beyond their extent."""
    known = np.flatnonzero(~gaps)
    known = known[np.linspace(0, known.size - 1, min(known.size, 4096)).astype(int)]
    places, values = np.array(np.unravel_index(known, channel.shape)), channel.flat[known]
    centre = places.mean(axis=1)
    slopes = np.linalg.lstsq(places.T - centre, values - values.mean())[0]
    grid: tuple[Array, ...] = np.indices(channel.shape, sparse=True)
    offsets = [i.clip(places[a].min(), places[a].max()) - centre[a] for a, i in enumerate(grid)]
    plane = sum(slope * offset for slope, offset in zip(slopes, offsets, strict=True))
    return np.asarray(values.mean() + plane, channel.dtype)


def _from_coarser(sums: Array, weights: Array) -> Array:
    """Local means, completed from the next coarser scale as far as they lack weight."""
    sums, weights = _smoothed(sums), _smoothed(weights)
    enough = 0.5**sums.ndim / 2
    if weights.min() >= enough or sums.size == 1:
        return sums / weights
    coarse = _from_coarser(halved(sums), halved(weights))
    for axis, size in enumerate(sums.shape):
        coarse = coarse.take(np.arange(size) // 2, axis)
    lacking = np.maximum(enough - weights, 0)
    return (sums + lacking * _smoothed(coarse)) / (weights + lacking)


def _smoothed(array: Array) -> Array:
    for axis in range(array.ndim):
        line = np.moveaxis(array, axis, 0)
        padded = np.concatenate([line[:1], line, line[-1:]])
        array = np.moveaxis(line / 2 + (padded[2:] + padded[:-2]) / 4, 0, axis)
    return array


def halved(array: Array) -> Array:
    """The sums of blocks of two along every axis."""
    for axis, size in enumerate(array.shape):
        array = np.add.reduceat(array, np.arange(0, size, 2), axis)
    return array


def has_hole(missing: Array, width: int) -> bool:
    """Whether some aligned block of `width` on a side is wholly missing."""
    for axis, size in enumerate(missing.shape):
        if size >= 2 * width:
            whole = missing[(slice(None),) * axis + (slice(size - size % width),)]
            missing = np.logical_and.reduceat(whole, np.arange(0, whole.shape[axis], width), axis)
    return bool(missing.any())
