"""The degrees of freedom of a fit: how much its predictions follow the data."""

from collections.abc import Callable

import numpy as np

from ..._core.arrays import Array
from ..._core.vectors import inner, norm
from ...losses._internal import Curvature
from ...operators import Operator
from .._framework.columns import dense_columns, knows_columns
from .._framework.least_squares import is_real
from .._framework.problem import Problem

_LARGEST_EXACT_SUPPORT = 2000
_PROBED_SAMPLES = 2000  # probes are repeated until they cover this many samples


def degrees_of_freedom(
    problem: Problem, x: Array, solve: Callable[[Problem, Array], Array], seed: int
) -> float:
    """``trace((G + H)^+ G)`` for the Hessians G of the loss and H of the penalty on the support.

    Where that formula is out of reach, the divergence is measured by solving with perturbed data.
    """
    A, prediction = problem.A, problem.A._forward(x)
    curvature = problem.loss._curvature(prediction)
    intercepts = curvature.intercept_root.shape[1] if curvature and curvature.centred else 0
    exact = is_real(problem) and knows_columns(A) and np.count_nonzero(x) <= _LARGEST_EXACT_SUPPORT
    if curvature and exact and (smooth := problem.penalty._hessian(x)) is not None:
        return intercepts + _trace(A, curvature, *smooth)
    if not problem.loss._quadratic:
        raise ValueError(
            f"{problem.penalty} under {problem.loss} has unknown degrees of freedom: use 'cv'"
        )
    assert curvature is not None
    y, rng, total = problem.loss.y, np.random.default_rng(seed), 0.0
    size = (
        1e-2
        * (norm(problem.loss._gradient(prediction)) / curvature.diagonal.mean() or norm(y) or 1)
        / y.size**0.5
    )
    repeats = min(-(-_PROBED_SAMPLES // y.size), 16)
    for _ in range(repeats):
        signs = rng.choice([-1.0, 1.0], (2, *y.shape))
        probe = (signs[0] + 1j * signs[1] if y.dtype.kind == "c" else signs[0]).astype(y.dtype)
        moved = Problem(
            A, problem.loss._with_data(y + float(size) * probe), problem.penalty, real=problem.real
        )
        change = curvature.times(A._forward(solve(moved, x) - x))
        total += inner(probe, change / np.where(curvature.diagonal > 0, curvature.diagonal, 1))
    return intercepts + total / (repeats * float(size))


def _trace(A: Operator, curvature: Curvature, support: Array, hessian: Array) -> float:
    if not len(support):
        return 0.0
    features, tasks = np.divmod(support, A._n_tasks)
    columns, gram = dense_columns(A, features), np.empty(hessian.shape)
    for i, task in enumerate(tasks):
        image = np.zeros((len(columns), A._n_tasks))
        image[:, task] = columns[:, i]
        response = curvature.times(image.reshape(A.out_shape)).reshape(image.shape)
        gram[i] = (columns.T @ response)[np.arange(len(tasks)), tasks]
    scales = np.sqrt(np.abs(gram.diagonal()) + np.abs(hessian.diagonal()))
    scales = np.outer(*[np.where(scales > 0, scales, 1)] * 2)
    return float(
        np.sum(np.linalg.pinv((gram + hessian) / scales, 1e-11, hermitian=True) * gram / scales)
    )
