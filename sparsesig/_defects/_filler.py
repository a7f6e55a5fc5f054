"""Filler: regions with no noise on them in data that has noise, and values far outside the rest.

The constants are judgements, tried on ``examples/benchmarks/defects.py``.
"""

import itertools
import math

import numpy as np

from .._core.arrays import Array
from .._core.imaging.samples import thinned

_REMOTE = 10.0  # times the range of all other values
_ABSURD = 1e6  # no hot pixel is that remote
_SHORTEST_RUN = 8
_CHANCE = 1e-3  # that noise makes one such run anywhere
_SHORT_SHORE = 8  # a shore is the samples just outside a region
_MANY_RUNS = 0.08  # of the samples
_DEPTH = 3  # samples of the shore, counted outward
_MOST_GROWTH, _LEAST_WINGS = 0.15, 0.06  # of the step, from one sample of the shore to the next


def filler(stack: Array, regions: bool = True) -> Array:
    """True for padding, bars, dead lines and marks such as -9999 in (channels, *spatial).

    A clipped region is no filler: it is a bound on what was there, and the scene rises to meet it.
    Without `regions`, only the marks count.
    """
    found = np.zeros(stack.shape, bool)
    for image, marks in zip(stack, found, strict=True):
        image, marks = np.atleast_1d(image.squeeze(), marks.squeeze())
        while (remote := _remote(image)) is not None:
            marks |= remote
            image = np.where(remote, np.nan, image)
        if regions and (flat := _noiseless(image)) is not False:
            marks |= flat
    return found


def without_filler(stack: Array) -> Array:
    """With NaN for filler. It is the same array if there is none."""
    found = filler(stack)
    return np.where(found, np.nan, stack) if found.any() else stack


def _remote(image: Array) -> Array | None:
    """Where the image has one extreme value that is far from all others, and is no hot pixel's."""
    ends = float(np.fmin.reduce(image, None)), float(np.fmax.reduce(image, None))
    if not ends[0] < ends[1]:
        return None
    for step in 17, 3:  # as a rule, a few samples show that the other values fill the range
        some = image[(slice(None, None, step),) * image.ndim]
        inner = some[(some > ends[0]) & (some < ends[1])]
        if inner.size and np.ptp(inner / 2) > (ends[1] - ends[0]) / _REMOTE:
            return None
    for extreme in ends:
        marked = image == extreme
        others = image[~marked]
        low, high = float(np.fmin.reduce(others)), float(np.fmax.reduce(others))
        gap = max(low - extreme, extreme - high)
        if gap > _REMOTE * (high - low) > 0:
            count = np.count_nonzero(marked)
            in_regions = np.count_nonzero(marked[..., 1:] & marked[..., :-1]) > count / 2
            if in_regions or (extreme < 0 and count > 2) or gap > _ABSURD * (high - low):
                return marked
    return None


def _noiseless(image: Array) -> Array | bool:
    """The regions of one value that are too large for chance, and that the scene meets abruptly."""
    runs = [found for a in range(image.ndim)[-2:] if (found := _long_runs(image, a)) is not None]
    return _abrupt(image, runs[0] | runs[-1]) if runs else False


def met_abruptly(stack: Array, flat: Array) -> Array:
    """Those of the `flat` regions of (channels, *spatial) that the scene does not rise to meet."""
    found = np.zeros(stack.shape, bool)
    for image, marks, regions in zip(stack, found, flat, strict=True):
        marks |= _abrupt(image, regions, may_be_lettering=True)
    return found


def _abrupt(image: Array, runs: Array, may_be_lettering: bool = False) -> Array | bool:
    if not runs.any():
        return False
    from scipy import ndimage

    axes = range(image.ndim)[-2:]
    plane = ndimage.generate_binary_structure(len(axes), 1)
    structure = np.pad(plane[(None,) * axes[0]], [(1, 1)] * axes[0] + [(0, 0)] * len(axes))
    parts = ndimage.label(runs | np.isnan(image), structure)[0]
    levels, kinds = np.unique(image[runs], return_inverse=True)
    keys, numbers = np.unique(parts[runs].astype(int) * len(levels) + kinds, return_inverse=True)
    regions = np.zeros(image.shape, np.int32)
    regions[runs] = numbers + 1
    levels = np.append(np.nan, levels[keys % len(levels)]).astype(image.dtype)
    scene = thinned(image[~runs], 4096)
    values, counts = np.unique(scene, return_counts=True)
    if len(values) < 3:
        return False
    # A region must not grow into clipped noise that has its value.
    common = values[counts > 0.02 * len(scene)]
    _add_tips(regions, image, axes, common)
    if may_be_lettering:  # a shore that leads to the next stroke says nothing
        image = np.where(regions > 0, np.inf, image)
    is_filler, has_fringe = _verdicts(regions, image, levels, values)
    found = is_filler[regions]
    if has_fringe.any():
        found |= ndimage.binary_dilation(has_fringe[regions], structure) & ~np.isnan(image)
    return found


def _long_runs(image: Array, axis: int) -> Array | None:
    """Runs of equal values along an axis, read across any gaps."""
    values = lines = np.moveaxis(image, axis, 0)
    known = ~np.isnan(lines.T)
    if has_gaps := not known.all():
        values = lines.T[known]
    ties = values[1:] == values[:-1]
    # How often a new value is repeated says how likely ties are, however much filler there is.
    changes = ties.size - np.count_nonzero(ties)
    repeats = (np.count_nonzero(ties[1:] > ties[:-1]) + 1) / (changes + 1)
    if repeats > 0.9:
        return None
    length = max(math.ceil(math.log(_CHANCE / image.size) / math.log(repeats)), _SHORTEST_RUN)
    starts, shifts = ties, [1]
    while (span := sum(shifts)) < length and starts.any():
        shifts.append(shift := min(span, length - span))
        starts = starts[shift:] & starts[:-shift]
    if not starts.any():
        return None
    found = np.zeros_like(values, bool)
    found[: len(starts)] = starts
    for shift in shifts:
        found[shift:] |= found[:-shift]
    if has_gaps:
        known[known.copy()] = found
    return np.moveaxis(known.T if has_gaps else found, 0, axis)


