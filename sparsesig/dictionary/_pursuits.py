"""The lasso by homotopy, and order-recursive matching pursuit, for a block of signals."""

import math
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.jit import borrowing_kernel, inlined
from .._core.simd import LANES, Lanes, load, splat, store, where_less
from ._active_set import PaddedAtoms, Pursuit, admit, clear, enter, enter_last, leave

# Paths are about as long as their final support. One many times the largest support is cycling.
_STEPS_PER_SLOT = 50
# With a literal 0, numba would compile each helper once more for that value.
_NONE: Any = np.intp(0)


@inlined
def _start(fit: Pursuit, correlations: Array, energies: Array, margin: float) -> None:
    usable = splat(energies.dtype.type(1 - margin))
    for i in range(0, fit.off_span.size, LANES):
        store(fit.residual, i, load(correlations, i))
        store(fit.energy, i, load(energies, i))
        store(fit.off_span, i, load(energies, i) * usable)
    clear(fit.residual[fit.off_span.size :])


@inlined
def _winner(fit: Pursuit, scores: Lanes, chunks: Lanes) -> tuple[int, float]:
    """The first atom with the top score, from each lane's best score and where it was met."""
    found = fit.entries
    store(found, 0, scores)
    store(found, LANES, chunks)
    top = found[0]
    for lane in range(1, LANES):
        top = max(top, found[lane])
    atom = fit.off_span.size - 1
    for lane in range(LANES):
        candidate = int(found[LANES + lane]) * LANES + lane
        atom = min(atom, candidate if found[lane] == top else atom)
    return atom, top


@inlined
def _most_useful(fit: Pursuit, nonnegative: bool) -> tuple[int, float]:
    """The atom that would explain the most energy, and that energy."""
    real = fit.off_span.dtype.type
    zero, one = splat(real(0)), splat(real(1))
    least = splat(real(0 if nonnegative else -math.inf))
    best = where = chunk = zero
    for i in range(0, fit.off_span.size, LANES):
        correlation = load(fit.residual, i)
        correlation = where_less(least, correlation, correlation, least)
        off_span = load(fit.off_span, i)
        gain = correlation * correlation / where_less(zero, off_span, off_span, zero - one)
        where = where_less(best, gain, chunk, where)
        best = where_less(best, gain, gain, best)
        chunk += one
    return _winner(fit, best, where)


@inlined
def _next_to_enter(fit: Pursuit, nonnegative: bool, margin: float) -> tuple[int, float]:
    """The atom whose correlation ``residual + lam * slope`` first meets a falling lam, and when."""
    real = fit.off_span.dtype.type
    zero, one, least = splat(real(0)), splat(real(1)), splat(real(margin))
    flip = splat(real(1 if nonnegative else -1))
    best = where = chunk = zero
    for i in range(0, fit.off_span.size, LANES):
        correlation = load(fit.residual, i)
        sign = where_less(correlation, zero, flip, one)
        closing = one - sign * load(fit.slope, i)
        knot = sign * correlation / where_less(least, closing, closing, least)
        knot = where_less(zero, load(fit.off_span, i), knot, zero)
        where = where_less(best, knot, chunk, where)
        best = where_less(best, knot, knot, best)
        chunk += one
    return _winner(fit, best, where)


@inlined
def _next_to_leave(fit: Pursuit, count: int, lam: float, margin: float) -> tuple[int, float]:
    """The slot whose coefficient first crosses zero on the way down to `lam`, and when."""
    first, top = -1, 0.0
    for slot in range(count):
        at_zero = fit.held[slot] * fit.residual[fit.off_span.size + slot]
        rate = -fit.held[slot] * fit.slope[fit.off_span.size + slot]
        if at_zero - lam * rate > margin * abs(at_zero):
            knot = at_zero / rate if rate > 0 else math.inf
            if knot > top:
                first, top = slot, knot
    return first, top


@borrowing_kernel
def _lasso(
    fit: Pursuit, atoms: PaddedAtoms, n_observed: int, lam: float, nonnegative: bool, margin: float
) -> tuple[int, bool]:
    """Follow the solution down to `lam`. Return its size and whether it is optimal."""
    count, most, n_atoms = _NONE, min(len(fit.basis), n_observed), fit.off_span.size
    optimal, lowest = False, lam * (1 + margin)
    clear(fit.slope)
    for step in range(_STEPS_PER_SLOT * most + n_atoms):
        atom, entry = _next_to_enter(fit, nonnegative, margin)
        if step == 0:
            lowest = max(lowest, margin * entry)  # below this, knots are rounding errors
        if count == most or entry <= lowest:
            entry = 0.0
        slot, departure = _next_to_leave(fit, count, lam, margin)
        if departure > entry:
            leave(fit, count, slot)
            count -= 1
        elif entry == 0:
            optimal = True
            break
        elif admit(fit, count, atom, margin):
            fit.held[count] = sign = math.copysign(1.0, fit.residual[atom])
            enter(fit, atoms, n_observed, count, sign - fit.slope[atom])
            count += 1
    for slot in range(count):
        value = -fit.residual[n_atoms + slot] - lam * fit.slope[n_atoms + slot]
        fit.held[slot] = value if value * fit.held[slot] > 0 else 0
    # This covers the atoms that were too near the span to enter.
    limit, violations = lowest * (1 + margin**0.25), 0
    for atom in range(n_atoms):
        correlation = fit.residual[atom] + lam * fit.slope[atom]
        violations += not (correlation if nonnegative else abs(correlation)) <= limit
    return count, optimal and violations == 0


