"""Refitting noisy signals on the atoms of a cleaner estimate."""

import math

import numpy as np

from .._core.arrays import Array
from .._core.jit import kernel


@kernel
def wiener_refit(signals: Array, atoms: Array, values: Array, indices: Array, ends: Array) -> None:
    """Replace `values` by their posterior means, taking their squares as prior variances.

    The noise of `signals` has unit variance, and `atoms` have unit norm.
    """
    n_features = atoms.shape[1]
    # The Cholesky factor of (Gram + inverse variances), with the right-hand side as a last row.
    factor = np.empty((n_features + 1, n_features))
    for i in range(len(signals)):
        first, count = ends[i], ends[i + 1] - ends[i]
        for row in range(count + 1):
            vector = atoms[indices[first + row]] if row < count else signals[i]
            for column in range(min(row + 1, count)):
                product, atom = np.float32(0), indices[first + column]
                for j in range(n_features):
                    product += vector[j] * atoms[atom, j]
                entry = np.float64(product)
                for j in range(column):
                    entry -= factor[row, j] * factor[column, j]
                if column < row:
                    factor[row, column] = entry * factor[column, column]
                else:  # the diagonal is kept inverted, and clear of the products' rounding
                    variance = np.float64(values[first + row]) ** 2 + 1e-30
                    factor[row, row] = 1 / math.sqrt(max(entry + 1 / variance, 1e-6))
        solution = factor[count]
        for row in range(count - 1, -1, -1):
            values[first + row] = value = solution[row] * factor[row, row]
            for j in range(row):
                solution[j] -= value * factor[row, j]
