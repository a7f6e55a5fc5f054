"""The L1 norm."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, real_dtype
from .._core.jit import kernel
from ._base import Penalty, Reweighting
from ._kernels import ELASTIC
from ._separable import Separable


class L1(Separable):
    """``lam * sum(weights * abs(x))``, for real or complex x.

    Parameters
    ----------
    lam : float
        The strength, in the units of the loss's gradient.
    weights : array, optional
        Non-negative factors that broadcast to x. Zero leaves an entry unpenalised.
    nonnegative : bool
        Also require ``x >= 0``.

    References
    ----------
    Tibshirani, "Regression shrinkage and selection via the lasso", Journal of the Royal Statistical
    Society B 58(1), 1996.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.L1(1.0).prox([3.0, 0.5, -2.0])
    array([ 2.,  0., -1.])
    """

    _code = ELASTIC

    def _rho(self, s: Array, lam: Array) -> Array:
        return lam * s

    def _slope(self, s: Array, lam: Array) -> Array:
        return lam

    def _value(self, x: Array) -> float:
        if self._nonnegative and x.min() < 0:
            return np.inf
        return self.lam * _weighted_sum(self._magnitudes(x), self._weights_for(x))

    def _prox(self, v: Array, step: float) -> Array:
        weights, threshold = self._weights_for(v), real_dtype(v).type(step * self.lam)
        if v.dtype.kind != "c":
            return _shrink(v.ravel(), threshold, weights, self._nonnegative).reshape(v.shape)
        magnitudes = self._magnitudes(v)
        shrunk = _shrink(magnitudes, threshold, weights, True)
        np.divide(shrunk, magnitudes, out=shrunk, where=shrunk > 0)
        return v * shrunk.reshape(v.shape)

    def _conjugate_prox(self, v: Array, step: float) -> Array:
        weights = self._weights_for(v)
        radii = self.lam * (weights.reshape(v.shape) if weights.size else 1.0)
        if v.dtype.kind == "c":
            return v * (radii / np.maximum(np.abs(v), radii + np.finfo(v.dtype).tiny))
        return np.minimum(v if self._nonnegative else np.maximum(v, -radii), radii)

    def _dual_norm(self, correlation: Array) -> float:
        if self.lam == 0:
            return 0.0
        magnitudes = correlation.ravel() if self._nonnegative else np.abs(correlation).ravel()
        if self._weights is not None:
            weights = self._weights_for(correlation)
            magnitudes = np.divide(
                magnitudes, weights, out=np.zeros_like(magnitudes), where=weights > 0
            )
        return max(float(magnitudes.max()), 0.0) / self.lam

    def _reweighted(self, x: Array, rule: Reweighting) -> Penalty:
        return self._with(
            _weights=rule(np.abs(x)) * (1 if self._weights is None else self._weights)
        )

    def _magnitudes(self, x: Array) -> Array:
        """A flat real array with the magnitudes of x, up to sign."""
        return (np.abs(x) if x.dtype.kind == "c" else x).ravel()

    def _weights_for(self, x: Array) -> Array:
        """The weights flat and in the precision of x; empty if there are none."""

        def converted() -> Array:
            given: ArrayLike = [] if self._weights is None else self._flat_weights(x.shape)
            return np.array(given, real_dtype(x))

        return self._cached((x.shape, real_dtype(x)), converted)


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