@inlined
def _first_to_vanish(fit: Pursuit, count: int) -> int:
    """Move `held` toward the least-squares fit until an entry is zero: its slot, or else -1."""
    first, share, negated = -1, 1.0, fit.residual[fit.off_span.size :]
    for slot in range(count):
        if negated[slot] > 0:
            reach = fit.held[slot] / (fit.held[slot] + negated[slot])
            if reach <= share:
                first, share = slot, reach
    for slot in range(count):
        fit.held[slot] = max(0, (1 - share) * fit.held[slot] - share * negated[slot])
    return first


@borrowing_kernel
def _matching_pursuit(
    fit: Pursuit,
    atoms: PaddedAtoms,
    n_observed: int,
    energy: float,
    max_error: float,
    nonnegative: bool,
    margin: float,
) -> int:
    """Add atoms until the error is small enough or the slots are full. Return their number."""
    count, most = _NONE, min(len(fit.basis), n_observed)
    excess, negligible = energy - max_error**2, energy * margin**2
    for _step in range(_STEPS_PER_SLOT * most + fit.off_span.size):
        if count == most or excess <= 0:
            break
        atom, gain = _most_useful(fit, nonnegative)
        if gain <= negligible:
            break
        if not admit(fit, count, atom, margin):
            continue
        along = fit.residual[atom] * fit.basis[count, fit.off_span.size + count]
        if not nonnegative and (count + 1 == most or along * along >= excess):
            enter_last(fit, count, along)
            count += 1
            break
        excess -= enter(fit, atoms, n_observed, count, 0.0)
        fit.held[count] = 0
        count += 1
        while nonnegative:  # Lawson and Hanson's steps back to a feasible fit
            slot = _first_to_vanish(fit, count)
            if slot < 0:
                break
            excess += leave(fit, count, slot)
            count -= 1
    for slot in range(count):
        fit.held[slot] = -fit.residual[fit.off_span.size + slot]
    return count


@borrowing_kernel
def code_block(
    fit: Pursuit,
    atoms: PaddedAtoms,
    signals: Array,
    observed: Array,
    correlations: Array,
    energies: Array,
    max_errors: Array,
    rule: tuple[float, bool, float],
    codes: tuple[Array, Array, Array],
) -> int:
    """Write the signals' codes in CSR form, and return how many fall short of optimal.

    `observed` has no rows, and `energies` (of the atoms) only one, if every signal is complete.
    `rule` is lam (zero for pursuit), non-negativity and the margin for rounding.
    """
    lam, nonnegative, margin = rule
    values, indices, ends = codes
    real, n_features = signals.dtype.type, signals.shape[1]
    end = failures = ends[0] = 0
    for i in range(len(signals)):
        n_observed, own = n_features, 0
        if len(observed):
            n_observed, own = 0, i
            for feature in range(n_features):
                fit.observed[n_observed] = feature
                n_observed += observed[i, feature]
        if lam > 0:
            # Where rounding defeats the path, the code for a larger lam is the best on offer.
            count, optimal, attempt = 0, False, lam
            while not optimal and attempt < math.inf:
                _start(fit, correlations[i], energies[own], margin)
                count, optimal = _lasso(fit, atoms, n_observed, attempt, nonnegative, margin)
                failures += attempt == lam and not optimal
                attempt *= 4
        else:
            _start(fit, correlations[i], energies[own], margin)
            energy = real(0)
            for feature in range(n_features):
                energy += signals[i, feature] * signals[i, feature]
            count = _matching_pursuit(
                fit, atoms, n_observed, energy, max_errors[i], nonnegative, margin
            )
        for slot in range(count):
            rank = 0
            for other in range(count):
                rank += fit.active[other] < fit.active[slot]
            values[np.uintp(end + rank)] = fit.held[slot]
            indices[np.uintp(end + rank)] = fit.active[slot]
        end += count
        ends[i + 1] = end
    return failures
