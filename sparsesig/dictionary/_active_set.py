"""The least-squares fit of one signal by a changing set of atoms, in O(count * atoms) a change.

Each row of `basis` describes one vector of an orthonormal basis of the active atoms' span: first
its inner product with every atom, then its coefficients on the active ones, each in its slot. The
vectors below share that layout, so one rank-one update moves correlations and coefficients alike.
"""

import math
from typing import NamedTuple

from .._core.arrays import Array
from .._core.jit import borrowing_kernel, inlined
from .._core.simd import LANES, load, splat, store

# Rows are padded to a multiple of this, which is summed in registers.
CHUNK = 4 * LANES


class PaddedAtoms(NamedTuple):
    """A dictionary, with the axis of atoms padded by zeros."""

    columns: Array  # (features, atoms)
    gram: Array  # (atoms, atoms), or no rows if it would not pay


class Pursuit(NamedTuple):
    """The state of one signal's fit. Comments give the part for atoms, then the part for slots."""

    basis: Array
    residual: Array  # correlation with the residual; minus the coefficients
    slope: Array  # for the lasso, what each unit of lam adds to `residual`
    off_span: Array  # squared distance from the span, less a margin: only positive ones may enter
    energy: Array  # squared norm of each atom on the observed features
    active: Array  # the atom in each slot
    held: Array  # for each slot, the lasso's sign or the last feasible coefficient
    observed: Array  # the features that the signal has
    counting: Array  # 0, 1, 2, ...
    weights: Array  # minus the admitted atom's coordinates in the basis
    entries: Array  # scratch


@inlined
def _width(fit: Pursuit, count: int) -> int:
    return fit.off_span.size + count


@inlined
def _add_rows(
    out: Array, start: Array, scale: float, matrix: Array, rows: Array, weights: Array, width: int
) -> None:
    """``out = scale * (start + weights @ matrix[rows])`` in the first `width` columns."""
    factor = splat(out.dtype.type(scale))
    for i in range(0, width, CHUNK):
        a, b = load(start, i), load(start, i + LANES)
        c, d = load(start, i + 2 * LANES), load(start, i + 3 * LANES)
        for k in range(rows.size):
            weight, at = splat(weights[k]), rows[k] * matrix.shape[1] + i
            a += weight * load(matrix, at)
            b += weight * load(matrix, at + LANES)
            c += weight * load(matrix, at + 2 * LANES)
            d += weight * load(matrix, at + 3 * LANES)
        store(out, i, factor * a)
        store(out, i + LANES, factor * b)
        store(out, i + 2 * LANES, factor * c)
        store(out, i + 3 * LANES, factor * d)


@inlined
def _absorb(fit: Pursuit, row: Array, width: int, along: float, turn: float, sign: float) -> None:
    """Add a basis vector's share to the fit (`sign` 1), or take it out (-1)."""
    real = row.dtype.type
    shift, tilt, signs = splat(real(sign * along)), splat(real(sign * turn)), splat(real(sign))
    for i in range(0, fit.off_span.size, LANES):
        entries = load(row, i)
        store(fit.residual, i, load(fit.residual, i) - shift * entries)
        store(fit.off_span, i, load(fit.off_span, i) - signs * entries * entries)
    for i in range(fit.off_span.size, width, LANES):
        store(fit.residual, i, load(fit.residual, i) - shift * load(row, i))
    if turn != 0:
        for i in range(0, width, LANES):
            store(fit.slope, i, load(fit.slope, i) + tilt * load(row, i))


@inlined
def admit(fit: Pursuit, count: int, atom: int, margin: float) -> bool:
    """Find the coefficients of the basis vector that `atom` would add, or else bar the atom.

    Rounding errors grow with their squares, which may not exceed the inverse of `margin`.
    """
    n_atoms, row, weights = fit.off_span.size, fit.basis[count], fit.weights
    distance = fit.energy[atom]
    for k in range(count):
        weights[k] = -fit.basis[k, atom]
        distance -= weights[k] * weights[k]
    scale = row.dtype.type(1 / math.sqrt(max(distance, fit.off_span[atom])))
    clear(row[n_atoms:])
    for i in range(n_atoms, n_atoms + count, LANES):
        total = load(row, i)
        for k in range(count):
            total += splat(weights[k]) * load(fit.basis, k * row.size + i)
        store(row, i, total * splat(scale))
    row[n_atoms + count], fit.active[count], growth = scale, atom, 0.0
    for slot in range(count + 1):
        growth += row[n_atoms + slot] ** 2 * fit.energy[fit.active[slot]]
    if growth * margin < 1:
        return True
    fit.off_span[atom] = -margin * fit.energy[atom]
    return False


@inlined
def enter(
    fit: Pursuit, atoms: PaddedAtoms, n_observed: int, count: int, slope_change: float
) -> float:
    """Add the admitted atom, raise its slope by `slope_change`; return the energy explained."""
    n_atoms, row, atom = fit.off_span.size, fit.basis[count], fit.active[count]
    if n_observed == len(atoms.columns) and len(atoms.gram):
        products = atoms.gram[atom]
    else:
        products, features = row, fit.observed[:n_observed]
        for k in range(n_observed):
            fit.entries[k] = atoms.columns[features[k], atom]
        clear(row[:n_atoms])
        _add_rows(row, row, 1.0, atoms.columns, features, fit.entries, n_atoms)
    scale = row[n_atoms + count]
    _add_rows(row, products, scale, fit.basis, fit.counting[:count], fit.weights, n_atoms)
    along = fit.residual[atom] * scale
    _absorb(fit, row, _width(fit, count + 1), along, slope_change * scale, 1.0)
    return along * along


@inlined
def enter_last(fit: Pursuit, count: int, along: float) -> None:
    """`enter` for the coefficients alone, when no further atom will be chosen."""
    n_atoms, row = fit.off_span.size, fit.basis[count]
    for i in range(n_atoms, n_atoms + count + 1):
        fit.residual[i] -= along * row[i]


@borrowing_kernel
def leave(fit: Pursuit, count: int, slot: int) -> float:
    """Free `slot`, move the last one into it, and return the energy no longer explained."""
    basis, last, width = fit.basis, count - 1, _width(fit, count)
    column, final, row = fit.off_span.size + slot, fit.off_span.size + last, fit.basis[count - 1]
    # Rotate until only the last basis vector uses the atom.
    for k in range(last):
        other = basis[k]
        if other[column] != 0:
            length = math.hypot(other[column], row[column])
            cosine, sine = splat(row[column] / length), splat(other[column] / length)
            for i in range(0, width, LANES):
                a, b = load(other, i), load(row, i)
                store(other, i, cosine * a - sine * b)
                store(row, i, sine * a + cosine * b)
        other[column] = other[final]
        other[final] = 0
    along = -fit.residual[column] / row[column]
    _absorb(fit, row, width, along, fit.slope[column] / row[column], -1.0)
    fit.residual[column], fit.slope[column] = fit.residual[final], fit.slope[final]
    fit.residual[final] = fit.slope[final] = 0
    fit.active[slot], fit.held[slot] = fit.active[last], fit.held[last]
    return along * along


@inlined
def clear(vector: Array) -> None:
    zero = splat(vector.dtype.type(0))
    for i in range(0, vector.size, LANES):
        store(vector, i, zero)
