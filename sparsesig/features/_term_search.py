"""For each number of terms, the set that describes the data most briefly."""

import itertools
import math
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from .._core.arrays import Array
from ..solvers._internal import Homotopy
from ._terms import Terms

Support: TypeAlias = tuple[int, ...]

EXACT_FIT = 1e-13  # a smaller share of the variance is left to rounding
_INDEPENDENT = 1e-9  # the share of a term's variance that the others must leave


class TermSearch:
    """The lasso's path proposes sets, and exchanges of one term at a time improve them.

    The path alone would not do: among terms as alike as a root and a log, the lasso takes several.
    `y` is centred and has unit length.
    """

    def __init__(self, terms: Terms, y: Array) -> None:
        self._terms, self._y, self._correlations = terms, y, terms._adjoint(y)
        self._overlaps = lru_cache(32)(lambda j: terms._adjoint(self._columns((j,))[:, 0]))
        self._extensions: dict[Support, Support] = {}

    def supports(self, most: int) -> list[Support]:
        """The best set found of each size, from none to `most`."""
        best: dict[int, Support] = {0: ()}

        def offer(support: Support) -> None:
            support = self._exchanged(support)
            best[len(support)] = min(best.get(len(support), support), support, key=self.score)

        proposals = self._along_path(most)
        for size in range(1, most + 1):
            if size - 1 in best and self.squares(best[size - 1]) > EXACT_FIT:
                offer(self._extended(best[size - 1]))
                offer(proposals.get(size, ()))
        for size in range(max(best), 1, -1):
            offer(min(itertools.combinations(best[size], size - 1), key=self.score))
        return [best[size] for size in sorted(best)]

    def squares(self, support: Support) -> float:
        """The share of the variance that least squares on `support` leaves."""
        columns = self._columns(support)
        residual = self._y - columns @ np.linalg.lstsq(columns, self._y)[0]
        return float(residual @ residual)

    def score(self, support: Support) -> float:
        """BIC, plus the price of naming the terms among so many."""
        price = self._terms.prices[list(support)].sum() + len(support) * math.log(len(self._y))
        return float(self._misfit(self.squares(support)) + price)

    def _misfit(self, squares: Any) -> Any:
        return len(self._y) * np.log(np.maximum(squares, EXACT_FIT))

    def _columns(self, support: Support) -> Array:
        return self._terms._columns(np.array(support, np.intp))

    def _along_path(self, most: int) -> dict[int, Support]:
        path = Homotopy(self._terms, self._y, np.ones(self._terms.in_shape))
        proposals = {}
        for knot in itertools.islice(path.knots(), 8 * most):
            if len(support := knot.support[knot.values != 0]) > most:
                break
            proposals[len(support)] = tuple(sorted(support.tolist()))
        return proposals

    def _exchanged(self, support: Support) -> Support:
        while support:
            others = itertools.combinations(support, len(support) - 1)
            trials = [s for s in map(self._extended, others) if len(s) == len(support)]
            if (better := min([support, *trials], key=self.score)) == support:
                break
            support = better
        return support

    def _extended(self, support: Support) -> Support:
        """With the term that does most for the score, if any is independent of these."""
        if support not in self._extensions:
            left, correlations, squares = np.ones(self._terms.in_shape), self._correlations, 1.0
            if support:
                basis, triangle = np.linalg.qr(self._columns(support))
                overlaps = np.array([self._overlaps(j) for j in support])
                inside, explained = np.linalg.pinv(triangle.T) @ overlaps, self._y @ basis
                left -= np.einsum("ij,ij->j", inside, inside)
                correlations, squares = correlations - explained @ inside, 1 - explained @ explained
                left[list(support)] = 0
            after = squares - correlations**2 / np.maximum(left, _INDEPENDENT)
            scores = np.where(left > _INDEPENDENT, self._misfit(after) + self._terms.prices, np.inf)
            added = [int(scores.argmin())] if scores.min() < np.inf else []
            self._extensions[support] = tuple(sorted([*support, *added]))
        return self._extensions[support]
