"""Atoms at listed places: their sum, their correlations and their inner products.

Everything has three spatial axes here. A place is an atom's index and the coordinates of its
corner, which may lie outside the image. `spans` bound the non-zero part of each row of an atom.
"""

import numpy as np

from ..._core.arrays import Array, Shape
from ..._core.jit import borrowing_kernel, inlined, kernel
from ..._core.simd import LANES, load, splat, store


@borrowing_kernel
def stamp(atoms: Array, spans: Array, places: Array, values: Array, image: Array) -> None:
    """Add the atoms to `image`, as far as they fall inside it."""
    for n in range(len(places)):
        k, z, r, c = places[n, 0], places[n, 1], places[n, 2], places[n, 3]
        for i in range(max(0, -z), min(atoms.shape[1], image.shape[0] - z)):
            for j in range(max(0, -r), min(atoms.shape[2], image.shape[1] - r)):
                first, last = max(spans[k, i, j, 0], -c), min(spans[k, i, j, 1], image.shape[2] - c)
                for m in range(first, last):
                    image[z + i, r + j, np.uint64(c + m)] += (
                        values[n] * atoms[k, i, j, np.uint64(m)]
                    )


@kernel
def correlate_at(
    taps: tuple[Array, Array, Array],
    places: Array,
    strides: Array,
    padded: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Correlate with a flattened image whose padding holds every tap, at its flat offset."""
    (values, offsets, bounds), lanes = taps, np.empty(LANES, padded.dtype)
    for n in range(start, stop):
        first, last = bounds[places[n, 0]], bounds[places[n, 0] + 1]
        origin = places[n, 1] * strides[0] + places[n, 2] * strides[1] + places[n, 3]
        a = b = c = splat(padded.dtype.type(0))  # three sums hide the latency of each
        whole = last - (last - first) % 3
        for t in range(first, whole, 3):
            a += load(values, LANES * t) * load(padded, origin + offsets[np.uint64(t)])
            b += load(values, LANES * (t + 1)) * load(padded, origin + offsets[np.uint64(t + 1)])
            c += load(values, LANES * (t + 2)) * load(padded, origin + offsets[np.uint64(t + 2)])
        for t in range(whole, last):
            a += load(values, LANES * t) * load(padded, origin + offsets[np.uint64(t)])
        store(lanes, 0, a + b + c)
        total = lanes[0]
        for m in range(1, LANES):
            total += lanes[m]
        out[n] = total


@inlined
def _overlap(atoms: Array, spans: Array, a: Shape, b: Shape, low: Shape, high: Shape) -> float:
    """The inner product of two atoms over the box from `low` to `high`, which both cover."""
    total = 0.0
    for z in range(low[0], high[0]):
        for r in range(low[1], high[1]):
            i, j, p, q = z - a[1], r - a[2], z - b[1], r - b[2]
            first = max(a[3] + spans[a[0], i, j, 0], b[3] + spans[b[0], p, q, 0], low[2])
            last = min(a[3] + spans[a[0], i, j, 1], b[3] + spans[b[0], p, q, 1], high[2])
            for c in range(first, last):
                left, right = np.uint64(c - a[3]), np.uint64(c - b[3])
                total += atoms[a[0], i, j, left] * atoms[b[0], p, q, right]
    return total


@kernel
def gram_triangle(
    atoms: Array,
    spans: Array,
    table: Array,
    shape: Shape,
    places: Array,
    boxes: Array,
    ends: Array,
    most: int,
) -> tuple[Array, Array, Array]:
    """The lower triangle of the Gram matrix, with half of its diagonal, in compressed columns.

    `boxes` (places, 2, 3) bound the atoms in the image's coordinates, and no place from
    ``ends[n]`` on overlaps place n. The table, unless it is empty, holds inside the image.
    It gives up once there are more than `most` entries.
    """
    _, depth, height, width = atoms.shape
    data, rows = np.empty(32 * len(places)), np.empty(32 * len(places), np.int32)
    bounds, count = np.zeros(len(places) + 1, np.int64), 0
    for n in range(len(places)):
        if count + ends[n] - n > len(data):
            old_data, old_rows = data, rows
            data, rows = np.empty(2 * len(data)), np.empty(2 * len(data), np.int32)
            for i in range(count):
                data[i], rows[i] = old_data[i], old_rows[i]
        a = places[n, 0], places[n, 1], places[n, 2], places[n, 3]
        for m in range(n, ends[n]):
            left, right = max(boxes[n, 0, 2], boxes[m, 0, 2]), min(boxes[n, 1, 2], boxes[m, 1, 2])
            top, bottom = max(boxes[n, 0, 1], boxes[m, 0, 1]), min(boxes[n, 1, 1], boxes[m, 1, 1])
            front, back = max(boxes[n, 0, 0], boxes[m, 0, 0]), min(boxes[n, 1, 0], boxes[m, 1, 0])
            if min(right - left, bottom - top, back - front) <= 0:
                continue
            b = places[m, 0], places[m, 1], places[m, 2], places[m, 3]
            low = max(front, 0), max(top, 0), max(left, 0)
            high = min(back, shape[0]), min(bottom, shape[1]), min(right, shape[2])
            if len(table) and low == (front, top, left) and high == (back, bottom, right):
                z, r, c = b[1] - a[1], b[2] - a[2], b[3] - a[3]
                value = table[a[0], b[0], z + depth - 1, r + height - 1, c + width - 1]
            else:
                value = _overlap(atoms, spans, a, b, low, high)
            if value != 0:
                data[count], rows[count] = value / 2 if m == n else value, m
                count += 1
        bounds[n + 1] = count
        if count > most:
            break
    return data[:count], rows[:count], bounds


@borrowing_kernel
def mark_peaks(pixels: Array, values: Array, steps: Array, best: Array, peaks: Array) -> None:
    """Mark the values that none at the same pixel, or `steps` from it, exceeds. `best` is zeros."""
    for n in range(len(pixels)):
        best[pixels[n]] = max(best[pixels[n]], values[n])
    for n in range(len(pixels)):
        peaks[n] = values[n] > 0 and values[n] == best[pixels[n]]
        for step in steps:
            if not peaks[n]:
                break
            # Of equal neighbours, the first wins.
            other = best[pixels[n] + step]
            peaks[n] = values[n] > other or (values[n] == other and step >= 0)
        if peaks[n]:  # and so does the first of equal atoms
            best[pixels[n]] = np.nextafter(values[n], np.inf)
