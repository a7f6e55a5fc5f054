"""The prox of total variation, by Chambolle and Pock's accelerated primal-dual method.

Arrays are laid out as (rows, channels, width): the last differenced axis is the width, the other
axes make up the rows, and real and imaginary parts count as channels. An iteration is one sweep
down the rows, which forms each row of x just before the dual rows that need it.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from .._core.arrays import Array, real_dtype
from .._core.jit import inlined, kernel
from .._core.threads import map_threads, run_in_ranges, worker_count
from ._base import Approximation
from ._tv_line import denoise_lines

_ENTRIES_PER_THREAD = 50_000
_WORK_PER_ENTRY = 30


class TVDenoiser:
    """Minimises ``0.5 * ||x - v||**2 + sum(radii * norm(differences of x))``."""

    def __init__(
        self,
        v: Array,
        radii: Array,
        axes: tuple[int, ...],
        channel: int | None,
        isotropic: bool,
        nonnegative: bool,
    ) -> None:
        self._dtype, precision = v.dtype, real_dtype(v)
        others = [axis for axis in range(v.ndim) if axis not in (*axes, channel)]
        self._order = [*others, *axes[:-1], *([] if channel is None else [channel]), axes[-1]]
        moved = v.transpose(self._order)
        self._moved_shape, width = moved.shape, moved.shape[-1]
        grid = moved.shape[: len(others) + len(axes) - 1]
        data = moved.reshape(math.prod(grid), -1, width)
        if v.dtype.kind == "c":
            data = np.concatenate([data.real, data.imag], axis=1)
        self._data = np.require(data, requirements=["C", "W"])
        if radii.ndim:
            pixels = tuple(n for axis, n in enumerate(v.shape) if axis != channel)
            spread = np.broadcast_to(radii, pixels)
            spread = spread if channel is None else np.expand_dims(spread, channel)
            self._radii = np.array(spread.transpose(self._order), precision, order="C").reshape(
                -1, width
            )
        else:
            self._radii = np.full((1, width), radii, precision)
        # For each row and each axis across rows, the next and the previous row; itself if none.
        rows = np.arange(len(data))
        self._neighbours = np.empty((len(data), len(axes) - 1, 2), np.intp)
        for k, axis in enumerate(range(len(others), len(grid))):
            stride = math.prod(grid[axis + 1 :])
            place = rows // stride % grid[axis]
            self._neighbours[:, k, 0] = rows + stride * (place < grid[axis] - 1)
            self._neighbours[:, k, 1] = rows - stride * (place > 0)
        self._reach = math.prod(grid[len(others) + 1 :])
        # Restarting once news has crossed the array many times makes the last digits come fast.
        self._period = 30 * max(v.shape[axis] for axis in axes)
        self._isotropic, self._floor = isotropic, precision.type(0 if nonnegative else -np.inf)
        self._dual = np.zeros((len(data), len(axes), *data.shape[1:]), precision)
        self._x = np.maximum(self._data, self._floor)

    def iterates(self) -> Iterator[Callable[[], Approximation]]:
        if self._dual.shape[1:3] == (1, 1):
            self._solve_lines()
            yield self._measure
            return
        rows, reach, n_axes = len(self._data), self._reach, self._dual.shape[1]
        parts = max(min(worker_count(), self._data.size // _ENTRIES_PER_THREAD, rows), 1)
        ranges = list(itertools.pairwise(rows * i // parts for i in range(parts + 1)))
        # A range keeps its first extrapolated rows for its neighbour, and the rest in a ring.
        places = [np.arange(stop - start) for start, stop in ranges]
        rings = [np.where(i < reach, i, reach + (i - reach) % (reach + 1)) for i in places]
        bases = np.cumsum([0, *(ring.max() + 1 for ring in rings)])
        slots = np.concatenate([base + ring for base, ring in zip(bases, rings, strict=False)])
        ahead = np.empty((bases[-1], *self._data.shape[1:]), self._data.dtype)
        steps = np.empty(4, self._data.dtype)
        primal = self._data, self._dual, self._neighbours, self._x, ahead, slots, steps
        state = (*primal, self._radii, self._isotropic, reach)
        for count in itertools.count():
            yield self._measure
            if count % self._period == 0:
                step = 1.0
            decay = 1 / math.sqrt(1 + step)
            steps[:] = step / (1 + step), decay, self._floor, 1 / (4 * n_axes * step * decay)
            step *= decay
            for start, stop in ranges:  # these rows need dual rows that a neighbour overwrites
                _primal_rows(*primal, start, min(start + reach, stop))
            map_threads(lambda span: _sweep(*state, *span), ranges)

    def _solve_lines(self) -> None:
        lines = self._data[:, 0].astype(float)
        radii = np.array(np.broadcast_to(self._radii, lines.shape), float, order="C")
        centres = lines.mean(axis=1, keepdims=True)
        lines -= centres
        x = np.empty_like(lines)
        work = _WORK_PER_ENTRY * x.size
        run_in_ranges(lambda i, j: denoise_lines(lines[i:j], radii[i:j], x[i:j]), len(x), work)
        self._dual[:, 0, 0, :-1] = np.clip(np.cumsum(x - lines, axis=1), -radii, radii)[:, :-1]
        self._x[:, 0] = np.maximum(x + centres, self._floor)

    def _measure(self) -> Approximation:
        sums = np.empty((len(self._data), 2))
        state = self._data, self._dual, self._neighbours, self._floor, self._x, self._radii
        work = _WORK_PER_ENTRY * self._data.size
        run_in_ranges(
            lambda i, j: _measure_rows(*state, self._isotropic, sums, i, j), len(sums), work
        )
        x = self._x
        if self._dtype.kind == "c":
            real, imaginary = np.split(x, 2, axis=1)
            x = real + 1j * imaginary
        objective, gap = sums.sum(axis=0).tolist()
        x = x.reshape(self._moved_shape).transpose(np.argsort(self._order))
        return Approximation(np.ascontiguousarray(x), objective, max(gap, 0.0))


@kernel
def _divergence(data: Array, dual: Array, neighbours: Array, row: int, c: int, out: Array) -> None:
    """One row of ``v - E^T dual``. The dual is zero wherever a difference vanishes."""
    given, along = data[row, c], dual[row, dual.shape[1] - 1, c]
    out[0] = given[0] + along[0]
    for i in range(len(out) - 1):
        out[i + 1] = given[i + 1] + (along[i + 1] - along[i])
    for k in range(neighbours.shape[1]):
        here, before = dual[row, k, c], dual[neighbours[row, k, 1], k, c]
        share = out.dtype.type(neighbours[row, k, 1] != row)
        for i in range(len(out)):
            out[i] += here[i] - share * before[i]


@inlined
def _differences(here: Array, after: Array, across_rows: bool, out: Array) -> None:
    if across_rows:
        for i in range(len(out)):
            out[i] = after[i] - here[i]
    else:
        for i in range(len(out) - 1):
            out[i] = here[i + 1] - here[i]
        out[len(out) - 1] = 0


@kernel
def _primal_rows(
    data: Array,
    dual: Array,
    neighbours: Array,
    x: Array,
    ahead: Array,
    slots: Array,
    steps: Array,
    start: int,
    stop: int,
) -> None:
    share, momentum, floor = steps[0], steps[1], steps[2]
    for row in range(start, stop):
        for c in range(data.shape[1]):
            here, out = x[row, c], ahead[slots[row], c]
            _divergence(data, dual, neighbours, row, c, out)
            for i in range(len(out)):
                new = here[i] + share * (out[i] - here[i])
                new = new if new > floor else floor
                out[i] = new + momentum * (new - here[i])
                here[i] = new


@inlined
def _shrinkage(radius: float, square: float) -> float:
    """The factor that brings a vector of this squared length into a ball."""
    length = np.sqrt(square)
    return radius / length if length > radius else type(radius)(1)


@kernel
def _dual_row_of_plane(
    here: Array, after: Array, down: Array, right: Array, radius: Array, step: float
) -> None:
    """The usual case, one channel and two axes, in one pass."""
    last = len(here) - 1
    for i in range(last):
        a, b = down[i] + step * (after[i] - here[i]), right[i] + step * (here[i + 1] - here[i])
        factor = _shrinkage(radius[i], a * a + b * b)
        down[i], right[i] = a * factor, b * factor
    a = down[last] + step * (after[last] - here[last])
    down[last] = a * _shrinkage(radius[last], a * a)


@kernel
def _sweep(
    data: Array,
    dual: Array,
    neighbours: Array,
    x: Array,
    ahead: Array,
    slots: Array,
    steps: Array,
    radii: Array,
    isotropic: bool,
    reach: int,
    start: int,
    stop: int,
) -> None:
    _, n_axes, n_channels, width = dual.shape
    line, squares = np.empty(width, data.dtype), np.empty(width, data.dtype)
    step, joint = steps[3], n_axes if isotropic else 1
    for row in range(start, stop):
        if row + reach < stop:
            _primal_rows(
                data, dual, neighbours, x, ahead, slots, steps, row + reach, row + reach + 1
            )
        radius = radii[row if len(radii) > 1 else 0]
        if joint == n_axes == 2 and n_channels == 1:
            here, after = ahead[slots[row], 0], ahead[slots[neighbours[row, 0, 0]], 0]
            _dual_row_of_plane(here, after, dual[row, 0, 0], dual[row, 1, 0], radius, step)
            continue
        for first in range(0, n_axes, joint):
            for i in range(width):
                squares[i] = 0
            for k in range(first, first + joint):
                other = neighbours[row, k, 0] if k < n_axes - 1 else row
                for c in range(n_channels):
                    _differences(ahead[slots[row], c], ahead[slots[other], c], k < n_axes - 1, line)
                    out = dual[row, k, c]
                    for i in range(width):
                        out[i] += step * line[i]
                        squares[i] += out[i] * out[i]
            for i in range(width):
                squares[i] = _shrinkage(radius[i], squares[i])
            for k in range(first, first + joint):
                for c in range(n_channels):
                    out = dual[row, k, c]
                    for i in range(width):
                        out[i] *= squares[i]


@kernel
def _measure_rows(
    data: Array,
    dual: Array,
    neighbours: Array,
    floor: float,
    x: Array,
    radii: Array,
    isotropic: bool,
    sums: Array,
    start: int,
    stop: int,
) -> None:
    """Each row's part of the objective, and of the gap as a sum of terms that are not negative."""
    _, n_axes, n_channels, width = dual.shape
    line, squares = np.empty(width, data.dtype), np.empty(width, data.dtype)
    joint = n_axes if isotropic else 1
    for row in range(start, stop):
        radius = radii[row if len(radii) > 1 else 0]
        variation = alignment = misfit = mismatch = 0.0
        for first in range(0, n_axes, joint):
            for i in range(width):
                squares[i] = 0
            for k in range(first, first + joint):
                other = neighbours[row, k, 0] if k < n_axes - 1 else row
                for c in range(n_channels):
                    _differences(x[row, c], x[other, c], k < n_axes - 1, line)
                    multiplier = dual[row, k, c]
                    for i in range(width):
                        squares[i] += line[i] * line[i]
                        alignment += multiplier[i] * line[i]
            for i in range(width):
                variation += radius[i] * np.sqrt(squares[i])
        for c in range(n_channels):
            _divergence(data, dual, neighbours, row, c, line)
            here, given = x[row, c], data[row, c]
            for i in range(width):
                best = max(line[i], floor)
                misfit += (here[i] - given[i]) * (here[i] - given[i])
                mismatch += (here[i] - best) * ((here[i] - line[i]) + (best - line[i]))
        sums[row, 0], sums[row, 1] = misfit / 2 + variation, mismatch / 2 + variation - alignment
