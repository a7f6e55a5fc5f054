"""Offsets that whole rows or columns share, as detectors with an amplifier for each leave."""

import numpy as np

from ..._core.arrays import Array
from ..._core.imaging.samples import known_medians

_ROUNDS = 8
_FEWEST_LINES = 32
_SUBSAMPLE = 128
_CLEAR = 0.5  # stripes of this share of the noise level show plainly once the noise is gone


def stripe_offsets(channel: Array, axis: int) -> Array:
    """The offsets of the lines that run along `axis`, in a shape that broadcasts against them.

    They are those that leave the fewest steps between neighbouring lines: a robust fit, by
    reweighted least squares, with a prior that keeps slow changes in the scene.
    """
    across = max(other for other in range(channel.ndim) if other != axis)
    lines = np.moveaxis(channel, (axis, across), (-2, -1))
    offsets = np.zeros((*lines.shape[:-2], 1, lines.shape[-1]), channel.dtype)
    for index in np.ndindex(lines.shape[:-2]):
        offsets[index] = _offsets_of_columns(lines[index])
    return np.moveaxis(offsets, (-2, -1), (axis, across))


def _offsets_of_columns(plane: Array) -> Array:
    from scipy import linalg, ndimage

    steps, offsets = np.diff(plane.astype(float), axis=1), np.zeros(plane.shape[1])
    known = ~np.isnan(steps)
    if min(plane.shape) < 4 or not known.any():
        return offsets
    medians = np.nan_to_num(known_medians(steps.T))
    steps = np.where(known, steps, medians)
    bends = np.abs(np.diff(medians))
    unit = bends.mean()
    if unit == 0:
        return offsets
    steps, medians = steps / unit, medians / unit
    noise = max(1.48 * np.median(np.abs(np.diff(steps, axis=0))) / np.sqrt(2), 1e-3)
    # Stripes do not change along their length, so the scene's roughness shows there.
    roughness = np.gradient(steps, axis=0) ** 2 + (steps - medians) ** 2 / 2
    trust = known * noise / np.maximum(ndimage.uniform_filter(roughness, 5), noise**2) ** 1.5
    usual = max(np.median(bends) / unit / 0.675, 1e-2) ** 2 / 6  # the variance of the offsets
    # A line that steps up from one neighbour and down to the next may have a large one.
    lone = np.minimum(medians[1:] ** 2, medians[:-1] ** 2) * (medians[1:] * medians[:-1] < 0)
    fitted, variances = medians, usual + np.pad(lone, 1) / 4
    for _ in range(_ROUNDS):
        weights = trust / (1 + ((steps - fitted) / (1.5 * noise)) ** 2)
        totals = weights.sum(axis=0) + 1e-12
        means = np.sum(weights * steps, axis=0) / totals
        # A step that its neighbours do not undo is an edge of the scene.
        scene = ndimage.uniform_filter1d((means - fitted) ** 2, 3) + 0.03 * usual
        precisions = 1 / (1 / totals + scene)
        diagonal = np.convolve(precisions, [1, 1]) + 1 / variances
        bands = np.array([np.append(0, -precisions), diagonal])
        offsets = linalg.solveh_banded(bands, -np.diff(precisions * means, prepend=0, append=0))
        fitted, variances = np.diff(offsets), (3 * usual + offsets**2) / 4
    return unit * offsets


def striped_axis(channel: Array, sigma: float) -> int | None:
    """-2 or -1 if clear stripes run along that axis."""
    if channel.ndim < 2 or min(channel.shape[-2:]) < _FEWEST_LINES:
        return None
    plane = channel[tuple(n // 2 for n in channel.shape[:-2])]
    for axis, lines in (-2, plane), (-1, plane.T):
        start = max(lines.shape[1] // 2 - _SUBSAMPLE, 0)
        lines = lines[:: len(lines) // 48 + 1, start : start + 2 * _SUBSAMPLE].astype(float)
        bends = np.diff(lines, 2, axis=1)
        first, second = (np.nan_to_num(known_medians(half.T)) for half in np.array_split(bends, 2))
        # Most lines must show them, alike at both ends, and unrelated to the next line's.
        variance = np.median(first * second) / 0.45 / 6  # of a squared Gaussian, and of a bend
        if variance > (_CLEAR * sigma) ** 2 and np.mean(first * second > 0) > 0.72:
            both = np.sign(first + second)
            lags = [np.mean(both[lag:] * both[:-lag]) for lag in range(1, 17)]
            if lags[0] < -0.25 and np.abs(lags[2:]).max() < 0.35:
                return axis
    return None
