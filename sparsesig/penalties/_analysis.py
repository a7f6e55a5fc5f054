"""Penalties on a transform of x."""

from __future__ import annotations

import numpy as np

from .._core.arrays import Array, Shape
from ..operators._algebra import isometry_gain
from ..operators._base import OperatorLike, as_operator
from ._base import Penalty, Reweighting, Term
from ._l1 import L1


class Analysis(Penalty):
    """``penalty(operator(x))``: any penalty, applied to a transform of x.

    Solvers need no prox of the whole, and it has one only if the operator is orthogonal.

    Parameters
    ----------
    penalty : Penalty
    operator : Operator or matrix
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
        self.penalty, self.operator = penalty, as_operator(operator)
        penalty._check_shape(self.operator.out_shape)
        self.nonnegative = bool(nonnegative)
        self.real, self.convex = self.nonnegative or penalty.real, penalty.convex
        self._jumps = penalty._jumps
        if hasattr(penalty, "lam"):
            self.lam = penalty.lam

    def _check_shape(self, shape: Shape) -> None:
        if shape != self.operator.in_shape:
            raise ValueError(f"operator takes shape {self.operator.in_shape}, but x has {shape}")

    def _value(self, x: Array) -> float:
        if self.nonnegative and x.min() < 0:
            return float("inf")
        return self.penalty._value(self.operator._forward(x))

    def _has_prox(self) -> bool:
        gain = isometry_gain(self.operator)
        unitary = bool(gain) and gain == isometry_gain(self.operator.H)
        if self.nonnegative or not (unitary and self.penalty._has_prox()):
            return False
        # Shrinking the complex coefficients of a real x need not leave it real.
        return self.operator._forward(np.zeros(self.operator.in_shape)).dtype.kind != "c"

    def _prox(self, v: Array, step: float) -> Array:
        if not (self._has_prox() and (gain := isometry_gain(self.operator))):
            raise TypeError(
                "this Analysis penalty has no closed prox: "
                "use solve(Identity(v.shape), v, penalty), which runs primal_dual"
            )
        shrunk = self.penalty._prox(self.operator._forward(v), step * gain)
        return self.operator._adjoint(shrunk) / gain

    def _terms(self, shape: Shape) -> list[Term]:
        inner = self.penalty._terms(self.operator.out_shape) or [Term(None, self.penalty)]
        terms = [Term(self.operator if E is None else E @ self.operator, P) for E, P in inner]
        return terms + sign_terms(self.nonnegative)

    def _majorant(self, x: Array) -> Penalty | None:
        return self._around(self.penalty._majorant(self.operator._forward(x)))

    def _reweighted(self, x: Array, rule: Reweighting) -> Penalty | None:
        return self._around(self.penalty._reweighted(self.operator._forward(x), rule))

    def _with_lam(self, lam: float) -> Analysis:
        return Analysis(self.penalty._with_lam(lam), self.operator, nonnegative=self.nonnegative)

    def _around(self, inner: Penalty | None) -> Penalty | None:
        return inner and Analysis(inner, self.operator, nonnegative=self.nonnegative)


def sign_terms(nonnegative: bool) -> list[Term]:
    return [Term(None, L1(0.0, nonnegative=True))] if nonnegative else []
