"""Convolutional dictionaries: every atom at every position."""

import itertools
import math
import operator
from collections.abc import Callable
from functools import cached_property, partial, reduce
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, sparse

from ..._core.arrays import Array, Shape, as_array, on_parts, read_only
from ..._core.checks import ShapeLike, as_axis, as_shape
from ..._core.simd import LANES
from ..._core.threads import run_in_ranges
from .._base import CrowdedError, Entries, Operator
from .bank import FFT_COST, Bank, as_volume
from .circulant import Circulant
from .kernels import correlate_at, gram_triangle, mark_peaks, stamp

_MOST_PAIRS = 2**23  # of atoms in use that overlap; at the peak, each takes about 150 bytes


class ConvDictionary(Operator):
    """Maps activations of shape ``(len(atoms), *shape)`` to the sum of their convolutions.

    An activation of 1 puts a copy of its atom there, centred as in `scipy.ndimage.convolve`. What
    falls outside the image is cut off; nothing wraps around. `sparsesig.solve` works on it by
    active sets, so sparse codes cost a few correlations of the whole image. A dense code goes on in
    the Fourier domain. Under a non-convex penalty it cannot, and `solve` refuses a code whose
    atoms overlap in over 2**23 pairs, or half as many as there are activations if that is more;
    `sparsesig.solvers.fista` has no such limit.

    Parameters
    ----------
    shape : int or tuple of int
        Of the signal, image or volume, with its channels if it has any.
    atoms : array of shape (count, ...), detection.Atoms or patterns.Patterns
        Real or complex, and no larger than `shape`. They are not normalised.
    channel_axis : int, optional
        The axis of `shape`, and of each atom, that holds channels. The channels share the
        activations, which lack this axis. Learned `Patterns` bring their own.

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

    _encloses = True

    def __init__(
        self, shape: ShapeLike, atoms: ArrayLike, *, channel_axis: int | None = None
    ) -> None:
        if channel_axis is None:
            channel_axis = getattr(atoms, "channel_axis", None)
        shape, atoms = as_shape(shape), as_array(atoms, "atoms")
        if channel_axis is not None:
            channel_axis = as_axis(channel_axis, len(shape), "channel_axis")
        require_fit(atoms.shape, shape, channel_axis)
        channels = atoms[None] if channel_axis is None else np.moveaxis(atoms, channel_axis + 1, 0)
        parts = (np.real, np.imag) if np.iscomplexobj(atoms) else (np.real,)
        self._set(shape, [[Bank(part(c)) for part in parts] for c in channels], channel_axis)

    @classmethod
    def _sharing(cls, shape: Shape, bank: Bank) -> Self:
        """The operator for one of many images, which then share the bank's tables."""
        new = cls.__new__(cls)
        new._set(shape, [[bank]], None)
        return new

    def _set(self, shape: Shape, banks: list[list[Bank]], channel_axis: int | None) -> None:
        """Each channel has a bank of real parts and, if the atoms are complex, a second one."""
        self._banks, self._bank, self._channel_axis = banks, banks[0][0], channel_axis
        self._space = tuple(n for axis, n in enumerate(shape) if axis != channel_axis)
        self.in_shape, self.out_shape = (len(self._bank.atoms), *self._space), shape

    @cached_property
    def atoms(self) -> Array:
        """The atoms, in double precision."""
        return read_only(self._joined(lambda bank: bank.atoms, leading=1))

    def _joined(self, of_bank: Callable[[Bank], Array], leading: int = 0) -> Array:
        """What each bank gives, as the parts and channels of one array."""
        parts = [[of_bank(bank) for bank in banks] for banks in self._banks]
        channels = [real + 1j * rest[0] if rest else real for real, *rest in parts]
        axis = self._channel_axis
        return channels[0] if axis is None else np.stack(channels, leading + axis)

    def _summed(self, correlate: Callable[[Bank, Array], Array], y: Array) -> Array:
        """The adjoint of `_joined`, given that of each bank on real images."""

        def of_channel(banks: list[Bank], image: Array) -> Array:
            real, *rest = (on_parts(partial(correlate, bank), image) for bank in banks)
            return real - 1j * rest[0] if rest else real

        channels = [y] if self._channel_axis is None else np.moveaxis(y, self._channel_axis, 0)
        return reduce(np.add, map(of_channel, self._banks, channels))

    def _forward(self, x: Array) -> Array:
        used = x.ravel() != 0
        if not self._are_few(int(np.count_nonzero(used))):
            return self._joined(lambda bank: on_parts(bank.convolve, x))
        return _Placed(self, np.flatnonzero(used))._forward(x.ravel()[used])

    def _adjoint(self, y: Array) -> Array:
        return self._summed(Bank.correlate, y)

    def _norm_bound(self) -> float | None:
        return math.sqrt(self._enclosing_circulant().power.max())

    def _enclosing_circulant(self) -> Circulant:
        """Its power is the squared Frobenius norm over atoms and channels."""
        grid = [n + m - 1 for n, m in zip(self._space, self._bank.size, strict=True)]
        grid = [fft.next_fast_len(n, real=True) for n in grid]
        # It is the transform of the summed autocorrelations, which a small grid gives.
        lags = [2 * m - 1 for m in self._bank.size]
        spectra = (fft.fftn(channel, lags) for atom in self._stacks for channel in atom)
        correlation = fft.ifftn(sum(abs(spectrum) ** 2 for spectrum in spectra))
        wrapped = np.zeros(grid, complex if np.iscomplexobj(self.atoms) else float)
        places = np.ix_(*(np.r_[:m, 1 - m : 0] for m in self._bank.size))
        wrapped[places] = correlation if np.iscomplexobj(wrapped) else correlation.real
        power, axis = np.maximum(fft.fftn(wrapped).real, 0), self._channel_axis
        axes = tuple(a for a in range(len(self.out_shape)) if a != axis)
        return Circulant(axes, power if axis is None else np.expand_dims(power, axis))

    @property
    def _stacks(self) -> Array:
        """The atoms as (count, channels, *size)."""
        axis = self._channel_axis
        return self.atoms[:, None] if axis is None else np.moveaxis(self.atoms, axis + 1, 1)

    def _column_norms(self) -> Array | None:
        squares = np.sum(abs(self._stacks) ** 2, axis=1)
        for length, n in zip(self._space, self._bank.size, strict=True):
            pixels = np.arange(n)[:, None] - n // 2 + np.arange(length)
            squares = np.tensordot(squares, (pixels >= 0) & (pixels < length), (1, 0))
        return np.sqrt(squares).ravel()

    def _columns(self, indices: Array) -> Entries | None:
        kinds, *centres = np.unravel_index(indices, self.in_shape)
        corners = [c - n // 2 for c, n in zip(centres, self._bank.size, strict=True)]
        if self._channel_axis is not None:
            corners.insert(self._channel_axis, np.zeros_like(kinds))
        values = self.atoms[kinds]
        column, *within = taps = np.nonzero(values)
        pixels = [corner[column] + offset for corner, offset in zip(corners, within, strict=True)]
        inside = np.all(
            [(p >= 0) & (p < n) for p, n in zip(pixels, self.out_shape, strict=True)], 0
        )
        rows = np.ravel_multi_index([p[inside] for p in pixels], self.out_shape)
        shape = (math.prod(self.out_shape), len(indices))
        return sparse.csc_array((values[taps][inside], (rows, column[inside])), shape)

    def _gram(self, indices: Array) -> Entries:
        if np.iscomplexobj(self.atoms):
            return None
        return reduce(operator.add, (self._gram_of(bank, indices) for (bank,) in self._banks))

    def _gram_of(self, bank: Bank, indices: Array) -> Entries:
        places, shape = self._corners(indices), as_volume(self._space)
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
            raise CrowdedError(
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
        return np.stack(np.unravel_index(indices, (self.in_shape[0], *as_volume(self._space))), 1)

    def _corners(self, indices: Array) -> Array:
        return self._places(indices) - [0, *(n // 2 for n in self._bank.volumes.shape[1:])]

    def _peaks(self, indices: Array, values: Array) -> Array:
        """Which of these entries are local maxima, over adjacent pixels and over all atoms."""
        # Without padding, the ends of successive rows count as adjacent, which only delays one.
        strides = np.cumprod((1, *self._space[:0:-1]))
        steps = np.array(list(itertools.product((-1, 0, 1), repeat=len(strides)))) @ strides
        size, reach = math.prod(self._space), steps.max()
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
        used, space = np.flatnonzero(x != 0), self._whole._space
        corners = self._whole._corners(self._indices[used])

        def render(bank: Bank, values: Array) -> Array:
            image = np.zeros(as_volume(space))
            stamp(bank.volumes, bank.spans, corners, values.astype(float), image)
            return image.reshape(space).astype(values.dtype, copy=False)

        return self._whole._joined(lambda bank: on_parts(partial(render, bank), x[used]))

    def _adjoint(self, y: Array) -> Array:
        count = len(self._indices)
        if not self._whole._are_few(count):
            return self._whole._adjoint(y).ravel()[self._indices]

        def correlate(bank: Bank, image: Array) -> Array:
            padded, out = bank.padded(image, LANES), np.empty(count, image.dtype)
            (values, corners, bounds), sides = bank.taps(image.dtype), as_volume(padded.shape)
            strides = np.array([sides[1] * sides[2], sides[2], 1])
            taps, places = (values, corners @ strides, bounds), self._places
            run = partial(correlate_at, taps, places, strides, padded.ravel(), out)
            run_in_ranges(run, count, count * bank.mean_support)
            return out

        return self._whole._summed(correlate, y)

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


def require_fit(atoms: Shape, image: Shape, channel_axis: int | None = None) -> None:
    """Check the shape of a stack of atoms against that of an image."""
    if not 1 <= (ndim := len(image) - (channel_axis is not None)) <= 3:
        raise ValueError(f"shape must have 1, 2 or 3 axes besides any channels, not {ndim}")
    if len(atoms) != len(image) + 1:
        raise ValueError(
            f"atoms has shape {atoms}, but an image of shape {image} needs {len(image) + 1} axes: "
            "the first counts the atoms"
        )
    if channel_axis is not None and atoms[1 + channel_axis] != image[channel_axis]:
        raise ValueError(
            f"atoms have {atoms[1 + channel_axis]} channels, but the image has "
            f"{image[channel_axis]}"
        )
    if any(n > length for n, length in zip(atoms[1:], image, strict=True)):
        raise ValueError(f"atoms of shape {atoms[1:]} are larger than the image, of shape {image}")
