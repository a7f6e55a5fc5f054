"""Convolutional dictionaries: every atom at every position."""

import itertools
import math
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, sparse

from .._core.arrays import Array, Shape, as_array, on_parts, read_only
from .._core.checks import ShapeLike, as_shape
from .._core.simd import LANES
from .._core.threads import run_in_ranges
from ._base import Entries, Operator
from ._conv_bank import FFT_COST, Bank, as_volume
from ._conv_kernels import correlate_at, gram_triangle, mark_peaks, stamp

_MOST_PAIRS = 2**23  # of atoms in use that overlap; at the peak, each takes about 150 bytes


class ConvDictionary(Operator):
    """Maps activations of shape ``(len(atoms), *shape)`` to the sum of their convolutions.

    An activation of 1 puts a copy of its atom there, centred as in `scipy.ndimage.convolve`. What
    falls outside the image is cut off; nothing wraps around. `sparsesig.solve` works on it by
    active sets, so sparse codes cost a few correlations of the whole image. It refuses a code whose
    atoms overlap in over 2**23 pairs, or half as many as there are activations if that is more;
    `sparsesig.solvers.fista` has no such limit.

    Parameters
    ----------
    shape : int or tuple of int
        Of the signal, image or volume.
    atoms : array or detection.Atoms, shape (count, ...)
        Real, and no larger than `shape`. They are not normalised.

    Notes
    -----
    This is the synthesis operator of convolutional sparse coding, with zero boundaries in place of
    the usual periodic ones.

    References
    ----------
    Wohlberg, "Efficient algorithms for convolutional sparse representations", IEEE Transactions on
    Image Processing 25(1), 2016.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> A = ss.operators.ConvDictionary(8, [[1.0, 2.0, 1.0], [1.0, 0.0, -1.0]])
    >>> y = [0.0, 3.0, 6.0, 3.0, 0.0, 2.0, 0.0, -2.0]
    >>> np.argwhere(ss.solve(A, y, ss.penalties.L1(0.1, nonnegative=True)).x > 0.1).tolist()
    [[0, 2], [1, 6]]
    """

    def __init__(self, shape: ShapeLike, atoms: ArrayLike) -> None:
        shape, atoms = as_shape(shape), as_array(atoms, "atoms", real=True)
        require_fit(atoms.shape, shape)
        self._bank, self.in_shape, self.out_shape = Bank(atoms), (len(atoms), *shape), shape

    @classmethod
    def _sharing(cls, shape: Shape, bank: Bank) -> Self:
        """The operator for one of many images, which then share the bank's tables."""
        new = cls.__new__(cls)
        new._bank, new.in_shape, new.out_shape = bank, (len(bank.atoms), *shape), shape
        return new

    @cached_property
    def atoms(self) -> Array:
        """The atoms, in double precision."""
        return read_only(self._bank.atoms)

    def _forward(self, x: Array) -> Array:
        used = x.ravel() != 0
        if not self._are_few(int(np.count_nonzero(used))):
            return on_parts(self._bank.convolve, x)
        return _Placed(self, np.flatnonzero(used))._forward(x.ravel()[used])

    def _adjoint(self, y: Array) -> Array:
        return on_parts(self._bank.correlate, y)

    def _norm_bound(self) -> float | None:
        """The norm of a circular convolution, of which this is a part."""
        grid = [n + m - 1 for n, m in zip(self.out_shape, self._bank.size, strict=True)]
        grid = [fft.next_fast_len(n, real=True) for n in grid]
        return math.sqrt(np.max(sum(abs(fft.rfftn(atom, grid)) ** 2 for atom in self._bank.atoms)))

    def _column_norms(self) -> Array | None:
        squares = self._bank.atoms**2
        for length, n in zip(self.out_shape, self._bank.size, strict=True):
            pixels = np.arange(n)[:, None] - n // 2 + np.arange(length)
            squares = np.tensordot(squares, (pixels >= 0) & (pixels < length), (1, 0))
        return np.sqrt(squares).ravel()

    def _columns(self, indices: Array) -> Entries | None:
        kinds, *centres = np.unravel_index(indices, self.in_shape)
        values = self._bank.atoms[kinds]
        column, *within = taps = np.nonzero(values)
        pixels = [
            centre[column] + offset - n // 2
            for centre, offset, n in zip(centres, within, self._bank.size, strict=True)
        ]
        inside = np.all(
            [(p >= 0) & (p < n) for p, n in zip(pixels, self.out_shape, strict=True)], 0
        )
        rows = np.ravel_multi_index([p[inside] for p in pixels], self.out_shape)
        shape = (math.prod(self.out_shape), len(indices))
        return sparse.csc_array((values[taps][inside], (rows, column[inside])), shape)

    def _gram(self, indices: Array) -> Entries:
        bank, places, shape = self._bank, self._corners(indices), as_volume(self.out_shape)
        table = bank.table if len(indices) > 1 else None
        if table is None:
            table = np.zeros((0,) * 5)
        boxes = places[:, None, 1:] + bank.boxes[places[:, 0]]
        # In order along one axis, only a short run of the later atoms can overlap each.
        axis = np.argmax(np.divide(shape, bank.volumes.shape[1:]))
        order = np.argsort(boxes[:, 0, axis], kind="stable").astype(np.int32)
        places, boxes = places[order], boxes[order]
        ends = np.searchsorted(boxes[:, 0, axis], boxes[:, 1, axis])
        most = max(_MOST_PAIRS, math.prod(self.in_shape) // 2)
        data, rows, bounds = gram_triangle(
            bank.volumes, bank.spans, table, shape, places, boxes, ends, most
        )
        if len(data) > most:
            raise ValueError(
                f"the code is not sparse: {len(indices)} of its atoms overlap in more than the "
                f"limit of {most} pairs, so raise lam"
            )
        half = sparse.csc_array((data, order[rows], bounds), shape=(len(indices),) * 2)
        half = half[:, np.argsort(order)]
        return half + half.T

    def _candidates(self, violations: Array, count: int) -> Array | None:
        unstable = np.flatnonzero(violations > 0)
        return unstable[self._peaks(unstable, violations.ravel()[unstable])]

    def _restricted(self, indices: Array) -> Operator:
        return _Placed(self, indices)

    def _are_few(self, count: int) -> bool:
        """Whether so many atoms cost less one by one than by transforms of whole maps."""
        return count * self._bank.mean_support < FFT_COST * math.prod(self.in_shape)

    def _places(self, indices: Array) -> Array:
        """Each index as a row: the atom, and its centre in three dimensions."""
        return np.stack(
            np.unravel_index(indices, (self.in_shape[0], *as_volume(self.out_shape))), 1
        )

    def _corners(self, indices: Array) -> Array:
        return self._places(indices) - [0, *(n // 2 for n in self._bank.volumes.shape[1:])]

    def _peaks(self, indices: Array, values: Array) -> Array:
        """Which of these entries are local maxima, over adjacent pixels and over all atoms."""
        # Without padding, the ends of successive rows count as adjacent, which only delays one.
        strides = np.cumprod((1, *self.out_shape[:0:-1]))
        steps = np.array(list(itertools.product((-1, 0, 1), repeat=len(strides)))) @ strides
        size, reach = math.prod(self.out_shape), steps.max()
        peaks, best = np.empty(len(indices), bool), np.zeros(size + 2 * reach)
        mark_peaks(indices % size + reach, values.astype(float, copy=False), steps, best, peaks)
        return peaks


class _Placed(Operator):
    """Some columns of a `ConvDictionary`, at a cost that follows their number."""

    def __init__(self, whole: ConvDictionary, indices: Array) -> None:
        self.in_shape, self.out_shape = (len(indices),), whole.out_shape
        self._whole, self._indices = whole, indices

    @cached_property
    def _places(self) -> Array:
        return self._whole._places(self._indices)

    def _forward(self, x: Array) -> Array:
        bank, used = self._whole._bank, np.flatnonzero(x != 0)
        corners = self._whole._corners(self._indices[used])

        def render(values: Array) -> Array:
            image = np.zeros(as_volume(self.out_shape))
            stamp(bank.volumes, bank.spans, corners, values.astype(float), image)
            return image.reshape(self.out_shape).astype(values.dtype, copy=False)

        return on_parts(render, x[used])

    def _adjoint(self, y: Array) -> Array:
        bank, count = self._whole._bank, len(self._indices)
        if not self._whole._are_few(count):
            return self._whole._adjoint(y).ravel()[self._indices]

        def correlate(image: Array) -> Array:
            padded, out = bank.padded(image, LANES), np.empty(count, image.dtype)
            (values, corners, bounds), sides = bank.taps(image.dtype), as_volume(padded.shape)
            strides = np.array([sides[1] * sides[2], sides[2], 1])
            taps, places = (values, corners @ strides, bounds), self._places
            run = partial(correlate_at, taps, places, strides, padded.ravel(), out)
            run_in_ranges(run, count, count * bank.mean_support)
            return out

        return on_parts(correlate, y)

    def _norm_bound(self) -> float | None:
        return self._whole.norm_bound

    def _column_norms(self) -> Array | None:
        norms = self._whole._column_norms()
        return None if norms is None else norms[self._indices]

    def _columns(self, indices: Array) -> Entries | None:
        return self._whole._columns(self._indices[indices])

    def _gram(self, indices: Array) -> Entries | None:
        return self._whole._gram(self._indices[indices])

    def _candidates(self, violations: Array, count: int) -> Array | None:
        return np.flatnonzero(self._whole._peaks(self._indices, violations))


def require_fit(atoms: Shape, image: Shape) -> None:
    """Check the shape of a stack of atoms against that of an image."""
    if len(image) > 3:
        raise ValueError(f"shape must have 1, 2 or 3 axes, not {len(image)}")
    if len(atoms) != len(image) + 1:
        raise ValueError(
            f"atoms has shape {atoms}, but an image of shape {image} needs {len(image) + 1} axes: "
            "the first counts the atoms"
        )
    if any(n > length for n, length in zip(atoms[1:], image, strict=True)):
        raise ValueError(f"atoms of shape {atoms[1:]} are larger than the image, of shape {image}")
