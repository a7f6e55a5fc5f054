"""Atoms at listed places: their sum, their correlations and their inner products.

Everything has three spatial axes here. A place is an atom's index and the coordinates of its
corner, which may lie outside the image. `spans` bound the non-zero part of each row of an atom.
"""

import numpy as np

from .._core.arrays import Array, Shape
from .._core.jit import borrowing_kernel, inlined, kernel
from .._core.simd import LANES, load, splat, store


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
    atoms: Array, spans: Array, places: Array, padded: Array, out: Array, start: int, stop: int
) -> None:
    """Correlate with an image whose padding holds every atom. Both have `LANES` spare columns."""
    lanes = np.empty(LANES, padded.dtype)
    (_, depth, height, width), (_, n_rows, n_columns) = atoms.shape, padded.shape
    for n in range(start, stop):
        k, z, r, c = places[n, 0], places[n, 1], places[n, 2], places[n, 3]
        total = splat(padded.dtype.type(0))
        for i in range(depth):
            for j in range(height):
                source = ((k * depth + i) * height + j) * width
                target = ((z + i) * n_rows + r + j) * n_columns + c
                row = splat(padded.dtype.type(0))
                for m in range(spans[k, i, j, 0], spans[k, i, j, 1], LANES):
                    row += load(atoms, source + m) * load(padded, target + m)
                total += row
        store(lanes, 0, total)
        out[n] = lanes[0]
        for m in range(1, LANES):
            out[n] += lanes[m]


@inlined
def _overlap(atoms: Array, spans: Array, shape: Shape, a: Shape, b: Shape) -> float:
    """The inner product of two atoms over the part of them that is in the image."""
    total = 0.0
    for z in range(max(a[1], b[1], 0), min(min(a[1], b[1]) + atoms.shape[1], shape[0])):
        for r in range(max(a[2], b[2], 0), min(min(a[2], b[2]) + atoms.shape[2], shape[1])):
            i, j, p, q = z - a[1], r - a[2], z - b[1], r - b[2]
            first = max(a[3] + spans[a[0], i, j, 0], b[3] + spans[b[0], p, q, 0], 0)
            last = min(a[3] + spans[a[0], i, j, 1], b[3] + spans[b[0], p, q, 1], shape[2])
            for c in range(first, last):
                left, right = np.uint64(c - a[3]), np.uint64(c - b[3])
                total += atoms[a[0], i, j, left] * atoms[b[0], p, q, right]
    return total


@kernel
def gram_columns(
    atoms: Array,
    spans: Array,
    table: Array,
    shape: Shape,
    places: Array,
    tabled: Array,
    order: Array,
    windows: Array,
) -> tuple[Array, Array, Array]:
    """The Gram matrix in compressed columns. ``order[slice(*windows[n])]`` may overlap place n.

    The table holds for a pair if either is `tabled`, which means that the border leaves it whole.
    """
    _, depth, height, width = atoms.shape
    data, rows = np.empty(32 * len(places)), np.empty(32 * len(places), np.int32)
    bounds, count = np.zeros(len(places) + 1, np.int64), 0
    for n in range(len(places)):
        if count + windows[n, 1] - windows[n, 0] > len(data):
            old_data, old_rows = data, rows
            data, rows = np.empty(2 * len(data)), np.empty(2 * len(data), np.int32)
            for i in range(count):
                data[i], rows[i] = old_data[i], old_rows[i]
        a = places[n, 0], places[n, 1], places[n, 2], places[n, 3]
        for i in range(windows[n, 0], windows[n, 1]):
            m = order[i]
            z, r, c = places[m, 1] - a[1], places[m, 2] - a[2], places[m, 3] - a[3]
            if abs(c) >= width or abs(r) >= height or abs(z) >= depth:
                continue
            if tabled[n] or tabled[m]:
                value = table[a[0], places[m, 0], z + depth - 1, r + height - 1, c + width - 1]
            else:
                b = places[m, 0], places[m, 1], places[m, 2], places[m, 3]
                value = _overlap(atoms, spans, shape, a, b)
            if value != 0:
                data[count], rows[count] = value, m
                count += 1
        bounds[n + 1] = count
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
