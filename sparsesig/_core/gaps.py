"""A quick, smooth fill of missing samples, for methods that need a value everywhere."""

import numpy as np

from .arrays import Array


def fill_smoothly(stack: Array, missing: Array) -> Array:
    """Fill each channel of (channels, *spatial) with averages of ever wider neighbourhoods."""
    filled = np.where(missing, 0, stack)
    for channel, gaps in zip(filled, missing, strict=True):
        if gaps.any() and not gaps.all():
            np.copyto(channel, _from_coarser(channel, (~gaps).astype(stack.dtype)), where=gaps)
    return filled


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
