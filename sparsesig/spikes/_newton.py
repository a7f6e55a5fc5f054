"""Dense second-order algebra on small groups of neighbouring spikes.

A spike's unknowns are the change of its amplitude and its *dipole*: the new amplitude times the
shift, in widths. Mass and centre of mass are then linear in the unknowns, which straightens the
valleys that close spikes make, and the exact Hessian is the Gram matrix of atoms and slopes plus
the certificate's downward curvature over the amplitude. That is positive at the optimum, so
dropping its negative part gives descent everywhere and keeps the quadratic convergence.
"""

import math

import numpy as np

from .._core.arrays import Array
from .._core.jit import kernel

# Atoms, their origins, the offsets and sides of a window, the frame's shape and its weights.
Layout = tuple[Array, Array, Array, Array, Array, Array]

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
        hessian = _gram(layout, own, widths)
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
            _cholesky(hessian, extra, factor)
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
    """The strongest pull on each spike, per width, in a direction that it is free to take."""
    largest = np.empty(len(moments))
    for k in range(len(moments)):
        largest[k] = abs(moments[k, 0] - lam)
        for a in range(len(widths)):
            slope = moments[k, 1 + a] * widths[a]
            if coordinates[k, a] != limits[a, 1 if slope > 0 else 0]:
                largest[k] = max(largest[k], abs(slope))
    return largest


