"""Newton steps for small groups of neighbouring spikes.

A spike's unknowns are the change of its amplitude and its *dipole*: the new amplitude times the
shift, in widths. Mass and centre of mass are then linear in the unknowns, which straightens the
valleys that close spikes make, and the exact Hessian is the Gram matrix of atoms and slopes plus
the certificate's downward curvature over the amplitude. That is positive at the optimum, so
dropping its negative part gives descent everywhere and keeps the quadratic convergence.

The constants set the time taken, and not what counts as a solution.
"""

import math

import numpy as np

from ..._core.arrays import Array
from ..._core.jit import kernel
from ._dense import cholesky, solve_factored, subtract
from ._information import Layout, group_gram

_LONGEST_SHIFT = 0.6  # in widths


@kernel
def propose_moves(
    layout: Layout,
    members: Array,
    starts: Array,
    spikes: tuple[Array, Array, Array, Array],
    geometry: tuple[Array, Array],
    lam: float,
    new_coordinates: Array,
    new_amplitudes: Array,
) -> None:
    """One damped Newton step for each group, within the bounds and with no negative amplitude."""
    coordinates, amplitudes, moments, damping = spikes
    widths, limits = geometry
    d = len(widths)
    p = d + 1
    bends, directions = np.empty(d), np.empty((d, d))
    for group in range(len(starts) - 1):
        first, own = starts[group], members[starts[group] : starts[group + 1]]
        n = p * len(own)
        hessian = group_gram(layout, own, widths)
        descent, stiffness, sizes = np.empty(n), np.empty(n), np.empty(len(own))
        lower, upper = np.empty(n), np.empty(n)
        largest = energy = 0.0
        for i in range(len(own)):
            energy = max(energy, hessian[p * i, p * i])
        for i, k in enumerate(own):
            descent[p * i] = moments[k, 0] - lam
            stiffness[p * i] = hessian[p * i, p * i] + 1e-6 * energy
            # A newcomer is taken to have the amplitude that it would get by itself.
            sizes[i] = max(
                amplitudes[k], abs(descent[p * i]) / stiffness[p * i] * (not amplitudes[k])
            )
            largest = max(largest, sizes[i])
        for i, k in enumerate(own):
            size = max(sizes[i], 1e-14 * largest)
            lower[p * i], upper[p * i] = -amplitudes[k], math.inf
            _curvature(moments[k], widths, bends, directions)
            for a in range(d):
                row = p * i + 1 + a
                descent[row] = moments[k, 1 + a] * widths[a]
                stiffness[row] = stiffness[p * i] * largest / size
                lower[row] = (limits[a, 0] - coordinates[k, a]) / widths[a] * size
                upper[row] = (limits[a, 1] - coordinates[k, a]) / widths[a] * size
                if (lower[row] == 0 and descent[row] < 0) or (upper[row] == 0 and descent[row] > 0):
                    descent[row], hessian[row, row] = 0.0, 1e20 * stiffness[row]
                for b in range(a + 1):
                    for e in range(d):
                        along = directions[a, e] * directions[b, e]
                        hessian[row, p * i + 1 + b] += max(bends[e], 0.0) / size * along

        factor, extra, step = np.empty((n, n)), np.empty(n), np.zeros(n)
        for _ in range(8):
            for row in range(n):
                extra[row] = damping[own[row // p]] * stiffness[row]
            cholesky(hessian, extra, factor)
            _bounded_step(factor, descent, lower, upper, p, step)
            trusted = True
            for i, k in enumerate(own):
                size = max(amplitudes[k] + step[p * i], 0.0)
                new_amplitudes[first + i] = size
                longest = 0.0
                for a in range(d):
                    row = p * i + 1 + a
                    shift = step[row] / size if size else 0.0
                    longest = max(longest, abs(shift))
                    target = coordinates[k, a] + shift * widths[a]
                    if size and (step[row] <= lower[row] or step[row] >= upper[row]):
                        target = limits[a, 0] if step[row] <= lower[row] else limits[a, 1]
                    new_coordinates[first + i, a] = min(max(target, limits[a, 0]), limits[a, 1])
                if longest > _LONGEST_SHIFT:
                    damping[k], trusted = max(10 * damping[k], 1e-4), False
            if trusted:
                break


@kernel
def largest_gradients(
    moments: Array, coordinates: Array, widths: Array, limits: Array, lam: float
) -> Array:
    """The largest gradient of each spike, per width, in a direction that it is free to take."""
    largest = np.empty(len(moments))
    for k in range(len(moments)):
        largest[k] = abs(moments[k, 0] - lam)
        for a in range(len(widths)):
            slope = moments[k, 1 + a] * widths[a]
            if coordinates[k, a] != limits[a, 1 if slope > 0 else 0]:
                largest[k] = max(largest[k], abs(slope))
    return largest


@kernel
def curvatures(moments: Array, widths: Array) -> tuple[Array, Array]:
    """Principal downward curvatures of the certificate (k, d), and directions as columns."""
    d = len(widths)
    bends, directions = np.empty((len(moments), d)), np.empty((len(moments), d, d))
    for k in range(len(moments)):
        _curvature(moments[k], widths, bends[k], directions[k])
    return bends, directions


@kernel
def _curvature(moments: Array, widths: Array, bends: Array, directions: Array) -> None:
    """Jacobi's eigenvalue method: LAPACK's overhead would dwarf a matrix of this size."""
    d = len(widths)
    matrix, term = np.empty((d, d)), d + 1
    for a in range(d):
        for b in range(a, d):
            matrix[a, b] = matrix[b, a] = -moments[term] * widths[a] * widths[b]
            directions[a, b] = directions[b, a] = a == b
            term += 1
    for _ in range(1 if d < 3 else 5):
        for a in range(d):
            for b in range(a + 1, d):
                angle = 0.5 * math.atan2(2 * matrix[a, b], matrix[a, a] - matrix[b, b])
                c, s = math.cos(angle), math.sin(angle)
                for e in range(d):
                    u, v = matrix[e, a], matrix[e, b]
                    matrix[e, a], matrix[e, b] = c * u + s * v, c * v - s * u
                    u, v = directions[e, a], directions[e, b]
                    directions[e, a], directions[e, b] = c * u + s * v, c * v - s * u
                for e in range(d):
                    u, v = matrix[a, e], matrix[b, e]
                    matrix[a, e], matrix[b, e] = c * u + s * v, c * v - s * u
    for a in range(d):
        bends[a] = matrix[a, a]


@kernel
def _bounded_step(
    factor: Array, descent: Array, lower: Array, upper: Array, p: int, step: Array
) -> None:
    """Walk toward the Newton point, pinning each unknown at the first bound that it meets.

    A pin is a rank-one change of the inverse, so nothing is factored again.
    """
    n = len(descent)
    goal, pinned = descent.copy(), np.zeros(n, np.bool_)
    solve_factored(factor, goal)
    responses, rows, n_pins = np.empty((n, n)), np.empty(n, np.int64), 0
    step[:] = 0.0
    while True:
        reach, blocking = 1.0, -1
        for row in range(n):
            bound = min(max(goal[row], lower[row]), upper[row])
            if not pinned[row] and bound != goal[row]:
                fraction = (bound - step[row]) / (goal[row] - step[row])
                if fraction < reach:
                    reach, blocking = fraction, row
        for row in range(n):
            step[row] = goal[row] if blocking < 0 else step[row] + reach * (goal[row] - step[row])
        if blocking < 0:
            return
        # A spike that loses its amplitude loses its dipole with it.
        for row in range(blocking, blocking + (1 if blocking % p else p)):
            if pinned[row]:
                continue
            value = min(max(goal[row], lower[row]), upper[row]) if row == blocking else 0.0
            response = responses[n_pins]
            response[:] = 0.0
            response[row] = 1.0
            solve_factored(factor, response)
            for pin in range(n_pins):
                subtract(
                    response, response[rows[pin]] / responses[pin, rows[pin]], responses[pin], n
                )
            for pin in range(n_pins):
                response[rows[pin]] = 0.0
            subtract(goal, (goal[row] - value) / response[row], response, n)
            goal[row], pinned[row], rows[n_pins] = value, True, row
            n_pins += 1
