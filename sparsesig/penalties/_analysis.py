"""Penalties on a transform of x."""

from __future__ import annotations

import numpy as np

from .._core.arrays import Array, Shape
from .._core.checks import is_on
from ..operators import as_operator
from ..operators._internal import OperatorLike, isometry_gain
from ._base import Penalty, Reweighting, Term
from ._l1 import L1


class Analysis(Penalty):
    """``penalty(operator(x))``: any penalty, applied to a transform of x.

    Solvers need no prox of the whole, and it has one only if the operator is orthogonal.

    Parameters
    ----------
    penalty : Penalty
        What the coefficients are charged. Its `lam` is that of the whole.
    operator : Operator or matrix
        The transform.
    nonnegative : bool
        Also require ``x >= 0``.

    Examples
    --------
    >>> import sparsesig as ss
    >>> W = ss.operators.UndecimatedWavelet(4, "haar", level=1)
    >>> penalty = ss.penalties.Analysis(ss.penalties.L1(1.0, weights=W.weights()), W)
    >>> round(penalty.value([5.0, 5.0, 7.0, 7.0]), 9)
    2.0
    """

    def __init__(
        self, penalty: Penalty, operator: OperatorLike, *, nonnegative: bool = False
    ) -> None:
        if not isinstance(penalty, Penalty):
            raise TypeError(f"penalty must be a Penalty, not {type(penalty).__name__}")
        self._penalty, self._operator = penalty, as_operator(operator)
        penalty._check_shape(self._operator.out_shape)
        self._nonnegative = is_on(nonnegative, "nonnegative")
        self.real, self.convex = self._nonnegative or penalty.real, penalty.convex
        self._jumps = penalty._jumps
        if hasattr(penalty, "lam"):
            self.lam = penalty.lam

    def _check_shape(self, shape: Shape) -> None:
        if shape != self._operator.in_shape:
            raise ValueError(f"operator takes shape {self._operator.in_shape}, but x has {shape}")

    def _value(self, x: Array) -> float:
        if self._nonnegative and x.min() < 0:
            return float("inf")
        return self._penalty._value(self._operator._forward(x))

    def _has_prox(self) -> bool:
        gain = isometry_gain(self._operator)
        unitary = bool(gain) and gain == isometry_gain(self._operator.H)
        if self._nonnegative or not (unitary and self._penalty._has_prox()):
            return False
        # Shrinking the complex coefficients of a real x need not leave it real.
        return self._operator._forward(np.zeros(self._operator.in_shape)).dtype.kind != "c"

    def _prox(self, v: Array, step: float) -> Array:
        if not (self._has_prox() and (gain := isometry_gain(self._operator))):
            raise TypeError(
                "this Analysis penalty has no closed prox: "
                "use solve(Identity(v.shape), v, penalty), which runs primal_dual"
            )
        shrunk = self._penalty._prox(self._operator._forward(v), step * gain)
        return self._operator._adjoint(shrunk) / gain

    def _terms(self, shape: Shape) -> list[Term]:
        inner = self._penalty._terms(self._operator.out_shape) or [Term(None, self._penalty)]
        terms = [Term(self._operator if E is None else E @ self._operator, P) for E, P in inner]
        return terms + sign_terms(self._nonnegative)

    def _majorant(self, x: Array) -> Penalty | None:
        return self._around(self._penalty._majorant(self._operator._forward(x)))

    def _reweighted(self, x: Array, rule: Reweighting) -> Penalty | None:
        return self._around(self._penalty._reweighted(self._operator._forward(x), rule))

    def _with_lam(self, lam: float) -> Analysis:
        return Analysis(self._penalty._with_lam(lam), self._operator, nonnegative=self._nonnegative)

    def _around(self, inner: Penalty | None) -> Penalty | None:
        return inner and Analysis(inner, self._operator, nonnegative=self._nonnegative)


def sign_terms(nonnegative: bool) -> list[Term]:
    return [Term(None, L1(0.0, nonnegative=True))] if nonnegative else []
