"""The L1 norm."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array, read_only, real_dtype
from .._core.checks import as_nonnegative
from .._core.jit import kernel
from ._base import Penalty


class L1(Penalty):
    """``lam * sum(weights * abs(x))``, for real or complex x.

    Parameters
    ----------
    lam : float
        The strength, in the units of the loss's gradient.
    weights : array, optional
        Non-negative factors that broadcast to x. Zero leaves an entry unpenalised.
    nonnegative : bool
        Also require ``x >= 0``.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.L1(1.0).prox([3.0, 0.5, -2.0])
    array([ 2.,  0., -1.])
    """

    def __init__(
        self, lam: float, *, weights: ArrayLike | None = None, nonnegative: bool = False
    ) -> None:
        self.lam = as_nonnegative(lam, "lam")
        self.weights = (
            None if weights is None else read_only(as_array(weights, "weights", real=True))
        )
        if self.weights is not None and self.weights.min() < 0:
            raise ValueError(f"weights must not be negative, but one is {self.weights.min():g}")
        self.nonnegative = self.real = bool(nonnegative)
        self._flat_weights: dict[object, Array] = {}

    def _check_shape(self, shape: Shape) -> None:
        if self.weights is not None:
            try:
                np.broadcast_to(self.weights, shape)
            except ValueError:
                raise ValueError(
                    f"weights has shape {self.weights.shape}, which does not fit x of shape {shape}"
                ) from None

    def _value(self, x: Array) -> float:
        if self.nonnegative and x.min() < 0:
            return np.inf
        return self.lam * _weighted_sum(self._magnitudes(x), self._weights_for(x))

    def _prox(self, v: Array, step: float) -> Array:
        weights, threshold = self._weights_for(v), real_dtype(v).type(step * self.lam)
        if v.dtype.kind != "c":
            return _shrink(v.ravel(), threshold, weights, self.nonnegative).reshape(v.shape)
        magnitudes = self._magnitudes(v)
        shrunk = _shrink(magnitudes, threshold, weights, True)
        np.divide(shrunk, magnitudes, out=shrunk, where=shrunk > 0)
        return v * shrunk.reshape(v.shape)

    def _dual_norm(self, correlation: Array) -> float:
        if self.lam == 0:
            return 0.0
        pull = correlation.ravel() if self.nonnegative else np.abs(correlation).ravel()
        if self.weights is not None:
            weights = self._weights_for(correlation)
            pull = np.divide(pull, weights, out=np.zeros_like(pull), where=weights > 0)
        return max(float(pull.max()), 0.0) / self.lam

    def _unpenalised(self, shape: Shape) -> Array | None:
        free = np.asarray(self.lam * (1.0 if self.weights is None else self.weights) == 0)
        return np.broadcast_to(free, shape) if free.any() else None

    def _magnitudes(self, x: Array) -> Array:
        """A flat real array with the magnitudes of x, up to sign."""
        return (np.abs(x) if x.dtype.kind == "c" else x).ravel()

    def _weights_for(self, x: Array) -> Array:
        """The weights flat and in the precision of x; empty if there are none."""
        key = (x.shape, real_dtype(x))
        if key not in self._flat_weights:
            given: ArrayLike = (
                [] if self.weights is None else np.broadcast_to(self.weights, x.shape)
            )
            self._flat_weights[key] = np.array(given, real_dtype(x)).ravel()
        return self._flat_weights[key]

    def __repr__(self) -> str:
        return f"<L1: lam={self.lam:g}>"


@kernel
def _weighted_sum(x: Array, weights: Array) -> float:
    total = 0.0
    for i in range(x.size):
        total += abs(x[i]) * weights[i] if weights.size else abs(x[i])
    return total


@kernel
def _shrink(v: Array, threshold: float, weights: Array, nonnegative: bool) -> Array:
    result = np.empty_like(v)
    zero = v.dtype.type(0)
    for i in range(v.size):
        cut = threshold * weights[i] if weights.size else threshold
        above = max(v[i] - cut, zero)
        result[i] = above if nonnegative else above + min(v[i] + cut, zero)
    return result
