"""The noise in a camera's colour mosaic."""

import logging

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.arrays import Array
from .._core.channels import Layout
from ._coarse import coarse_noise
from ._model import NoiseModel, coefficients_of, scaled

_logger = logging.getLogger(__name__)

_CELLS = 3  # along the side of a patch
_MOST_PATCHES = 40_000
_FEWEST_MEASURED = 100
_QUIET, _LOUD = slice(4, 12), slice(16, None)  # principal components; the first four are the means


def mosaic_noise(raw: Array) -> NoiseModel:
    """With a channel for each of the four sites of a 2x2 cell, row by row.

    Each site's pixels are too far apart to follow fine texture, and take it for noise. Together
    they follow it, which bounds the level.
    """
    rows, columns = (n // 2 for n in raw.shape)
    cells = raw[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2)
    planes = cells.transpose(1, 3, 0, 2).reshape(4, rows, columns)
    model = coarse_noise(planes, Layout(0, False))
    if min(rows, columns) > _CELLS:
        model = scaled(model, _share_of_noise(planes, model) ** 0.5)
    _logger.info("estimated the noise of the mosaic: %s", model)
    return model


def _share_of_noise(planes: Array, model: NoiseModel) -> float:
    """Of the model's variance, in the directions in which the flattest patches vary least."""
    step = int(np.sqrt(planes[0].size / _MOST_PATCHES)) + 1
    windows = sliding_window_view(planes, (_CELLS, _CELLS), axis=(1, 2))[:, ::step, ::step]
    patches = windows.reshape(4, -1, _CELLS**2).astype(float)
    means = patches.mean(axis=2, keepdims=True)
    offset, gain, _ = coefficients_of(model, 3)
    variances = np.broadcast_to(offset + gain * means, means.shape)
    usable = np.all((np.ptp(patches, axis=2) > 0) & (variances[..., 0] > 0), axis=0)
    if usable.sum() < 4 * _FEWEST_MEASURED:
        return 1.0
    details = np.hstack(list((patches - means)[:, usable] / np.sqrt(variances[:, usable])))
    squares = (details @ np.linalg.eigh(details.T @ details)[1]) ** 2
    quiet = squares[np.argsort(squares[:, _LOUD].sum(axis=1), kind="stable"), _QUIET]
    few, many = (quiet[: max(len(quiet) // n, _FEWEST_MEASURED)].mean() for n in (32, 4))
    # Noise is the same in both. Texture is less in the flatter, and would go on falling.
    return float(min(few * min(few / many, 1), 1)) if many else 0.0
