"""The step toward the data, as cheaply as the operator's structure allows.

The constants are judgements, tried on the scenes of ``examples/benchmarks/engine_tuning.py``.
"""

import copy
import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from .._core.arrays import Array, Shape, in_precision_of, real_dtype
from .._core.vectors import add_scaled, inner, norm
from ..operators import Operator, Spectrum
from ..operators._internal import spectral_product
from ..solvers._internal import conjugate_gradients

Map = Callable[[Array], Array]

_PLAIN_STEPS = 6
_PRECONDITIONED_STEPS = 15  # at most; a plain blur takes two or three
_PRECONDITIONER_FLOOR = 5e-3  # the borders make the smallest eigenvalues of a spectrum inexact
_LEAST_DAMPING = 1e-5  # relative to the largest eigenvalue; single precision resolves no less


class DataStep:
    """Damped least squares with one operator, for a real or a complex unknown of `dtype`."""

    def __init__(self, A: Operator, dtype: np.dtype, keeps_real: bool, measured: Array) -> None:
        self.A, self.dtype = A, dtype
        # A spectrum describes the complex problem, and no longer holds once its real part is taken.
        self._outer = None if keeps_real else A._outer_spectrum()
        self._normal = None if keeps_real else A._normal_spectrum()
        self._nearby = None if keeps_real else A._nearby_spectrum()
        self._last: Array | None = None
        self._measured, self._factors = measured, (math.nan, np.ones(()))

    @cached_property
    def gain(self) -> float:
        """About the largest singular value."""
        if spectrum := self._normal or self._outer:
            return math.sqrt(np.max(spectrum.values))
        x = self.probe() + 1.01  # smooth arrays are often the most visible
        x, size = x / norm(x), 0.0
        for _ in range(10):
            x = self.normal(None)(x / (size or 1))
            size, last = norm(x), size
            if math.isclose(size, last, rel_tol=3e-3):
                break
        return math.sqrt(size)

    @property
    def has_orthogonal_rows(self) -> bool:
        return bool(self._outer and self._outer.basis is None)

    def __call__(
        self, residual: Array, weights: Array | None, damping: float, slack: float
    ) -> Array:
        """The x that minimises ``sum(weights * |A x - residual|^2) + damping * gain^2 * |x|^2``.

        Without exact structure, a few conjugate-gradient steps go on from the last call's answer.
        With a preconditioner, they end once one moves x by less than `slack` in each entry.
        """
        shift = max(float(damping), _LEAST_DAMPING) * self.gain**2
        if self._outer and self.has_orthogonal_rows:
            known = 1 if weights is None else weights
            powers = in_precision_of(residual, self._outer.values)
            return self.adjoint(residual * (known / (known * powers + shift)))
        if weights is None and self._outer:
            return self.adjoint(_divided(self._outer, shift, residual))
        if weights is None and self._normal:
            return _divided(self._normal, shift, self.adjoint(residual))
        if self._nearby:
            return self.adjoint(self._multiplier(self._nearby, residual, weights, shift, slack))
        target = self.adjoint(residual if weights is None else weights * residual)
        normal = self.normal(weights)
        return self._solve(lambda x: add_scaled(normal(x), shift, x), target)

    def restarted(self) -> "DataStep":
        """A copy that has forgotten its last answer."""
        fresh = copy.copy(self)
        fresh._last = None
        return fresh

    def adjoint(self, residual: Array) -> Array:
        return self._in_domain(self.A._adjoint(residual))

    def normal(self, weights: Array | None) -> Map:
        """The product with ``A^H diag(weights) A``. An operator's own is often much quicker."""
        if weights is None or np.all(weights == self._measured):
            return lambda x: self._in_domain(self.A._normal(x))
        return lambda x: self.adjoint(weights * self.A._forward(x))

    def probe(self, shape: Shape | None = None) -> Array:
        signs = np.random.default_rng(0).integers(0, 2, shape or self.A.in_shape, np.int8)
        return (2 * signs - 1).astype(self.dtype)

    def _multiplier(
        self, nearby: Spectrum, residual: Array, weights: Array | None, shift: float, slack: float
    ) -> Array:
        """Solve among the measurements.

        That leaves what they cannot see, such as the margin beyond a blurred frame, exactly as the
        prior made it.
        """
        floor = max(shift, _PRECONDITIONER_FLOOR * self.gain**2)
        if self._factors[0] != floor:
            self._factors = floor, 1 / np.add(nearby.values, floor, dtype=real_dtype(residual))
        factors = self._factors[1]
        inverse = partial(spectral_product, nearby, factors)
        if weights is None:
            return self._solve(
                lambda u: add_scaled(self._outer_product(u), shift, u),
                residual,
                inverse,
                slack,
            )
        known = weights > 0
        noise = np.divide(shift, weights, out=np.zeros_like(weights), where=known)
        # Scale the preconditioner down where a measurement is noisier than it assumes.
        typical = 1 / float(factors.mean())
        trust = known * np.sqrt(typical / (typical + np.maximum(noise - floor, 0)))
        if self._last is not None:
            self._last = self._last * known
        return self._solve(
            lambda u: known * self._outer_product(u) + noise * u,
            known * residual,
            lambda u: trust * inverse(trust * u),
            slack,
        )

    def _outer_product(self, u: Array) -> Array:
        if self._outer:
            return spectral_product(self._outer, self._outer.values, u)
        return self.A._forward(self.adjoint(u))

    def _solve(
        self, matrix: Map, target: Array, preconditioner: Map | None = None, slack: float = 0.0
    ) -> Array:
        start = None
        if (last := self._last) is not None:
            image = matrix(last)
            scale = inner(last, target) / (inner(last, image) or 1)
            start, target = scale * last, add_scaled(target, -scale, image)
        steps = _PLAIN_STEPS if preconditioner is None else _PRECONDITIONED_STEPS
        solution = conjugate_gradients(
            matrix,
            target,
            tol=1e-2,
            max_iter=steps,
            preconditioner=preconditioner,
            least_descent=slack**2 * math.prod(self.A.in_shape),
        )
        self._last = solution if start is None else start + solution
        return self._last

    def _in_domain(self, x: Array) -> Array:
        return x if self.dtype.kind == "c" else np.ascontiguousarray(x.real)


def _divided(spectrum: Spectrum, shift: float, x: Array) -> Array:
    return spectral_product(spectrum, 1 / (spectrum.values + shift), x)
