"""Constraints: penalties that are zero on a set and infinite outside it."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_numbers, read_only
from .._core.checks import as_integer, as_nonnegative
from ._base import Penalty, require_broadcast, with_magnitudes
from ._kernels import water_level


class L1Ball(Penalty):
    """The constraint ``sum(abs(x)) <= radius``.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.L1Ball(3.0).prox([3.0, -2.0, 0.5])
    array([ 2., -1.,  0.])
    """

    def __init__(self, radius: float) -> None:
        self.radius = as_nonnegative(radius, "radius")

    def _value(self, x: Array) -> float:
        rounding = 16 * np.finfo(x.dtype).eps
        return 0.0 if np.abs(x).sum(dtype=float) <= self.radius * (1 + rounding) else np.inf

    def _prox(self, v: Array, step: float) -> Array:
        old = np.abs(v).astype(float)
        new = np.maximum(old - water_level(old.ravel(), self.radius), 0)
        if (total := new.sum()) > self.radius:  # the subtraction above cancels digits
            new *= self.radius / total
        return with_magnitudes(v, old, new)

    def _conjugate(self, correlation: Array) -> float:
        return self.radius * float(np.abs(correlation).max())


class KSparse(Penalty):
    """The constraint that at most `k` entries are not zero. Ties go to the first.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.KSparse(2).prox([3.0, 0.5, -2.0])
    array([ 3.,  0., -2.])
    """

    convex = False
    _jumps = True

    def __init__(self, k: int) -> None:
        self.k = as_integer(k, "k", at_least=0)

    def _value(self, x: Array) -> float:
        return 0.0 if np.count_nonzero(x) <= self.k else np.inf

    def _prox(self, v: Array, step: float) -> Array:
        if not 0 < self.k < v.size:
            return v.copy() if self.k else np.zeros_like(v)
        sizes = np.abs(v).ravel()
        smallest = np.partition(sizes, -self.k)[-self.k]
        kept = sizes > smallest
        kept[np.flatnonzero(sizes == smallest)[: self.k - np.count_nonzero(kept)]] = True
        return np.where(kept.reshape(v.shape), v, 0)


class Box(Penalty):
    """The constraint ``lower <= x <= upper``.

    Parameters
    ----------
    lower, upper : float or array
        Bounds that broadcast to x. They may be infinite; finite ones give a duality gap.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.Box(0, 1).prox([3.0, 0.5, -2.0])
    array([1. , 0.5, 0. ])
    """

    real = True

    def __init__(self, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf) -> None:
        self.lower, self.upper = _as_bound(lower, "lower"), _as_bound(upper, "upper")
        if np.any((self.lower > self.upper) | (self.lower == np.inf) | (self.upper == -np.inf)):
            raise ValueError("lower and upper leave no room: lower must not exceed upper")

    def _check_shape(self, shape: Shape) -> None:
        require_broadcast(self.lower, "lower", shape)
        require_broadcast(self.upper, "upper", shape)

    def _value(self, x: Array) -> float:
        return 0.0 if np.array_equal(self._prox(x, 1.0), x) else np.inf

    def _prox(self, v: Array, step: float) -> Array:
        return np.clip(v, self.lower.astype(v.dtype), self.upper.astype(v.dtype))

    def _conjugate(self, correlation: Array) -> float | None:
        if np.isinf(self.upper - self.lower).any():
            return None
        return float(np.maximum(correlation * self.lower, correlation * self.upper).sum())


def _as_bound(value: ArrayLike, name: str) -> Array:
    bound = as_numbers(value, name)
    if bound.dtype.kind == "c" or np.isnan(bound).any():
        raise ValueError(f"{name} must be real and not NaN")
    return read_only(bound.astype(float))
