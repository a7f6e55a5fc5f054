"""Searches for the columns whose least-squares fit has the lowest score."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import lapack

from .._core.arrays import Array

# Of residual sums of squares and sizes of subsets. It never falls as either grows.
Score: TypeAlias = Callable[[Any, Any], Any]

# Columns have unit length or none, and count as dependent within this distance of a span.
_DEPENDENT = 1e-7


def forward(X: Array, y: Array, score: Score, most: int, *, whole_path: bool = False) -> Array:
    """Add the column that lowers the residual most, for as long as the score falls.

    With `whole_path` it goes on to `most` columns, and returns those at the lowest score.
    """
    rest, residual, chosen = X.copy(), y, list[int]()
    lowest, size = score(y @ y, 0), 0
    while len(chosen) < most and (whole_path or size == len(chosen)):
        lengths = np.sqrt(np.einsum("ij,ij->j", rest, rest))
        lengths[lengths <= _DEPENDENT] = np.inf
        chosen.append(best := int(np.argmax(np.abs(residual @ rest) / lengths)))
        unit = rest[:, best] / lengths[best]
        residual = residual - (residual @ unit) * unit
        rest -= np.outer(unit, unit @ rest)
        if (found := score(residual @ residual, len(chosen))) < lowest:
            lowest, size = found, len(chosen)
    return np.array(chosen[:size], np.intp)


def backward(X: Array, y: Array, score: Score) -> Array:
    """Drop the column that raises the residual least, for as long as the score does not rise."""
    factor, kept = _first_factor(X, y), np.arange(X.shape[1])
    while len(kept):
        squares, rises = factor[-1, -1] ** 2, _rises(factor)
        worst = int(rises.argmin())
        if score(squares + rises[worst], len(kept) - 1) > score(squares, len(kept)):
            break
        factor, kept = _triangle(np.delete(factor, worst, axis=1)), np.delete(kept, worst)
    return kept


def branch_and_bound(X: Array, y: Array, score: Score) -> Array:
    """The best of all subsets.

    A node stands for the subsets that hold all its fixed columns and some of its free ones. None
    of them fits better than all those columns together, which bounds their scores. Each child
    drops one free column and fixes those before it. With the most useful first, the children that
    hold the most subsets have the worst bounds.
    """
    best, lowest = np.zeros(0, np.intp), score(y @ y, 0)
    waiting = [(-np.inf, best, np.arange(X.shape[1]), _first_factor(X, y))]
    while waiting:
        bound, fixed, free, columns = waiting.pop()
        if bound >= lowest:
            continue
        rises = _rises(factor := _triangle(columns))
        order = np.argsort(-rises, kind="stable")
        free, factor = free[order], _triangle(factor[:, np.append(order, -1)])
        sizes = len(fixed) + np.arange(1, len(free) + 1)
        squares = np.cumsum(factor[:0:-1, -1] ** 2)[::-1]  # with the first 1, 2, ... free columns
        scores = score(squares, sizes)
        if scores[leader := int(scores.argmin())] < lowest:
            best, lowest = np.append(fixed, free[: leader + 1]), scores[leader]
        bounds = score(squares[-1] + rises[order], sizes)
        for j in np.flatnonzero(bounds[:-1] < lowest):
            child = np.append(fixed, free[:j]), free[j + 1 :], factor[j:, j + 1 :]
            waiting.append((bounds[j], *child))
    return best


def _first_factor(X: Array, y: Array) -> Array:
    """R of ``[X, y]``. A ridge at the level of rounding lets dependent columns be inverted."""
    ridge = _DEPENDENT * np.eye(X.shape[1], X.shape[1] + 1)
    return _triangle(np.vstack([np.column_stack([X, y]), ridge]))


def _triangle(matrix: Array) -> Array:
    return np.triu(lapack.dgeqrf(matrix)[0][: matrix.shape[1]])


def _rises(factor: Array) -> Array:
    """How much the residual sum of squares grows if each column alone is dropped."""
    inverse = lapack.dtrtri(factor[:-1, :-1])[0]
    return (inverse @ factor[:-1, -1]) ** 2 / np.einsum("ij,ij->i", inverse, inverse)
