"""Operators side by side, and on top of each other."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._core.arrays import Array, Shape, as_array
from ._algebra import flat_columns
from ._base import Entries, Operator, OperatorLike, as_operator
from ._spectrum import Spectrum


class VStack(Operator):
    """Operators on top of each other: one input, and all of their outputs.

    Outputs of one shape are stacked on a new first axis. Outputs of different shapes are laid end
    to end in one vector. `split` and `join` convert in either case.

    Examples
    --------
    >>> import sparsesig as ss
    >>> I = ss.operators.Identity(2)
    >>> ss.operators.VStack([I, 2 * I])([1.0, 3.0])
    array([[1., 3.],
           [2., 6.]])
    """

    def __init__(self, operators: Iterable[OperatorLike]) -> None:
        self.operators = tuple(as_operator(A) for A in operators)
        self.in_shape = _common_shape([A.in_shape for A in self.operators], "input")
        self._shapes = tuple(A.out_shape for A in self.operators)
        if len(set(self._shapes)) == 1:
            self.out_shape = (len(self._shapes), *self._shapes[0])
        else:
            self.out_shape = (sum(map(math.prod, self._shapes)),)

    def split(self, stacked: ArrayLike) -> list[Array]:
        """Each operator's part of a stacked array, in its own shape."""
        return self._split(as_array(stacked, "stacked", shape=self.out_shape).copy())

    def join(self, parts: Sequence[ArrayLike]) -> Array:
        """The stacked array made of one part per operator."""
        if len(parts) != len(self._shapes):
            raise ValueError(f"parts must hold {len(self._shapes)} arrays, not {len(parts)}")
        pairs = enumerate(zip(parts, self._shapes, strict=True))
        return self._join(
            [as_array(part, f"parts[{i}]", shape=shape) for i, (part, shape) in pairs]
        )

    def _split(self, stacked: Array) -> list[Array]:
        ends = np.cumsum([math.prod(shape) for shape in self._shapes])
        pieces = np.split(stacked.reshape(-1), ends[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]

    def _join(self, parts: Sequence[Array]) -> Array:
        return np.concatenate(parts, axis=None).reshape(self.out_shape)

    def _forward(self, x: Array) -> Array:
        return self._join([A._forward(x) for A in self.operators])

    def _adjoint(self, y: Array) -> Array:
        terms = [A._adjoint(part) for A, part in zip(self.operators, self._split(y), strict=True)]
        return sum(terms[1:], terms[0])

    def _normal(self, x: Array) -> Array:
        terms = [A._normal(x) for A in self.operators]
        return sum(terms[1:], terms[0])

    def _norm_bound(self) -> float | None:
        bounds = [A.norm_bound for A in self.operators]
        known = [bound for bound in bounds if bound is not None]
        return math.hypot(*known) if len(known) == len(bounds) else None

    def _normal_spectrum(self) -> Spectrum | None:
        total: Spectrum | None = Spectrum(0.0)
        for A in self.operators:
            term = A._normal_spectrum()
            total = total and term and total._plus(term)
        return total

    def _columns(self, indices: Array) -> Entries | None:
        return _stacked([flat_columns(A, indices) for A in self.operators], 0)

    def _adjoint_columns(self, indices: Array) -> Entries | None:
        starts = np.cumsum([0, *map(math.prod, self._shapes)])
        owners = np.searchsorted(starts, indices, side="right") - 1
        parts = [
            flat_columns(A.H, indices[owners == i] - starts[i])
            for i, A in enumerate(self.operators)
        ]
        if (joined := _stacked(parts, 1)) is None:
            return None
        return joined[:, np.argsort(np.argsort(owners, kind="stable"))]

    def _column_norms(self) -> Array | None:
        norms = _column_norms_of(self.operators)
        return None if norms is None else np.linalg.norm(norms, axis=0)


class HStack(Operator):
    """Operators side by side, such as a union of bases: one input each, and the sum of outputs.

    Inputs are stacked as the outputs of `VStack` are; `split` and `join` convert.

    Examples
    --------
    >>> import sparsesig as ss
    >>> spikes_and_waves = ss.operators.HStack([ss.operators.Identity(8), ss.operators.DCT(8).H])
    >>> spikes_and_waves
    <HStack: (2, 8) -> (8,)>
    """

    def __init__(self, operators: Iterable[OperatorLike]) -> None:
        self.operators = tuple(as_operator(A) for A in operators)
        self.out_shape = _common_shape([A.out_shape for A in self.operators], "output")
        self._transposed = VStack(A.H for A in self.operators)
        self.in_shape = self._transposed.out_shape

    def split(self, stacked: ArrayLike) -> list[Array]:
        """Each operator's part of a stacked array, in its own shape."""
        return self._transposed.split(stacked)

    def join(self, parts: Sequence[ArrayLike]) -> Array:
        """The stacked array made of one part per operator."""
        return self._transposed.join(parts)

    def _forward(self, x: Array) -> Array:
        return self._transposed._adjoint(x)

    def _adjoint(self, y: Array) -> Array:
        return self._transposed._forward(y)

    def _norm_bound(self) -> float | None:
        return self._transposed.norm_bound

    def _outer_spectrum(self) -> Spectrum | None:
        return self._transposed._normal_spectrum()

    def _columns(self, indices: Array) -> Entries | None:
        return self._transposed._adjoint_columns(indices)

    def _column_norms(self) -> Array | None:
        norms = _column_norms_of(self.operators)
        return None if norms is None else np.concatenate(norms)


def _stacked(parts: list[Entries | None], axis: int) -> Entries | None:
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    if not any(map(sparse.issparse, known)):
        return np.concatenate(known, axis)
    return (sparse.hstack if axis else sparse.vstack)(list(map(sparse.csc_array, known)), "csc")


def _column_norms_of(operators: Sequence[Operator]) -> list[Array] | None:
    answers = [A._column_norms() if A._n_tasks == 1 else None for A in operators]
    known = [norms for norms in answers if norms is not None]
    return known if len(known) == len(answers) else None


def _common_shape(shapes: list[Shape], side: str) -> Shape:
    if not shapes:
        raise ValueError("operators is empty: a stack needs at least one")
    if len(set(shapes)) > 1:
        raise ValueError(f"stacked operators must share one {side} shape, but they have {shapes}")
    return shapes[0]
