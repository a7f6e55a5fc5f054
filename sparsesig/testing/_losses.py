"""The conformance check of losses."""

import numpy as np

from .._core.arrays import Array
from .._core.checks import RandomSource
from .._core.vectors import inner, norm
from ..losses import Loss
from ._checks import call_untouched, random_array, require, require_close, unpickled

_TOLERANCE = 1e-5
_STEP = 1e-6


def check_loss(
    loss: Loss, *, at: Array | None = None, pickling: bool = True, rng: RandomSource = 0
) -> None:
    """Check that a loss keeps the promises that solvers rely on.

    It must be convex, its gradient must match its value, and neither may change the argument. Its
    smoothness, Hessian, conjugate and prox must be right where it claims them.

    Parameters
    ----------
    loss : Loss
        The loss to check.
    at : array, optional
        A prediction inside the loss's domain. By default, random ones on the scale of the data.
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
    >>> ss.testing.check_loss(ss.losses.Huber([1.0, -2.0, 0.5], 1.0))
    """
    rng, dtype = np.random.default_rng(rng), np.result_type(loss.y, float)
    scale = float(np.abs(loss.y).mean()) or 1.0
    for _ in range(4):
        z, direction = (scale * random_array(rng, loss.shape, dtype) for _ in range(2))
        if at is not None or not np.isfinite(loss._value(z)):
            z = np.abs(z) + scale / 10 if at is None else np.asarray(at, dtype)
        _check_at(loss, z, direction)
    if pickling:
        require(unpickled(loss)._value(z) == loss._value(z), "pickling changes the loss")


def _check_at(loss: Loss, z: Array, direction: Array) -> None:
    value = call_untouched(loss._value, z, "the value")
    gradient = call_untouched(loss._gradient, z, "the gradient")
    require(gradient.shape == z.shape, f"the gradient has shape {gradient.shape}, not {z.shape}")
    after, before = z + _STEP * direction, z - _STEP * direction
    rate = (loss._value(after) - loss._value(before)) / (2 * _STEP)
    size = norm(gradient) * norm(direction)
    require(
        abs(rate - inner(gradient, direction)) <= _TOLERANCE * size,
        "the gradient does not match the value",
    )
    bend = (loss._gradient(after) - loss._gradient(before)) / (2 * _STEP)
    require(inner(bend, direction) >= -_TOLERANCE * size, "the loss is not convex")
    if loss.smoothness is not None:
        limit = loss.smoothness * norm(direction) * (1 + _TOLERANCE)
        require(norm(bend) <= limit, "the gradient changes faster than smoothness allows")
    if loss._quadratic:
        require_close(
            loss._gradient(z + direction) - gradient, bend, _TOLERANCE, "the loss is not quadratic"
        )
    if (curvature := loss._curvature(z)) is not None and (loss._quadratic or z.dtype.kind != "c"):
        error = norm(curvature.times(direction) - bend)
        require(
            error <= _TOLERANCE * (norm(bend) + norm(gradient)),
            "the Hessian does not match the gradient",
        )
    if (conjugate := loss._conjugate(gradient)) is not None:
        error = abs(value + conjugate - inner(gradient, z))
        require(
            error <= _TOLERANCE * (abs(value) + norm(gradient) * norm(z)), "the conjugate is wrong"
        )
    if (moved := loss._prox(z + 0.7 * gradient, 0.7)) is not None:
        require_close(moved, z, _TOLERANCE, "the prox does not undo a gradient step")
