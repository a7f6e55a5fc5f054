"""The lasso's solution as lam falls, followed exactly from one change of support to the next."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsv

from ..._core.arrays import Array
from ...operators import Operator
from .._framework.columns import dense_columns
from .span import Span


class Knot(NamedTuple):
    lam: float
    support: Array
    values: Array
    residual: Array
    direction: Array  # how the fit changes as lam falls; at lam = 0, the dual of basis pursuit

    def dense(self, size: int) -> Array:
        x = np.zeros(size)
        x[self.support] = self.values
        return x


class Homotopy:
    """The path of ``0.5 * ||A x - y||**2 + lam * sum(weights * abs(x))`` for real, flat data.

    Between knots ``x = fit - lam * rate`` and ``A^T r = outside + lam * slopes``, where `fit` is
    least squares on the support. Tied events happen one at a time, lowest index first, in steps of
    length zero; that rule cannot cycle. `noise` is the relative rounding error of the data.
    """

    def __init__(
        self,
        A: Operator,
        y: Array,
        weights: Array,
        *,
        nonnegative: bool = False,
        drops: bool = True,
        noise: float = 0.0,
    ) -> None:
        self._A, self.y, self.weights = A, y, weights
        self._nonnegative, self._drops = nonnegative, drops
        self._correlations = self.correlate(y)
        norms = A._column_norms()
        size = np.linalg.norm(y)
        self._floor = max(noise, 1e-13) * size
        if norms is None:
            norms = np.full(len(weights), np.abs(self._correlations * weights).max() / (size or 1))
        self._norms = norms / weights
        self._span, self._support, self._signs = Span(len(y)), np.zeros(0, np.intp), np.zeros(0)
        self._start = math.inf

    def move_to(self, lam: float, support: Array, signs: Array) -> None:
        """Start the path at `lam`, where this support and these signs are optimal."""
        self._start, self._support, self._signs = lam, support, signs
        self._span.reset(self.columns(support))

    def knots(self, max_error: float = 0.0) -> Iterator[Knot]:
        """Every knot down to lam = 0, or to where the residual's norm is `max_error`."""
        lam, slopes = self._start, np.zeros(len(self.weights))
        outside = self._correlations
        if len(self._support):
            *_, residual, direction = self._segment()
            outside = self.correlate(residual + lam * direction)
        blocked = np.zeros(len(slopes), bool)
        while True:
            fit, rate, residual, direction = self._segment()
            if len(self._support):
                correlations = outside + lam * slopes
                slopes = self.correlate(direction)
                outside = correlations - lam * slopes
            events = self._events(outside, slopes, fit, rate, blocked)
            while True:
                index = int(np.argmax(events >= min(lam, events.max()) * (1 - 1e-12)))
                level = min(float(events[index]), lam)
                end = level_of_error(residual, direction, max_error)
                if level <= end or index in self._support or self._enter(index, outside[index]):
                    break
                events[index], blocked[index] = 0, True
            support = self._support[: len(fit)]
            if last := level <= end:
                level = min(end, lam) if len(support) else float(events.max())
            if last or level < lam * (1 - 1e-12):
                values = fit - level * rate
                sizes = values * self._signs[: len(fit)] if self._drops else np.abs(values)
                values[sizes * self._norms[support] <= self._floor] = 0
                weights = self.weights[support]
                yield Knot(
                    level, support, values / weights, residual + level * direction, direction
                )
            if last:
                return
            lam = level
            if index in support:
                self._leave(index)
                blocked[:] = False
                if not len(self._support):
                    outside, slopes = self._correlations, np.zeros_like(slopes)

    def correlate(self, u: Array) -> Array:
        return self._A._adjoint(u.reshape(self._A.out_shape)).ravel() / self.weights

    def magnitudes(self, correlations: Array) -> Array:
        """The sizes of the correlations, in the directions that are allowed."""
        return correlations if self._nonnegative else np.abs(correlations)

    def columns(self, indices: Array) -> Array:
        return dense_columns(self._A, indices) / self.weights[indices]

    def _segment(self) -> tuple[Array, Array, Array, Array]:
        """The fit, its rate of change, the residual and its direction, on this support."""
        basis, triangle = self._span.basis, self._span.triangle
        if not len(basis):
            return np.zeros(0), np.zeros(0), self.y, np.zeros_like(self.y)
        inside, turned = basis @ self.y, dtrsv(triangle, self._signs, trans=1)
        fit, rate = dtrsv(triangle, inside), dtrsv(triangle, turned)
        return fit, rate, self.y - inside @ basis, turned @ basis

    def _events(
        self, outside: Array, slopes: Array, fit: Array, rate: Array, blocked: Array
    ) -> Array:
        """For each column, the lam at which it would enter or leave; zero for never."""
        magnitudes = self.magnitudes(outside)
        closing_rates = 1 - np.sign(outside) * slopes
        enters = (magnitudes > self._floor * self._norms) & (closing_rates > 0) & ~blocked
        events = np.divide(magnitudes, closing_rates, out=np.zeros_like(magnitudes), where=enters)
        leaves = self._drops & (fit * self._signs * self._norms[self._support] < -self._floor)
        leaves &= rate * self._signs < 0
        events[self._support] = np.divide(fit, rate, out=np.zeros_like(fit), where=leaves)
        return events

    def _enter(self, index: int, correlation: float) -> bool:
        if entered := self._span.add(self.columns(np.array([index]))[:, 0]):
            self._support = np.append(self._support, index)
            self._signs = np.append(self._signs, np.sign(correlation))
        return entered

    def _leave(self, index: int) -> None:
        place = int(np.argmax(self._support == index))
        self._span.remove(place)
        self._support, self._signs = np.delete(self._support, place), np.delete(self._signs, place)


def level_of_error(residual: Array, direction: Array, max_error: float) -> float:
    """The lam at which the orthogonal sum ``residual + lam * direction`` is `max_error` long."""
    if max_error == 0 or (slack := max_error**2 - residual @ residual) < 0:
        return 0.0
    return math.sqrt(slack / (direction @ direction)) if direction.any() else math.inf
