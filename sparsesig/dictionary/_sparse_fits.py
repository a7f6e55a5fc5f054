"""Ever closer sparse fits of an image's patches, by atoms that are learned along the way."""

import math

import numpy as np

from .._core.arrays import Array
from .._core.threads import single_threaded_blas
from ..operators._internal import cut
from ._coder import Coder, Rule
from ._damage import Damage
from ._denoising import with_missed_detail
from ._descent import Learner
from ._dictionary import Dictionary
from ._patch_grid import BATCH, PATCHES_PER_ATOM, PatchGrid, at_least_a_patch, patch_size

_PATCH_PIXELS = 100
_MOST_ATOMS = 14  # for each patch
_ERROR = 0.7  # of a fit, for each entry and relative to the level
_LAM = 2.5  # in learning, relative to that error
_FIRST_BATCHES, _BATCHES_PER_ROUND, _EXPECTED_ROUNDS = 12, 3, 20


class SparseFits:
    """Shrinkage for the rounds of a reconstruction, on stacks of the shape of `missing`.

    A loose fit keeps only strong structure, which it carries into the gaps for the next to refine.
    Unless it works `everywhere`, it changes only what is missing.
    """

    def __init__(self, missing: Array, dictionary: Dictionary | None, *, everywhere: bool) -> None:
        self._size = patch_size(missing.shape, dictionary, _PATCH_PIXELS)
        self._gaps = at_least_a_patch(missing, self._size)
        self._grid = grid = PatchGrid(self._gaps.shape, self._size)
        self._is_idle = dictionary is None and math.prod(self._size) == 1
        if self._is_idle:
            return
        self._damage = Damage(grid, self._gaps, everywhere)
        self._changed = slice(None) if everywhere else np.flatnonzero(self._gaps)
        atoms = grid.cosines() if dictionary is None else grid.rows_of(dictionary)
        enough = math.prod(grid.positions) >= PATCHES_PER_ATOM * len(atoms)
        self._learns, self._round = dictionary is None and enough, 0
        self._learner = Learner(atoms, _FIRST_BATCHES + _BATCHES_PER_ROUND * _EXPECTED_ROUNDS)

    def __call__(self, stack: Array, level: float) -> Array:
        if self._is_idle:
            return stack
        image, error = at_least_a_patch(stack, self._size).copy(), _ERROR * level
        with single_threaded_blas():
            if self._round == 0:  # the first fill would teach the atoms its own blur
                self._learn(image, 0.4 * error, _FIRST_BATCHES, known_only=bool(self._gaps.any()))
            self._learn(image, error, _BATCHES_PER_ROUND, known_only=False)
            image.reshape(-1)[self._changed] = self._fit(image, error)
        self._round += 1
        return np.ascontiguousarray(image[tuple(map(slice, stack.shape))])

    def _learn(self, image: Array, error: float, n_batches: int, known_only: bool) -> None:
        grid, rule = self._grid, Rule(lam=_LAM * error)
        for _ in range(n_batches if self._learns else 0):
            corners = self._damage.draw_nearby(BATCH)
            rows, _ = grid.centred(image, corners)
            known = ~cut(self._gaps, corners, grid.offsets) if known_only else None
            self._learner.learn(rows if known is None else rows * known, known, rule)

    def _fit(self, image: Array, error: float) -> Array:
        grid, entries = self._grid, self._grid.offsets.size
        most = min(_MOST_ATOMS, max(1, entries // 4))
        bound = error * math.sqrt(entries)
        coder = Coder(self._learner.atoms, Rule(max_error=bound, n_nonzero=most))

        def pursue(corners: Array) -> tuple[Array, Array]:
            rows, means = grid.centred(image, corners)
            # Patches inside a hole only repeat the fill, so they yield to those that see data.
            known = 1 - cut(self._gaps, corners, grid.offsets).mean(axis=1)
            fits = coder.decode(coder.code(rows))
            return with_missed_detail(rows, fits, bound) + means, known + 0.02

        return grid.blend(self._damage.corners(self._round), pursue, self._changed)
