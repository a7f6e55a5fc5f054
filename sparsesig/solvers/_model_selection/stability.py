"""Stability conditions: when a group stays at zero, and how far a point is from optimal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array, as_array
from ...losses import Loss
from ...operators._internal import OperatorLike
from ...penalties import Penalty
from .._framework.problem import Problem


@dataclass(frozen=True, eq=False)
class Stability:
    """The optimality conditions at one point, with an entry for each group of the penalty.

    For a penalty on single entries, the arrays have the shape of x.

    Attributes
    ----------
    thresholds : ndarray
        The dual norm of the loss's gradient on the group, over its weight. A group at zero stays
        there exactly when lam is at least this. It is infinite for an unpenalised group.
    violations : ndarray
        How far the group is from its optimality condition, in the units of the gradient. All are
        zero at a minimum of a convex problem, and at a stationary point of any other.
    active : ndarray of bool
        Whether the group is not zero.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> ss.solvers.stability(np.eye(2), [3.0, 0.5], ss.penalties.L1(1), x=[2.0, 0.0]).active
    array([ True, False])
    """

    thresholds: Array
    violations: Array
    active: Array


def stability(
    A: OperatorLike,
    y: ArrayLike | Loss,
    penalty: Penalty,
    *,
    x: ArrayLike | None = None,
    real: bool = False,
) -> Stability:
    """Report each group's entry threshold and optimality violation at `x`, by default zero.

    `active_set` grows its working set by the same computation.

    Parameters
    ----------
    A, y, penalty, real
        As for `sparsesig.solve`. The penalty is a sum over entries or disjoint groups.
    x : array, optional
        The point to examine.

    Returns
    -------
    Stability

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> penalty = ss.penalties.GroupLasso(2.0, groups=2)
    >>> report = ss.solvers.stability(np.eye(4), [3.0, 4.0, 1.0, 0.0], penalty)
    >>> report.thresholds, report.violations
    (array([5., 1.]), array([3., 0.]))
    """
    problem = Problem(A, y, penalty, real=real)
    given = (
        np.zeros(problem.A.in_shape) if x is None else as_array(x, "x", shape=problem.A.in_shape)
    )
    point = problem.start(given)
    conditions = penalty._conditions(point.x, problem.slope_at(point).of_x)
    if conditions is None:
        raise ValueError(f"penalty must be a sum over disjoint groups, unlike {penalty}")
    return Stability(*conditions)
