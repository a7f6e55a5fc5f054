"""A few neighbouring peaks and the background under them, fitted to their part of the record.

Amplitudes and background are linear, so they are solved exactly for any coordinates (variable
projection), which Levenberg-Marquardt steps improve. A cost is twice a negative log-likelihood.

Under a penalty, each peak's size is one more coordinate: ``2 lam |a|`` is the least value of
``lam (|a|^2 / size + size)``, which keeps the amplitudes linear for any number of channels.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array
from ._baseline import Rows
from ._shapes import Shapes

_RIDGE = 1e-11  # of an atom's energy, so that equal atoms have an answer
_MOST_STEPS = 50
_HOPE = 6.0  # all remaining steps are taken to gain at most this many times the next one
_LEAST_DAMPING, _FIRST_DAMPING, _MOST_DAMPING = 1e-9, 1e-4, 1e6


class Patch(NamedTuple):
    shapes: Shapes
    rows: Rows
    target: Array  # (channels, rows): the data without the other peaks
    weights: Array  # (channels or 1, rows)
    patterns: Array  # of the background
    ridge: Array
    lam: float = 0.0


class Fit:
    """The best amplitudes (channels, k, parts) for these coordinates (k, q)."""

    def __init__(self, patch: Patch, coordinates: Array, is_free: Array) -> None:
        self.patch, self.coordinates, self.is_free = patch, coordinates, is_free
        shapes, count, first = patch.shapes, len(coordinates), len(patch.patterns)
        self._q = q = len(shapes.limits)
        terms = shapes.terms(coordinates[:, :q], patch.rows)
        self._columns = np.concatenate([patch.patterns, terms.reshape(-1, terms.shape[-1])])
        self._own = own = slice(first, first + count * shapes.parts)
        self._gram = (self._columns * patch.weights[:, None]) @ self._columns.T
        linear = self._columns[: own.stop]

        normal = self._gram[:, : own.stop, : own.stop]
        energies = np.diagonal(normal, axis1=1, axis2=2)
        ridge = np.concatenate([patch.ridge, np.zeros(count * shapes.parts)])
        if patch.lam:
            ridge[own] = np.repeat(patch.lam / coordinates[:, -1], shapes.parts)
        steadying = 1e-14 * energies + 1e-100 * patch.weights.max()
        steadying[:, own] += _RIDGE * energies[:, own].max(initial=0)
        moments = ((patch.weights * patch.target) @ linear.T)[..., None]
        is_held = np.zeros((1, own.stop), bool)
        while True:
            kept = ~(is_held[:, None] | is_held[..., None])
            matrix = normal * kept + np.eye(own.stop) * (ridge + steadying)[:, None]
            self._inverse = np.linalg.inv(matrix) * kept
            sizes = (self._inverse @ moments)[..., 0]
            if not shapes.model.nonnegative or sizes[:, own].min(initial=0) >= 0:
                break
            lowest = sizes[:, own].min(axis=1, keepdims=True)
            is_held = is_held | np.pad(
                (sizes[:, own] == lowest) & (lowest < 0), [(0, 0), (first, 0)]
            )

        self.amplitudes = sizes[:, own].reshape(len(sizes), count, shapes.parts)
        self.background = sizes[:, :first] @ patch.patterns
        self.residual = patch.target - sizes @ linear
        self._weighted = patch.weights * self.residual
        self._energies = energies[:, own].reshape(len(energies), count, shapes.parts)
        self.roughness = float(np.sum(patch.ridge * sizes[:, :first] ** 2))
        self.cost = float(np.vdot(self._weighted, self.residual) + np.sum(ridge * sizes**2))
        self._offsets = coordinates[:, :q] - shapes.typical
        if patch.lam:
            self.cost += patch.lam * float(coordinates[:, -1].sum())
        else:
            self.cost += float(np.sum(shapes.precisions * self._offsets[is_free] ** 2))

    def __len__(self) -> int:
        return len(self.coordinates)

    @property
    def strengths(self) -> Array:
        """Each peak's norm, in standard deviations of the noise."""
        return np.sqrt(np.sum(self._energies * self.amplitudes**2, axis=(0, 2)))

    @cached_property
    def scales(self) -> Array:
        """The change of each coordinate that alters a peak by about its own size, as (q, k)."""
        scales = self.patch.shapes.scales(self.coordinates[:, : self._q]).T
        if not self.patch.lam:
            return scales
        least = self.patch.lam / self._energies.max(axis=(0, 2))
        return np.vstack([scales, self.coordinates[:, -1] + least])

    @cached_property
    def _newton(self) -> tuple[Array, Array, Array]:
        """Half the cost's descent and Hessian in those scales, and how the amplitudes respond."""
        patch, own, amplitudes = self.patch, self._own, self.amplitudes
        (channels, count, parts), q = amplitudes.shape, self._q
        size, slopes = q * count, slice(own.stop, None)
        factors = np.tile(amplitudes.reshape(channels, -1), q)[..., None]
        pulls = (self._weighted @ self._columns[slopes].T).reshape(channels, q, count, parts)
        descent = np.sum(pulls * amplitudes[:, None], axis=(0, 3)).ravel()
        products = factors * self._gram[:, slopes]
        mixed = products[..., : own.stop].reshape(channels, size, parts, -1).sum(axis=2)
        hessian = products[..., slopes] * factors.swapaxes(1, 2)
        hessian = hessian.reshape(channels, size, parts, size, parts).sum(axis=(0, 2, 4))
        if patch.lam:
            descent, hessian, mixed = self._with_penalty(descent, hessian, mixed, pulls)
        else:
            precisions = np.outer(patch.shapes.precisions, self.is_free).ravel()
            descent -= precisions * self._offsets.T.ravel()
            hessian += np.diag(precisions)
        scales = self.scales.ravel()
        mixed *= scales[:, None]
        responses = mixed @ self._inverse
        hessian = hessian * np.outer(scales, scales) - np.sum(responses @ mixed.swapaxes(1, 2), 0)
        return descent * scales, hessian, -responses[..., own]

    def _with_penalty(
        self, descent: Array, hessian: Array, mixed: Array, pulls: Array
    ) -> tuple[Array, Array, Array]:
        """The exact Hessian, since a penalty leaves a residual as large as a faint peak."""
        patch, amplitudes, q = self.patch, self.amplitudes, self._q
        (channels, count, parts), sizes = amplitudes.shape, self.coordinates[:, -1]
        peaks, dual = np.arange(count), np.einsum("cm,ckp->kpm", self._weighted, amplitudes)
        blocks = hessian.reshape(q, count, q, count)
        for axis in range(q):
            steps = 1e-4 * self.scales[axis, :, None] * np.eye(q)[axis]
            ahead, behind = (
                patch.shapes.terms(self.coordinates[:, :q] + step, patch.rows)[1:]
                for step in (steps, -steps)
            )
            bends = np.einsum("qkpm,kpm->kq", ahead - behind, dual) / (2 * steps[:, axis, None])
            blocks[axis, peaks, :, peaks] -= bends
        signs = amplitudes / sizes[:, None]
        crossed = np.concatenate([pulls, patch.lam * (signs / sizes[:, None])[:, None]], axis=1)
        mixed = np.pad(mixed, [(0, 0), (0, count), (0, 0)])
        crossed = np.einsum("cqkp,kl->cqklp", crossed, np.eye(count))
        mixed[..., self._own] -= crossed.reshape(channels, -1, count * parts)
        squares = np.sum(signs**2, axis=(0, 2))
        hessian = np.pad((hessian + hessian.T) / 2, (0, count))
        hessian[q * count + peaks, q * count + peaks] = patch.lam * squares / sizes
        return np.append(descent, patch.lam * (squares - 1) / 2), hessian, mixed

    @cached_property
    def _limits(self) -> Array:
        """(2, q, k). Those of a shape that is not free are the shape itself."""
        shapes = self.patch.shapes
        limits = shapes.limits.T[..., None].repeat(len(self), axis=2)
        is_fixed = np.outer(shapes.precisions > 0, ~self.is_free)
        limits[:, is_fixed] = self.coordinates.T[: self._q][is_fixed]
        if not self.patch.lam:
            return limits
        sizes = [least_size(self.patch) * np.ones(len(self)), np.full(len(self), np.inf)]
        return np.concatenate([limits, np.array(sizes)[:, None]], axis=1)

    def unpenalised(self) -> "Fit":
        is_free = np.full(len(self), not self.patch.shapes.is_stated)
        return Fit(self.patch._replace(lam=0.0), self.coordinates[:, : self._q], is_free)

    def step(self, damping: float) -> tuple[Array, float]:
        """The coordinates after a damped Newton step within the limits, and what it should gain."""
        descent, hessian, _ = self._newton
        here, (low, high) = self.coordinates.T.ravel(), self._limits.reshape(2, -1)
        step, moving = descent, np.ones(len(here), bool)
        diagonal = np.abs(np.diagonal(hessian))
        units = 1 / np.sqrt(diagonal + 1e-12 * diagonal.max() + 1e-300)
        for attempt in range(4):
            blocked = ((here <= low) & (step <= 0)) | ((here >= high) & (step >= 0))
            if attempt and not (blocked & moving).any():
                break
            moving &= ~blocked
            scaled = units * moving
            matrix = hessian * np.outer(scaled, scaled)
            if self.patch.lam:
                values, vectors = np.linalg.eigh(matrix)
                matrix = vectors * np.abs(values) @ vectors.T
            step = scaled * np.linalg.solve(matrix + damping * np.eye(len(step)), scaled * descent)
        gain, steps = float(step @ descent), step.reshape(-1, len(self))
        steps = steps / np.maximum(np.abs(steps).max(axis=0), 1) * self.scales
        return np.clip(self.coordinates.T + steps, *self._limits).T, gain

    @cached_property
    def covariances(self) -> tuple[Array, Array, Array]:
        """Of each peak's coordinates (k, q, q); of its moduli with them (k, channels, q), and with
        themselves (k, channels); and the variance of its norm over the channels (k,) last."""
        _, hessian, responses = self._newton
        (channels, count, parts), q = self.amplitudes.shape, self._q
        moving = (self._limits[0] < self._limits[1]).ravel()
        inverse = np.linalg.inv(
            hessian * np.outer(moving, moving) + np.diag(1e-12 * np.diagonal(hessian) + 1e-6)
        ) * np.outer(moving, moving)
        moduli = np.linalg.norm(self.amplitudes, axis=2, keepdims=True)
        signs = np.where(moduli > 0, self.amplitudes / np.where(moduli > 0, moduli, 1), parts**-0.5)
        responses = np.einsum("cikp,ckp->kci", responses.reshape(channels, -1, count, parts), signs)
        direct = self._inverse[:, self._own, self._own].reshape(-1, count, parts, count, parts)
        direct = np.einsum("...kp,...kpkr,...kr->k...", signs, direct, signs)
        spread = responses @ inverse
        variances = direct + np.sum(spread * responses, axis=2)
        shares = (
            moduli[..., 0].T / np.maximum(np.linalg.norm(moduli[..., 0], axis=0), 1e-300)[:, None]
        )
        joint = np.einsum("kc,kci->ki", shares, spread) * np.einsum("kc,kci->ki", shares, responses)
        overall = np.sum(shares**2 * direct, axis=1) + joint.sum(axis=1)
        scales = self.scales.T
        own = np.einsum("akbk->kab", inverse.reshape(q, count, q, count))
        crossed = np.einsum("kcak->kca", spread.reshape(count, channels, q, count))
        return (
            own * scales[:, None] * scales[..., None],
            crossed * scales[:, None],
            np.abs(np.column_stack([variances, overall])),
        )


