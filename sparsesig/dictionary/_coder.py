"""A dictionary made ready for the coding kernels, and the rule that they follow."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.arrays import Array
from .._core.jit import borrowing_kernel
from ._active_set import CHUNK, PaddedAtoms, Pursuit
from ._pursuits import code_block

# Signals to a call of the kernel. It is fixed, so that the bits do not depend on the workers.
BLOCK = 256
_MOST_GRAM_ATOMS = 4096
# An atom is in a span if less than this share of its energy lies outside, by bytes per float.
_MARGINS = {4: 1e-4, 8: 1e-12}


class Rule(NamedTuple):
    """The lasso if `lam` is positive, and otherwise matching pursuit."""

    lam: float = 0.0
    n_nonzero: int | None = None
    max_error: float = 0.0
    nonnegative: bool = False


class Codes(NamedTuple):
    """Sparse rows in CSR form, and how many of them could not be shown to be optimal."""

    values: Array
    indices: Array
    ends: Array
    failures: int

    @staticmethod
    def joined(parts: Sequence["Codes"]) -> "Codes":
        firsts = np.cumsum([0] + [part.values.size for part in parts])
        ends = [part.ends[1:] + first for part, first in zip(parts, firsts, strict=False)]
        return Codes(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.indices for part in parts]),
            np.concatenate([firsts[:1], *ends]),
            sum(part.failures for part in parts),
        )

    def to_scipy(self, n_atoms: int) -> Any:
        ends = self.ends.astype(sparse.get_index_dtype(maxval=self.values.size))
        return sparse.csr_array((self.values, self.indices, ends), (ends.size - 1, n_atoms))


class Coder:
    """Codes blocks of rows in the precision of `atoms`. Threads may share one."""

    def __init__(self, atoms: Array, rule: Rule, *, use_gram: bool = True) -> None:
        self.atoms, self.rule = atoms, rule
        columns = _on_cache_lines(atoms.shape[1], _padded(len(atoms)), atoms.dtype)
        columns[:, : len(atoms)] = atoms.T
        n_rows = len(atoms) if use_gram and len(atoms) <= _MOST_GRAM_ATOMS else 0
        gram = _on_cache_lines(n_rows, columns.shape[1], atoms.dtype)
        self._prepared = PaddedAtoms(columns, np.matmul(atoms[:n_rows], columns, out=gram))
        self._squares = columns**2
        self._energies = self._squares.sum(axis=0, keepdims=True)
        self._n_slots = min(*atoms.shape, rule.n_nonzero or len(atoms))

    def code(
        self, signals: Array, observed: Array | None = None, max_errors: Array | None = None
    ) -> Codes:
        """The codes of `signals`, which must be zero where they are not `observed`.

        `max_errors` replaces the rule's bound by one for each signal, in double precision.
        """
        dtype, rule = self.atoms.dtype, self.rule
        if observed is None:
            observed, energies = np.empty((0, 0), bool), self._energies
        else:
            energies = observed.astype(dtype) @ self._squares
        capacity = len(signals) * self._n_slots
        values, indices = np.empty(capacity, dtype), np.empty(capacity, np.int32)
        ends = np.empty(len(signals) + 1, np.intp)
        failures = code_block(
            self._empty_fit(),
            self._prepared,
            signals,
            observed,
            signals @ self._prepared.columns,
            energies,
            np.full(len(signals), rule.max_error, float) if max_errors is None else max_errors,
            (float(rule.lam), rule.nonnegative, _MARGINS[dtype.itemsize]),
            (values, indices, ends),
        )
        return Codes(values[: ends[-1]].copy(), indices[: ends[-1]].copy(), ends, failures)

    def decode(self, codes: Codes) -> Array:
        """The signals that `codes` stand for."""
        signals = np.zeros((codes.ends.size - 1, self.atoms.shape[1]), self.atoms.dtype)
        _add_atoms(signals, self.atoms, codes.values, codes.indices, codes.ends)
        return signals

    def _empty_fit(self) -> Pursuit:
        (n_features, n_atoms), n_slots = self._prepared.columns.shape, self._n_slots
        vectors = _on_cache_lines(n_slots + 4, n_atoms + _padded(n_slots), self.atoms.dtype)
        return Pursuit(
            basis=vectors[4:],
            residual=vectors[0],
            slope=vectors[1],
            off_span=vectors[2, :n_atoms],
            energy=vectors[3, :n_atoms],
            active=np.empty(n_slots, np.int32),
            held=np.empty(n_slots, vectors.dtype),
            observed=np.arange(n_features),
            counting=np.arange(n_slots),
            weights=np.empty(n_slots, vectors.dtype),
            entries=np.empty(_padded(n_features), vectors.dtype),
        )


def _padded(count: int) -> int:
    return -(-count // CHUNK) * CHUNK


def _on_cache_lines(n_rows: int, width: int, dtype: np.dtype[Any]) -> Array:
    """Zeros whose vector loads never straddle two cache lines."""
    memory = np.zeros(n_rows * width * dtype.itemsize + 64, np.uint8)
    return np.ndarray((n_rows, width), dtype, memory, -memory.ctypes.data % 64)


@borrowing_kernel
def _add_atoms(signals: Array, atoms: Array, values: Array, indices: Array, ends: Array) -> None:
    for i in range(len(signals)):
        for at in range(ends[i], ends[i + 1]):
            value, atom = values[at], indices[at]
            for j in range(atoms.shape[1]):
                signals[i, j] += value * atoms[atom, j]
