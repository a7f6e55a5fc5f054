"""A duality gap from the multipliers of the primal-dual method.

They are a dual point once ``sum(K^H z) = 0`` and each lies in its conjugate's domain. Alternating
projections come close to both; conjugate gradients then meet the first to rounding error, and
scaling all the multipliers down meets the second. That costs tens of iterations, so the best
bound is kept, and a new one is sought only after the run has grown by a fair share.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._core.arrays import Array
from ..._core.vectors import extrapolate, inner, norm
from ...penalties import Penalty
from .._framework.certificates import relative_gap
from .._framework.driver import DUALITY_GAP, STATIONARITY, Certificate, Iterate
from .._framework.linear import conjugate_gradients
from .._framework.problem import Point
from .splitting import Splitting

_MOST_PROJECTION_ROUNDS = 150
_MOST_CORRECTION_STEPS = 300


class SplitCertifier:
    def __init__(self, splitting: Splitting) -> None:
        self._splitting, self._problem = splitting, splitting.problem
        self._eps = float(np.finfo(self._problem.precision).eps)
        self._penalties = [p.function for p in splitting.parts if isinstance(p.function, Penalty)]
        shapes = [part.operator.out_shape for part in splitting.parts[1:]]
        # A multiplier of what goes unpenalised cannot be scaled into place, so it must not move.
        self._pinned = [
            P._unpenalised(shape) for P, shape in zip(self._penalties, shapes, strict=True)
        ]
        zeros = [np.zeros(shape, self._problem.precision) for shape in shapes]
        self._has_gap = self._dual_bound(
            [self._problem.slope_at_zero.of_prediction, *zeros]
        ) is not None and not all(pinned is not None and pinned.all() for pinned in self._pinned)
        self._best_bound, self._next_attempt = -math.inf, 0
        if self._has_gap:  # multipliers of zero always balance
            self._best_bound = (
                self._dual_bound([0 * self._problem.slope_at_zero.of_prediction, *zeros]) or 0.0
            )

    def iterate(self, x: Array, duals: list[Array], count: int) -> Iterate:
        if not self._has_gap:
            return Iterate(x, lambda: self._stationarity(x, duals))
        return Iterate(
            x, lambda: self._gap(x, duals, count), lambda: self._forecast(x, duals, count)
        )

    def _finished(self, x: Array) -> Point:
        """The iterate, moved onto the constraints that are easy to meet."""
        problem = self._problem
        if problem.loss.smoothness == 0 and (gain := self._row_gain):
            prediction = problem.A._forward(x)
            x = x + problem.adjoint(problem.loss._prox(prediction, 1.0) - prediction) / gain
        for _ in range(_MOST_PROJECTION_ROUNDS):  # meeting one may break another
            before = x
            for part, penalty in zip(self._splitting.parts[1:], self._penalties, strict=True):
                if part.operator is self._splitting.identity and penalty._value(x) == math.inf:
                    x = penalty._prox(x, self._eps / part.rho)
            if x is before:
                break
        return problem.point(x)

    @cached_property
    def _row_gain(self) -> float | None:
        """The number c if ``A A^H`` is c times a projection."""
        if (spectrum := self._problem.A._outer_spectrum()) is None:
            return None
        gain = float(np.max(spectrum.values))
        return gain if np.all((spectrum.values == 0) | (spectrum.values == gain)) else None

    def _forecast(self, x: Array, duals: list[Array], count: int) -> float:
        point = self._finished(x)
        objective = self._problem.objective(point)
        gap = objective - self._best_bound
        if count >= self._next_attempt:
            estimate = self._dual_bound(duals, point.x)
            assert estimate is not None
            gap = min(gap, 2 * abs(objective - estimate))
        return self._optimality(point, objective, gap)

    def _gap(self, x: Array, duals: list[Array], count: int) -> Certificate:
        point = self._finished(x)
        if count >= self._next_attempt:
            self._next_attempt = count + 10 + count // 4
            rounds = min(count // 4, _MOST_PROJECTION_ROUNDS)
            if (corrected := self._corrected(point, duals, rounds)) is not None:
                # What rounding leaves of the imbalance counts if x is large.
                bound, priced = self._dual_bound(corrected), self._dual_bound(corrected, point.x)
                assert bound is not None
                assert priced is not None
                self._best_bound = max(self._best_bound, min(bound, priced))
        objective = self._problem.objective(point)
        optimality = self._optimality(point, objective, objective - self._best_bound)
        return Certificate(objective, optimality, DUALITY_GAP, point.x)

    def _optimality(self, point: Point, objective: float, gap: float) -> float:
        problem = self._problem
        return max(relative_gap(problem, gap, objective), problem.loss._violation(point.prediction))

    def _dual_bound(self, duals: list[Array], x: Array | None = None) -> float | None:
        """The dual objective. If the multipliers do not balance, `x` prices the difference."""
        pairs = list(zip(self._penalties, duals[1:], strict=True))
        excesses = [penalty._excess(z) for penalty, z in pairs]
        scale = max([1.0, *(excess for excess in excesses if excess is not None)])
        terms = [self._problem.loss._conjugate(duals[0] / scale)]
        if None in excesses:
            return None
        terms += [penalty._conjugate_within(z / scale) for penalty, z in pairs]
        if x is not None:
            terms.append(-inner(self._splitting.adjoint(duals), x) / scale)
        known = [term for term in terms if term is not None]
        return -sum(known) if len(known) == len(terms) else None

    def _corrected(self, point: Point, duals: list[Array], rounds: int) -> list[Array] | None:
        """Nearby multipliers that balance to rounding error, if they can be found."""
        splitting, responses = self._splitting, self._responses(point)
        previous = duals = self._in_domains(duals)
        for count in range(rounds):
            pairs = zip(duals, previous, strict=True)
            ahead = [extrapolate(z, old, count / (count + 3)) for z, old in pairs]
            shift = splitting.solve(splitting.adjoint(ahead))
            previous, duals = duals, self._in_domains(_minus(ahead, responses(shift)))
        residual = splitting.adjoint(duals)
        rounding = self._eps * sum(
            part.gain * norm(z) for part, z in zip(splitting.parts, duals, strict=True)
        )
        for _ in range(2):  # the second pass removes what the first one's rounding left
            if (size := norm(residual)) <= 10 * rounding:
                return duals
            shift = conjugate_gradients(
                lambda d: splitting.adjoint(responses(d)),
                residual,
                tol=rounding / size,
                max_iter=_MOST_CORRECTION_STEPS,
                preconditioner=splitting.solve,
            )
            duals = _minus(duals, responses(shift))
            residual = splitting.adjoint(duals)
        return duals if norm(residual) <= 100 * rounding else None

    def _in_domains(self, duals: list[Array]) -> list[Array]:
        """A prox of the conjugate with a negligible step projects onto its domain."""
        projected = duals[:1]
        for P, part, pinned, z in zip(
            self._penalties, self._splitting.parts[1:], self._pinned, duals[1:], strict=True
        ):
            z = P._conjugate_prox(z, self._eps * part.rho)
            if pinned is not None:
                z = np.where(pinned & (z.real * P._free_sides(z.shape) >= 0), 0, z)
            projected.append(z)
        return projected

    def _responses(self, point: Point) -> Callable[[Array], list[Array]]:
        """How each multiplier answers a shift of x. Curvature keeps the loss's in its domain."""
        loss, (data, *others) = self._problem.loss, self._splitting.parts
        curvature = None if loss._plain else loss._curvature(point.prediction)
        stiffness = [
            part.rho if pinned is None else (part.rho * ~pinned).astype(self._problem.precision)
            for part, pinned in zip(others, self._pinned, strict=True)
        ]
        scale = data.rho
        if curvature is not None:
            # A response beyond the metric's would make the projections diverge.
            coupled = curvature.coupling is not None
            cap = float(curvature.diagonal.max() if coupled else curvature.diagonal.mean()) or 1.0
            curvature = replace(curvature, diagonal=np.minimum(curvature.diagonal, cap))
            scale /= cap

        def responses(shift: Array) -> list[Array]:
            image = data.operator._forward(shift)
            first = scale * (image if curvature is None else curvature.times(image))
            return [
                first,
                *(c * p.operator._forward(shift) for c, p in zip(stiffness, others, strict=True)),
            ]

        return responses

    def _stationarity(self, x: Array, duals: list[Array]) -> Certificate:
        """How far the multipliers are from balancing, and from being subgradients at x."""
        splitting, problem, point = self._splitting, self._problem, self._finished(x)
        size = norm(splitting.adjoint(duals)) + sum(
            part.gain * norm(part.dual_step(z, x, x) - z)
            for part, z in zip(splitting.parts, duals, strict=True)
        )
        scale = (
            splitting.parts[0].gain * norm(duals[0])
            if problem.loss.smoothness == 0
            else norm(problem.slope_at_zero.of_x)
        )
        optimality = max(
            size / scale if scale else math.inf if size else 0.0,
            problem.loss._violation(point.prediction),
        )
        return Certificate(problem.objective(point), optimality, STATIONARITY, point.x)


def _minus(duals: list[Array], changes: list[Array]) -> list[Array]:
    return [z - change for z, change in zip(duals, changes, strict=True)]
