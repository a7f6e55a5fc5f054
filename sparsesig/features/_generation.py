"""An active set over a continuum: draw candidates, admit the unstable, refit, drop the inactive."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array
from ..losses import Loss
from ..operators import Matrix
from ..penalties import L1, MixedNorm
from ..solvers._internal import Problem, choose, run
from ._families import Family, Parameters

_MOST_ADMITTED = 10  # or half as many as are active
_MOST_ALIKE = 0.95  # the correlation allowed between newcomers
_TOL, _MOST_ITERATIONS = 1e-3, 6  # the iterations are few only while the set still changes


class FeatureBank(NamedTuple):
    """Features, each centred and scaled to unit variance over the samples."""

    parameters: Parameters
    rows: Array  # one for each feature
    spreads: Array  # the scales that were taken out

    def take(self, indices: Array) -> FeatureBank:
        chosen = {name: values[indices] for name, values in self.parameters.items()}
        return FeatureBank(chosen, self.rows[indices], self.spreads[indices])

    def joined(self, other: FeatureBank) -> FeatureBank:
        both = {
            name: np.concatenate([values, other.parameters[name]])
            for name, values in self.parameters.items()
        }
        rows = np.concatenate([self.rows, other.rows])
        return FeatureBank(both, rows, np.append(self.spreads, other.spreads))


class FeatureFit(NamedTuple):
    bank: FeatureBank
    x: Array

    @property
    def prediction(self) -> Array:
        return self.bank.rows.T @ self.x


class Generator:
    def __init__(self, family: Family, X: Array, count: int, rng: np.random.Generator) -> None:
        self._family, self._X, self._count, self._rng = family, X, count, rng
        self._prepared: Any = family._prepare(X)

    def empty(self, loss: Loss) -> FeatureFit:
        bank = self._bank(self._family._draw(self._X, 1, self._rng))
        return FeatureFit(bank.take(np.zeros(0, np.intp)), np.zeros((0, *loss.shape[1:])))

    def candidates(self, fit: FeatureFit, loss: Loss) -> tuple[FeatureBank, Array]:
        """New features, and the lam below which each violates the stability condition.

        Half are fresh draws. The rest lie near the best of those, and near the active features.
        """
        gradient = loss._gradient(fit.prediction).reshape(loss.shape[0], -1)

        def thresholds(bank: FeatureBank) -> Array:
            return np.linalg.norm(bank.rows @ gradient, axis=1)

        fresh = self._bank(self._family._draw(self._X, self._count - self._count // 2, self._rng))
        seeds = fit.bank.joined(fresh.take(np.argsort(-thresholds(fresh), kind="stable")[:5]))
        bank = fresh.joined(self._near(seeds, self._count // 2)) if self._count > 1 else fresh
        return bank, thresholds(bank)

    def improved(self, fit: FeatureFit, loss: Loss, lam: float) -> tuple[FeatureFit, float]:
        """One round, and the largest threshold that it saw over lam."""
        bank, thresholds = self.candidates(fit, loss)
        waiting, admitted = np.where(thresholds > lam, thresholds, 0), np.zeros(0, np.intp)
        while waiting.any() and len(admitted) < max(_MOST_ADMITTED, len(fit.x) // 2):
            admitted = np.append(admitted, best := waiting.argmax())
            waiting[np.abs(bank.rows @ bank.rows[best]) > _MOST_ALIKE * len(self._X)] = 0
        x = np.concatenate([fit.x, np.zeros((len(admitted), *fit.x.shape[1:]))])
        grown = FeatureFit(fit.bank.joined(bank.take(admitted)), x)
        return refitted(grown, loss, lam), float(thresholds.max()) / lam

    def _near(self, seeds: FeatureBank, count: int) -> FeatureBank:
        """Features near the seeds: each a short step toward a new draw, and so in the family."""
        picked, moved = self._rng.integers(len(seeds.rows), size=count), {}
        reach = 0.01 * 30 ** self._rng.random(count)
        for name, far in self._family._draw(self._X, count, self._rng).items():
            start, steps = seeds.parameters[name][picked], reach * self._rng.random(count)
            moved[name] = start + (steps * (far - start).T).T
        return self._bank(moved)

    def _bank(self, parameters: Parameters) -> FeatureBank:
        values = np.asarray(self._family._evaluate(self._prepared, parameters), float)
        expected = len(self._X), len(next(iter(parameters.values())))
        if values.shape != expected or not np.isfinite(values).all():
            raise ValueError(f"{self._family} must give finite features of shape {expected}")
        means = values.mean(axis=0)
        rows = np.subtract(values.T, means[:, None], order="C")
        spreads = np.sqrt(np.einsum("ij,ij->i", rows, rows) / len(values))
        spreads[spreads <= 1e-10 * np.abs(means)] = np.inf  # a constant, up to rounding
        rows /= spreads[:, None]
        return FeatureBank(parameters, rows, spreads)


def refitted(fit: FeatureFit, loss: Loss, lam: float, *, final: bool = False) -> FeatureFit:
    """Solve on the bank, and drop the features that end at zero."""
    if not len(fit.x):
        return fit
    n_tasks = fit.x.shape[1] if fit.x.ndim == 2 else None
    penalty = MixedNorm(lam, axis=1) if n_tasks else L1(lam)
    problem = Problem(Matrix(fit.bank.rows.T, n_tasks=n_tasks), loss, penalty)
    max_iter = None if final else _MOST_ITERATIONS
    x = run(choose(problem), problem, x0=fit.x, tol=_TOL, max_iter=max_iter, quiet=not final).x
    active = np.flatnonzero(x.reshape(len(x), -1).any(axis=1))
    return FeatureFit(fit.bank.take(active), x[active])