@kernel
def imitation(
    layout: Layout, members: Array, starts: Array, widths: Array, moments: Array
) -> Array:
    """How each group's atoms and slopes best imitate a frame with these `moments` (k, 1 + d)."""
    p = len(widths) + 1
    sizes = np.zeros(moments.shape)
    for group in range(len(starts) - 1):
        own = members[starts[group] : starts[group + 1]]
        vector = np.empty(p * len(own))
        for row in range(len(vector)):
            vector[row] = moments[own[row // p], row % p] * (widths[row % p - 1] if row % p else 1)
        _solve(_factored_gram(layout, own, widths), vector)
        for row in range(len(vector)):
            sizes[own[row // p], row % p] = vector[row] * (widths[row % p - 1] if row % p else 1)
    return sizes


@kernel
def uncertainties(
    layout: Layout, members: Array, starts: Array, widths: Array
) -> tuple[Array, Array]:
    """For unit noise: the variance of each unknown, and the energy of each atom that no change
    of the other spikes can imitate."""
    p = len(widths) + 1
    variances, energies = np.empty((len(members), p)), np.empty(len(members))
    block, small, unit = np.empty((p, p)), np.empty((p, p)), np.empty(p)
    for group in range(len(starts) - 1):
        own = members[starts[group] : starts[group + 1]]
        n = p * len(own)
        factor = _factored_gram(layout, own, widths)
        columns = np.empty((p, n))
        for i, k in enumerate(own):
            for a in range(p):
                for row in range(n):
                    columns[a, row] = row == p * i + a
                _forward(factor, columns[a], p * i)
                for b in range(a + 1):
                    block[a, b] = _dot(columns[a], columns[b], n)
                variances[k, a], unit[a] = block[a, a], 0.0
            _cholesky(block, unit, small)
            unit[0] = 1.0
            _forward(small, unit, np.int64(0))
            energies[k] = _dot(unit, unit, p)
    return variances, energies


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
def _factored_gram(layout: Layout, own: Array, widths: Array) -> Array:
    p, gram = len(widths) + 1, _gram(layout, own, widths)
    factor, extra = np.empty(gram.shape), np.empty(len(gram))
    for row in range(len(gram)):
        extra[row] = 1e-12 * gram[row - row % p, row - row % p] + 1e-300
    _cholesky(gram, extra, factor)
    return factor


@kernel
def _gram(layout: Layout, own: Array, widths: Array) -> Array:
    """The lower triangle of the weighted Gram matrix of a group's atoms and their slopes."""
    atoms, origins, offsets, sides, shape, weights = layout
    p, m = len(widths) + 1, len(offsets)
    gram = np.zeros((p * len(own), p * len(own)))
    corners, weight = np.empty((len(own), len(sides)), np.int64), np.empty(m)
    scales = np.ones(p)
    for a in range(1, p):
        scales[a] = widths[a - 1]
    for i, k in enumerate(own):
        rest, view = origins[k], weights[origins[k] :]
        for axis in range(len(sides) - 1, -1, -1):
            rest, corners[i, axis] = divmod(rest, shape[axis])
        for t in range(m):
            weight[t] = view[offsets[t]]
        for j in range(i + 1):
            shift, overlap = 0, True
            for axis in range(len(sides)):
                apart = corners[j, axis] - corners[i, axis]
                shift = shift * sides[axis] + apart
                overlap &= abs(apart) < sides[axis]
            if not overlap:
                continue
            # Shared samples lie a fixed distance apart in the two windows, so one long loop
            # that masks the others vectorises far better than a short loop for each row.
            other = own[j]
            mine, theirs = np.uint64(max(shift, 0)), np.uint64(max(-shift, 0))
            distance = np.uint64(origins[other] - origins[k])
            for a in range(0, p, 3):
                a1, a2 = min(a + 1, p - 1), min(a + 2, p - 1)
                for b in range(0, p, 3):
                    b1, b2 = min(b + 1, p - 1), min(b + 2, p - 1)
                    s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
                    for t in range(m - abs(shift)):
                        u, v = mine + np.uint64(t), theirs + np.uint64(t)
                        w = weight[u]
                        w = w if offsets[u] - offsets[v] == distance else 0.0
                        x0, x1, x2 = w * atoms[k, a, u], w * atoms[k, a1, u], w * atoms[k, a2, u]
                        y0, y1, y2 = atoms[other, b, v], atoms[other, b1, v], atoms[other, b2, v]
                        s00, s01, s02 = s00 + x0 * y0, s01 + x0 * y1, s02 + x0 * y2
                        s10, s11, s12 = s10 + x1 * y0, s11 + x1 * y1, s12 + x1 * y2
                        s20, s21, s22 = s20 + x2 * y0, s21 + x2 * y1, s22 + x2 * y2
                    sums = (s00, s01, s02, s10, s11, s12, s20, s21, s22)
                    for row in range(a, a2 + 1):
                        for column in range(b, b2 + 1):
                            total = sums[3 * (row - a) + column - b]
                            gram[p * i + row, p * j + column] = total * scales[row] * scales[column]
    return gram


@kernel
def _bounded_step(
    factor: Array, descent: Array, lower: Array, upper: Array, p: int, step: Array
) -> None:
    """Walk toward the Newton point, pinning each unknown at the first bound that it meets.

    A pin is a rank-one change of the inverse, so nothing is factored again.
    """
    n = len(descent)
    goal, pinned = descent.copy(), np.zeros(n, np.bool_)
    _solve(factor, goal)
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
            _solve(factor, response)
            for pin in range(n_pins):
                _subtract(
                    response, response[rows[pin]] / responses[pin, rows[pin]], responses[pin], n
                )
            for pin in range(n_pins):
                response[rows[pin]] = 0.0
            _subtract(goal, (goal[row] - value) / response[row], response, n)
            goal[row], pinned[row], rows[n_pins] = value, True, row
            n_pins += 1


@kernel
def _cholesky(matrix: Array, extra: Array, factor: Array) -> None:
    """Factor ``matrix + diag(extra)``, storing the reciprocals of the factor's diagonal."""
    for i in range(len(matrix)):
        first = 0
        while first < i and matrix[i, first] == 0:
            factor[i, first] = 0.0
            first += 1
        for j in range(first, i + 1):
            total = 0.0
            for t in range(np.uint64(first), np.uint64(j)):
                total += factor[i, t] * factor[j, t]
            if j < i:
                factor[i, j] = (matrix[i, j] - total) * factor[j, j]
            else:
                factor[i, i] = 1 / math.sqrt(
                    max(matrix[i, i] - total, 1e-15 * matrix[i, i]) + extra[i]
                )


@kernel
def _solve(factor: Array, vector: Array) -> None:
    _forward(factor, vector, np.int64(0))
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = value = vector[i] * factor[i, i]
        for t in range(i):
            vector[t] -= value * factor[i, t]


@kernel
def _forward(factor: Array, vector: Array, first: int | np.int64) -> None:
    """Forward substitution, for a vector that is zero before `first`."""
    for i in range(first, len(vector)):
        total = 0.0
        for t in range(np.uint64(first), np.uint64(i)):
            total += factor[i, t] * vector[t]
        vector[i] = (vector[i] - total) * factor[i, i]


@kernel
def _dot(a: Array, b: Array, n: int) -> float:
    total = 0.0
    for t in range(n):
        total += a[t] * b[t]
    return total


@kernel
def _subtract(target: Array, scale: float, vector: Array, n: int) -> None:
    for t in range(n):
        target[t] -= scale * vector[t]
