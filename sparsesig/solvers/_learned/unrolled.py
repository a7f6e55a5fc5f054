"""The layers of learned ISTA, their gradient, and their training."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..._core.arrays import Array, Shape

_BATCH = 64
_LEARNING_RATE = 0.03


class _Trace(NamedTuple):
    """What the gradient needs to know of one layer's pass."""

    correction: Array
    motion: Array
    cut_before: Array
    cut: Array
    active: Array


class Layers(NamedTuple):
    """Each layer takes the code x, its last motion m and what the last threshold cut off, c, to

        v = x + mix[0] m + mix[1] c + A^T (gains * (y - A (x + mix[2] m + mix[3] c)))

    and soft-thresholds v. The rows of A are orthogonal, so `gains` is a preconditioner. ISTA, FISTA
    and ADMM are all special cases. Signals and codes are rows.
    """

    atoms: Array
    gains: Array
    mixes: Array
    thresholds: Array

    @staticmethod
    def shapes(n_layers: int, rank: int, n_atoms: int) -> list[Shape]:
        return [(rank, n_atoms), (n_layers, rank), (n_layers, 4), (n_layers, n_atoms)]

    def astype(self, dtype: DTypeLike) -> Layers:
        return Layers(*(np.array(array, dtype) for array in self))

    def forward(self, y: Array, tape: list[_Trace] | None = None) -> Array:
        x = motion = cut = np.zeros((len(y), self.atoms.shape[1]), y.dtype)
        for gains, mix, thresholds in zip(self.gains, self.mixes, self.thresholds, strict=True):
            correction = gains * (y - (x + mix[2] * motion + mix[3] * cut) @ self.atoms.T)
            v = x + mix[0] * motion + mix[1] * cut + correction @ self.atoms
            clipped = np.minimum(np.maximum(v, -thresholds), thresholds)
            v -= clipped
            if tape is not None:
                tape.append(_Trace(correction, motion, cut, clipped, v != 0))
            x, motion, cut = v, v - x, clipped
        return x

    def gradient(self, y: Array, targets: Array) -> Layers:
        """Of half the squared error: by the mixes, and by the logs of gains and thresholds."""
        tape: list[_Trace] = []
        by_x = self.forward(y, tape) - targets
        by_motion = by_cut = np.zeros_like(by_x)
        slopes = Layers(self.atoms[:0], *map(np.empty_like, self[1:]))
        for k, trace in reversed(list(enumerate(tape))):
            passed = (by_x + by_motion - by_cut) * trace.active
            by_v, mix = by_cut + passed, self.mixes[k]
            by_correction = by_v @ self.atoms.T
            by_probe = -(by_correction * self.gains[k]) @ self.atoms
            slopes.thresholds[k] = -np.sum(passed * trace.cut, axis=0)
            slopes.gains[k] = np.sum(by_correction * trace.correction, axis=0)
            memories = trace.motion, trace.cut_before
            slopes.mixes[k] = [np.vdot(by, old) for by in (by_v, by_probe) for old in memories]
            by_x, by_motion, by_cut = (
                by_v + by_probe - by_motion,
                mix[0] * by_v + mix[2] * by_probe,
                mix[1] * by_v + mix[3] * by_probe,
            )
        return slopes


def trained_layers(
    atoms: Array,
    signals: Array,
    targets: Array,
    *,
    thresholds: Array,
    n_layers: int,
    n_batches: int,
    rng: np.random.Generator,
    on_batch: Callable[[], object],
) -> Layers:
    """Start from the best ADMM, and descend by Adam on seven numbers for each layer.

    They are the four mixes, and the logs of a step, a damping and a threshold. Free weight
    matrices need far more signals to do as well.
    """
    unit, squares = float(np.sqrt(np.mean(targets**2))), np.sum(atoms**2, axis=1)
    y, wanted = (signals / unit).astype(np.float32), (targets / unit).astype(np.float32)

    def layers_of(numbers: Array, scale: float = unit) -> Layers:
        step, damping, level = np.exp(numbers[:, 4:]).T[..., None]
        return Layers(atoms, step / (squares + damping), numbers[:, :4], level * thresholds / scale)

    def error(numbers: Array) -> float:
        some = slice(None, None, -(-len(y) // 1000))
        codes = layers_of(numbers).astype(y.dtype).forward(y[some])
        return float(np.linalg.norm(codes - wanted[some]))

    starts = [np.tile([0, 0, 0, -1, 0, log, -log], (n_layers, 1)) for log in np.arange(-7, 3, 0.5)]
    numbers = start = min(starts, key=error)
    mean, power = np.zeros_like(start), np.zeros_like(start)
    for count in range(1, n_batches + 1):
        batch = rng.integers(len(y), size=_BATCH)
        slopes = layers_of(numbers).astype(y.dtype).gradient(y[batch], wanted[batch])
        by_damping = -slopes.gains / (1 + squares / np.exp(numbers[:, 5:6]))
        sums = [by.sum(axis=1) for by in (slopes.gains, by_damping, slopes.thresholds)]
        gradient = np.column_stack([slopes.mixes, *sums]).astype(float)
        mean += 0.1 * (gradient - mean)
        power += 0.01 * (gradient**2 - power)
        direction = mean / (1 - 0.9**count) / (np.sqrt(power / (1 - 0.99**count)) + 1e-12)
        schedule = min(count / 20, 1) * (1 - count / (n_batches + 1))
        numbers = numbers - _LEARNING_RATE * schedule * direction
        on_batch()
    return layers_of(min(start, numbers, key=error), 1.0)
