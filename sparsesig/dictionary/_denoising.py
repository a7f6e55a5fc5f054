"""Denoising with a dictionary of patches. Images have their channels first.

The constants were tuned on crops of four scikit-image and two Berkeley photographs.
"""

import math

import numpy as np

from .._core.arrays import Array, Shape
from .._core.threads import single_threaded_blas
from ..operators._internal import flat_indices
from ._coder import Coder, Codes, Rule
from ._descent import Learner
from ._dictionary import Dictionary
from ._patch_grid import BATCH, PATCHES_PER_ATOM, PatchGrid, at_least_a_patch, patch_size
from ._wiener import wiener_refit

_DENOISING_PIXELS = 64
_DENOISING_BATCHES = 200
_NOISE_QUANTILE = 1.6  # in standard deviations of the energy of a patch of noise
_PILOT_ERROR = 0.12  # for each entry, relative to the noise


def denoise_with_dictionary(image: Array, *, dictionary: Dictionary | None = None) -> Array:
    """Remove white noise of unit variance from a float32 image of shape (channels, ...)."""
    size = patch_size(image.shape, dictionary, _DENOISING_PIXELS)
    if dictionary is None and math.prod(size) == 1:
        return image.copy()
    level = _channel_means(image)
    noisy = at_least_a_patch(image - level, size)
    grid = PatchGrid(noisy.shape, size)
    with single_threaded_blas():
        if dictionary is None:
            atoms = _learn_from_noisy(grid, noisy, np.random.default_rng(0))
        else:
            atoms = grid.rows_of(dictionary)
        return _cropped(_denoise(grid, noisy, atoms), image.shape) + level


def dictionary_for(noisy: Array) -> Dictionary:
    """The atoms that denoising learns from a stack with unit noise."""
    size = patch_size(noisy.shape, None, _DENOISING_PIXELS)
    noisy = at_least_a_patch(noisy, size)
    with single_threaded_blas():
        rows = _learn_from_noisy(PatchGrid(noisy.shape, size), noisy, np.random.default_rng(0))
    return Dictionary(np.moveaxis(rows.reshape(len(rows), len(noisy), *size), 1, -1))


def _channel_means(image: Array) -> Array:
    return image.mean(tuple(range(1, image.ndim)), float, keepdims=True).astype(np.float32)


def _cropped(image: Array, shape: Shape) -> Array:
    return image[tuple(map(slice, shape))]


def _noise_norm(grid: PatchGrid) -> float:
    """A norm that unit noise in a centred patch seldom exceeds."""
    freedom = grid.offsets.size * (1 - 1 / math.prod(grid.size))
    return math.sqrt(freedom + _NOISE_QUANTILE * math.sqrt(2 * freedom))


def _sparseness(codes: Codes) -> Array:
    """A weight for each patch: fits with fewer atoms keep less of the noise."""
    return 1 / (1 + np.diff(codes.ends))


def _every_corner(grid: PatchGrid) -> Array:
    return flat_indices(grid.shape[1:], [np.arange(n) for n in grid.positions]).ravel()


def _learn_from_noisy(grid: PatchGrid, noisy: Array, generator: np.random.Generator) -> Array:
    """Atoms for those patches, out of a bounded sample, that hold more than noise."""
    atoms, corners = grid.cosines(), _every_corner(grid)
    sample = generator.choice(corners, min(corners.size, 128 * BATCH), replace=False)
    bound = _noise_norm(grid)
    blocks = np.array_split(sample, -(-sample.size // BATCH))
    norms = [np.linalg.norm(grid.centred(noisy, block)[0], axis=1) for block in blocks]
    detailed = sample[np.concatenate(norms) > bound]
    if detailed.size < PATCHES_PER_ATOM * len(atoms):
        return atoms
    n_batches = min(_DENOISING_BATCHES, 6 * detailed.size // BATCH)
    learner = Learner(atoms, n_batches)
    rule = Rule(max_error=bound, n_nonzero=math.prod(grid.size) // 2)
    for _ in range(n_batches):
        learner.learn(grid.centred(noisy, generator.choice(detailed, BATCH))[0], None, rule)
    return learner.atoms


def with_missed_detail(rows: Array, fits: Array, bound: float) -> Array:
    """Give back what the atoms left out, as far as it is too strong to be noise."""
    rows -= fits
    energies = np.maximum(np.einsum("ij,ij->i", rows, rows), bound**2 + 1e-30)
    return fits + (1 - bound**2 / energies).astype(np.float32)[:, None] * rows


def _denoise(grid: PatchGrid, noisy: Array, atoms: Array) -> Array:
    """Code each patch down to the noise, then refit it on the atoms of that first estimate."""
    pilot_error, bound = _PILOT_ERROR * math.sqrt(grid.offsets.size), _noise_norm(grid)
    coder = Coder(atoms, Rule(max_error=pilot_error, n_nonzero=math.prod(grid.size) // 2))

    def pursue(corners: Array) -> tuple[Array, Array]:
        rows, means = grid.centred(noisy, corners)
        codes = coder.code(rows, max_errors=np.full(len(rows), bound))
        return with_missed_detail(rows, coder.decode(codes), bound) + means, _sparseness(codes)

    def refit(corners: Array) -> tuple[Array, Array]:
        rows, _ = grid.centred(noisy, corners)
        guides, means = grid.centred(pilot, corners)
        codes = coder.code(guides)
        wiener_refit(rows, atoms, codes.values, codes.indices, codes.ends)
        return with_missed_detail(rows, coder.decode(codes), bound) + means, _sparseness(codes)

    pilot = grid.blend(_every_corner(grid), pursue, slice(None))
    return grid.blend(_every_corner(grid), refit, slice(None)).reshape(grid.shape)
