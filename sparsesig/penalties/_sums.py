"""Sums of penalties: on the same unknown, or each on its own block of it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._core.arrays import Array, Shape
from ..operators import HStack, Operator, Spectrum
from ._base import Penalty, Term
from ._constraints import as_term
from ._l1 import L1


class _Several(Penalty):
    def __init__(self, penalties: Iterable[Penalty]) -> None:
        if not isinstance(penalties, Iterable):
            raise TypeError(f"penalties must be a list of penalties, not {penalties!r}")
        self.penalties = tuple(penalties)
        for penalty in self.penalties:
            if not isinstance(penalty, Penalty):
                raise TypeError(f"each of penalties must be a Penalty, not {penalty!r}")
        if not self.penalties:
            raise ValueError("penalties is empty: at least one is needed")
        self.real = any(penalty.real for penalty in self.penalties)
        self.convex = all(penalty.convex for penalty in self.penalties)
        self._jumps = any(penalty._jumps for penalty in self.penalties)

    def _tangents(self, places: Iterable[Array]) -> Penalty | None:
        pairs = zip(self.penalties, places, strict=False)
        tangents = tuple(P if P.convex else P._majorant(x) for P, x in pairs)
        if self.convex or None in tangents:
            return None
        return self._with(penalties=tangents, convex=True, _jumps=False)


class Sum(_Several):
    """What ``+`` makes. The primal-dual method takes its terms one by one, and needs no prox."""

    def _for_operator(self, A: Operator) -> Penalty:
        return Sum(penalty._for_operator(A) for penalty in self.penalties)

    def _check_shape(self, shape: Shape) -> None:
        for penalty in self.penalties:
            penalty._check_shape(shape)

    def _value(self, x: Array) -> float:
        return sum(penalty._value(x) for penalty in self.penalties)

    def _has_prox(self) -> bool:
        return False

    def _prox(self, v: Array, step: float) -> Array:
        raise TypeError(
            "a sum of penalties has no closed prox: use solve(Identity(v.shape), v, penalty)"
        )

    def _terms(self, shape: Shape) -> list[Term]:
        return [term for penalty in self.penalties for term in _terms_of(penalty, shape)]

    def _majorant(self, x: Array) -> Penalty | None:
        return self._tangents(itertools.repeat(x))

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.penalties))


class Blockwise(_Several):
    """One penalty for each block of the input of an `sparsesig.operators.HStack`.

    With it, `sparsesig.solve` splits data into parts that are each simple in their own way. It has
    a prox if all the penalties have one, and a duality gap likewise. If one of them takes only real
    arrays, every block is real.

    Parameters
    ----------
    penalties : sequence of Penalty
        In the order of the stack's operators.
    stack : HStack, optional
        Says where the blocks lie. It is needed only if they differ in shape and the solver's
        operator is not the stack itself. Blocks of one shape lie along the first axis.

    Attributes
    ----------
    penalties : tuple of Penalty

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> y = np.repeat([0.0, 5.0], 6) + 9 * np.eye(12)[2]
    >>> I, P = ss.operators.Identity(12), ss.penalties
    >>> result = ss.solve(ss.operators.HStack([I, I]), y, P.Blockwise([P.TV(0.2), P.L1(0.1)]))
    >>> steps, spikes = result.x
    >>> np.flatnonzero(spikes > 0.5), result.criterion
    (array([2]), 'duality gap')
    """

    def __init__(self, penalties: Iterable[Penalty], *, stack: HStack | None = None) -> None:
        super().__init__(penalties)
        if stack is not None and not isinstance(stack, HStack):
            raise TypeError(f"stack must be an HStack, not {stack!r}")
        self._shapes = stack and [A.in_shape for A in stack.operators]

    def _for_operator(self, A: Operator) -> Penalty:
        if self._shapes is None and isinstance(A, HStack):
            return Blockwise(self.penalties, stack=A)
        return self

    def _shapes_in(self, shape: Shape) -> list[Shape]:
        return self._shapes or [shape[1:] or (1,)] * shape[0]

    def _check_shape(self, shape: Shape) -> None:
        shapes = self._shapes_in(shape)
        if len(shapes) != len(self.penalties) or sum(map(math.prod, shapes)) != math.prod(shape):
            hint = "" if self._shapes else ": if they differ in shape, pass the HStack as stack="
            raise ValueError(
                f"Blockwise has {len(self.penalties)} penalties, but x of shape {shape} does not "
                f"hold as many blocks{hint}"
            )
        for penalty, own in zip(self.penalties, shapes, strict=True):
            penalty._check_shape(own)

    def _blocks_of(self, shape: Shape) -> Iterator[tuple[Penalty, _Block]]:
        start = 0
        for penalty, own in zip(self.penalties, self._shapes_in(shape), strict=True):
            yield penalty, _Block(shape, start, own)
            start += math.prod(own)

    def _each(self, hook: str, x: Array, *arguments: float) -> list[Any]:
        blocks = self._blocks_of(x.shape)
        return [getattr(P, hook)(block._forward(x), *arguments) for P, block in blocks]

    def _combined(self, how: Callable[[list[float]], float], hook: str, x: Array) -> float | None:
        answers = self._each(hook, x)
        return None if None in answers else how(answers)

    def _joined(self, parts: Sequence[Any], shape: Shape) -> Array:
        spread = map(np.broadcast_to, parts, self._shapes_in(shape))
        return np.concatenate(list(spread), axis=None).reshape(shape)

    def _value(self, x: Array) -> float:
        return sum(self._each("_value", x))

    def _has_prox(self) -> bool:
        return all(penalty._has_prox() for penalty in self.penalties)

    def _prox(self, v: Array, step: float) -> Array:
        return self._joined(self._each("_prox", v, step), v.shape)

    def _conjugate_prox(self, v: Array, step: float) -> Array:
        return self._joined(self._each("_conjugate_prox", v, step), v.shape)

    def _dual_norm(self, correlation: Array) -> float | None:
        return self._combined(max, "_dual_norm", correlation)

    def _conjugate(self, correlation: Array) -> float | None:
        return self._combined(sum, "_conjugate", correlation)

    def _excess(self, correlation: Array) -> float | None:
        return self._combined(max, "_excess", correlation)

    def _conjugate_within(self, correlation: Array) -> float:
        return sum(self._each("_conjugate_within", correlation))

    def _unpenalised(self, shape: Shape) -> Array | None:
        masks = [P._unpenalised(block.out_shape) for P, block in self._blocks_of(shape)]
        free = self._joined([False if mask is None else mask for mask in masks], shape)
        return free if free.any() else None

    def _free_sides(self, shape: Shape) -> Array:
        return self._joined([P._free_sides(B.out_shape) for P, B in self._blocks_of(shape)], shape)

    def _majorant(self, x: Array) -> Penalty | None:
        return self._tangents(block._forward(x) for _, block in self._blocks_of(x.shape))

    def _terms(self, shape: Shape) -> list[Term] | None:
        blocks = list(self._blocks_of(shape))
        if all(P._terms(block.out_shape) is None for P, block in blocks):
            return None
        terms, direct = [], []
        for penalty, block in blocks:
            own = _terms_of(penalty, block.out_shape)
            terms += [Term(E @ block, P) for E, P in own if E is not None]
            direct.append([P for E, P in own if E is None])
        # Terms on x itself stay so, since only there can a solver meet a constraint exactly.
        for layer in itertools.zip_longest(*direct, fillvalue=L1(0.0)):
            terms.append(Term(None, self._with(penalties=layer)))
        return terms

    def __repr__(self) -> str:
        return f"<Blockwise: {', '.join(map(repr, self.penalties))}>"


class _Block(Operator):
    """One block of a stacked array, in its own shape."""

    def __init__(self, stacked: Shape, start: int, shape: Shape) -> None:
        self.in_shape, self.out_shape = stacked, shape
        self._span = slice(start, start + math.prod(shape))

    def _forward(self, x: Array) -> Array:
        return x.reshape(-1)[self._span].reshape(self.out_shape)

    def _adjoint(self, y: Array) -> Array:
        x = np.zeros(self.in_shape, y.dtype)
        x.reshape(-1)[self._span] = y.ravel()
        return x

    def _outer_spectrum(self) -> Spectrum:
        return Spectrum(1.0)

    def _norm_bound(self) -> float:
        return 1.0


def _terms_of(penalty: Penalty, shape: Shape) -> list[Term]:
    return [Term(E, as_term(P)) for E, P in penalty._terms(shape) or [Term(None, penalty)]]
