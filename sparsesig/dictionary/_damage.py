"""The patches around gaps, so that the cost of inpainting follows the damaged area."""

from functools import reduce

import numpy as np

from .._core.arrays import Array
from ..operators._internal import patch_starts
from ._patch_grid import PatchGrid

_OVERLAP = 11  # patches over each pixel in one turn


class Damage:
    """Which patches touch a gap, and which lie near enough to learn from."""

    def __init__(self, grid: PatchGrid, gaps: Array, everywhere: bool) -> None:
        self.grid, self.gaps, self._generator = grid, gaps, np.random.default_rng(0)
        touched = np.asarray(gaps.any(axis=0))
        for axis, (size, count) in enumerate(zip(grid.size, grid.positions, strict=True)):
            before = (slice(None),) * axis
            shifted = (touched[*before, shift : shift + count] for shift in range(size))
            touched = reduce(np.logical_or, shifted)
        self._touched = touched | everywhere
        self._centres = touched.size if everywhere else np.flatnonzero(touched)

    def corners(self, turn: int) -> Array:
        """The patches that touch a gap, on a lattice that shifts with each `turn`."""
        grid, lattice = self.grid, []
        spread = _OVERLAP ** (1 / sum(size > 1 for size in grid.size))
        for axis, (length, size) in enumerate(zip(grid.shape[1:], grid.size, strict=True)):
            stride = max(1, round(size / spread))
            shift = (turn + axis * (turn // stride)) % stride
            lattice.append(np.maximum(patch_starts(length + shift, size, stride) - shift, 0))
        found = np.nonzero(self._touched[np.ix_(*lattice)])
        return self._flat([starts[index] for starts, index in zip(lattice, found, strict=True)])

    def draw_nearby(self, count: int) -> Array:
        """Random corners within three patches of a gap."""
        grid, generator = self.grid, self._generator
        centres = np.unravel_index(generator.choice(self._centres, count), grid.positions)
        return self._flat(
            [
                generator.integers(np.maximum(at - 3 * size, 0), np.minimum(at + 3 * size, limit))
                for at, size, limit in zip(centres, grid.size, grid.positions, strict=True)
            ]
        )

    def _flat(self, coordinates: list[Array]) -> Array:
        return np.asarray(np.ravel_multi_index(coordinates, self.grid.shape[1:]))
