"""What rounding lets a certificate prove, if predictions are far larger than their misfit."""

import math

import numpy as np

from ..._core.arrays import Array
from ...operators._internal import column_lengths
from .columns import knows_columns
from .problem import Problem

_EXACT_FIT = 1e-11  # a residual relative to the data, where the precision allows it


def is_exact_fit(problem: Problem, objective: float) -> bool:
    """Whether the objective is zero to rounding, so that a relative gap has no meaning."""
    misfit = max(4 * _eps(problem), _EXACT_FIT)
    return abs(objective) <= misfit**2 * abs(problem.loss_at_zero)


class Rounding:
    """Bounds the effect of rounding on a gap, from the sizes of the terms that ``A x`` sums."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def allowance(self, x: Array, objective: float) -> float:
        """By how much a relative gap may be too low: the residuals times those errors."""
        samples = math.prod(self._problem.A.out_shape)
        return 2 * _eps(self._problem) * math.sqrt(self._cancellation(x, objective) / samples)

    def may_prevent(self, tol: float, x: Array, objective: float) -> bool:
        """Whether rounding could keep the gap above `tol`, if the adjoint magnifies it again."""
        return _eps(self._problem) * self._cancellation(x, objective) > 100 * tol

    def _cancellation(self, x: Array, objective: float) -> float:
        """The loss that the terms of ``A x`` would have if none cancelled, over the objective."""
        problem, A = self._problem, self._problem.A
        if not math.isfinite(objective) or is_exact_fit(problem, objective):
            return 0.0
        size, used = abs(problem.loss_at_zero), np.flatnonzero(x)
        if used.size and A._n_tasks == 1 and knows_columns(A):
            terms = column_lengths(A._columns(used)) * np.abs(x.ravel()[used])
            size = max(size, problem.typical_curvature * float(np.sum(terms**2)) / 2)
        return size / abs(objective)


def _eps(problem: Problem) -> float:
    return float(np.finfo(problem.precision).eps)
