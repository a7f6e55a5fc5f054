"""The sparsest explanation of the data: a penalty minimised subject to a fit."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array
from ..._core.checks import as_integer, as_nonnegative
from ..._core.threads import using_workers
from ..._core.vectors import inner, norm
from ...losses import Loss
from ...operators._internal import OperatorLike
from ...penalties import L1, Penalty
from .._framework.driver import DUALITY_GAP, Callback, Certificate, Iterate, Result, drive
from .._framework.least_squares import is_real, lasso_weights
from .._framework.problem import Problem
from .._methods import PRIMAL_DUAL, run
from .homotopy import Homotopy, Knot
from .semismooth_newton import newton_continuation

# Beyond this many samples a path has too many knots, each too costly.
_MOST_SAMPLES_FOR_HOMOTOPY = 2000


def basis_pursuit(
    A: OperatorLike,
    y: ArrayLike,
    *,
    max_error: float = 0.0,
    penalty: Penalty | None = None,
    reweightings: int = 0,
    x0: ArrayLike | None = None,
    real: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Minimise ``penalty(x)`` subject to ``||A x - y|| <= max_error``.

    For the L1 norm, a real operator and up to 2,000 samples, it follows the lasso's path to its
    end, many knots at a time, which is exact. Otherwise it runs `primal_dual`.

    Parameters
    ----------
    A : Operator, matrix or SciPy LinearOperator
        What was measured.
    y : array
        The data.
    max_error : float
        Zero asks for an exact fit. For n real samples with noise of level sigma,
        ``sigma * sqrt(n + 2 * sqrt(2 * n))`` admits the truth at least 95 times in 100.
    penalty : Penalty, optional
        Any convex penalty, such as ``TV(1)``; by default ``L1(1)``.
    reweightings : int
        How often to solve again with smaller weights where the last answer was large. This
        recovers signals that are less sparse. It stops early once the answer no longer changes.
    x0, real, tol, max_iter, callback, workers, progress
        As for `sparsesig.solve`. They apply to each round.

    Returns
    -------
    Result
        `optimality` is the larger of the relative gap and the constraint's relative violation.
        After reweighting, it and `objective` refer to the last weights, and `n_iter` is the total.

    Notes
    -----
    The long steps along the path are a semismooth Newton method with continuation. Where they fail,
    the homotopy of LARS takes over.

    References
    ----------
    Chen, Donoho and Saunders, "Atomic decomposition by basis pursuit", SIAM Journal on Scientific
    Computing 20(1), 1998.

    Efron, Hastie, Johnstone and Tibshirani, "Least angle regression", Annals of Statistics 32(2),
    2004.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> A = np.random.default_rng(0).standard_normal((30, 100))
    >>> x = ss.solvers.basis_pursuit(A, 2 * A[:, 7] - A[:, 42]).x
    >>> np.flatnonzero(x), x[[7, 42]].round(9)
    (array([ 7, 42]), array([ 2., -1.]))
    """
    if isinstance(y, Loss):
        raise TypeError("y must be an array: to minimise a loss plus a penalty, use solve")
    rounds = as_integer(reweightings, "reweightings", at_least=0)
    with using_workers(workers):
        plain = Problem(A, Ball(y, max_error), L1(1.0) if penalty is None else penalty, real=real)
        if not plain.penalty.convex:
            raise ValueError("penalty must be convex: use reweightings, or reweighted_l1")
        if rounds and plain.penalty._reweighted(plain.start(None).x, np.ones_like) is None:
            raise ValueError(f"reweightings needs a weighted sum of magnitudes, unlike {penalty}")
        controls: dict[str, Any] = {"tol": tol, "callback": callback, "progress": progress}
        problem, total, previous = plain, 0, None
        while True:
            if (weights := _homotopy_weights(problem)) is None:
                result = run(PRIMAL_DUAL, problem, x0=x0, max_iter=max_iter, **controls)
            else:
                limit = 100 * problem.loss.y.size if max_iter is None else max_iter
                iterates = _homotopy_iterates(problem, weights, max_error)
                result = drive("basis_pursuit", iterates, max_iter=limit, **controls)
            total, rounds, x0 = total + result.n_iter, rounds - 1, result.x
            if rounds < 0 or (previous is not None and norm(x0 - previous) <= 1e-9 * norm(x0)):
                return dataclasses.replace(result, n_iter=total)
            reweighted = plain.penalty._reweighted(x0, inverse_magnitudes)
            assert reweighted is not None
            problem, previous = plain.with_penalty(reweighted), x0


