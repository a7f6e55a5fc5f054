"""The Hessian of a loss."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._core.arrays import Array, in_precision_of


@dataclass(frozen=True, eq=False)
class Curvature:
    """For each sample, ``diag(diagonal) - outer(coupling, coupling)`` along the last axis.

    If `centred`, an intercept is minimised out, which leaves the Schur complement.
    """

    diagonal: Array
    coupling: Array | None = None
    centred: bool = False

    def times(self, u: Array) -> Array:
        product = self.uncentred_times(u)
        if not self.centred:
            return product
        shift = self.intercept_step(sample_sum(product))
        return product - self.uncentred_times(in_precision_of(u, shift))

    def uncentred_times(self, u: Array) -> Array:
        product = self.diagonal * u
        if self.coupling is not None:
            product -= self.coupling * np.sum(self.coupling * u, axis=-1, keepdims=True)
        return product

    def intercept_step(self, gradient: Array) -> Array:
        """Divide by the Hessian with respect to the intercept."""
        root = self.intercept_root
        return (root @ (root.T @ gradient.ravel())).reshape(gradient.shape)

    @cached_property
    def intercept_root(self) -> Array:
        """R, where ``R @ R.T`` is the pseudo-inverse of the intercept's Hessian."""
        totals = sample_sum(self.diagonal).ravel()
        if self.coupling is None:
            return np.diag(np.divide(1, np.sqrt(totals), out=0 * totals, where=totals > 0))
        values, vectors = np.linalg.eigh(np.diag(totals) - self.coupling.T @ self.coupling)
        kept = values > 1e-12 * totals.max()
        return vectors[:, kept] / np.sqrt(values[kept])


def sample_sum(array: Array) -> Array:
    """The sum over the first axis, in double precision."""
    return np.asarray(array.sum(axis=0, dtype=np.result_type(array, float)))
