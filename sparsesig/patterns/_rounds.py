"""Alternate between codes and atoms, and leave local minima by moving whole atoms.

The constants are judgements, made with the data of ``examples/benchmarks/patterns.py`` in view.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import ndimage

from .._core.arrays import Array
from ._canvas import Canvas
from ._code import Code, normalised
from ._places import Places, likeness

# Makes the artefacts of a flat array missing in its canvas, and tells whether there were any.
Screen = Callable[[Canvas, Array], bool]

_STEPS = 2  # of the atoms, for each correlation of the whole canvas
_MOMENTUM = 0.8
_SETTLED = 1e-3  # the share of what the atoms explain that a round must add
_WORTHWHILE = 5e-3  # the same, for a replacement
_TRIAL_ROUNDS = 6
_PATIENCE = 3  # replacements that fail in a row
_BATCH_ROUNDS = 5
_MOST_CUT = 0.01  # of an atom's energy, to centre it


def rounds(code: Code, screen: Screen, rng: np.random.Generator) -> Iterator[Code]:
    """The best code so far, after each round. It ends when no move helps."""
    failures = 0
    while failures < _PATIENCE:
        yield from _settling(code, _SETTLED)
        if screen(code.canvas, code.residual) | _centre(code):
            yield from _settling(code, _SETTLED)
        trial = code.copy()
        _replace(trial, _least_useful(code, failures), rng)
        for _ in itertools.islice(_settling(trial, 0), _TRIAL_ROUNDS):
            yield code
        # A slight gain is no evidence: the old atoms may have had further to go.
        is_better = code.objective - trial.objective > _WORTHWHILE * _scale(code)
        code, failures = (trial, 0) if is_better else (code, failures + 1)
    _centre(code)
    yield from _settling(code, _SETTLED / 10)


class Memory:
    """Atoms that go on learning from batches, and what the earlier batches weigh for each."""

    def __init__(self, code: Code) -> None:
        self.atoms, self._lam, self._signed = code.atoms, code.lam, code.signed
        self.weights, self.sums = code.by_atom(code.values**2), code.by_atom(code.values)

    def learn_from(self, canvas: Canvas, screen: Screen, rng: np.random.Generator) -> None:
        screen(canvas, canvas.values)
        code = Code(canvas, self.atoms, self._lam, self._signed)
        for number in range(_BATCH_ROUNDS):
            code.admit()
            if number == 1 and not self.weights.all():
                _replace(code, np.flatnonzero(self.weights == 0), rng)
            elif number > 1:
                if number == 2 and screen(canvas, code.residual):
                    code.set_atoms(code.atoms)
                code.set_atoms(code.better_atoms(self.atoms, self.weights))
            code.descend()
        self.atoms = code.atoms
        self.weights += code.by_atom(code.values**2)
        self.sums += code.by_atom(code.values)


def _scale(code: Code) -> float:
    """What gains are measured against: the objective, unless most of that is noise."""
    return min(objective := code.objective, code.canvas.empty_objective - objective)


def _settling(code: Code, tol: float) -> Iterator[Code]:
    """Rounds that change `code` in place, until one gains less than `tol`."""
    gain, objective, previous = math.inf, math.inf, code.atoms
    while gain > tol * _scale(code):
        code.admit()
        for _ in range(_STEPS):
            better = code.better_atoms(code.atoms, np.zeros(len(code.atoms)))
            code.set_atoms(normalised(better + _MOMENTUM * (better - previous)))
            code.descend()
            previous = better
        gain, objective = abs(objective - code.objective), code.objective
        yield code


def _centre(code: Code) -> bool:
    """Move each atom's energy toward its middle, as far as that cuts off little of it."""
    atoms, size = code.atoms.copy(), np.array(code.canvas.size)
    moves = np.zeros((len(atoms), len(size)), int)
    for atom, move in zip(atoms, moves, strict=True):
        wanted = np.round(size // 2 - ndimage.center_of_mass((atom**2).sum(axis=0)))
        while wanted.any():
            moved = ndimage.shift(atom, (0, *wanted), order=0)
            if (moved**2).sum() > 1 - _MOST_CUT:
                atom[:], move[:] = moved, wanted
                break
            wanted = np.trunc(0.7 * wanted)
    corners = code.corners - (moves @ code.canvas.strides)[code.kinds]
    kept = (corners >= 0) & (corners < code.canvas.n_corners)
    code.atoms = normalised(atoms)
    code.place(code.kinds[kept], corners[kept], code.values[kept])
    return bool(moves.any())


def _least_useful(code: Code, rank: int) -> Array:
    """The dead atoms, or else the one of this rank in what no other atom could explain."""
    alike = likeness(code.atoms, code.atoms, code.signed)
    np.fill_diagonal(alike, 0)
    energies = code.by_atom(code.values**2)
    if not energies.all():
        return np.flatnonzero(energies == 0)
    return np.argsort(energies * (1 - alike.max(axis=1) ** 2))[[rank % len(energies)]]


def _replace(code: Code, kinds: Array, rng: np.random.Generator) -> None:
    windows = Places(code.canvas, code.residual).drawn(len(kinds), rng)
    kinds, code.atoms = kinds[: len(windows)], code.atoms.copy()
    code.atoms[kinds] = normalised(windows) if len(windows) else 0
    kept = ~np.isin(code.kinds, kinds)
    code.place(code.kinds[kept], code.corners[kept], code.values[kept])
