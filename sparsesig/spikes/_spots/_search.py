"""The peaks of the certificate: found on a grid, then climbed by Newton's method."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array
from ..._core.jit import kernel
from ._fit import SpikeFit
from ._graph import local_minima
from ._newton import curvatures
from ._problem import Problem
from ._windows import project

_GRID_MARGIN = 0.85  # the nearest node is well above this fraction of a peak
_FLAT = 0.3  # below this curvature, a second peak can hide between a spike and the next nodes
_LONGEST_STEP = 0.3  # in widths
_MOST_STEPS = 30


class Peaks(NamedTuple):
    coordinates: Array
    signs: Array
    heights: Array

    def where(self, chosen: Array) -> "Peaks":
        return Peaks(self.coordinates[chosen], self.signs[chosen], self.heights[chosen])


def find_peaks(fit: SpikeFit, dual: Array, level: float, accuracy: float) -> Peaks:
    """Local maxima of the correlation with `dual`, among them all that pass `level`.

    The highest is right to within `accuracy` plus a fiftieth of its excess over `level`.
    """
    problem = fit.problem
    nodes = grid_peaks(problem, dual, _GRID_MARGIN * level)
    moments = fit.moments(dual, problem.observed, problem.n_terms)
    if len(fit):
        # A node beside a spike leads to the spike's own peak, which is climbed from the spike.
        beside = problem.tree(fit.coordinates).query(problem.in_widths(nodes.coordinates))[0] < 0.2
        nodes = nodes.where(~beside)
    bends, directions = curvatures(moments, problem.widths)
    # Hidden peaks are low, so they can wait until the high ones are gone.
    flat, axis = np.nonzero((bends < _FLAT * level) & (nodes.heights.max(initial=0) < 1.2 * level))
    aside = _LONGEST_STEP * directions[flat, :, axis] * problem.widths
    centres = fit.coordinates[flat]
    starts = np.concatenate([nodes.coordinates, centres + aside, centres - aside])
    starts = np.clip(starts, *problem.limits.T)
    signs = np.concatenate([nodes.signs, fit.signs[flat], fit.signs[flat]])
    return _climb(
        problem,
        dual,
        np.concatenate([fit.coordinates, starts]),
        np.concatenate([fit.signs, signs]),
        np.concatenate([moments, _moments(problem, dual, starts, signs)]),
        level,
        accuracy,
    )


def grid_peaks(problem: Problem, dual: Array, lowest: float) -> Peaks:
    """The grid's local maxima that pass `lowest`, or are among the highest."""
    model = problem.model
    values = model._correlate(problem.as_frame(dual), problem.grid)
    heights = np.require(values if model.nonnegative else np.abs(values), float, ["C", "W"])
    top = max(heights.max(), 0.0)
    lowest = min(lowest, _GRID_MARGIN * top)
    found = _local_maxima(heights.reshape((1,) * (3 - problem.d) + heights.shape), lowest)
    indices = np.unravel_index(found, heights.shape)
    columns = [axis[index] for axis, index in zip(problem.grid, indices, strict=True)]
    return Peaks(np.stack(columns, axis=1), np.sign(values[indices]), heights[indices])


def separated(problem: Problem, peaks: Peaks) -> Peaks:
    """The peaks that have no higher one close by."""
    return peaks.where(local_minima(-peaks.heights, problem.pairs(peaks.coordinates, 0.5)[0]))


def _moments(problem: Problem, dual: Array, coordinates: Array, signs: Array) -> Array:
    moments = np.empty((len(signs), problem.n_terms))
    size = max(1, 2**18 // len(problem.offsets))
    for start in range(0, len(signs), size):
        part = slice(start, start + size)
        atoms, origins = problem.expand(coordinates[part], signs[part])
        stored, everything = (atoms, origins, problem.offsets), (0, problem.n_terms)
        project(dual, problem.observed, *stored, np.arange(len(atoms)), everything, moments[part])
    return moments


def _climb(
    problem: Problem,
    dual: Array,
    points: Array,
    signs: Array,
    moments: Array,
    level: float,
    accuracy: float,
) -> Peaks:
    widths, (low, high) = problem.widths, problem.limits.T
    climbing, reach = np.arange(len(points)), np.full(len(points), _LONGEST_STEP)
    for _ in range(_MOST_STEPS):
        here, known = points[climbing], moments[climbing]
        slopes = known[:, 1 : len(widths) + 1] * widths
        blocked = ((here <= low) & (slopes < 0)) | ((here >= high) & (slopes > 0))
        if blocked.any():
            # A steep wall along a blocked axis leaves Newton's step to the others.
            first, second = np.triu_indices(len(widths))
            known[:, len(widths) + 1 :][:, first == second] -= 1e6 * level * blocked / widths**2
            slopes[blocked] = 0
        bends, directions = curvatures(known, widths)
        slopes = np.einsum("kae,ka->ke", directions, slopes)
        steps = slopes / np.maximum(bends, np.abs(slopes) / reach[climbing, None] + 1e-300)
        gains = np.einsum("ke,ke->k", slopes, steps)
        # Peaks need not be known well if they stay far below the level, or one is far above it.
        top = moments[:, 0].max(initial=0)
        needed = accuracy + 0.02 * max(top - level, 0)
        going = gains > np.maximum(needed, 0.2 * (min(level, top) - known[:, 0]))
        if not going.any():
            break
        climbing = climbing[going]
        shifts = np.einsum("kae,ke->ka", directions[going], steps[going]) * widths
        trial = np.clip(here[going] + shifts, low, high)
        found = _moments(problem, dual, trial, signs[climbing])
        higher = found[:, 0] > moments[climbing, 0]
        points[climbing[higher]], moments[climbing[higher]] = trial[higher], found[higher]
        reach[climbing[~higher]] /= 4
    return Peaks(points, signs, moments[:, 0])


@kernel
def _local_maxima(heights: Array, lowest: float) -> Array:
    """Flat indices of the maxima above `lowest`. Of a plateau, only the first node counts."""
    planes, rows, columns = heights.shape
    found, count = np.empty(heights.size // 2 + 1, np.int64), 0
    for i in range(planes):
        for j in range(rows):
            line = heights[i, j]
            for k in range(columns):
                height = line[k]
                if height <= lowest or height < line[min(k + 1, columns - 1)]:
                    continue
                if k and height <= line[k - 1]:
                    continue
                index, highest = (i * rows + j) * columns + k, True
                for a in range(max(i - 1, 0), min(i + 2, planes)):
                    for b in range(max(j - 1, 0), min(j + 2, rows)):
                        for c in range(max(k - 1, 0), min(k + 2, columns)):
                            earlier = (a * rows + b) * columns + c < index
                            other = heights[a, b, c]
                            highest &= other < height or (other == height and not earlier)
                if highest:
                    found[count] = index
                    count += 1
    return found[:count]
