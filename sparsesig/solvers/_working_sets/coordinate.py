"""Coordinate descent on a working set, with Anderson extrapolation and Newton steps.

The constants affect only the speed, and not what counts as a solution.
"""

from collections.abc import Callable

import numpy as np

from ..._core.arrays import Array
from ...penalties._internal import ELASTIC, CoordinateBlocks
from .._framework.linear import cholesky_solver
from .coordinate_kernels import (
    QuadraticModel,
    State,
    block_curvatures,
    move_along,
    read_where,
    sweep,
)

_EPOCHS_PER_ROUND = 5
_MOST_ROUNDS = 60
_LARGEST_NEWTON_SYSTEM = 2500
_MOST_HELD = 100  # beyond this, a new factorisation costs less than the updates


class CoordinateDescent:
    """Minimises ``gradient @ d + d @ H @ d / 2 + penalty(x + d)`` over a working set.

    `hessian` gives the part of H among some of the entries.
    """

    def __init__(
        self,
        model: QuadraticModel,
        length: int,
        hessian: Callable[[Array], Array] | None,
        blocks: CoordinateBlocks,
        x: Array,
        gradient: Array,
    ) -> None:
        self._model, self._hessian, self._blocks = model, hessian, blocks
        self._gradient, self.x = gradient, x
        self._state = State(
            np.zeros((len(model.diagonal) + 1, length)), np.zeros(model.means.shape[1])
        )
        self._curvatures = np.empty(len(blocks.strengths))
        block_curvatures(model, self._state, blocks.starts, self._curvatures)
        self._scales = np.sqrt(np.repeat(self._curvatures, np.diff(blocks.starts)))

    def run(self, accuracy: float) -> Array:
        """Descend until no block's optimality is violated by more than `accuracy`."""
        blocks, since_newton = self._blocks, 0
        assert blocks.code is not None
        for _ in range(_MOST_ROUNDS):
            history = np.empty((_EPOCHS_PER_ROUND + 1, len(self.x)))
            history[0] = self.x
            worst = sweep(
                self._model,
                self._state,
                self._gradient,
                self._curvatures,
                blocks.starts,
                blocks.strengths,
                blocks.code,
                blocks.parameters,
                history,
                accuracy,
            )
            self.x = history[-1]
            if not worst > accuracy:
                break
            since_newton += _EPOCHS_PER_ROUND
            # A factorisation costs many epochs, and pays only once the support has settled.
            support = np.count_nonzero(self.x)
            unsettled = np.count_nonzero(np.sign(history[0]) != np.sign(self.x))
            waited = since_newton >= _EPOCHS_PER_ROUND + support / 64 + unsettled
            if blocks.code == ELASTIC and self._hessian is not None and waited:
                since_newton = 0
                self._newton()
            else:
                self._extrapolate(history)
        return self.x

    def _extrapolate(self, history: Array) -> None:
        changes = (history[1:] - history[:-1]) * self._scales
        gram = changes @ changes.T
        if not (size := np.trace(gram)) > 0:
            return
        weights = np.linalg.solve(gram / size + 1e-13 * np.eye(len(gram)), np.ones(len(gram)))
        self._try(self._same_signs(weights / weights.sum() @ history[1:]))

    def _newton(self) -> None:
        """Solve exactly with the signs fixed."""
        on = np.flatnonzero(self.x)
        if self._hessian is None or not 0 < len(on) <= _LARGEST_NEWTON_SYSTEM:
            return
        mu, x, strengths = self._blocks.parameters[0], self.x[on], self._blocks.strengths[on]
        slope = self._slopes(self._state, self.x)[on] + strengths * np.sign(x) + mu * x
        hessian = self._hessian(on)
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-11) + mu)
        if (divide := cholesky_solver(hessian)) is None:
            return
        target = np.zeros_like(self.x)
        target[on] = x - divide(slope)
        if not self._try(self._same_signs(target)):
            kinked = (strengths > 0) | bool(self._blocks.parameters[2])
            target[on] = _descent_within_signs(x, target[on], kinked, divide)
            self._try(target)

    def _same_signs(self, target: Array) -> Array:
        """Stop single entries at zero rather than let them pass the penalty's kink."""
        if len(self._curvatures) < len(self.x):
            return target * (self.x != 0)
        smooth = (self._blocks.strengths == 0) & (not self._blocks.parameters[2])
        return np.where((target * self.x > 0) | smooth, target, 0.0)

    def _try(self, target: Array) -> bool:
        """Move to `target` if that is better."""
        direction = target - self.x
        state = State(self._state.rows.copy(), self._state.means.copy())
        move_along(self._model, state, direction)
        middle = State(*((old + new) / 2 for old, new in zip(self._state, state, strict=True)))
        before = self._blocks.value(self.x)
        change = self._slopes(middle, direction) @ direction + self._blocks.value(target) - before
        if better := bool(change <= 2e-16 * before):
            self.x, self._state = target, state
        return better

    def _slopes(self, state: State, wanted: Array) -> Array:
        changes = np.empty_like(self.x)
        read_where(self._model, state, wanted, changes)
        return self._gradient + changes


def _descent_within_signs(
    x: Array, minimiser: Array, kinked: Array, divide: Callable[[Array], Array]
) -> Array:
    """Go toward a quadratic's minimiser, holding at zero each `kinked` entry that gets there.

    `divide` applies the inverse Hessian, of which holding an entry is an update of rank one.
    """
    updates, free = np.empty((min(len(x), _MOST_HELD), len(x))), np.ones(len(x), bool)
    for count in range(len(updates)):
        crossing = np.flatnonzero(kinked & (minimiser * x < 0))
        if not len(crossing):
            return minimiser
        reaches = x[crossing] / (x[crossing] - minimiser[crossing])
        first = crossing[reaches.argmin()]
        x = x + reaches.min() * (minimiser - x)
        response = divide(np.eye(1, len(x), first)[0]) - updates[:count, first] @ updates[:count]
        x[first], free[first] = 0, False
        if not response[first] > 0:
            break
        updates[count] = response / np.sqrt(response[first])
        minimiser = free * (minimiser - minimiser[first] / response[first] * response)
    return x
