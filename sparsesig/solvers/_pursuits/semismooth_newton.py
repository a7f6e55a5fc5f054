"""Down the lasso's path many knots at a time, for when only its end is wanted.

A support and its signs fix the solution as an affine function of lam. At a lower lam, that function
shows which entries should join or leave, and a few such exchanges usually reach a support that is
optimal there. This is a semismooth Newton method with continuation.

The constants affect only the speed, and not what counts as a solution.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array
from .._framework.linear import cholesky_solver
from .homotopy import Homotopy, Knot, level_of_error

_LONGEST, _SHORTEST = 0.4, 0.98  # ratios of one lam to the last
_LOWEST = 1e-6  # of the first lam; below it, normal equations are too rough to show optimality
_LEAST_PIVOT = 1e-6
_MOST_EXCHANGES = 7


class _Segment(NamedTuple):
    """Here ``x = fit - lam * rate``, and the residual is ``rest + lam * direction``."""

    support: Array
    signs: Array
    rows: Array  # the support's columns
    gram: Array
    fit: Array
    rate: Array
    rest: Array
    direction: Array


def newton_continuation(path: Homotopy, max_error: float) -> Iterator[Knot]:
    """Solutions at falling lam, while long steps succeed. `path` is left at the last one."""
    none, y = np.zeros(0), path.y
    here = _Segment(
        none.astype(np.intp), none, np.zeros((0, len(y))), np.eye(0), none, none, y, 0 * y
    )
    lam, ratio = float(path.magnitudes(path.correlate(y)).max()), _LONGEST
    lowest = _LOWEST * lam
    while lam > max(lowest, level_of_error(here.rest, here.direction, max_error)):
        if (found := _newton_solve(path, here, ratio * lam, max_error)) is None:
            if (ratio := ratio**0.5) > _SHORTEST:
                break
            continue
        (here, lam), ratio = found, max(ratio**1.2, _LONGEST)
        values = (here.fit - lam * here.rate) / path.weights[here.support]
        yield Knot(lam, here.support, values, here.rest + lam * here.direction, here.direction)
        if np.linalg.norm(here.rest) <= _LOWEST * np.linalg.norm(y):  # nothing more will join
            break
    if len(here.support):
        path.move_to(lam, here.support, here.signs)


def _newton_solve(
    path: Homotopy, segment: _Segment, target: float, max_error: float
) -> tuple[_Segment, float] | None:
    """The segment that is optimal at `target`, or where the error is met if that comes first."""
    for _ in range(_MOST_EXCHANGES):
        lam = max(target, level_of_error(segment.rest, segment.direction, max_error))
        correlations = path.correlate(segment.rest + lam * segment.direction)
        correlations[segment.support] = 0
        joining = np.flatnonzero(path.magnitudes(correlations) > lam)
        staying = np.flatnonzero((segment.fit - lam * segment.rate) * segment.signs > 0)
        if len(staying) == len(segment.support) and not len(joining):
            return segment, lam
        if not 0 < len(staying) + len(joining) <= len(path.y):
            return None
        changed = _exchanged(path, segment, staying, joining, np.sign(correlations[joining]))
        if changed is None:
            return None
        segment = changed
    return None


def _exchanged(
    path: Homotopy, old: _Segment, staying: Array, joining: Array, new_signs: Array
) -> _Segment | None:
    """The segment of another support, unless its columns are nearly dependent."""
    support, kept = np.append(old.support[staying], joining), len(staying)
    signs = np.append(old.signs[staying], new_signs)
    rows = np.concatenate([old.rows[staying], path.columns(joining).T])
    gram = np.empty((len(rows), len(rows)))
    gram[:kept, :kept] = old.gram[staying].take(staying, axis=1)
    gram[kept:] = rows[kept:] @ rows.T
    gram[:kept, kept:] = gram[kept:, :kept].T
    if (divide := cholesky_solver(gram, least_pivot=_LEAST_PIVOT)) is None:
        return None
    fit, rate = divide(rows @ path.y), divide(signs)
    return _Segment(support, signs, rows, gram, fit, rate, path.y - fit @ rows, rate @ rows)
