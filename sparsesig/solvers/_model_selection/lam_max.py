"""The smallest lam at which a solution is zero, or flat under a transform."""

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array, Shape
from ..._core.vectors import norm
from ...losses import Loss
from ...operators import Custom, Matrix, Operator, Spectrum
from ...operators._internal import OperatorLike
from ...penalties import L1, Penalty
from .._framework.columns import restricted
from .._framework.problem import Problem, Slope
from .._methods import PRIMAL_DUAL, choose, run
from .._pursuits.basis_pursuit import Ball

_LARGEST_DENSE_ANALYSIS = 2000


def lam_max(A: OperatorLike, y: ArrayLike | Loss, penalty: Penalty, *, real: bool = False) -> float:
    """The smallest lam at which everything that `penalty` charges for stays at zero.

    What goes unpenalised is fitted first, and the penalty's own lam is ignored. For a non-convex
    penalty, this is where zero stops being a local minimum. For total variation and other norms of
    a transform it is where the transform vanishes, found to about four digits by `primal_dual`.

    Parameters
    ----------
    A, y, penalty, real
        As for `sparsesig.solve`.

    Returns
    -------
    float

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> ss.solvers.lam_max(np.eye(3), [3.0, 0.5, -4.0], ss.penalties.L1(1))
    4.0
    """
    return largest_lam(Problem(A, y, penalty, real=real))


def largest_lam(problem: Problem, *, rough: bool = False) -> float:
    """`lam_max` of a checked problem. If `rough`, an upper bound may replace a costly value."""
    unit = problem.with_penalty(problem.penalty._with_lam(1.0))
    shape, penalty = problem.A.in_shape, unit.penalty
    if problem.neutral.any():
        raise ValueError("the loss is infinite at zero, so there is no lam_max: give a background")
    if penalty._terms(shape) is not None:
        return _largest_for_analysis(unit, rough)
    zero, free = np.zeros(shape, problem.dtype), penalty._unpenalised(shape)
    first = penalty._conditions(zero, problem.slope_at_zero.of_x)
    if first is not None and np.isinf(first.thresholds).all():
        raise ValueError(f"no lam makes x zero under {problem.penalty}, so it has no lam_max")
    slope = problem.slope_at_zero
    if first is not None and np.isinf(first.thresholds).any():
        slope = _slope_on_free_entries(unit, first.thresholds, free)
    if (conditions := penalty._conditions(zero, slope.of_x)) is not None:
        return float(np.max(conditions.thresholds, where=conditions.thresholds < np.inf, initial=0))
    if (size := penalty._dual_norm(-slope.of_x)) is None or free is not None:
        raise ValueError(f"{problem.penalty} has no dual norm, so it has no lam_max")
    return size


def _slope_on_free_entries(problem: Problem, thresholds: Array, free: Array | None) -> Slope:
    """The slope at the best fit by the groups of weight zero, which may still feel a ridge."""
    mask = np.isinf(thresholds) if free is None else free
    part = Problem(restricted(problem.A, mask), problem.loss, problem.penalty, real=problem.real)
    return problem.slope(problem.A._forward(_accurately(part)))


def _accurately(problem: Problem) -> Array:
    tol = float(np.finfo(problem.precision).eps) ** 0.7
    return run(choose(problem), problem, tol=tol, quiet=True).x


def _largest_for_analysis(problem: Problem, rough: bool) -> float:
    shape = problem.A.in_shape
    terms = problem.penalty._terms(shape)
    assert terms is not None
    (E, inner), *others = terms
    if rough and E is not None:
        others = []
        if inner._unpenalised(E.out_shape) is not None:
            inner = inner._with(_weights=None)
    if E is None or others or inner._unpenalised(E.out_shape) is not None or not inner.convex:
        raise ValueError(
            f"lam_max needs one norm of a transform, with no zero weight, unlike {problem.penalty}"
        )
    spectrum = E._normal_spectrum() or _dense_spectrum(E)
    null = np.asarray(spectrum.values <= 1e-13 * np.max(spectrum.values))

    def project(x: Array) -> Array:
        return spectrum._multiply(x, null)

    part = problem.A @ Custom(project, project, in_shape=shape, out_shape=shape, norm_bound=1)
    fit = project(_accurately(Problem(part, problem.loss, L1(0.0), real=problem.real)))
    gradient = problem.slope(problem.A._forward(fit)).of_x
    gradient = gradient - project(gradient)
    inverse = np.where(null, 0, 1 / np.where(null, 1, spectrum.values))
    potential = spectrum._multiply(gradient, inverse)
    if (bound := inner._dual_norm(-E._forward(potential))) is None:
        raise ValueError(f"{problem.penalty} has no dual norm, so it has no lam_max")
    # With independent rows, as for differences along a line, there is only one multiplier.
    rank = np.count_nonzero(~np.broadcast_to(null, shape))
    if rough or bound == 0 or np.count_nonzero(E._forward(_generic(shape))) <= rank:
        return bound
    # The dual norm of g is one over the least penalty of an x with <g, x> = 1.
    unit = gradient / norm(gradient)
    row = Custom(
        lambda x: [np.vdot(unit, x)],
        lambda c: c[0] * unit,
        in_shape=shape,
        out_shape=1,
        norm_bound=1,
    )
    least = Problem(row, Ball(np.ones(1, problem.dtype), 0.0), problem.penalty)
    return min(bound, norm(gradient) / run(PRIMAL_DUAL, least, tol=1e-4).objective)


def _generic(shape: Shape) -> Array:
    return np.random.default_rng(0).standard_normal(shape)


def _dense_spectrum(E: Operator) -> Spectrum:
    if len(E.in_shape) > 1 or E.in_shape[0] > _LARGEST_DENSE_ANALYSIS:
        raise ValueError(f"lam_max needs the null space of {E}, which is too large to factorise")
    values, vectors = np.linalg.eigh(np.array([E._normal(e) for e in np.eye(E.in_shape[0])]).T)
    return Spectrum(values, Matrix(vectors.conj().T), vectors.dtype.kind != "c")
