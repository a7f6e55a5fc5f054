"""The noise in a camera's colour mosaic."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._core.arrays import Array
from ..._core.channels import Layout
from .._model import NoiseModel, replaced, typical_variances
from .coarse import above_darkness, coarse_noise

_CELLS = 3  # along the side of a patch
_MOST_PATCHES = 40_000
_FEWEST_MEASURED = 100
_MOST_BINS = 7
_AGREEMENT = 0.6  # if the mosaic shows this share of the sites' variance, that is noise
_STEADY = 0.8  # the share of pairs of bins in which the brighter must be the noisier
_QUIET, _LOUD = slice(4, 12), slice(16, None)  # principal components; the first four are the means


def mosaic_noise(raw: Array) -> NoiseModel:
    """With a channel for each of the four sites of a 2x2 cell, row by row.

    Each site's pixels are too far apart to follow fine texture, and take it for noise. Together
    they follow it, and show the true level.
    """
    rows, columns = (n // 2 for n in raw.shape)
    cells = raw[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2)
    planes = cells.transpose(1, 3, 0, 2).reshape(4, rows, columns)
    model = coarse_noise(planes, Layout(0, False))
    if min(rows, columns) > _CELLS and np.all(typical_variances(model) > 0):
        model = above_darkness(_refitted(planes, model), planes)
    return model


def _refitted(planes: Array, model: NoiseModel) -> NoiseModel:
    """The sites keep the ratios of their levels, and share one growth with the brightness."""
    step = int(np.sqrt(planes[0].size / _MOST_PATCHES)) + 1
    windows = sliding_window_view(planes, (_CELLS, _CELLS), axis=(1, 2))[:, ::step, ::step]
    patches = windows.reshape(4, -1, _CELLS**2).astype(float)
    patches = patches[:, np.all(np.ptp(patches, axis=2) > 0, axis=0)]
    if patches.shape[1] < 8 * _FEWEST_MEASURED:
        return model
    n_bins = int(np.clip(patches.shape[1] // (8 * _FEWEST_MEASURED), 3, _MOST_BINS))
    means, variances = patches.mean(axis=2), typical_variances(model)
    brightness = np.mean((means - model.intensity[:, None]) / variances[:, None], axis=0)
    details = np.hstack(list((patches - means[..., None]) / np.sqrt(variances)[:, None, None]))
    squares = (details @ np.linalg.eigh(details.T @ details)[1]) ** 2
    # The flattest patches of all would be the darkest, so each brightness is measured apart.
    bins = np.array_split(np.argsort(brightness, kind="stable"), n_bins)
    levels, shares = np.transpose([_floor(squares[b], brightness[b]) for b in bins])
    gain, share = 0.0, _floor(squares, brightness)[1]
    if np.median(shares) > _AGREEMENT:  # one flat region must not overrule all the rest
        share = float(np.median(shares))
    if np.all(np.diff(levels) > 0):
        first, second = np.triu_indices(n_bins, 1)
        slopes = (shares[second] - shares[first]) / (levels[second] - levels[first])
        if np.mean(slopes > 0) >= _STEADY:
            gain = float(np.median(slopes))
            share = float(np.median(shares - gain * levels))
    return replaced(model, gain=gain, offset=max(share, 0) * variances - gain * model.intensity)


def _floor(squares: Array, brightness: Array) -> tuple[float, float]:
    """The flattest patches' brightness, and their variance along the quietest components."""
    order = np.argsort(squares[:, _LOUD].sum(axis=1), kind="stable")
    flattest, flat = (order[: max(len(order) // n, _FEWEST_MEASURED)] for n in (32, 4))
    few, many = squares[flattest, _QUIET].mean(), squares[flat, _QUIET].mean()
    # Noise is the same in both. Texture is less in the flatter, and would go on falling.
    share = few * min(few / many, 1) if many else 0.0
    return float(np.median(brightness[flattest])), float(share)
