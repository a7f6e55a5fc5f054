"""Accelerated proximal gradient."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array
from ..._core.jit import kernel
from ..._core.vectors import _alike, add_scaled, inner_of_differences, norm, squared_norm
from .._framework.certificates import Certifier
from .._framework.driver import Iterate
from .._framework.problem import Point, Problem, Slope

_MOST_OVERSTEPS = 200


def fista_obstacle(problem: Problem) -> str | None:
    """Why the problem does not suit this solver, if it does not."""
    return None if problem.penalty._has_prox() else f"{problem.penalty} has no closed prox"


def fista_iterates(problem: Problem, start: Point) -> Iterator[Iterate]:
    """Accelerated proximal gradient, restarted whenever momentum points uphill."""
    certifier, stepper, momentum = Certifier(problem), ProximalGradient(problem), Momentum()
    current = lookahead = start
    while True:
        slope = problem.slope(lookahead.prediction)
        yield certifier.iterate(current, slope, stepper.step)
        previous = current
        current, lookahead, uphill = stepper.move(lookahead, slope, previous, momentum.advance())
        if not problem.penalty.convex and problem.objective(current) > problem.objective(previous):
            slope = problem.slope(previous.prediction)
            current, uphill = stepper.move(previous, slope, previous, 0.0).end, True
        if uphill or not problem.loss._differentiable_at(lookahead.prediction):
            lookahead = current
            momentum.restart()


class Move(NamedTuple):
    end: Point
    lookahead: Point
    uphill: bool  # whether the gradient step turned against the momentum


class Momentum:
    """Nesterov's sequence of extrapolation weights."""

    def __init__(self) -> None:
        self._t = 1.0

    def restart(self) -> None:
        """Go on as if the last weight had been the first, which is zero."""
        self._t = (1 + math.sqrt(5)) / 2

    def advance(self) -> float:
        previous, self._t = self._t, (1 + math.sqrt(1 + 4 * self._t**2)) / 2
        return (previous - 1) / self._t


class ProximalGradient:
    """Fits the step to the curvature that it meets, which is often far below the worst case.

    The load of a step is its length times that curvature. Up to 1, it decreases the objective's
    quadratic upper bound. Up to 2 it still descends under a convex penalty, so such a step is kept
    rather than paid for again; but only so often, after which this is plain backtracking.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        bound, smoothness = problem.A.norm_bound, problem.loss.smoothness
        self._safe = 1 / (smoothness * bound**2) if bound and smoothness else 0.0
        self._oversteps_left = _MOST_OVERSTEPS if problem.penalty.convex else 0
        # Without convexity, the length of the step decides which point is reached.
        self._fixed = bool(self._safe) and not problem.penalty.convex
        self.step = self._safe or self._first_guess()

    def move(self, origin: Point, slope: Slope, previous: Point, weight: float) -> Move:
        """Step from `origin`, and look ahead by `weight` times the way from `previous`."""
        problem = self._problem
        while True:
            descended = add_scaled(origin.x, -self.step, slope.of_x)
            end = problem.point(problem.penalty._prox(descended, self.step))
            x, distance, turn = _ahead(end.x, origin.x, previous.x, weight)
            z, rise, _ = _ahead(end.prediction, origin.prediction, previous.prediction, weight)
            if not (self._fixed or problem.loss._plain):
                rise = self._rise(origin.prediction, slope, end.prediction)
            if self._fixed or self._accepts(self.step * rise / (distance or math.inf), origin, end):
                return Move(end, Point(x, z), turn > 0)

    def _accepts(self, load: float, origin: Point, end: Point) -> bool:
        """Whether to keep the step just tried. It also sets the size of the next."""
        if not load > 1:
            self.step *= 1.2 if 0 < load < 0.7 else 1
            return True
        if self.step == self._safe or (load < math.inf and _within_rounding(origin, end)):
            return True
        self.step = max(self.step / min(max(load, 1.5), 10), self._safe)
        self._oversteps_left -= 1
        return load <= 2 and self._oversteps_left >= 0

    def _rise(self, before: Array, slope: Slope, after: Array) -> float:
        """A bound on twice the loss's excess over its tangent, between two predictions.

        It compares gradients, because a difference of values drowns in rounding near the minimum.
        """
        loss = self._problem.loss
        if not loss._differentiable_at(after):
            return math.inf
        rise = inner_of_differences(loss._gradient(after), slope.of_prediction, after, before)
        return rise if loss._quadratic else 2 * rise

    def _first_guess(self) -> float:
        """The step that suits the direction of the first gradient, whatever the units."""
        problem = self._problem
        direction = problem.slope_at_zero.of_x
        if not direction.any():
            direction = np.random.default_rng(0).standard_normal(direction.shape, problem.precision)
        gain = norm(problem.A._forward(direction / norm(direction)))
        return 1 / (problem.typical_curvature * gain**2) if gain else 1.0


def _within_rounding(origin: Point, end: Point) -> bool:
    """Whether the two predictions are too close to measure a curvature by."""
    before, after = origin.prediction, end.prediction
    noise = float(10 * np.finfo(after.dtype).eps) ** 2 * squared_norm(after)
    return inner_of_differences(after, before, after, before) <= noise < math.inf


def _ahead(end: Array, origin: Array, previous: Array, weight: float) -> tuple[Array, float, float]:
    """In one pass: ``end + weight * (end - previous)``, the step's squared length, and its turn."""
    out = np.empty(end.shape, np.result_type(end, origin, previous))
    first, second, third, flat = _alike(end, origin, previous, out)
    return out, *_extrapolate(first, second, third, flat, flat.dtype.type(weight))


@kernel
def _extrapolate(
    end: Array, origin: Array, previous: Array, out: Array, weight: float
) -> tuple[float, float]:
    squares = turn = 0.0
    for i in range(out.size):
        step, motion = float(np.float64(end[i] - origin[i])), end[i] - previous[i]
        out[i] = end[i] + weight * motion
        squares += step * step
        turn -= step * motion
    return squares, turn
