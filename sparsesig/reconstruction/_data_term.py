"""Pull an estimate toward the data, as cheaply as the operator's structure allows."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, real_dtype
from .._core.vectors import add_scaled, inner, norm, squared_norm
from ..operators import Operator
from ..solvers._internal import conjugate_gradients

Map = Callable[[Array], Array]

_PLAIN_STEPS = 6
_PRECONDITIONED_STEPS = 3
_PRECONDITIONER_FLOOR = 5e-3  # a nearby spectrum is wrong at the borders, most where it is least
_LEAST_DAMPING = 1e-5  # relative to the largest eigenvalue; single precision resolves no less


class Conditioning(NamedTuple):
    """Moments of the eigenvalues of ``A^H A``, each relative to the largest."""

    coverage: float  # their mean: for sampling, the share of the unknown that is measured
    flatness: float  # their self-weighted mean: 1 for sampling, and low for a blur


class DataTerm:
    """The fit of ``A x`` to `y`, for a real or a complex unknown.

    If `counts` is true, y holds photon counts, and squared errors are weighted by their inverse
    means: iterated, that minimises the Poisson loss.
    """

    def __init__(self, A: Operator, y: Array, *, real: bool = False, counts: bool = False) -> None:
        self.A, self.y, self.counts = A, y, counts
        back = A._adjoint(y)
        self.is_complex = back.dtype.kind == "c" and not real
        self.dtype = back.dtype if self.is_complex else real_dtype(back)
        # A spectrum describes the complex problem, and no longer holds once its real part is taken.
        structured = not counts and self.dtype == back.dtype
        self._outer = A._outer_spectrum() if structured else None
        self._normal = A._normal_spectrum() if structured else None
        self._nearby = A._nearby_spectrum() if self.dtype == back.dtype else None
        self._last_solution: Array | None = None

    @cached_property
    def gain(self) -> float:
        """About the largest singular value."""
        if spectrum := self._normal or self._nearby:
            return math.sqrt(np.max(spectrum.values))
        x = self._probe() + 1  # smooth arrays are often the most visible
        for _ in range(10):
            x = self._in_domain(self.A._normal(x / (norm(x) or 1)))
        return math.sqrt(norm(x))

    @cached_property
    def conditioning(self) -> Conditioning:
        probe = self._probe()
        image = self._in_domain(self.A._normal(probe)) / self.gain**2
        seen = inner(probe, image)
        return Conditioning(
            seen / probe.size, min(squared_norm(image) / seen, 1.0) if seen else 0.0
        )

    def first_guess(self) -> Array:
        """The constant that fits best, plus a damped fit of the rest."""
        ones = np.ones(self.A.in_shape, self.dtype)
        response = self.A._forward(ones)
        power = squared_norm(response)
        visible = power > 1e-6 * self.gain**2 * ones.size
        level = np.sum(response.conj() * self.y) / power if visible else 0
        flat = self._in_domain(ones * level).astype(self.dtype)
        return self.step(flat, 0.05)

    def step(self, centre: Array, damping: float) -> Array:
        """Minimise ``||A x - y||^2 + damping * gain^2 * ||x - centre||^2``.

        Without exact structure, a few conjugate-gradient steps go on from the last call's answer.
        """
        shift = max(float(damping), _LEAST_DAMPING) * self.gain**2
        prediction = self.A._forward(centre)
        residual = self.y - prediction
        if spectrum := self._outer or self._normal:
            inverse = partial(spectrum._multiply, factors=1 / (spectrum.values + shift))
            if self._outer:
                return centre + self._adjoint(inverse(residual))
            return centre + inverse(self._adjoint(residual))
        if self._nearby is None:
            return centre + self._solve(
                lambda x: self._in_domain(self.A._normal(x)) + shift * x, self._adjoint(residual)
            )
        # Solving among the measurements leaves what they cannot see, such as the margin beyond a
        # blurred frame, exactly as the prior made it.
        noise = shift * self._relative_variance(prediction) if self.counts else shift
        factors = 1 / (self._nearby.values + max(shift, _PRECONDITIONER_FLOOR * self.gain**2))
        inverse = partial(self._nearby._multiply, factors=np.asarray(factors, np.float32))
        multiplier = self._solve(
            lambda u: self.A._forward(self._adjoint(u)) + noise * u,
            residual * self.measured,
            lambda u: self.measured * inverse(u),
        )
        return centre + self._adjoint(multiplier)

    @cached_property
    def measured(self) -> Array:
        """Where the data depends on the unknown at all."""
        probe = np.random.default_rng(0).standard_normal(self.A.in_shape, np.float32)
        return self.A._forward(probe) != 0

    def _solve(self, matrix: Map, target: Array, preconditioner: Map | None = None) -> Array:
        start = None
        if (last := self._last_solution) is not None:
            image = matrix(last)
            scale = inner(last, target) / (inner(last, image) or 1)
            start, target = scale * last, add_scaled(target, -scale, image)
        steps = _PLAIN_STEPS if preconditioner is None else _PRECONDITIONED_STEPS
        solution = conjugate_gradients(
            matrix, target, tol=1e-2, max_iter=steps, preconditioner=preconditioner
        )
        self._last_solution = solution if start is None else start + solution
        return self._last_solution

    def _relative_variance(self, means: Array) -> Array:
        return np.maximum(means / float(self.y[self.measured].mean()), 0.05)

    def _probe(self) -> Array:
        return np.random.default_rng(0).choice([-1, 1], self.A.in_shape).astype(self.dtype)

    def _adjoint(self, residual: Array) -> Array:
        return self._in_domain(self.A._adjoint(residual))

    def _in_domain(self, x: Array) -> Array:
        return x if self.is_complex else np.ascontiguousarray(x.real)
