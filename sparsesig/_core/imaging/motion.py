"""How the picture moves from each frame of a film to the next, to the nearest pixel.

Whole-pixel shifts that wrap around only reorder the samples. So noise stays white, no sample is
lost at a border, and undoing them is exact.

The thresholds were tried on the troubles of ``examples/benchmarks/films.py``.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from ..arrays import Array, Shape
from ..threads import map_threads

_FINEST, _COARSEST = 1.2, 9  # in pixels: the band of detail that is followed
_LARGEST_DETAIL = 4.0  # times the median, so that one bright object cannot outvote the scene
_CLEARLY = 4.0  # standard errors by which a shift must beat standing still
_FARTHEST = 0.3  # of a frame's side
_LEAST_SHARED = 0.2, 0.6  # of their detail, for large and for small frames to be of one shot
_SLOW = 4  # pixels a frame, which patches follow by themselves
_WORTH = 0.6  # of the change between frames, which such shifts must undo
_VISIBLE = 0.5  # of the noise's power; fainter detail cannot show a cut


class Shot(NamedTuple):
    """Frames between two cuts."""

    frames: slice
    path: Array  # (frames, axes): how far the picture lies from that of the middle frame


class _Step(NamedTuple):
    shift: Array
    change: float  # the power of the difference of two frames' detail, over that of the detail
    undone: float  # the part of that which the shift removes
    is_cut: bool


def shots_of(frames: Array, noise: float = 0.0) -> list[Shot]:
    """Find the cuts and the camera's path in (frames, *spatial) with white noise of this level."""
    shape = frames.shape[1:]
    impulse = np.zeros(np.minimum(shape, 3 * _COARSEST), float)
    impulse[*np.array(impulse.shape) // 2] = noise
    floor = float(np.sum(_band(impulse) ** 2))
    details = map_threads(_detail, list(frames))
    powers = np.array([np.mean(detail.astype(float) ** 2) for detail in details])
    unit = powers.max() or 1.0
    spectra = map_threads(lambda detail: fft.rfftn((detail / unit**0.5).astype("f4")), details)

    def follow(t: int) -> _Step:
        shift, peak, rest, error = _best_shift(spectra[t], spectra[t - 1], shape)
        if (scene := powers[t - 1 : t + 1].mean() - floor) <= _VISIBLE * floor:
            return _Step(shift, 1.0, 1.0, False)
        peak, rest, error = np.array([peak, rest, error]) * unit / scene
        is_cut = peak < np.clip(_CLEARLY * error, *_LEAST_SHARED)
        return _Step(shift, 1 - rest, peak - rest, bool(is_cut))

    steps = map_threads(follow, range(1, len(frames)))
    cuts = [t for t, step in enumerate(steps, 1) if step.is_cut]
    return [
        Shot(slice(start, stop), _path(steps[start : stop - 1], len(shape)))
        for start, stop in itertools.pairwise([0, *cuts, len(frames)])
    ]


def _path(steps: list[_Step], ndim: int) -> Array:
    """Each frame's offset from the middle one. A slow zoom or turn gets none, as none helps."""
    shifts = np.array([step.shift for step in steps], int).reshape(-1, ndim)
    undone, change = np.array([(step.undone, step.change) for step in steps]).reshape(-1, 2).T
    is_slow = shifts.any(axis=1) & (np.abs(shifts).max(axis=1) <= _SLOW)
    is_smooth = len(steps) > 1 and np.median(np.abs(np.diff(shifts, axis=0)).max(axis=1)) <= 1
    if is_smooth and undone[is_slow].sum() < _WORTH * change[is_slow].sum():
        shifts[is_slow] = 0
    path = np.cumsum(np.pad(shifts, [(1, 0), (0, 0)]), axis=0)
    return path - path[len(path) // 2]


def shifted(stack: Array, shifts: Array) -> Array:
    """A copy of (channels, frames, *spatial), with each frame rolled by its row of `shifts`."""
    result, axes = np.empty(stack.shape, stack.dtype), tuple(range(1, stack.ndim - 1))
    for t, shift in enumerate(shifts):
        result[:, t] = np.roll(stack[:, t], shift, axes)
    return result


def is_repeat(stack: Array) -> Array:
    """Which frames of (channels, frames, *spatial) are copies of the one before, noise and all."""
    pairs = itertools.pairwise(stack.swapaxes(0, 1))
    return np.array([False, *(np.array_equal(*pair, equal_nan=True) for pair in pairs)])


def _detail(frame: Array) -> Array:
    """The frame band-passed and clipped, and zero near missing samples."""
    band = np.nan_to_num(_band(frame), copy=False)
    sizes = np.abs(band.ravel()[:: band.size // 4001 + 1])
    most = _LARGEST_DETAIL * np.median(sizes[sizes > 0]) if sizes.any() else np.inf
    return band.clip(-most, most)


def _band(frame: Array) -> Array:
    from scipy import ndimage

    if (gaps := np.isnan(frame)).any():
        weights = ndimage.gaussian_filter((~gaps).astype(frame.dtype), _FINEST, truncate=2)
        sums = ndimage.gaussian_filter(np.where(gaps, 0, frame), _FINEST, truncate=2)
        means = ndimage.uniform_filter(sums, _COARSEST) / np.maximum(
            ndimage.uniform_filter(weights, _COARSEST), 1e-6
        )
        return np.where(weights > 0.1, sums / np.maximum(weights, 0.1) - means, np.nan)
    smooth = ndimage.gaussian_filter(frame, _FINEST, truncate=2)
    return smooth - ndimage.uniform_filter(smooth, _COARSEST)


def _best_shift(later: Array, earlier: Array, shape: Shape) -> tuple[Array, float, float, float]:
    """The shift between two frames, from their spectra; zero unless it is significant.

    It also returns the correlation at its peak, that at zero, and its standard error.
    """
    size, still = math.prod(shape), (0,) * len(shape)
    products = fft.irfftn(later * earlier.conj(), shape) / size
    lags = [np.arange(-int(_FARTHEST * n), int(_FARTHEST * n) + 1) for n in shape]
    near = products[np.ix_(*lags)]
    peak = np.unravel_index(near.argmax(), near.shape)
    shift = tuple(int(along[i]) for along, i in zip(lags, peak, strict=True))
    frequencies = [*map(fft.fftfreq, shape[:-1]), fft.rfftfreq(shape[-1])]
    for along, step in zip(np.ix_(*frequencies), shift, strict=True):
        earlier = earlier * np.exp(-2j * np.pi * step * along).astype(earlier.dtype)
    # What the frames share, times what they do not, gives the covariance of the correlations.
    chance = fft.irfftn((np.abs(later + earlier) * np.abs(later - earlier) / size) ** 2, shape)
    chance /= 4 * size
    if (
        products[shift] - products[still]
        <= _CLEARLY * np.abs(2 * (chance[still] - chance[shift])) ** 0.5
    ):
        shift = still
    return (
        np.array(shift),
        float(near.max()),
        float(products[still]),
        float(abs(chance[still])) ** 0.5,
    )
