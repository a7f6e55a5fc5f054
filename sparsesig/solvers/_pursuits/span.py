"""The span of a changing set of columns."""

import numpy as np
from scipy import linalg

from ..._core.arrays import Array

# A column counts as dependent if less than this share of its length lies outside the active span.
_INDEPENDENCE = 1e-8


class Span:
    """A QR factorisation of some columns, to which one can be added or removed."""

    def __init__(self, length: int, dtype: type = float) -> None:
        self._basis: Array = np.empty((16, length), dtype)
        self.triangle: Array = np.zeros((0, 0), dtype, order="F")

    @property
    def basis(self) -> Array:
        """Orthonormal rows."""
        return self._basis[: len(self.triangle)]

    def reset(self, columns: Array) -> None:
        """Hold just these columns, which must be independent."""
        Q, R = np.linalg.qr(columns)
        self._basis, self.triangle = np.ascontiguousarray(Q.T), np.asfortranarray(R)

    def add(self, column: Array) -> bool:
        """Append a column, unless it depends on the others."""
        basis, size = self.basis, len(self.triangle)
        inside = (basis @ column.conj()).conj()
        rest = column - inside @ basis
        again = (basis @ rest.conj()).conj()  # twice is enough to be orthogonal to rounding
        rest -= again @ basis
        if (length := np.linalg.norm(rest)) <= _INDEPENDENCE * np.linalg.norm(column):
            return False
        if size == len(self._basis):
            self._basis = np.concatenate([self._basis, np.empty_like(self._basis)])
        self._basis[size] = rest / length
        triangle = np.zeros((size + 1, size + 1), self._basis.dtype, order="F")
        triangle[:size, :size] = self.triangle
        triangle[:, size] = np.append(inside + again, length)
        self.triangle = triangle
        return True

    def remove(self, place: int) -> None:
        size = len(self.triangle) - 1
        Q, R = linalg.qr_delete(self.basis.T, self.triangle, place, which="col", check_finite=False)
        self._basis[:size], self.triangle = Q.T[:size], np.asfortranarray(R[:size])
