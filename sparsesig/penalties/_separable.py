"""What all penalties of the form ``sum(rho(abs(x)))`` share."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape
from .._core.checks import as_nonnegative, is_on
from . import _kernels
from ._base import (
    Conditions,
    CoordinateBlocks,
    Penalty,
    as_weights,
    require_broadcast,
    with_magnitudes,
)


class Separable(Penalty):
    """Subclasses give rho and its derivatives at magnitudes `s`; `lam` includes the weights."""

    _code: int

    def __init__(
        self, lam: float, *, weights: ArrayLike | None = None, nonnegative: bool = False
    ) -> None:
        self.lam = as_nonnegative(lam, "lam")
        self._weights = as_weights(weights)
        self._nonnegative = self.real = is_on(nonnegative, "nonnegative")

    @abstractmethod
    def _rho(self, s: Array, lam: Array) -> Array: ...

    @abstractmethod
    def _slope(self, s: Array, lam: Array) -> Array: ...

    def _bend(self, s: Array, lam: Array) -> Array:
        return np.zeros_like(s)

    def _slope_at_zero(self) -> float:
        """``rho'(0+)`` for each unit of lam."""
        return 1.0

    def _shape_parameters(self) -> tuple[float, float]:
        return 0.0, 0.0

    def _check_shape(self, shape: Shape) -> None:
        require_broadcast(self._weights, "weights", shape)

    def _value(self, x: Array) -> float:
        return self._total(x.ravel(), self._strengths(x.shape))

    def _prox(self, v: Array, step: float) -> Array:
        return self._entry_prox(v, np.array([step], float))

    def _entry_prox(self, v: Array, steps: Array) -> Array:
        old = self._allowed_sizes(v)
        new = np.array(old, float).ravel()
        strengths = self._strengths(v.shape)
        _kernels.shrink_all(self._code, new, steps.ravel(), strengths, self._parameters())
        return with_magnitudes(v, old, new.reshape(v.shape))

    def _unpenalised(self, shape: Shape) -> Array | None:
        if self._weights is None:
            return np.broadcast_to(True, shape) if self.lam == 0 else None
        free = self._strengths(shape).reshape(shape) == 0
        return free if free.any() else None

    def _conditions(self, x: Array, gradient: Array) -> Conditions:
        correlations, strengths = self._allowed_sizes(-gradient).ravel(), self._strengths(x.shape)
        with np.errstate(invalid="ignore", divide="ignore"):
            entry = self._slope_at_zero()
            weights = 1.0 if self._weights is None else self._flat_weights(x.shape)
            thresholds = np.where(weights * entry > 0, correlations / (weights * entry), np.inf)
            barrier = strengths if entry == 1 else np.where(strengths > 0, strengths * entry, 0)
        violations, active = np.maximum(correlations - barrier, 0), x != 0
        on = np.flatnonzero(active)
        values = x.ravel()[on]
        slopes = self._slope(np.abs(values), strengths[on])
        violations[on] = np.abs(gradient.ravel()[on] + slopes * np.sign(values))
        if self._nonnegative:
            violations[on[values < 0]] = np.inf
        return Conditions(thresholds.reshape(x.shape), violations.reshape(x.shape), active)

    def _blocks(self, groups: Array, shape: Shape) -> CoordinateBlocks:
        strengths = self._strengths(shape)[groups]
        starts = np.arange(len(groups) + 1)
        return CoordinateBlocks(
            groups,
            starts,
            strengths,
            self._code,
            self._parameters(),
            lambda values: self._total(values, strengths),
        )

    def _shortlist(self, x: Array, gradient: Array, share: float) -> Array:
        barrier: float | Array = share * self._slope_at_zero() * self.lam
        if self._weights is not None:
            barrier = barrier * self._flat_weights(x.shape).reshape(x.shape)
        listed = gradient < -barrier if self._nonnegative else np.abs(gradient) > barrier
        return np.logical_or(listed, x != 0, out=listed)

    def _restricted(self, entries: Array, shape: Shape) -> Penalty:
        weights = None if self._weights is None else self._flat_weights(shape)[entries]
        return self._with(_weights=weights)

    def _hessian(self, x: Array) -> tuple[Array, Array]:
        on = np.flatnonzero(x)
        return on, np.diag(self._bend(np.abs(x.ravel()[on]), self._strengths(x.shape)[on]))

    def _total(self, values: Array, strengths: Array) -> float:
        if self._nonnegative and np.any(values < 0):
            return np.inf
        on = values != 0  # zeros cost nothing, even at an infinite weight
        return float(self._rho(np.abs(values[on]).astype(float), strengths[on]).sum())

    def _allowed_sizes(self, v: Array) -> Array:
        """The magnitudes, in the directions that are allowed."""
        return np.maximum(v, 0) if self._nonnegative else np.abs(v)

    def _parameters(self) -> Array:
        return np.array([*self._shape_parameters(), self._nonnegative], float)

    def _flat_weights(self, shape: Shape) -> Array:
        given = 1.0 if self._weights is None else self._weights
        return self._cached(shape, lambda: np.array(np.broadcast_to(given, shape), float).ravel())

    def _strengths(self, shape: Shape) -> Array:
        """``lam * weights``, flat. An infinite weight holds its entry at zero whatever lam is."""

        def product() -> Array:
            weights = self._flat_weights(shape)
            return self.lam * weights if self.lam else np.where(weights < np.inf, 0, np.inf)

        return self._cached(("strengths", shape), product)
