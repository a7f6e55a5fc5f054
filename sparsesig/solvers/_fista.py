"""Accelerated proximal gradient."""

import math
from collections.abc import Iterator

import numpy as np

from .._core.vectors import add_scaled, inner_of_differences, norm, squared_norm
from ._certificates import Certifier
from ._driver import Iterate
from ._problem import Point, Problem, Slope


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
        previous, current = current, stepper.step_from(lookahead, slope)
        if not problem.penalty.convex and problem.objective(current) > problem.objective(previous):
            current = stepper.step_from(previous, problem.slope(previous.prediction))
            momentum.restart()
        elif inner_of_differences(lookahead.x, current.x, current.x, previous.x) > 0:
            momentum.restart()
        lookahead = current.extrapolated_from(previous, momentum.advance())
        if not problem.loss._differentiable_at(lookahead.prediction):
            lookahead = current
            momentum.restart()


class Momentum:
    """Nesterov's sequence of extrapolation weights."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._t = 1.0

    def advance(self) -> float:
        previous, self._t = self._t, (1 + math.sqrt(1 + 4 * self._t**2)) / 2
        return (previous - 1) / self._t


class ProximalGradient:
    """Takes steps that are short enough to decrease the objective's quadratic upper bound."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        bound, smoothness = problem.A.norm_bound, problem.loss.smoothness
        self._guaranteed = bool(bound and smoothness)
        self.step = 1 / (smoothness * bound**2) if bound and smoothness else self._first_guess()

    def step_from(self, origin: Point, slope: Slope) -> Point:
        problem = self._problem
        while True:
            descended = add_scaled(origin.x, -self.step, slope.of_x)
            candidate = problem.point(problem.penalty._prox(descended, self.step))
            if self._guaranteed:
                return candidate
            load = self.step * self._curvature(origin, slope, candidate)
            if not load > 1:
                self.step *= 1.1 if 0 < load < 0.5 else 1
                return candidate
            self.step /= min(max(load, 1.5), 10)

    def _curvature(self, origin: Point, slope: Slope, end: Point) -> float:
        """An upper bound on the loss's mean curvature between two points.

        It compares gradients, because a difference of values drowns in rounding near the minimum.
        """
        loss, before, after = self._problem.loss, origin.prediction, end.prediction
        if not loss._differentiable_at(after):
            return math.inf
        rounding = (10 * np.finfo(self._problem.precision).eps) ** 2 * squared_norm(after)
        distance = inner_of_differences(end.x, origin.x, end.x, origin.x)
        if distance == 0 or inner_of_differences(after, before, after, before) <= rounding:
            return 0.0
        rise = inner_of_differences(loss._gradient(after), slope.of_prediction, after, before)
        return (1 if loss.quadratic else 2) * rise / distance

    def _first_guess(self) -> float:
        """The step that suits the direction of the first gradient, whatever the units."""
        problem = self._problem
        direction = problem.slope_at_zero.of_x
        if not direction.any():
            direction = np.random.default_rng(0).standard_normal(direction.shape, problem.precision)
        gain = norm(problem.A._forward(direction / norm(direction)))
        return 1 / (problem.typical_curvature * gain**2) if gain else 1.0
