"""Training signals that are no measurement. A loud one would claim atoms, and set the penalty.

The constants were tried on ``examples/benchmarks/defects.py``.
"""

from functools import cached_property

import numpy as np

from .._core.arrays import Array

_LOUD = 2.5  # times the size that a tenth of the signals exceed
_MATCHES = 3
_COMPARED = 256


class Artefacts:
    """Loud signals that the others explain worse than they do an ordinary one.

    Rare, strong events among quiet signals resemble each other, and so are kept.
    """

    def __init__(self, sample: Array) -> None:
        sizes = _sizes(sample)
        self._sample, self._sizes = sample[sizes > 0], sizes[sizes > 0]
        enough = len(self._sizes) > 10 * _MATCHES
        self._loud = _LOUD * np.quantile(self._sizes, 0.9) if enough else np.inf

    def among(self, rows: Array) -> Array:
        if (found := _sizes(rows) > self._loud).any():
            found[found] = self._likeness(rows[found]) < self._usual_likeness
        return found

    @cached_property
    def _usual_likeness(self) -> float:
        return float(np.median(self._likeness(self._sample[self._sizes <= self._loud][:_COMPARED])))

    def _likeness(self, rows: Array) -> Array:
        """The cosine to the third nearest signal of the sample, copies aside."""
        cosines = np.abs(rows / _sizes(rows)[:, None] @ self._sample.T) / self._sizes
        cosines[cosines > 1 - 1e-6] = 0
        return np.partition(cosines, -_MATCHES)[:, -_MATCHES]


def _sizes(rows: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float))
