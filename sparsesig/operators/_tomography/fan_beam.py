"""Diverging rays through a slice. Each is a wedge, and takes the mean of every row that it cuts."""

import numpy as np

from ..._core.arrays import Array
from ..._core.jit import inlined, kernel
from ..._core.threads import run_in_ranges

_COST = 30  # of a wedge in a row, in vectorised multiply-adds


class Wedges:
    """Rays that are no flatter than 45 degrees.

    Their two edges cross row r at the columns ``starts + r * slopes``, both of shape (rays, 2).
    """

    def __init__(self, shape: tuple[int, int], starts: Array, slopes: Array) -> None:
        self._shape = shape
        paths = np.hypot(1, slopes.mean(axis=1))
        self._rays = np.column_stack([starts + 0.5, slopes, paths])

    def project(self, images: Array) -> Array:
        """From (slices, rows, columns) to (slices, rays)."""
        sums = np.zeros((len(images), len(self._rays)))
        work = _COST * sums.size * self._shape[0]
        run_in_ranges(lambda a, b: _project(images, self._rays, sums, a, b), len(self._rays), work)
        return sums.astype(images.dtype, copy=False)

    def back_project(self, sums: Array) -> Array:
        images = np.empty((len(sums), *self._shape), sums.dtype)
        work = _COST * sums.size * self._shape[0]
        run_in_ranges(
            lambda a, b: _back_project(sums, self._rays, images, a, b), self._shape[0], work
        )
        return images


@inlined
def _cut(rays: Array, ray: int, row: int, columns: int) -> tuple[float, float, float]:
    """The two edges, kept inside the row, and the weight of the sum between them."""
    first, second = rays[ray, 0] + row * rays[ray, 2], rays[ray, 1] + row * rays[ray, 3]
    weight = rays[ray, 4] / (second - first) if second != first else 0.0
    return min(max(first, 0.0), columns), min(max(second, 0.0), columns), weight


@inlined
def _running_sum(totals: Array, place: float) -> float:
    index = np.uint64(int(place))
    return totals[index] + (place - int(place)) * (totals[index + np.uint64(1)] - totals[index])


@inlined
def _add_to_running_sum(totals: Array, place: float, value: float) -> None:
    index, share = np.uint64(int(place)), value * (place - int(place))
    totals[index] += value - share
    totals[index + np.uint64(1)] += share


@kernel
def _project(images: Array, rays: Array, sums: Array, start: int, stop: int) -> None:
    planes, rows, columns = images.shape
    totals = np.zeros(columns + 2)
    for plane in range(planes):
        for row in range(rows):
            for column in range(columns):
                totals[column + 1] = totals[column] + images[plane, row, column]
            for ray in range(start, stop):
                first, second, weight = _cut(rays, ray, row, columns)
                between = _running_sum(totals, second) - _running_sum(totals, first)
                sums[plane, ray] += weight * between


@kernel
def _back_project(sums: Array, rays: Array, images: Array, start: int, stop: int) -> None:
    planes, _, columns = images.shape
    totals = np.empty(columns + 2)
    for plane in range(planes):
        for row in range(start, stop):
            totals[:] = 0
            for ray in range(len(rays)):
                first, second, weight = _cut(rays, ray, row, columns)
                if first != second:
                    _add_to_running_sum(totals, second, weight * sums[plane, ray])
                    _add_to_running_sum(totals, first, -weight * sums[plane, ray])
            total = 0.0
            for column in range(columns - 1, -1, -1):
                total += totals[column + 1]
                images[plane, row, column] = total
