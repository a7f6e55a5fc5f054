"""The lasso down a grid of lam, with one Gram matrix kept from each value to the next.

The constants affect only the speed, and not what counts as a solution.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..._core.arrays import Array
from ...losses._internal import Curvature
from ...penalties._internal import ELASTIC, CoordinateBlocks
from .._framework.columns import dense_columns
from .._framework.least_squares import is_real
from .._framework.problem import Problem
from .coordinate import CoordinateDescent
from .coordinate_kernels import QuadraticModel, State, sweep

_LARGEST_GRAM = 4000
_MOST_DENSIFIED = 2_000_000  # entries of a sparse matrix
_FEW_COLUMNS = 300  # so few that choosing among them costs more than it saves
_MOST_ATTEMPTS = 12
_PLAIN_EPOCHS = 30  # and more on a small set, where they cost less than a call of NumPy
_NEARLY = 0.95  # a column joins once its correlation is this share of what would make it enter


def dense_least_squares(problem: Problem) -> Curvature | None:
    """The loss's weights and centring, if this is real least squares on dense or few columns."""
    A, loss = problem.A, problem.loss
    if not (loss._quadratic and len(A.in_shape) == len(A.out_shape) == 1 and is_real(problem)):
        return None
    first = A._columns(np.zeros(1, np.intp))
    large = A.in_shape[0] * A.out_shape[0] > _MOST_DENSIFIED
    if first is None or (large and sparse.issparse(first)):
        return None
    return problem.curvature


