"""Put back what a film's denoiser took for noise, but which is not white.

Texture that is too faint to be matched still moves as one. In the spectrum of a block of frames it
lies on one plane, whatever its velocity, and there it stands above the noise. This is a Wiener
filter for that excess.

The constants come from ``examples/benchmarks/films_tuning.py``.
"""

import itertools

import numpy as np
from scipy import fft

from .._core.arrays import Array
from .._core.threads import map_threads

_BLOCK = 64  # pixels on a side; blocks overlap by half
_SMOOTHING = 13  # spatial frequencies on a side, over which the power is averaged
# In standard errors of that average, above the noise: the floor at a slight and at a large excess.
_FLOORS, _EXCESSES = (3.0, -0.8), (0.002, 0.04)
_FLASH_WIDTHS, _CLEARLY = (27, 11, 5), 4.0  # in pixels, and in standard errors
_SPECK = 5.0  # standard errors; there are more places for so small a flash
_ENDS = slice(None, -1), slice(1, None)
_BRIEF = 8  # frames, over which even a changing velocity is steady


def faint_flashes(removed: Array) -> Array:
    """Where the mean of what was `removed` from one frame is far from zero, at several widths.

    No patch shows a change that is faint and wide, so the groups spread it over nearby frames.
    """
    from scipy.ndimage import maximum_filter, uniform_filter

    def in_frame(frame: Array) -> Array:
        found = np.zeros_like(frame)
        for width in _FLASH_WIDTHS:
            errors = np.abs(uniform_filter(frame - found, width, mode="constant")) * width
            if errors.max() > _CLEARLY:
                share = 1 - (_CLEARLY / np.maximum(maximum_filter(errors, width), _CLEARLY)) ** 4
                found += uniform_filter(share, width // 2 | 1) * uniform_filter(
                    frame - found, width // 2 | 1
                )
        return found

    specks = _specks(removed)
    frames = list((removed - specks).reshape(-1, *removed.shape[2:]))
    return specks + np.reshape(map_threads(in_frame, frames), removed.shape)


def _specks(removed: Array) -> Array:
    """Squares of 2x2 whose sum stands out, and is not mostly that of one noisy pixel."""
    corners = [(..., rows, columns) for rows in _ENDS for columns in _ENDS]
    a, b, c, d = (removed[corner] for corner in corners)
    sums = a + b + c + d
    is_speck = np.abs(sums) > 2 * _SPECK
    four = np.array([part[is_speck] for part in (a, b, c, d)]) / sums[is_speck]
    is_speck[is_speck] = four.max(axis=0) < 0.5
    marks = np.zeros(removed.shape, bool)
    for corner in corners:
        marks[corner] |= is_speck
    return removed * marks


def faint_texture(removed: Array) -> Array:
    """In what was `removed` from (channels, frames, rows, columns) with unit noise."""
    lasting = _excess(removed)
    if (count := round(removed.shape[1] / _BRIEF)) < 2:
        return lasting
    parts = np.array_split(removed - lasting, count, axis=1)
    return lasting + np.concatenate([_excess(part) for part in parts], axis=1)


def _excess(removed: Array) -> Array:
    from scipy.ndimage import uniform_filter

    hop, (frames, rows, columns) = _BLOCK // 2, removed.shape[1:]
    margins = [(hop // 2, hop // 2 + -n % hop) for n in (rows, columns)]
    padded = np.pad(removed, [(0, 0), (0, 0), *margins])
    inside = np.pad(np.ones((rows, columns), np.float32), margins)
    taper = np.sin(np.pi / _BLOCK * (np.arange(_BLOCK, dtype=np.float32) + 0.5))
    window = np.outer(taper, taper)

    def filtered(box: tuple[slice, ...]) -> Array:
        spectrum = fft.rfftn(padded[:, :, *box] * window, axes=(2, 3, 1))
        power = uniform_filter(
            spectrum.real**2 + spectrum.imag**2, _SMOOTHING, mode="wrap", axes=(2, 3)
        )
        weights = (window * inside[box]) ** 2
        power /= frames * weights.sum()
        chance = np.sqrt(np.sum(weights**2)) / weights.sum() * _BLOCK / _SMOOTHING
        # Where much stands out, more lies just beneath, and a lower floor costs less than it gains.
        excess = np.maximum((power - 1) / chance - _FLOORS[0], 0).mean(
            axis=(1, 2, 3), keepdims=True
        )
        floor = 1 + chance * np.interp(excess, _EXCESSES, _FLOORS).astype(np.float32)
        spectrum *= 1 - floor / np.maximum(power, floor)
        return window * fft.irfftn(spectrum, (_BLOCK, _BLOCK, frames), axes=(2, 3, 1))

    down, across = ([slice(i, i + _BLOCK) for i in range(0, n - hop, hop)] for n in inside.shape)
    texture, coverage = np.zeros_like(padded), np.zeros_like(inside)
    for band in down:
        boxes = list(itertools.product([band], across))
        for box, found in zip(boxes, map_threads(filtered, boxes), strict=True):
            texture[:, :, *box] += found
            coverage[box] += window**2
    return (texture / coverage)[..., hop // 2 : hop // 2 + rows, hop // 2 : hop // 2 + columns]
