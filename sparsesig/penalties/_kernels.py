"""The proxes of magnitudes and of groups, in double precision, selected by an integer code."""

import math

import numpy as np

from .._core.arrays import Array
from .._core.jit import exact_kernel

# The parameters are (mu), (a), (a), (p, eps), (eps), () and (p). A third asks for x >= 0.
ELASTIC, MCP, SCAD, POWER, LOG_SUM, COUNT, GROUP = range(7)
_MOST_STEPS = 100


@exact_kernel
def shrink(code: int, u: float, step: float, lam: float, first: float, second: float) -> float:
    """The global minimiser over ``z >= 0`` of ``(z - u)**2 / 2 + step * rho(z)``."""
    cut, a = step * lam, first
    soft = max(u - cut, 0.0)
    if code == ELASTIC:
        return soft / (1 + step * first)
    if u <= 0 or lam == 0:
        return max(u, 0.0)
    if code == MCP:
        if step < a:
            return soft / (1 - step / a) if u <= a * lam else u
        return u if u > lam * math.sqrt(a * step) else 0.0
    if code == SCAD:
        if step < a - 1:
            if u <= lam + cut:
                return soft
            return ((a - 1) * u - a * cut) / (a - 1 - step) if u <= a * lam else u
        if step <= a + 1:
            return u if u > lam * (a + 1 + step) / 2 else soft
        return u if u > lam * math.sqrt(step * (a + 1)) else 0.0
    if code == POWER:
        return _shrink_power(u, cut, first, second)
    if code == LOG_SUM:
        return _shrink_log_sum(u, cut, first)
    return u if u > math.sqrt(2 * cut) else 0.0


@exact_kernel
def _shrink_power(u: float, cut: float, p: float, eps: float) -> float:
    z = u
    for _ in range(_MOST_STEPS):  # Newton's method falls monotonically to the largest root
        shrinkage = cut * p * (z + eps) ** (p - 1)
        slope = 1 - (1 - p) * shrinkage / (z + eps)
        change = (z + shrinkage - u) / slope
        z -= change
        if slope <= 0 or z <= 0:
            return 0.0
        if change <= 1e-15 * z:
            break
    return z if z * (u - z / 2) > cut * ((z + eps) ** p - eps**p) else 0.0


@exact_kernel
def _shrink_log_sum(u: float, cut: float, eps: float) -> float:
    discriminant = (u + eps) ** 2 / 4 - cut
    if discriminant < 0:
        return 0.0
    root = math.sqrt(discriminant)
    z = (u - eps) / 2 + root if u >= eps else (u * eps - cut) / ((eps - u) / 2 + root)
    if z > 0 and (cut <= eps**2 or z * (u - z / 2) > cut * math.log1p(z / eps)):
        return z
    return 0.0


@exact_kernel
def shrink_all(code: int, u: Array, steps: Array, strengths: Array, parameters: Array) -> None:
    for i in range(len(u)):
        step = steps[i if len(steps) > 1 else 0]
        u[i] = shrink(code, u[i], step, strengths[i], parameters[0], parameters[1])


@exact_kernel
def group_norm(v: Array, p: float) -> float:
    largest = total = 0.0
    for i in range(len(v)):
        largest = max(largest, abs(v[i]))
    if largest == 0 or p == math.inf:
        return largest
    for i in range(len(v)):
        share = abs(v[i]) / largest
        total += share if p == 1 else share * share if p == 2 else share**p
    return largest * total ** (1 / p)


@exact_kernel
def group_norms(v: Array, starts: Array, p: float, out: Array) -> None:
    for group in range(len(out)):
        out[group] = group_norm(v[starts[group] : starts[group + 1]], p)


@exact_kernel
def water_level(v: Array, volume: float) -> float:
    """The level c at which ``sum(max(abs(v) - c, 0))`` is `volume`, by Michelot's iteration."""
    level = 0.0
    while True:
        total, count = 0.0, 0
        for i in range(len(v)):
            if abs(v[i]) > level:
                total += abs(v[i])
                count += 1
        if count == 0 or (total - volume) / count <= level:
            return level
        level = (total - volume) / count


@exact_kernel
def shrink_group(v: Array, cut: float, p: float) -> None:
    """Replace v by the prox of ``cut * norm(v, p)``."""
    if cut == 0:
        return
    q = 1.0 if p == math.inf else p / (p - 1)
    dual_norm = group_norm(v, q)
    if dual_norm <= cut:
        for i in range(len(v)):
            v[i] = 0.0
    elif p in (1.0, 2.0, math.inf):
        level = water_level(v, cut) if p == math.inf else 0.0
        for i in range(len(v)):
            u = abs(v[i])
            if p == 1:
                z = max(u - cut, 0.0)
            else:
                z = u * (1 - cut / dual_norm) if p == 2 else min(u, level)
            v[i] = math.copysign(z, v[i])
    else:
        _shrink_any_norm(v, cut, dual_norm, p, q)


@exact_kernel
def _shrink_any_norm(v: Array, cut: float, dual_norm: float, p: float, q: float) -> None:
    """Find c such that ``z + c z**(p - 1) = u`` removes a part of q-norm `cut`.

    Both equations are solved for logarithms, in units of `dual_norm`, so that no p overflows.
    """
    target = math.log(cut / dual_norm)
    log_c = low = target - (p - 1) * math.log(group_norm(v, p) / dual_norm)
    high, removed, kept = math.inf, np.empty(len(v)), np.empty(len(v))
    for _ in range(_MOST_STEPS):
        for i in range(len(v)):
            kept[i], removed[i] = _split(abs(v[i]) / dual_norm, log_c, p)
        size, slope = group_norm(removed, q), 0.0
        for i in range(len(v)):
            if kept[i] > 0:
                slope += (removed[i] / size) ** q * kept[i] / (kept[i] + (p - 1) * removed[i])
        error = math.log(size) - target
        low, high = (log_c, high) if error < 0 else (low, log_c)
        if abs(error) < 1e-14 or high - low < 1e-15 * (1 + abs(log_c)):
            break
        log_c -= max(error / slope, -10 * p)
        if not low < log_c < high:
            log_c = (low + high) / 2 if high < math.inf else low + p
    for i in range(len(v)):
        v[i] = math.copysign(dual_norm * kept[i], v[i])


@exact_kernel
def _split(u: float, log_c: float, p: float) -> tuple[float, float]:
    """The two terms of ``z + c z**(p - 1) = u``."""
    if u == 0:
        return 0.0, 0.0
    log_z = min(math.log(u), (math.log(u) - log_c) / (p - 1))
    z = rest = 0.0
    for _ in range(_MOST_STEPS):
        z, rest = math.exp(log_z), math.exp(log_c + (p - 1) * log_z)
        lower = log_z - (z + rest - u) / (z + (p - 1) * rest)
        if z + rest - u <= 4e-16 * u or not lower < log_z:
            break
        log_z = lower
    return z, rest


@exact_kernel
def shrink_groups(v: Array, starts: Array, cuts: Array, p: float) -> None:
    for group in range(len(cuts)):
        shrink_group(v[starts[group] : starts[group + 1]], cuts[group], p)
