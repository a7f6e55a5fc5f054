"""Online descent on the atoms, one mini-batch at a time.

Earlier batches are remembered only as a curvature for each entry of each atom, which weighs the
atom's present value against the new batch. A missing entry adds neither gradient nor curvature, so
the masked objective is handled exactly, in memory the size of the dictionary.
"""

import math

import numpy as np

from .._core.arrays import Array
from .._core.jit import kernel
from .._core.threads import map_threads
from .._core.vectors import squared_norm
from ._coder import BLOCK, Coder, Codes, Rule

# Memory is short at first, when the codes come from poor atoms, and complete by the last batch.
_FORGETTING = 0.2
_REVIEW_EVERY = 4  # batches
_MOST_IDLE = 8  # signals for each atom in the dictionary
_MOST_OVERLAP = 0.99


class Learner:
    """Unit-norm float32 atoms that improve with each batch. Signals should be of order one."""

    def __init__(self, atoms: Array, n_batches: int) -> None:
        self.atoms, self._n_batches = atoms.astype(np.float32), n_batches
        self._curvature = np.zeros_like(self.atoms)
        self._idle = np.zeros(len(atoms), np.intp)  # signals seen since each atom was last used
        self._done = 0

    def objective(self, signals: Array, observed: Array | None, rule: Rule) -> float:
        """The objective per signal."""
        return self._fit(signals, observed, rule)[2]

    def learn(self, signals: Array, observed: Array | None, rule: Rule) -> float:
        """Update the atoms, and return the batch's objective from before."""
        codes, residuals, objective = self._fit(signals, observed, rule)
        self._curvature *= (self._done / self._n_batches) ** _FORGETTING
        weights = np.ones_like(signals) if observed is None else observed.astype(np.float32)
        users = codes.to_scipy(len(self.atoms)).tocsc()
        _update_atoms(
            self.atoms, self._curvature, users.data, users.indices, users.indptr, residuals, weights
        )
        self._idle = np.where(np.diff(users.indptr), 0, self._idle + len(signals))
        self._done += 1
        # A late replacement would have no time to settle.
        if self._done % _REVIEW_EVERY == 0 and self._done <= 0.8 * self._n_batches:
            self._replace_dead_atoms(residuals)
        return objective

    def _fit(
        self, signals: Array, observed: Array | None, rule: Rule
    ) -> tuple[Codes, Array, float]:
        any_complete = observed is None or bool(observed.all(axis=1).any())
        coder = Coder(self.atoms, rule, use_gram=any_complete)
        residuals = np.empty_like(signals)

        def fit_from(start: int) -> Codes:
            block = slice(start, start + BLOCK)
            known = None if observed is None else observed[block]
            codes = coder.code(signals[block], known)
            np.subtract(signals[block], coder.decode(codes), out=residuals[block])
            if known is not None:
                residuals[block] *= known
            return codes

        codes = Codes.joined(map_threads(fit_from, range(0, len(signals), BLOCK)))
        penalty = rule.lam * float(np.abs(codes.values).sum())
        return codes, residuals, (squared_norm(residuals) / 2 + penalty) / len(signals)

    def _replace_dead_atoms(self, residuals: Array) -> None:
        """Replace unused atoms, and copies of others, by the largest residuals."""
        dead = self._idle >= _MOST_IDLE * len(self.atoms)
        for start in range(0, len(dead), BLOCK):
            overlaps = np.abs(self.atoms[start : start + BLOCK] @ self.atoms[: start + BLOCK].T)
            dead[start : start + BLOCK] |= np.tril(overlaps > _MOST_OVERLAP, start - 1).any(axis=1)
        errors = np.linalg.norm(residuals, axis=1)
        worst = np.argsort(-errors, kind="stable")[: min(dead.sum(), np.count_nonzero(errors))]
        replaced = np.flatnonzero(dead)[: worst.size]
        self.atoms[replaced] = residuals[worst] / errors[worst, None]
        self._curvature[replaced] = self._idle[replaced] = 0


@kernel
def _update_atoms(
    atoms: Array,
    curvatures: Array,
    values: Array,
    users: Array,
    ends: Array,
    residuals: Array,
    weights: Array,
) -> None:
    """Take a Newton step along the sphere for each atom in turn, keeping `residuals` current."""
    n_features = atoms.shape[1]
    step, compliance = np.empty(n_features, np.float32), np.empty(n_features, np.float32)
    for k in range(len(atoms)):
        atom, curvature = atoms[k], curvatures[k]
        step[:] = 0
        for at in range(ends[k], ends[k + 1]):
            value, user = values[at], users[at]
            for j in range(n_features):
                step[j] += value * residuals[user, j]
                curvature[j] += value * value * weights[user, j]
        outward = typical = 0.0
        for j in range(n_features):
            outward += atom[j] * step[j]
            typical += curvature[j] / n_features
        if ends[k] == ends[k + 1] or typical < 1e-20:
            continue
        # The sphere adds curvature, and entries that were hardly seen must not run away.
        damping = max(outward, 0.0) + 0.05 * typical
        radial_step = radial_compliance = 0.0
        for j in range(n_features):
            compliance[j] = 1 / (curvature[j] + damping)
            radial_step += atom[j] * compliance[j] * step[j]
            radial_compliance += atom[j] * compliance[j] * atom[j]
        energy = 0.0
        for j in range(n_features):
            step[j] = atom[j] + compliance[j] * (
                step[j] - radial_step / radial_compliance * atom[j]
            )
            energy += step[j] * step[j]
        for j in range(n_features):
            moved = np.float32(step[j] / math.sqrt(energy))
            step[j], atom[j] = moved - atom[j], moved
        for at in range(ends[k], ends[k + 1]):
            value, user = values[at], users[at]
            for j in range(n_features):
                residuals[user, j] -= value * step[j] * weights[user, j]
