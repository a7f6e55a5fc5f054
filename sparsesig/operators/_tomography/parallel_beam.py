"""Parallel rays through a slice, without gathering or scattering single pixels.

Seen along rays that run more down than across, the rows of an image are shifted copies of one grid.
So whole rows are added onto a few grids a fraction of a pixel apart, which interleave into one fine
profile, and each detector then takes its share of that. Other views use the transposed image.
"""

import math

import numpy as np

from ..._core.arrays import Array
from ..._core.jit import inlined, kernel
from ..._core.threads import run_in_ranges

_PHASES = 4  # samples of the profile in each pixel


class ParallelRays:
    """Views in which no ray is flatter than 45 degrees.

    Pixel (r, c) lies on detector ``origin + r * down + c * across``, each given for every view.
    """

    def __init__(
        self, shape: tuple[int, int], detectors: int, origin: Array, down: Array, across: Array
    ) -> None:
        self._shape, self._detectors = shape, detectors
        slope = down / across  # from here on, in pixels along a row
        first = 1 - np.minimum(slope * (shape[0] - 1), 0)
        self._views = np.stack([first, slope, first - origin / across, 1 / across], axis=1)

    def project(self, images: Array) -> Array:
        """From (slices, rows, columns) to (slices, views, detectors)."""
        sums = np.empty((len(images), len(self._views), self._detectors), images.dtype)
        run_in_ranges(
            lambda start, stop: _project(images, self._views, sums, start, stop),
            len(images) * len(self._views),
            2 * images.size * len(self._views),
        )
        return sums

    def back_project(self, sums: Array) -> Array:
        images = np.zeros((len(sums), *self._shape), sums.dtype)
        grids = np.empty((len(self._views), _PHASES, sum(self._shape) + 3), sums.dtype)
        work = 2 * math.prod(self._shape) * len(self._views)
        for image, sinogram in zip(images, sums, strict=True):

            def spread(start: int, stop: int, sinogram: Array = sinogram) -> None:
                _spread(sinogram, self._views, grids, start, stop)

            def collect(start: int, stop: int, image: Array = image) -> None:
                _collect(grids, self._views, image, start, stop)

            run_in_ranges(spread, len(self._views), 200 * sinogram.size)
            run_in_ranges(collect, len(image), work)
        return images


@inlined
def _in_grids(sample: int, length: int) -> np.uint64:
    """Unsigned indices need no test for wrapping around, which would stop vectorisation."""
    return np.uint64(sample % _PHASES * length + sample // _PHASES)


@inlined
def _row_place(view: Array, row: int, length: int) -> tuple[np.uint64, np.uint64, float]:
    """Where the row starts in the two grids on either side of it, and the second one's share."""
    place = (view[0] + row * view[1]) * _PHASES
    before = int(place)
    return _in_grids(before, length), _in_grids(before + 1, length), place - before


@inlined
def _detector_span(view: Array, detector: int, length: int) -> tuple[int, int, float, float]:
    """The samples of the profile that it sees, and its two edges in pixels."""
    middle, half = view[2] + detector * view[3], abs(view[3]) / 2
    first = max(math.ceil((middle - half - 0.5) * _PHASES), 0)
    last = min(math.ceil((middle + half + 0.5) * _PHASES), length * _PHASES)
    return first, last, middle - half, middle + half


@inlined
def _overlap(sample: int, left: float, right: float) -> float:
    """Of a detector with the pixel around a sample of the profile."""
    return min(sample / _PHASES + 0.5, right) - max(sample / _PHASES - 0.5, left)


@inlined
def _path(view: Array) -> float:
    """A ray's length within one row, over the detector's width along it."""
    return math.sqrt(1 + view[1] ** 2) / abs(view[3])


@kernel
def _project(images: Array, views: Array, sums: Array, start: int, stop: int) -> None:
    rows, columns = images.shape[1:]
    length = rows + columns + 3
    grids, shares = np.empty(_PHASES * length, images.dtype), np.empty(2, images.dtype)
    for index in range(start, stop):
        plane, number = divmod(index, len(views))
        view = views[number]
        grids[:] = 0
        for row in range(rows):
            before, after, share = _row_place(view, row, length)
            shares[0], shares[1] = 1 - share, share
            near, far, pixels = shares[0], shares[1], images[plane, row]
            for column in range(np.uint64(columns)):
                grids[before + column] += near * pixels[column]
            for column in range(np.uint64(columns)):
                grids[after + column] += far * pixels[column]
        path = _path(view)
        for detector in range(sums.shape[2]):
            first, last, left, right = _detector_span(view, detector, length)
            total = 0.0
            for sample in range(first, last):
                total += _overlap(sample, left, right) * grids[_in_grids(sample, length)]
            sums[plane, number, detector] = path * total


@kernel
def _spread(sinogram: Array, views: Array, grids: Array, start: int, stop: int) -> None:
    length = grids.shape[2]
    for number in range(start, stop):
        view, flat = views[number], grids[number].reshape(-1)
        flat[:] = 0
        path = _path(view)
        for detector in range(sinogram.shape[1]):
            first, last, left, right = _detector_span(view, detector, length)
            value = path * sinogram[number, detector]
            for sample in range(first, last):
                flat[_in_grids(sample, length)] += _overlap(sample, left, right) * value


@kernel
def _collect(grids: Array, views: Array, image: Array, start: int, stop: int) -> None:
    length, shares = grids.shape[2], np.empty(2, image.dtype)
    for number in range(len(views)):
        view, flat = views[number], grids[number].reshape(-1)
        for row in range(start, stop):
            before, after, share = _row_place(view, row, length)
            shares[0], shares[1] = 1 - share, share
            near, far, pixels = shares[0], shares[1], image[row]
            for column in range(np.uint64(len(pixels))):
                pixels[column] += near * flat[before + column] + far * flat[after + column]
