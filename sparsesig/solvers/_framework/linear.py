"""Linear systems, and estimates of norms."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg
from scipy.linalg.blas import dtrsv

from ..._core.arrays import Array
from ..._core.vectors import add_scaled, inner, norm
from ...operators import Operator

_LANCZOS_STEPS = 15
_NORM_MARGIN = 1.03


def cholesky_solver(matrix: Array, *, least_pivot: float = 0.0) -> Callable[[Array], Array] | None:
    """Division by a real matrix, if each pivot exceeds this share of its diagonal entry."""
    try:  # NumPy's, because SciPy's BLAS threads would compete with those of the last product
        triangle = np.linalg.cholesky(matrix).T
    except np.linalg.LinAlgError:
        return None
    if not np.all(triangle.diagonal() ** 2 > least_pivot * matrix.diagonal()):
        return None
    return lambda target: dtrsv(triangle, dtrsv(triangle, target, trans=1))


def norm_of(A: Operator, dtype: DTypeLike) -> float:
    """The operator's norm bound or, without one, a Lanczos estimate raised by a margin."""
    if A.norm_bound is not None:
        return A.norm_bound
    vector = np.random.default_rng(0).standard_normal(A.in_shape).astype(dtype)
    vector /= norm(vector)
    previous, diagonal, beside = vector, [], [0.0]
    for _ in range(min(_LANCZOS_STEPS, vector.size)):
        image = add_scaled(A._normal(vector), -beside[-1], previous)
        diagonal.append(inner(image, vector))
        image = add_scaled(image, -diagonal[-1], vector)
        beside.append(norm(image))
        if beside[-1] <= 1e-6 * diagonal[0]:
            break
        previous, vector = vector, image / beside[-1]
    return _NORM_MARGIN * math.sqrt(max(linalg.eigvalsh_tridiagonal(diagonal, beside[1:-1])[-1], 0))


def conjugate_gradients(
    matrix: Callable[[Array], Array],
    target: Array,
    *,
    tol: float,
    max_iter: int,
    x0: Array | None = None,
    preconditioner: Callable[[Array], Array] | None = None,
    least_descent: float = 0.0,
) -> Array:
    """Solve ``matrix(x) = target`` for a positive semidefinite, possibly real-linear, map.

    It stops when the residual has fallen to `tol` times its first size, or after a step that lowers
    the squared error, in the norm of `matrix`, by less than `least_descent`.
    """
    x = np.zeros_like(target) if x0 is None else x0
    residual = target if x0 is None else target - matrix(x0)
    direction = residual if preconditioner is None else preconditioner(residual)
    energy = inner(residual, direction)
    enough = tol**2 * energy
    for remaining in reversed(range(max_iter)):
        if energy <= enough:
            break
        image = matrix(direction)
        curvature = inner(direction, image)
        if curvature <= 0:
            break
        x = add_scaled(x, energy / curvature, direction)
        if energy**2 < least_descent * curvature:
            break
        if remaining:
            residual = add_scaled(residual, -energy / curvature, image)
            descent = residual if preconditioner is None else preconditioner(residual)
            previous, energy = energy, inner(residual, descent)
            direction = add_scaled(descent, energy / previous, direction)
    return x
