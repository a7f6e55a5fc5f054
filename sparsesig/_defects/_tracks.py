"""Tracks, lines and clumps: thin things with hard edges, far higher than the picture's own detail.

The constants are judgements, tried on ``examples/benchmarks/defects.py`` and on real frames.
"""

import numpy as np

from .._core.arrays import Array
from .._core.imaging.gaps import fill_smoothly

_WIDTH = 5  # what is narrower is thin
_CELL = 16
_LEAST_HEIGHT = 10.0  # in noise levels, of which a top-hat finds 2 to 6 in noise alone
_OVER_EDGES, _OVER_DETAIL = 1.5, 3.0
_FEWEST = 6  # samples at half height; a star with so many is soft
_LONG = 7
# The height of the samples beside a crest, relative to its own. Charge spreads a little around a
# track, and a Gaussian line with a deviation of one pixel has 0.35.
_SOFTEST_TRACK, _SOFTEST_CLUMP = 0.27, 0.1
_SQUARE = np.ones((3, 3), bool)
_MOST_CROWDED = 0.25  # of the samples nearby; more are lettering or texture


def tracks(image: Array, level: float) -> Array:
    """For the planes in the last two axes, whose noise is about `level`."""
    missing = np.isnan(image)
    planes = fill_smoothly(image[None], missing[None])[0].reshape(-1, *image.shape[-2:])
    found = np.zeros(planes.shape, bool)
    for plane, marks, gaps in zip(planes, found, missing.reshape(planes.shape), strict=True):
        opened, closed = _opened(plane), -_opened(-plane)
        for heights, rest in (plane - opened, opened), (closed - plane, closed):
            if heights.max() <= _LEAST_HEIGHT * level:
                continue
            edges = np.maximum(abs(np.diff(rest, axis=0))[:, 1:], abs(np.diff(rest))[1:])
            least = max(
                _LEAST_HEIGHT * level,
                _OVER_EDGES * _recurring(edges, 0.05),
                _OVER_DETAIL * _recurring(heights, 0.4),
            )
            if heights.max() > least:
                marks |= _tracks_among(heights * ~gaps, gaps, least, level)
    return found.reshape(image.shape) & ~missing


def _opened(plane: Array) -> Array:
    """SciPy's grey opening by a square, in a third of the time."""
    plane = np.pad(plane, _WIDTH - 1, "symmetric")
    for extreme in np.minimum, np.maximum:
        for _ in range(_WIDTH - 1):
            plane = extreme(plane[1:], plane[:-1])
            plane = extreme(plane[:, 1:], plane[:, :-1])
    return plane


def _recurring(sizes: Array, share: float) -> float:
    """The size that is reached in this share of the picture's cells."""
    for axis, n in enumerate(sizes.shape):
        sizes = np.maximum.reduceat(sizes, np.arange(0, n, _CELL), axis)
    return float(np.quantile(sizes, 1 - share))


def _tracks_among(heights: Array, gaps: Array, least: float, level: float) -> Array:
    from scipy import ndimage

    tops = ndimage.maximum_filter(heights, 3)
    crests = (heights > tops / 2) & (heights > least / 2)
    labels, count = ndimage.label(crests, _SQUARE)
    crowding = ndimage.uniform_filter(crests.astype(np.float32), _CELL)
    is_apart = _means(crowding, labels, count) < _MOST_CROWDED
    stands_out = is_apart & (_means(heights, labels, count) > least)
    found = hard_objects(np.where(gaps, np.nan, heights - 2 * level), stands_out[labels] & crests)
    is_raised = heights > np.maximum(_LEAST_HEIGHT * level / 2, 0.03 * tops)
    return found | (ndimage.binary_dilation(found, _SQUARE) & is_raised)


def hard_objects(heights: Array, marked: Array) -> Array:
    """Those `marked` regions of a plane that are no points, and have steeper edges than light."""
    from scipy import ndimage

    labels, count = ndimage.label(marked, _SQUARE)
    cross = ndimage.generate_binary_structure(2, 1)
    beside = np.where(marked | np.isnan(heights), 0, ndimage.grey_dilation(labels, footprint=cross))
    lengths = [0, *(max(s.stop - s.start for s in box) for box in ndimage.find_objects(labels))]
    softest = np.where(np.array(lengths) >= _LONG, _SOFTEST_TRACK, _SOFTEST_CLUMP)
    is_hard = _means(heights, beside, count) < softest * _means(heights, labels, count)
    return marked & (is_hard & (np.bincount(labels.ravel()) >= _FEWEST))[labels]


def _means(values: Array, labels: Array, count: int) -> Array:
    numbers = labels[labels > 0]
    sums = np.bincount(numbers, values[labels > 0], count + 1)
    return sums / np.maximum(np.bincount(numbers, minlength=count + 1), 1)
