"""Conjugate gradients on N-d arrays."""

from collections.abc import Callable

import numpy as np

from .._core.arrays import Array
from .._core.vectors import add_scaled, inner


def conjugate_gradients(
    matrix: Callable[[Array], Array],
    target: Array,
    *,
    tol: float,
    max_iter: int,
    x0: Array | None = None,
    preconditioner: Callable[[Array], Array] | None = None,
) -> Array:
    """Solve ``matrix(x) = target`` for a positive semidefinite, possibly real-linear, map.

    It stops when the residual has fallen to `tol` times its first size.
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
        if remaining:
            residual = add_scaled(residual, -energy / curvature, image)
            descent = residual if preconditioner is None else preconditioner(residual)
            previous, energy = energy, inner(residual, descent)
            direction = add_scaled(descent, energy / previous, direction)
    return x
