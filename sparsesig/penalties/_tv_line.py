"""The exact prox of total variation along a line, by dynamic programming in linear time."""

import numpy as np

from .._core.arrays import Array
from .._core.jit import exact_kernel


@exact_kernel
def denoise_lines(lines: Array, radii: Array, out: Array) -> None:
    """For each row, minimise ``0.5 * ||x - v||**2 + sum(radii[:-1] * abs(diff(x)))``.

    The derivative of the best cost up to a sample is piecewise linear in that sample. Passing an
    edge clips it to the edge's radius, which removes knots from both ends of a queue and adds one
    to each. The two new knots bound the sample, given the next one.
    """
    n: int = lines.shape[1]
    knots, slopes, offsets = np.empty(2 * n), np.empty(2 * n), np.empty(2 * n)
    lower, upper = np.empty(n), np.empty(n)
    for row in range(len(lines)):
        v, x = lines[row], out[row]
        head, tail, previous, spread = n, n, 0.0, 0.0
        for i in range(n):
            spread += abs(v[i])
        for i in range(n):
            # No multiplier exceeds twice the spread, and a larger radius would only cancel digits.
            radius = min(radii[row, i], 2 * spread) if i < n - 1 else 0.0
            slope, offset = 1.0, -v[i] - previous
            while head < tail and slope * knots[head] + offset <= -radius:
                slope, offset = slope + slopes[head], offset + offsets[head]
                head += 1
            lower[i] = (-radius - offset) / slope
            head -= 1
            knots[head], slopes[head], offsets[head] = lower[i], slope, offset + radius
            slope, offset = 1.0, -v[i] + previous
            while head + 1 < tail and slope * knots[tail - 1] + offset >= radius:
                tail -= 1
                slope, offset = slope - slopes[tail], offset - offsets[tail]
            upper[i] = (radius - offset) / slope
            knots[tail], slopes[tail], offsets[tail] = upper[i], -slope, radius - offset
            tail += 1
            previous = radius
        x[n - 1] = lower[n - 1]
        for i in range(n - 2, -1, -1):
            x[i] = min(max(x[i + 1], lower[i]), upper[i])