class GramPath:
    """Solves a lasso or an elastic net at one lam after another, to the usual duality gap.

    The descent is that of `active_set`. But the working set only grows, the gap comes from the
    Gram matrix, and each start is extrapolated, which is exact until the support changes.

    `whole` is a `complete` path of the same problem on more samples, whose Gram matrix is reused.
    """

    def __init__(
        self,
        problem: Problem,
        curvature: Curvature,
        blocks: CoordinateBlocks,
        whole: GramPath | None,
    ) -> None:
        self._problem, self._centred = problem, curvature.centred
        self._weights, self._parameters = blocks.strengths, blocks.parameters
        self._lightest = float(self._weights.min())
        self._samples = np.flatnonzero(curvature.diagonal)
        masses = curvature.diagonal[self._samples].astype(float)
        self._roots, self._shares = np.sqrt(masses), masses / masses.sum()
        self._data = self._whitened(problem.loss.y[self._samples, None].astype(float))[:, 0]
        self._energy, size = float(self._data @ self._data), len(self._weights)
        self._set, self._correlations = np.zeros(0, np.intp), np.zeros(0)
        self._rows, self._gram = np.empty((0, len(masses))), np.empty((0, 0))
        self._history: list[tuple[float, Array, Array]] = []  # lam, x and the loss's gradient
        self._easy = True  # plain sweeps have sufficed so far
        inherited = whole is not None and self._inherit(whole)
        if not inherited and size <= min(max(len(masses) // 2, _FEW_COLUMNS), _LARGEST_GRAM):
            self._admit(np.arange(size))

    @property
    def complete(self) -> bool:
        """Whether the set holds every column."""
        return len(self._set) == len(self._weights)

    @classmethod
    def of(cls, problem: Problem, whole: GramPath | None = None) -> GramPath | None:
        """The solver, if it suits the problem."""
        return cls(problem, *parts, whole) if (parts := cls.suits(problem)) else None

    @staticmethod
    def suits(problem: Problem) -> tuple[Curvature, CoordinateBlocks] | None:
        if (curvature := dense_least_squares(problem)) is None:
            return None
        shape, unit = problem.A.in_shape, problem.penalty._with_lam(1.0)
        blocks = unit._blocks(np.zeros(0, np.intp), shape)
        if blocks is None or blocks.code != ELASTIC:
            return None
        blocks = unit._blocks(np.arange(shape[0]), shape)
        assert blocks is not None
        plain = np.all((blocks.strengths > 0) & (blocks.strengths < np.inf))
        return (curvature, blocks) if plain else None

    def solve(self, lam: float, tol: float) -> Array | None:
        """The solution, or None if it could not be certified here."""
        x, gradient = self._start(lam)
        for attempt in range(_MOST_ATTEMPTS if lam else 0):
            gap, share = self._gap(lam, x, gradient)
            if gap <= tol:
                self._history = [*self._history[-1:], (lam, x, gradient)]
                return x.astype(self._problem.dtype)
            if not (self.complete or self._grow(lam, x, gradient)):
                break
            # A relative violation v of the stability conditions leaves a gap near v share + v**2.
            violation = tol / (share + tol**0.5) / 2 ** (attempt + 1) if tol else 0.0
            x = self._descend(lam, x, gradient, violation * lam * self._lightest)
            gradient = self._gradient(x)
        return None

    def _start(self, lam: float) -> tuple[Array, Array]:
        """A point and its gradient, both of which are affine in lam between knots."""
        if not self._history:
            zero = np.zeros(len(self._weights))
            return zero, self._gradient(zero)
        (far, x_far, gradient_far), (near, x, gradient) = self._history[0], self._history[-1]
        if not lam < near < far or near - lam > 2 * (far - near):
            return x, gradient
        ahead = (near - lam) / (far - near)
        guess = x + ahead * (x - x_far)
        slope = gradient + ahead * (gradient - gradient_far)
        if (crossed := (guess * x <= 0) & (guess != 0)).any():
            guess[crossed] = 0
            slope = self._gradient(guess)
        return guess, slope

    def _gap(self, lam: float, x: Array, gradient: Array) -> tuple[float, float]:
        """The gap and the L1 term, over the objective. The ridge counts as extra rows."""
        slope = gradient + self._parameters[0] * x
        excess = max(1.0, float(self._entry_levels(slope).max()) / lam)
        along, cost = float(slope @ x), lam * float(self._weights @ np.abs(x))
        squares = self._energy - float(self._correlations @ x[self._set]) + along
        gap = cost + along / excess + squares / 2 * (1 - 1 / excess) ** 2
        objective = max(squares, 0) / 2 + cost
        return (gap / objective, cost / objective) if objective else (0.0, 0.0)

    def _entry_levels(self, slope: Array) -> Array:
        """For each column, the lam below which it would enter."""
        return (-slope if self._parameters[2] else np.abs(slope)) / self._weights

    def _gradient(self, x: Array) -> Array:
        count, problem = len(self._set), self._problem
        if self.complete:
            gradient = np.empty(count)
            gradient[self._set] = self._gram[:count, :count] @ x[self._set] - self._correlations
            return gradient
        slopes = np.zeros(problem.A.out_shape, problem.precision)
        slopes[self._samples] = self._roots * (x[self._set] @ self._rows[:count] - self._data)
        return problem.A._adjoint(slopes).astype(float)

    def _grow(self, lam: float, x: Array, gradient: Array) -> bool:
        entry_levels = self._entry_levels(gradient)
        entry_levels[self._set] = 0
        near = np.flatnonzero(entry_levels > _NEARLY * lam)
        new = near[np.argsort(-entry_levels[near], kind="stable")[: max(100, np.count_nonzero(x))]]
        if len(self._set) + len(new) > _LARGEST_GRAM:
            return False
        if len(new):
            self._admit(np.sort(new))
        return len(self._set) > 0

    def _admit(self, new: Array) -> None:
        old, count = len(self._set), len(self._set) + len(new)
        if count > len(self._gram):
            capacity = min(2 * count, len(self._weights), _LARGEST_GRAM)
            rows, gram = np.empty((capacity, len(self._data))), np.empty((capacity, capacity))
            rows[:old], gram[:old, :old] = self._rows[:old], self._gram[:old, :old]
            self._rows, self._gram = rows, gram
        columns = dense_columns(self._problem.A, new).T
        rows = self._rows[old:count]
        self._whitened(np.take(columns, self._samples, axis=1, out=rows, mode="clip").T)
        self._gram[old:count, old:count] = rows @ rows.T
        self._gram[old:count, :old] = rows @ self._rows[:old].T
        self._gram[:old, old:count] = self._gram[old:count, :old].T
        self._set = np.append(self._set, new)
        self._correlations = np.append(self._correlations, rows @ self._data)
        self._model = self._model_of_set()

    def _inherit(self, whole: GramPath) -> bool:
        """Subtract the samples that are left out, unless that would cancel too many digits."""
        out = np.flatnonzero(~np.isin(whole._samples, self._samples))
        rows, data, roots = whole._rows.take(out, axis=1), whole._data[out], whole._roots[out]
        if self._centred:  # the move of the mean counts as one more sample
            shift = roots / np.linalg.norm(self._roots)
            rows, data = np.column_stack([rows, rows @ shift]), np.append(data, data @ shift)
        gram = whole._gram - rows @ rows.T
        before = np.append(whole._gram.diagonal(), whole._energy)
        if np.any(np.append(gram.diagonal(), self._energy) < 1e-4 * before):
            return False
        self._set, self._gram = whole._set, gram
        self._correlations = whole._correlations - rows @ data
        self._model = self._model_of_set()
        return True

    def _whitened(self, columns: Array) -> Array:
        """Centre and weigh in place."""
        if self._centred:
            columns -= columns[0].copy()  # so that a constant column vanishes exactly
            columns -= self._shares @ columns
        columns *= self._roots[:, None]
        return columns

    def _model_of_set(self) -> QuadraticModel:
        count, gram = len(self._set), self._gram
        slots = np.arange(count)
        begins, none = slots * len(gram), np.zeros((1, 0))
        return QuadraticModel(
            data=gram.ravel(),
            indices=np.zeros(0, np.int32),
            begins=begins,
            ends=begins + count,
            is_gram=True,
            vectors=slots,
            tasks=0 * slots,
            diagonal=none,
            coupling=none,
            means=np.zeros((count, 0)),
        )

    def _descend(self, lam: float, x: Array, gradient: Array, accuracy: float) -> Array:
        count, moved, mu = len(self._set), np.zeros_like(x), self._parameters[0]
        values, slopes = x[self._set], gradient[self._set]
        strengths, starts = lam * self._weights[self._set], np.arange(count + 1)
        if self._easy:
            history = np.empty((min(_PLAIN_EPOCHS + 1_000_000 // count**2, 500), count))
            history[0], state = values, State(np.zeros((2, count)), np.zeros(0))
            curvatures = self._gram.diagonal()[:count].copy()
            penalty = starts, strengths, ELASTIC, self._parameters
            worst = sweep(self._model, state, slopes, curvatures, *penalty, history, accuracy)
            moved[self._set], self._easy = history[-1], worst <= accuracy
            return moved

        def cost(values: Array) -> float:
            return float(strengths @ np.abs(values) + mu / 2 * (values @ values))

        def hessian(on: Array) -> Array:
            return self._gram[on].take(on, axis=1)

        blocks = CoordinateBlocks(self._set, starts, strengths, ELASTIC, self._parameters, cost)
        descent = CoordinateDescent(self._model, count, hessian, blocks, values, slopes)
        moved[self._set] = descent.run(accuracy)
        return moved