def _add_tips(regions: Array, image: Array, axes: range, common: Array) -> None:
    """Grow each region over the samples of its value whose runs were too short."""
    inside, is_rim = regions > 0, np.zeros(regions.shape, bool)
    for axis in axes:
        lines, marks = np.moveaxis(inside, axis, 0), np.moveaxis(is_rim, axis, 0)
        marks[1:] |= lines[1:] > lines[:-1]
        marks[:-1] |= lines[:-1] > lines[1:]
    numbers, values, rim = regions.reshape(-1), image.ravel(), np.flatnonzero(is_rim)
    rim = rim[~np.isin(values[rim], common)]
    for _ in range(2 * _SHORTEST_RUN):
        count = len(rim)
        for axis, way in itertools.product(axes, (1, -1)):
            stride, size = math.prod(image.shape[axis + 1 :]), image.shape[axis]
            sources = rim[rim // stride % size != (size - 1 if way > 0 else 0)]
            targets = sources + way * stride
            joins = (numbers[targets] == 0) & (values[targets] == values[sources])
            numbers[targets[joins]] = numbers[sources[joins]]
            rim = np.append(rim, targets[joins])
        if not (rim := rim[count:]).size:
            return


def _verdicts(regions: Array, image: Array, levels: Array, values: Array) -> tuple[Array, Array]:
    """Whether each region is filler, and whether its shore was blended with it by resampling.

    `values` are those that occur in the scene, in order.
    """
    axes = range(image.ndim)[-2:]
    owners, shores = map(np.concatenate, zip(*_shores(regions, image, axes), strict=True))
    is_open = np.isfinite(shores).all(axis=1)
    owners, shores = owners[is_open], shores[is_open]
    distances = np.abs(shores.astype(float) - levels[owners, None]).T
    counts = np.maximum(np.bincount(owners, minlength=len(levels)), 1)

    def mean(values: Array) -> Array:
        return np.bincount(owners, values, len(levels)) / counts

    is_highest = levels >= np.quantile(values, 0.98)
    may_be_clipped = is_highest | (levels <= np.quantile(values, 0.02))
    # Whole counts and flat blocks of a JPEG differ from their surroundings by a step or two.
    least = 2.5 * np.diff(values.astype(float)).min()
    stands_apart = (mean(distances[0]) > least) & (mean(distances[1] == 0) < 0.25)
    # Steps of noise change their sign, and those on the blurred edge of a drawing do not.
    steps = np.diff(shores.astype(float))
    is_noisy = mean(steps[:, 0] * steps[:, 1] < 0) > 0.2
    is_noisy &= mean(np.abs(steps[:, 0] - steps[:, 1])) > least
    # A short shore is too little to show a trend, so there it is enough that it is noisy.
    leeway = np.where(may_be_clipped, -1, is_noisy & (counts < _SHORT_SHORE))

    is_bright = is_highest & (mean(shores[:, 0]) > np.quantile(values, 0.75))

    def is_abrupt(near: Array, far: Array) -> Array:
        step, growth, scatter = mean(near), mean(far - near), np.sqrt(mean((far - near) ** 2))
        has_wings = is_bright & (growth > _LEAST_WINGS * step) & (mean(far > near) > 0.8)
        is_level = growth < _MOST_GROWTH * step + 2 * leeway * scatter / np.sqrt(counts)
        return stands_apart & is_level & (is_noisy | (scatter < step / 3)) & ~has_wings

    abrupt, at_frame = is_abrupt(*distances[:2]), np.zeros(len(levels), bool)
    for axis in axes:
        at_frame[regions.take([0, -1], axis)] = len(axes) > 1
    is_padding = at_frame & is_abrupt(*distances[1:]) & (levels <= values[0])
    found, sizes = abrupt | is_padding, np.bincount(regions.ravel(), minlength=len(levels))
    # Amid many runs, a few short ones pass any test by chance. And in a drawing, which is mostly
    # flat, a region without noise is ink.
    flat = sizes[1:] @ ~found[1:]
    if flat > _MANY_RUNS * regions.size:
        found &= (sizes >= min(*image.shape[-2:], 100)) & (flat < 2 * sizes[0])
    return found, found & is_padding & (mean(distances[0]) < 0.8 * mean(distances[1]))


def _shores(regions: Array, image: Array, axes: range) -> list[tuple[Array, Array]]:
    """For each way out of a region: its number, and the first known samples that follow."""
    found, gaps = [], np.isnan(image)
    for axis in axes:
        numbers, values = (np.moveaxis(a, axis, 0) for a in (regions, image))
        if gaps.any():  # the lines are joined without their gaps, and kept apart by infinity
            ends = [(0, 0)] * (image.ndim - 1) + [(0, 1)]
            values = np.pad(values.T, ends, constant_values=np.inf)
            numbers, values = np.pad(numbers.T, ends)[known := ~np.isnan(values)], values[known]
        inside = numbers > 0
        for way in np.s_[::1], np.s_[::-1]:
            leaves = inside[way][:-_DEPTH] > inside[way][1 : 1 - _DEPTH]
            last, *rest = np.unravel_index(np.flatnonzero(leaves), leaves.shape)
            shore = [values[way][last + step, *rest] for step in range(1, _DEPTH + 1)]
            found.append((numbers[way][last, *rest], np.transpose(shore)))
    return found
