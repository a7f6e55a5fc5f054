"""The conformance check of penalties."""

import numpy as np

from .._core.arrays import Array
from .._core.checks import RandomSource, ShapeLike, as_shape
from .._core.vectors import inner, norm, squared_norm
from ..penalties import Penalty
from ._checks import call_untouched, random_array, require, unpickled

_TOLERANCE = 1e-5  # loose enough for a prox that iterates


def check_penalty(
    penalty: Penalty,
    shape: ShapeLike,
    *,
    real: bool = False,
    pickling: bool = True,
    rng: RandomSource = 0,
) -> None:
    """Check that a penalty keeps the promises that solvers rely on.

    At short and long steps its prox must beat nearby and distant points, keep shape and type, and
    leave its argument alone. Its convexity, dual norm, conjugate, stability conditions, tangent
    and terms must agree with its value and prox where it claims them.

    Parameters
    ----------
    penalty : Penalty
        The penalty to check.
    shape : int or tuple of int
        The shape of the arrays to try. Their entries range from about 0.1 to 10.
    real : bool
        The penalty is meant for real input only, so do not try complex arrays.
    pickling : bool
        Whether to check pickling.
    rng : int or numpy.random.Generator
        The source of test arrays.

    Raises
    ------
    AssertionError
        At the first broken promise.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.testing.check_penalty(ss.penalties.SCAD(1.0), 8)
    """
    shape, rng = as_shape(shape), np.random.default_rng(rng)
    penalty._check_shape(shape)
    for dtype in (np.float64,) if real or penalty.real else (np.float64, np.complex128):
        for scale, step in (0.3, 0.1), (1.0, 1.0), (3.0, 0.5), (5.0, 6.0):
            v = scale * random_array(rng, shape, dtype)
            _check_value(penalty, v, scale * random_array(rng, shape, dtype))
            if penalty._has_prox():
                _check_prox(penalty, v, step, rng)
        if penalty._has_prox():
            single = v.astype(np.complex64 if v.dtype.kind == "c" else np.float32)
            found = penalty._prox(single, 1.0).dtype
            require(found == single.dtype, f"the prox turns {single.dtype} into {found}")
    if pickling:
        require(unpickled(penalty)._value(v) == penalty._value(v), "pickling changes the penalty")


def _at_most(left: float, right: float, size: float, message: str) -> None:
    require(left <= right + _TOLERANCE * size, f"{message} ({left:.9g} against {right:.9g})")


def _check_value(penalty: Penalty, x: Array, other: Array) -> None:
    if penalty.real:
        x, other = np.abs(x), np.abs(other)
    value, there = call_untouched(penalty._value, x, "the value"), penalty._value(other)
    if not np.isfinite(size := abs(value) + abs(there)):
        return
    if penalty.convex:
        _at_most(
            2 * penalty._value((x + other) / 2),
            value + there,
            size,
            "the penalty is not convex: set convex = False",
        )
    if (terms := penalty._terms(x.shape)) is not None:
        total = sum(P._value(x if E is None else E._forward(x)) for E, P in terms)
        _at_most(abs(total - value), 0, size, "the terms do not add up to the value")
    if (tangent := penalty._majorant(x)) is not None:
        rise = tangent._value(other) - tangent._value(x)
        _at_most(there - value, rise, size, "the tangent does not lie above the penalty")


def _check_prox(penalty: Penalty, v: Array, step: float, rng: np.random.Generator) -> None:
    x = call_untouched(lambda given: penalty._prox(given, step), v, "the prox")
    require(x.shape == v.shape and x.dtype == v.dtype, "the prox changes the shape or the type")

    def cost(z: Array) -> float:
        return squared_norm(z - v) / 2 + step * penalty._value(z)

    best = cost(x)
    require(np.isfinite(best), "the penalty is not finite at its prox")
    rivals = [0 * v, v, *(penalty._prox(v, step * factor) for factor in (0.5, 0.9, 1.1, 2))]
    for size in 1e-1, 1e-2:
        rivals += [x * (1 + size), x * (1 - size), x + size * (v - x)]
        rivals += [x + size * random_array(rng, v.shape, v.dtype) * mask for mask in (1, x != 0)]
    _at_most(
        best, min(map(cost, rivals)), abs(best), f"the prox at step {step:g} is not a minimiser"
    )
    # The prox's residual is a subgradient, at which the dual quantities are known.
    subgradient, value = (v - x) / step, penalty._value(x)
    dual, conjugate = penalty._dual_norm(subgradient), penalty._conjugate(subgradient)
    if dual is not None and conjugate is None:
        _at_most(dual, 1, 1, "the dual norm is too large")
        _at_most(float(value > _TOLERANCE * best), dual, 1, "the dual norm is too small")
    if conjugate is not None:
        error = abs(value + conjugate - inner(subgradient, x))
        _at_most(error, 0, norm(subgradient) * norm(v), "the conjugate is wrong")
    if (conditions := penalty._conditions(x, -subgradient)) is not None:
        worst = float(conditions.violations.max())
        _at_most(worst, 0, norm(v) / step, "the stability conditions reject the prox")
