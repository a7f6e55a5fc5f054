"""A problem as a sum of terms ``g(K x)``, with the metric that the primal-dual method steps in."""

import math
from dataclasses import dataclass

import numpy as np

from ..._core.arrays import Array, in_precision_of
from ..._core.vectors import add_scaled, extrapolate, norm, squared_norm
from ...losses import Loss
from ...operators import Identity, Operator, Spectrum
from ...penalties import Penalty
from ...penalties._internal import Term
from .._framework.linear import norm_of
from .._framework.problem import Point, Problem


@dataclass
class Part:
    """One term. `spectrum` is that of ``K^H K``, or if not `exact`, a bound on it."""

    operator: Operator
    function: Loss | Penalty
    spectrum: Spectrum
    exact: bool
    has_prox: bool = True
    rho: float = 1.0

    def dual_step(self, dual: Array, x: Array, ahead: Array) -> Array:
        """A proximal step on the conjugate; for a loss without a prox, its gradient at x."""
        if isinstance(self.function, Penalty):
            ascended = add_scaled(dual, self.rho, self.operator._forward(ahead))
            return self.function._conjugate_prox(ascended, self.rho)
        if not self.has_prox:
            return self.function._gradient(self.operator._forward(x))
        prediction = self.operator._forward(ahead)
        if self.function._plain:  # Moreau's identity would cancel digits
            residual = self.function._gradient(prediction)
            return extrapolate(residual, dual, -1 / (1 + self.rho))
        target = add_scaled(prediction, 1 / self.rho, dual)
        return self.rho * (target - self.function._prox(target, 1 / self.rho))

    def length(self, x: Array) -> float:
        """The length of x in this term's part of the metric."""
        return norm(self.operator._forward(x)) if self.exact else self.gain * norm(x)

    @property
    def gain(self) -> float:
        return math.sqrt(np.max(self.spectrum.values))


class Splitting:
    """The loss is the first of `parts`, and the penalty's terms follow."""

    def __init__(self, problem: Problem, start: Point) -> None:
        self.problem, shape = problem, problem.A.in_shape
        terms = problem.penalty._terms(shape) or [Term(None, problem.penalty)]
        self._basis, self.identity = Spectrum(0.0), Identity(shape)
        penalties = [self._part(E or self.identity, function) for E, function in terms]
        self.parts = [self._part(problem.A, problem.loss), *penalties]
        self._choose_weights(start)
        self.refresh()

    def adjoint(self, duals: list[Array]) -> Array:
        """``sum(K^H z)``."""
        terms = [part.operator._adjoint(z) for part, z in zip(self.parts, duals, strict=True)]
        total = sum(terms[1:], terms[0])
        return total if self.problem.dtype.kind == "c" else np.ascontiguousarray(total.real)

    def solve(self, target: Array) -> Array:
        """Divide by the metric, leaving alone what no term sees."""
        return self._basis._multiply(target, self._inverse)

    def refresh(self) -> None:
        """Rebuild the metric from the parts' weights."""
        values = np.asarray(sum(part.rho * part.spectrum.values for part in self.parts))
        inverse = np.divide(
            1, values, out=np.zeros_like(values), where=values > 1e-14 * values.max()
        )
        self._inverse = in_precision_of(self.problem.neutral, inverse)

    def _part(self, operator: Operator, function: Loss | Penalty) -> Part:
        problem, spectrum = self.problem, operator._normal_spectrum()
        usable = spectrum is not None and (spectrum.real or problem.dtype.kind == "c")
        if spectrum and usable and (shared := self._basis._plus(spectrum)) is not None:
            self._basis = shared
            return Part(operator, function, spectrum, exact=True)
        bound = problem.operator_norm if operator is problem.A else norm_of(operator, problem.dtype)
        return Part(operator, function, Spectrum(bound**2), exact=False)

    def _choose_weights(self, start: Point) -> None:
        """First guesses in the right units: a multiplier's size over the size of ``K x``."""
        problem, (data, *penalties) = self.problem, self.parts
        x = start.x if start.x.any() else problem.back_projection().x
        data.has_prox = problem.loss._prox(problem.neutral, 1.0) is not None
        data.rho = problem.typical_curvature
        for part in penalties:
            image = part.operator._forward(x)
            cost = part.function._value(np.abs(image) if part.function.real else image)
            part.rho = cost / squared_norm(image) if 0 < cost < math.inf else 0.0
        typical = max(part.rho * part.gain**2 for part in penalties)
        if problem.loss.smoothness == 0 and typical and data.gain:  # a constraint has no scale
            data.rho = 10 * typical / data.gain**2
        for part in penalties:
            part.rho = part.rho or (typical or data.rho * data.gain**2 or 1) / (part.gain**2 or 1)