class Ball(Loss):
    """The constraint ``||z - y|| <= max_error``. Its violation is reported apart from its value."""

    smoothness = 0.0

    def __init__(self, y: ArrayLike, max_error: float) -> None:
        super().__init__(y)
        self._max_error = as_nonnegative(max_error, "max_error")

    def _value(self, z: Array) -> float:
        return 0.0

    def _gradient(self, z: Array) -> Array:
        """The direction away from the data, which gives the unknown its type and scale."""
        return z - self.y

    def _conjugate(self, u: Array) -> float:
        return inner(u, self.y) + self._max_error * norm(u)

    def _prox(self, v: Array, step: float) -> Array:
        distance = norm(v - self.y)
        return (
            v if distance <= self._max_error else self.y + self._max_error / distance * (v - self.y)
        )

    def _violation(self, z: Array) -> float:
        size = norm(self.y)
        excess = norm(z - self.y) - self._max_error - 4 * float(np.finfo(z.dtype).eps) * size
        return max(excess, 0) / (self._max_error or size or 1)


def inverse_magnitudes(sizes: Array) -> Array:
    """Candes, Wakin and Boyd's weights, with an offset that is typical of the entries in use."""
    total = sizes.sum(dtype=float)
    if total == 0:
        return np.ones_like(sizes)
    offset = 0.3 * float(np.sum(sizes**2, dtype=float) / total)
    return offset / (sizes + offset)


def _homotopy_weights(problem: Problem) -> Array | None:
    A = problem.A
    suits = problem.loss.y.size <= _MOST_SAMPLES_FOR_HOMOTOPY
    weights = lasso_weights(problem.penalty, A.in_shape) if suits and A._n_tasks == 1 else None
    return weights if weights is not None and is_real(problem) else None


def _homotopy_iterates(problem: Problem, weights: Array, max_error: float) -> Iterator[Iterate]:
    A, y, eps = problem.A, problem.loss.y, float(np.finfo(problem.precision).eps)
    path = Homotopy(
        A, y.ravel().astype(float), weights, nonnegative=problem.penalty.real, noise=eps
    )

    def iterate(knot: Knot) -> Iterate:
        x = knot.dense(len(weights)).reshape(A.in_shape).astype(problem.dtype)
        excess = (float(np.linalg.norm(knot.residual)) - max_error) / (max_error or norm(y) or 1)

        def certify() -> Certificate:
            dual = (knot.residual if max_error and knot.lam else knot.direction).reshape(y.shape)
            objective = problem.penalty._value(x)
            scale = problem.penalty._dual_norm(A._adjoint(dual))
            conjugate = problem.loss._conjugate(-dual / scale) if scale else 0.0
            assert conjugate is not None
            gap = max(1 + conjugate / objective, 0.0) if objective else 0.0
            return Certificate(
                objective, max(gap, problem.loss._violation(A._forward(x))), DUALITY_GAP
            )

        return Iterate(x, certify, lambda: excess if knot.lam else 0.0)

    for knot in itertools.chain(newton_continuation(path, max_error), path.knots(max_error)):
        distance = float(np.linalg.norm(knot.residual))
        if knot.lam == 0 and distance > max_error + math.sqrt(eps) * norm(y):
            raise ValueError(
                f"no x fits y within max_error={max_error:g}: the least distance is {distance:.6g}"
            )
        yield iterate(knot)
