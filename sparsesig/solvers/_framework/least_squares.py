"""Weighted least squares with an intercept, restated as the plain kind."""

import numpy as np
from scipy import sparse

from ..._core.arrays import Array, Shape, in_precision_of
from ...losses._internal import Curvature, sample_sum
from ...operators import Operator
from ...operators._internal import Entries
from ...penalties import Penalty
from ...penalties._internal import ELASTIC
from .columns import columns_of
from .problem import Problem


def is_real(problem: Problem) -> bool:
    """Whether the unknown, the data and the operator are all real."""
    if "c" in (problem.dtype.kind, problem.slope_at_zero.of_prediction.dtype.kind):
        return False
    return not (problem.real and columns_of(problem.A, np.zeros(1, np.intp)).dtype.kind == "c")


def lasso_weights(penalty: Penalty, shape: Shape) -> Array | None:
    """The flat strengths, if the penalty is an L1 norm whose strengths are positive and finite."""
    blocks = penalty._blocks(np.zeros(0, np.intp), shape)
    if blocks is None or blocks.code != ELASTIC or blocks.parameters[0]:
        return None
    blocks = penalty._blocks(np.arange(np.prod(shape)), shape)
    assert blocks is not None
    return (
        blocks.strengths if np.all((blocks.strengths > 0) & (blocks.strengths < np.inf)) else None
    )


def whitened(problem: Problem) -> tuple[Operator, Array] | None:
    """B and b such that the loss is ``0.5 * ||B x - b||**2``, if there are any."""
    loss = problem.loss
    if loss._plain:
        return problem.A, np.array(loss.y)
    curvature = problem.curvature if loss._quadratic else None
    if curvature is None or curvature.coupling is not None:
        return None
    operator = _Whitened(problem.A, curvature)
    return operator, operator.root(loss.y)


class _Whitened(Operator):
    def __init__(self, A: Operator, curvature: Curvature) -> None:
        self._A, self._curvature = A, curvature
        self._roots = np.sqrt(curvature.diagonal, dtype=float)
        self.in_shape, self.out_shape = A.in_shape, A.out_shape
        by_rows = self._roots.reshape(-1, A._n_tasks)
        self._n_tasks = A._n_tasks
        shared = len(A.out_shape) == 1 + (A._n_tasks > 1) and np.all(by_rows == by_rows[:, :1])
        self._row_roots = by_rows[:, 0] if shared else None

    def root(self, z: Array) -> Array:
        """Centre on the weighted mean, and scale by the roots of the weights."""
        if self._curvature.centred:
            z = z - in_precision_of(
                z, self._curvature.intercept_step(sample_sum(self._roots**2 * z))
            )
        return in_precision_of(z, self._roots) * z

    def _forward(self, x: Array) -> Array:
        return self.root(self._A._forward(x))

    def _adjoint(self, y: Array) -> Array:
        u = self._roots * y
        if self._curvature.centred:
            u = u - self._roots**2 * self._curvature.intercept_step(sample_sum(u))
        return self._A._adjoint(in_precision_of(y, u))

    def _columns(self, indices: Array) -> Entries | None:
        if (roots := self._row_roots) is None or (columns := self._A._columns(indices)) is None:
            return None
        columns = columns.toarray() if sparse.issparse(columns) else columns
        if self._curvature.centred:
            centred = columns - roots**2 @ columns / np.sum(roots**2)
            # A constant column must vanish, not leave its rounding error to be fitted.
            columns = centred * (np.abs(centred).max(axis=0) > 1e-14 * np.abs(columns).max(axis=0))
        return roots[:, None] * columns
