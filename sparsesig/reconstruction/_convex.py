"""Priors that are convex penalties: a weight from the noise, and a certificate."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.vectors import norm
from ..losses import LeastSquares
from ..operators import Gradient, Mask
from ..penalties import Penalty
from ..priors import TV, Prior
from ..solvers import Result, basis_pursuit, solve
from ..solvers._internal import inverse_magnitudes
from ._data_term import DataTerm

_logger = logging.getLogger(__name__)

_TOLERANCE = 1e-3  # images do not visibly change below this gap
_REWEIGHTED_BOOST = 1.5  # the weights are all below 1
_REMOTE_BOUND = -1e3  # an unknown of size 1 never meets it


def is_convex(prior: Prior) -> bool:
    return prior._penalty((2,), None, 1.0, False) is not None


def penalty_weight(term: DataTerm, prior: Prior, pilot: Array) -> float:
    """The weight that was best for photographs, over blurs, sampling rates and noise levels.

    It grows with the noise, a little faster than in proportion, and falls with the size of the
    gradients of a `pilot` estimate. It is in the term's units.
    """
    if not term.sigma:
        return 0.0
    channel_axis, noise = term.layout.channel_axis, term.sigma / term.gain
    axes = [axis for axis in range(pilot.ndim) if axis != channel_axis]
    slope = norm(Gradient(pilot.shape, axes=axes)._forward(pilot)) / math.sqrt(pilot.size)
    lam = (0.24 + 0.28 * term.conditioning.coverage) * term.sigma * term.gain
    lam *= math.sqrt(noise / max(slope, 0.01 * noise))
    if isinstance(prior, TV) and channel_axis is not None:  # one norm spans all channels
        lam *= math.sqrt(pilot.shape[channel_axis])
    return lam


def minimise(
    term: DataTerm,
    prior: Prior,
    lam: float,
    reweightings: int,
    pilot: Array,
    callback: Callable[[Result], object] | None,
    progress: bool,
) -> Array:
    """With the term's weights as the `pilot` left them. A `lam` of zero asks for an exact fit."""
    A, y, weights, zero = term.A, term.y, term.weights, np.zeros((), pilot.dtype)
    is_bounded = term.lower is not None and bool(term.lower.max() > _REMOTE_BOUND)
    if is_bounded:  # penalties know only a bound at zero, and ignore a constant
        zero = zero + term.lower
        y = y - A._forward(zero + np.zeros_like(pilot))
    if weights is not None:
        used = weights > (0 if lam else 0.5)
        A, y, weights = Mask(used) @ A, y * used, np.where(used, weights, 1)

    def penalty_for(weight: float) -> Penalty:
        penalty = prior._penalty(A.in_shape, term.layout.channel_axis, weight, is_bounded)
        assert penalty is not None
        return penalty

    observer = callback and (lambda result: callback(replace(result, x=result.x + zero)))
    options: dict[str, Any] = {"tol": _TOLERANCE, "callback": observer, "progress": progress}
    options["real"] = not term.layout.is_complex
    x, penalty = pilot - zero, penalty_for(lam or 1)
    if lam == 0:
        result = basis_pursuit(A, y, penalty=penalty, reweightings=reweightings, x0=x, **options)
    else:
        is_plain = weights is None or np.all(weights == 1)
        loss = LeastSquares(y, weights=None if is_plain else weights)
        result = solve(A, loss, penalty, x0=x, **options)
        for _ in range(reweightings):
            boosted = penalty_for(_REWEIGHTED_BOOST * lam)
            penalty = boosted._reweighted(result.x, inverse_magnitudes) or penalty
            result = solve(A, loss, penalty, x0=result.x, **options)
    _logger.info("%s reached a relative %s of %.1e", prior, result.criterion, result.optimality)
    return result.x + zero
