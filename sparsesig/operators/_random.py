"""Seeded measurement operators for compressed sensing."""

import math
from collections.abc import Callable

import numpy as np

from .._core.arrays import Array, Shape
from .._core.checks import ShapeLike, as_integer, as_shape
from ._base import Operator
from ._fourier import DCT, Fourier
from ._matrix import Matrix
from ._seeded import Draws
from ._spectrum import Spectrum

_MOST_DENSE_BYTES = 1 << 30


def as_count(m: int, shape: Shape) -> int:
    if as_integer(m, "m") > math.prod(shape):
        raise ValueError(f"m is {m}, but shape {shape} has only {math.prod(shape)} entries")
    return int(m)


def _dense(m: int, n: int, draw: Callable[[int], Array]) -> Array:
    if 8 * m * n > _MOST_DENSE_BYTES:
        raise ValueError(
            f"a dense matrix with m={m} rows of {n} entries needs {m * n / 2**27:.1f} GiB, over "
            "the limit of 1 GiB: use Hadamard, RandomDCT or BlockSensing, which need no such matrix"
        )
    matrix = np.empty((m, n))
    for row in matrix:
        row[:] = draw(n)
    return matrix


class _Dense(Operator):
    def __init__(self, shape: ShapeLike, m: int, draw: Callable[[int], Array]) -> None:
        self.in_shape, self.out_shape = as_shape(shape), (as_integer(m, "m"),)
        scale = 1 / math.sqrt(m)
        self._matrix = Matrix(_dense(m, math.prod(self.in_shape), lambda n: scale * draw(n)))

    def _forward(self, x: Array) -> Array:
        return self._matrix._forward(x.reshape(-1))

    def _adjoint(self, y: Array) -> Array:
        return self._matrix._adjoint(y).reshape(self.in_shape)


class RandomGaussian(_Dense):
    """`m` measurements by a dense matrix of Gaussian entries with variance ``1 / m``.

    The matrix may take 1 GiB at most. A `seed` gives the same operator in every release.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.RandomGaussian((8, 8), 20, seed=1)
    <RandomGaussian: (8, 8) -> (20,)>
    """

    def __init__(self, shape: ShapeLike, m: int, *, seed: int = 0) -> None:
        super().__init__(shape, m, Draws(seed).normal)


class RandomBernoulli(_Dense):
    """`m` measurements by a dense matrix of entries ``1 / sqrt(m)`` with random signs.

    The matrix may take 1 GiB at most. A `seed` gives the same operator in every release.

    Examples
    --------
    >>> import sparsesig as ss
    >>> abs(ss.operators.RandomBernoulli(5, 4, seed=1)([1.0, 0.0, 0.0, 0.0, 0.0]))
    array([0.5, 0.5, 0.5, 0.5])
    """

    def __init__(self, shape: ShapeLike, m: int, *, seed: int = 0) -> None:
        super().__init__(shape, m, Draws(seed).signs)


class _RandomRows(Operator):
    def __init__(self, transform: Operator, m: int, seed: int) -> None:
        self._transform = transform
        self.in_shape, self.out_shape = transform.in_shape, (as_count(m, transform.in_shape),)
        self._rows = Draws(seed).rows_with_first(m, math.prod(self.in_shape))

    def _forward(self, x: Array) -> Array:
        return self._transform._forward(x).take(self._rows)

    def _adjoint(self, y: Array) -> Array:
        coefficients = np.zeros(self.in_shape, y.dtype)
        coefficients.put(self._rows, y)
        return self._transform._adjoint(coefficients)

    def _outer_spectrum(self) -> Spectrum:
        return Spectrum(1.0)


class RandomFourier(_RandomRows):
    """`m` random rows of the unitary Fourier transform, the mean first.

    It suits data that is sparse as it stands, such as spikes. For photographs, whose energy lies in
    a few low frequencies, use `Hadamard`. A `seed` gives the same operator in every release.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.RandomFourier(1000, 100, seed=1)
    <RandomFourier: (1000,) -> (100,)>
    """

    def __init__(self, shape: ShapeLike, m: int, *, seed: int = 0) -> None:
        super().__init__(Fourier(shape), m, seed)


class RandomDCT(_RandomRows):
    """`m` random rows of the orthonormal DCT, the mean first: a real `RandomFourier`.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.RandomDCT(4, 1)([1.0, 1.0, 1.0, 1.0]).round(12)
    array([2.])
    """

    def __init__(self, shape: ShapeLike, m: int, *, seed: int = 0) -> None:
        super().__init__(DCT(shape), m, seed)


class BlockSensing(Operator):
    """Measure every block of an array with the same `m` random orthonormal rows.

    The output has an axis of blocks for each axis of `shape`, and then the measurements.

    Parameters
    ----------
    shape : int or tuple of int
        Blocks that reach past it are filled with zeros.
    m : int
        Measurements for each block.
    block_shape : int or tuple of int
        The size of a block: one number for all axes, or one for each.
    seed : int
        It gives the same operator in every release.

    References
    ----------
    Gan, "Block compressed sensing of natural images", International Conference on Digital Signal
    Processing, 2007.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.operators.BlockSensing((64, 100), 64, block_shape=16)
    <BlockSensing: (64, 100) -> (4, 7, 64)>
    """

    def __init__(
        self, shape: ShapeLike, m: int, *, block_shape: ShapeLike = 32, seed: int = 0
    ) -> None:
        self.in_shape, sizes = as_shape(shape), as_shape(block_shape, "block_shape")
        ndim = len(self.in_shape)
        if len(sizes) not in (1, ndim):
            raise ValueError(f"block_shape {sizes} needs one size, or one for each axis of {shape}")
        self.block_shape = tuple(map(min, sizes * (ndim // len(sizes)), self.in_shape))
        counts = tuple(
            -(-n // size) for n, size in zip(self.in_shape, self.block_shape, strict=True)
        )
        self.out_shape = (*counts, as_count(m, self.block_shape))
        basis, triangle = np.linalg.qr(_dense(m, math.prod(self.block_shape), Draws(seed).normal).T)
        # These signs make the factorisation unique, whichever LAPACK computed it.
        self._matrix = Matrix((basis * np.sign(np.diag(triangle))).T, n_tasks=math.prod(counts))
        self._padded = tuple(np.multiply(counts, self.block_shape).tolist())
        self._split = tuple(n for pair in zip(counts, self.block_shape, strict=True) for n in pair)
        self._order = (*range(1, 2 * ndim, 2), *range(0, 2 * ndim, 2))

    def _forward(self, x: Array) -> Array:
        padded = np.pad(x, [(0, p - n) for p, n in zip(self._padded, x.shape, strict=True)])
        columns = padded.reshape(self._split).transpose(self._order).reshape(self._matrix.in_shape)
        return np.ascontiguousarray(self._matrix._forward(columns).T).reshape(self.out_shape)

    def _adjoint(self, y: Array) -> Array:
        columns = self._matrix._adjoint(np.ascontiguousarray(y.reshape(-1, y.shape[-1]).T))
        blocks = columns.reshape(self.block_shape + self.out_shape[:-1]).transpose(
            np.argsort(self._order)
        )
        return np.ascontiguousarray(blocks.reshape(self._padded)[*map(slice, self.in_shape)])

    def _norm_bound(self) -> float:
        return 1.0

    def _outer_spectrum(self) -> Spectrum | None:
        return Spectrum(1.0) if self._padded == self.in_shape else None