def least_size(patch: Patch) -> float:
    """Under a penalty, a peak of this size is gone."""
    return 1e-9 * patch.lam / patch.shapes.energy / float(patch.weights.max())


def fitted(
    patch: Patch, coordinates: Array, is_free: Array, tol: float, goal: float = np.inf
) -> Fit:
    """Slide the peaks until a step would gain less than `tol`, or the `goal` is out of reach."""
    fit, damping = Fit(patch, coordinates, is_free), _FIRST_DAMPING
    for count in range(_MOST_STEPS if len(fit) else 0):
        trial, gain = fit.step(damping)
        if count > 1 and damping < 1 and fit.cost - _HOPE * gain > goal:
            break
        if gain < tol:
            # Between close peaks, even a little damping can hide a long, shallow valley.
            is_plain = len(fit) == 1 or not _LEAST_DAMPING < damping <= _FIRST_DAMPING
            if is_plain or fit.step(_LEAST_DAMPING)[1] < 10 * tol:
                break
            trial = fit.step(damping := max(damping / 100, _LEAST_DAMPING))[0]
        if (moved := Fit(patch, trial, is_free)).cost <= fit.cost * (1 + 1e-13):
            fit, damping = moved, max(damping / 10, _LEAST_DAMPING)
        elif (damping := max(10 * damping, 1e-6)) > _MOST_DAMPING:
            break
    return fit
