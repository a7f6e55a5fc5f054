"""A preconditioned primal-dual method for sums of terms ``g(K x)``, which tunes its own steps.

Each term has a weight rho, and the primal step inverts ``M = sum(rho K^H K)`` in the one basis that
diagonalises most of it. With every term in that basis this is ADMM. A term outside it enters M by
its norm, as in Chambolle and Pock's method.

The constants affect only the speed, and not what counts as a solution.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from ..._core.arrays import Array
from ..._core.vectors import add_scaled, extrapolate, inner, norm, squared_norm
from .._framework.driver import Iterate
from .._framework.problem import Point, Problem
from .split_gap import SplitCertifier
from .splitting import Splitting

_BESIDE_OFFSET = 1e-3  # of the loss at zero
_RELAXATION = 1.8
_RELAXATION_WITH_GRADIENTS = 1.45
_LAST_BALANCING = 5000  # the steps are fixed from then on, so the usual convergence proof holds


def primal_dual_obstacle(problem: Problem) -> str | None:
    """Why the problem does not suit this solver, if it does not."""
    if not problem.penalty.convex:
        return f"{problem.penalty} is not convex"
    if not problem.loss.smoothness and problem.loss._prox(problem.neutral, 1.0) is None:
        return f"{problem.loss} has neither a prox nor a smoothness"
    return None


def primal_dual_iterates(problem: Problem, start: Point) -> Iterator[Iterate]:
    start = _without_offset(problem, start)
    splitting = Splitting(problem, start)
    certifier, parts = SplitCertifier(splitting), splitting.parts
    relaxation = _RELAXATION if parts[0].has_prox else _RELAXATION_WITH_GRADIENTS
    x = start.x
    duals = [part.dual_step(np.zeros_like(part.operator._forward(x)), x, x) for part in parts]
    yield certifier.iterate(x, duals, 0)
    anchor, anchor_duals, next_balancing = x, duals, 5
    for count in itertools.count(1):
        step = splitting.solve(splitting.adjoint(duals))
        stepped, ahead = x - step, add_scaled(x, -2, step)
        new_duals = [
            part.dual_step(z, stepped, ahead) for part, z in zip(parts, duals, strict=True)
        ]
        yield certifier.iterate(stepped, new_duals, count)
        x = add_scaled(x, -relaxation, step)
        duals = [
            extrapolate(new, old, relaxation - 1) for new, old in zip(new_duals, duals, strict=True)
        ]
        if count == next_balancing and count < _LAST_BALANCING:
            _balance(
                splitting,
                stepped - anchor,
                [new - old for new, old in zip(new_duals, anchor_duals, strict=True)],
                stepped,
            )
            anchor, anchor_duals, next_balancing = stepped, new_duals, count + max(5, count // 5)


def _without_offset(problem: Problem, start: Point) -> Point:
    """A flat start, if the data is nearly all offset. The way there would mislead the balancing."""
    if start.x.any() or not problem.loss._plain:
        return start
    flat = problem.point(np.ones_like(start.x))
    level = -inner(problem.slope_at_zero.of_x, flat.x) / (squared_norm(flat.prediction) or 1)
    flat = Point(level * flat.x, level * flat.prediction)
    return flat if problem.objective(flat) < _BESIDE_OFFSET * problem.loss_at_zero else start


def _balance(splitting: Splitting, moved: Array, dual_moves: list[Array], x: Array) -> None:
    """Move each rho toward the value at which its primal and dual parts travel equally far."""
    if norm(moved) <= 10 * np.finfo(x.dtype).eps * norm(x):
        return
    for part, dual_move in zip(splitting.parts, dual_moves, strict=True):
        if part.has_prox and (distance := part.length(moved)) > 0:
            wanted = norm(dual_move) / distance
            part.rho *= math.sqrt(min(max(wanted / part.rho, 0.1), 10))
    splitting.refresh()
