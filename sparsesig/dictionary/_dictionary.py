"""A set of atoms, its file format, and the overcomplete DCT."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array, read_only
from .._core.checks import ShapeLike, as_integer, as_nonnegative, as_positive, as_shape
from .._core.records import Storable
from ..operators import Matrix, Operator


class Dictionary(Storable):
    """Atoms of one shape, and what `learn_dictionary` reported if it found them.

    Parameters
    ----------
    atoms : array of shape (n_atoms, ...)
        Real rows or patches, with any channels on the last axis. They are copied.
    lam, objective, history : optional
        See the attributes.

    Attributes
    ----------
    atoms : ndarray
        Read-only.
    lam : float or None
        The weight of the lasso that the atoms were learned for.
    objective : float or None
        The objective per signal that they reach, measured on a sample.
    history : ndarray or None
        The objective per signal of each mini-batch, before the atoms learned from it.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> ss.dictionary.Dictionary(np.eye(16).reshape(16, 4, 4))
    <Dictionary: 16 atoms of shape (4, 4)>
    """

    _kind, _version, _required = "dictionary", 1, ("atoms",)

    def __init__(
        self,
        atoms: ArrayLike,
        *,
        lam: float | None = None,
        objective: float | None = None,
        history: ArrayLike | None = None,
    ) -> None:
        self.atoms = read_only(as_atoms(atoms, "atoms"))
        self.lam = None if lam is None else as_positive(lam, "lam")
        self.objective = None if objective is None else as_nonnegative(objective, "objective")
        self.history = None if history is None else read_only(as_array(history, "history"))

    @property
    def patch_shape(self) -> Shape:
        """The shape of one atom."""
        return self.atoms.shape[1:]

    def to_operator(self, n_signals: int | None = None) -> Operator:
        """The map from a code to the signal that it stands for.

        Parameters
        ----------
        n_signals : int, optional
            Map this many codes, stacked on a first axis, to as many signals.

        Returns
        -------
        operators.Operator

        Examples
        --------
        >>> import sparsesig as ss
        >>> dictionary = ss.dictionary.overcomplete_dct((4, 4), 36)
        >>> dictionary.to_operator()
        <Synthesis: (36,) -> (4, 4)>
        >>> patches = ss.operators.Patches((8, 8), 4, stride=2)
        >>> patches.H @ dictionary.to_operator(9)
        <Product: (9, 36) -> (8, 8)>
        """
        return _Synthesis(self.atoms, n_signals)

    def __repr__(self) -> str:
        return f"<Dictionary: {len(self.atoms)} atoms of shape {self.patch_shape}>"


def as_atoms(value: ArrayLike | Dictionary, name: str) -> Array:
    atoms = value.atoms if isinstance(value, Dictionary) else as_array(value, name, real=True)
    if atoms.ndim < 2:
        raise ValueError(f"{name} must have one row for each atom, but its shape is {atoms.shape}")
    return atoms


class _Synthesis(Operator):
    def __init__(self, atoms: Array, n_signals: int | None) -> None:
        stack = () if n_signals is None else (as_integer(n_signals, "n_signals"),)
        self.in_shape, self.out_shape = (*stack, len(atoms)), (*stack, *atoms.shape[1:])
        self._rows = atoms.reshape(len(atoms), -1)
        self._matrix = Matrix(self._rows.T, n_tasks=math.prod(stack))

    def _forward(self, x: Array) -> Array:
        columns = self._matrix._forward(x.reshape(-1, len(self._rows)).T)
        return np.ascontiguousarray(columns.T).reshape(self.out_shape)

    def _adjoint(self, y: Array) -> Array:
        columns = self._matrix._adjoint(y.reshape(-1, self._rows.shape[1]).T)
        return np.ascontiguousarray(columns.T).reshape(self.in_shape)

    def _norm_bound(self) -> float | None:
        return self._matrix.norm_bound


def overcomplete_dct(shape: ShapeLike, n_atoms: int) -> Dictionary:
    """Separable cosines, on a finer grid of frequencies than the DCT's.

    The first atom is constant. The others have zero mean, and all have unit norm. With as many
    atoms as entries this is the orthonormal DCT-II, and with fewer, its lowest frequencies.

    Parameters
    ----------
    shape : int or tuple of int
        The shape of one atom.
    n_atoms : int
        How many cosines.

    Returns
    -------
    Dictionary
        With atoms in order of rising frequency.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.dictionary.overcomplete_dct((8, 8), 256)
    <Dictionary: 256 atoms of shape (8, 8)>
    """
    sizes, n_atoms = as_shape(shape), as_integer(n_atoms, "n_atoms")
    if math.prod(sizes) == 1 < n_atoms:
        raise ValueError(f"shape {sizes} has room for one cosine, but n_atoms is {n_atoms}")
    counts = list(sizes)
    while math.prod(counts) < n_atoms:
        # Axes of one or two entries have no further cosines, so they are refined last.
        _, _, coarsest = min((n < 3, counts[i] / n, i) for i, n in enumerate(sizes) if n > 1)
        counts[coarsest] += 1
    frequencies = [np.arange(count) / count for count in counts]
    lowest = np.argsort(reduce(np.add.outer, [f**2 for f in frequencies]), None, kind="stable")
    atoms = np.ones(n_atoms)
    chosen = np.unravel_index(lowest[:n_atoms], counts)
    for size, frequency, index in zip(sizes, frequencies, chosen, strict=True):
        waves = np.cos(np.pi * np.outer(frequency, np.arange(size) + 0.5))
        waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
        waves /= np.linalg.norm(waves, axis=1, keepdims=True)
        atoms = np.einsum("k...,kj->k...j", atoms, waves[index])
    return Dictionary(atoms)
