"""The rows of a table of objects, while it is being made."""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Array


class Rows(NamedTuple):
    positions: Array
    atom_indices: Array
    outlines: Array
    amplitudes: Array
    scores: Array
    fluxes: Array
    flux_errors: Array

    def take(self, rows: Array) -> "Rows":
        return Rows(*(column[rows] for column in self))


def no_rows(ndim: int) -> Rows:
    shapes = np.zeros((0, ndim)), np.zeros(0, np.intp), np.zeros((0, ndim, ndim))
    return Rows(*shapes, *np.zeros((4, 0)))


def at(image: Array, positions: Array) -> Array:
    """The value of the pixel that is nearest to each position."""
    return image[*np.rint(positions).astype(int).T]
