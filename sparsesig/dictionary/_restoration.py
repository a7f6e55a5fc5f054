"""Denoising and inpainting with a dictionary of patches. Images have their channels first."""

import math

import numpy as np

from .._core.arrays import Array, Shape
from .._core.checks import RandomSource
from .._core.threads import single_threaded_blas
from .._core.vectors import norm
from ..operators._internal import cut, flat_indices
from ._coder import Coder, Codes, Rule
from ._damage import Damage
from ._descent import Learner
from ._dictionary import Dictionary
from ._patch_grid import PatchGrid, at_least_a_patch, patch_size
from ._wiener import wiener_refit

_BATCH = 512
_PATCHES_PER_ATOM = 8  # with fewer, atoms would memorise the damage, so the cosines stay

_DENOISING_PIXELS = 64
_DENOISING_BATCHES = 200
_NOISE_QUANTILE = 1.6  # in standard deviations of the energy of a patch of noise
_PILOT_ERROR = 0.12  # for each entry, relative to the noise

_INPAINTING_PIXELS = 100
_INPAINTING_ATOMS = 14  # for each patch
_TOLERANCES = np.geomspace(0.5, 0.05, 24).tolist()  # by round, relative to the patches' contrast
_MASKED_BATCHES, _BATCHES_PER_ROUND = 12, 3
_MOMENTUM, _RELAXATION = 0.5, 1.3


def checked_dictionary(dictionary: object, method: str) -> str:
    """The method that a task's ``method=`` and ``dictionary=`` amount to."""
    if dictionary is None:
        return method
    if not isinstance(dictionary, Dictionary):
        raise TypeError(
            f"dictionary must be a Dictionary, not {type(dictionary).__name__}: "
            "sparsesig.dictionary.Dictionary(atoms) makes one from an array"
        )
    if method not in ("auto", "dictionary"):
        raise ValueError(f"dictionary is of no use to method={method!r}")
    return "dictionary"


def denoise_with_dictionary(
    image: Array, *, dictionary: Dictionary | None = None, rng: RandomSource = 0
) -> Array:
    """Remove white noise of unit variance from a float32 image of shape (channels, ...)."""
    size = patch_size(image.shape, dictionary, _DENOISING_PIXELS)
    if dictionary is None and math.prod(size) == 1:
        return image.copy()
    level = _channel_means(image)
    noisy = at_least_a_patch(image - level, size)
    grid = PatchGrid(noisy.shape, size)
    with single_threaded_blas():
        if dictionary is None:
            atoms = _learn_from_noisy(grid, noisy, np.random.default_rng(rng))
        else:
            atoms = grid.rows_of(dictionary)
        return _cropped(_denoise(grid, noisy, atoms, None), image.shape) + level


def dictionary_for(noisy: Array) -> Dictionary:
    """The atoms that denoising learns from a stack with unit noise."""
    size = patch_size(noisy.shape, None, _DENOISING_PIXELS)
    noisy = at_least_a_patch(noisy, size)
    with single_threaded_blas():
        rows = _learn_from_noisy(PatchGrid(noisy.shape, size), noisy, np.random.default_rng(0))
    return Dictionary(np.moveaxis(rows.reshape(len(rows), len(noisy), *size), 1, -1))


def inpaint_with_dictionary(
    image: Array,
    missing: Array,
    *,
    sigma: float = 0.0,
    dictionary: Dictionary | None = None,
    rng: RandomSource = 0,
) -> Array:
    """Fill the `missing` entries of a float32 image of shape (channels, ...), from a first fill.

    Known entries come back unchanged, unless they have noise of standard deviation `sigma`.
    """
    size = patch_size(image.shape, dictionary, _INPAINTING_PIXELS)
    first_fill = image.copy()
    if dictionary is None and math.prod(size) == 1:
        return first_fill
    level = _channel_means(first_fill)
    filled, gaps = at_least_a_patch(first_fill - level, size), at_least_a_patch(missing, size)
    grid = PatchGrid(filled.shape, size)
    atoms = grid.cosines() if dictionary is None else grid.rows_of(dictionary)
    if not (sigma or missing.any()):
        return first_fill
    with single_threaded_blas():
        damage = Damage(grid, gaps, everywhere=sigma > 0, rng=rng)
        sample, _ = grid.centred(filled, damage.draw_nearby(8 * _BATCH))
        if (contrast := norm(sample) / math.sqrt(sample.size)) == 0:
            return first_fill
        filled /= contrast
        noise = float(sigma) / contrast
        atoms = _fill(damage, filled, atoms, noise, learn=dictionary is None)
        if noise > np.finfo(np.float32).eps:
            clean = _denoise(grid, filled / noise, atoms, gaps)
            return _cropped(clean, image.shape) * float(sigma) + level
    np.copyto(first_fill, _cropped(filled, image.shape) * contrast + level, where=missing)
    return first_fill


def _channel_means(image: Array) -> Array:
    return image.mean(tuple(range(1, image.ndim)), float, keepdims=True).astype(np.float32)


def _cropped(image: Array, shape: Shape) -> Array:
    return image[tuple(map(slice, shape))]


def _noise_norms(grid: PatchGrid, gaps: Array | None, corners: Array) -> Array:
    """For each centred patch, a norm that unit noise on its known entries seldom exceeds."""
    known = np.full(corners.size, grid.offsets.size, float)
    if gaps is not None:
        known -= np.count_nonzero(cut(gaps, corners, grid.offsets), axis=1)
    freedom = known * (1 - 1 / math.prod(grid.size))
    return np.sqrt(freedom + _NOISE_QUANTILE * np.sqrt(2 * freedom))


def _sparseness(codes: Codes) -> Array:
    """A weight for each patch: fits with fewer atoms keep less of the noise."""
    return 1 / (1 + np.diff(codes.ends))


def _every_corner(grid: PatchGrid) -> Array:
    return flat_indices(grid.shape[1:], [np.arange(n) for n in grid.positions]).ravel()


def _learn_from_noisy(grid: PatchGrid, noisy: Array, generator: np.random.Generator) -> Array:
    """Atoms for those patches, out of a bounded sample, that hold more than noise."""
    atoms, corners = grid.cosines(), _every_corner(grid)
    sample = generator.choice(corners, min(corners.size, 128 * _BATCH), replace=False)
    bound = _noise_norms(grid, None, sample[:1]).item()
    blocks = np.array_split(sample, -(-sample.size // _BATCH))
    norms = [np.linalg.norm(grid.centred(noisy, block)[0], axis=1) for block in blocks]
    detailed = sample[np.concatenate(norms) > bound]
    if detailed.size < _PATCHES_PER_ATOM * len(atoms):
        return atoms
    n_batches = min(_DENOISING_BATCHES, 6 * detailed.size // _BATCH)
    learner = Learner(atoms, n_batches)
    rule = Rule(max_error=bound, n_nonzero=math.prod(grid.size) // 2)
    for _ in range(n_batches):
        learner.learn(grid.centred(noisy, generator.choice(detailed, _BATCH))[0], None, rule)
    return learner.atoms


def _denoise(grid: PatchGrid, noisy: Array, atoms: Array, gaps: Array | None) -> Array:
    """Code each patch down to the noise, then refit it on the atoms of that first estimate."""
    pilot_error = _PILOT_ERROR * math.sqrt(grid.offsets.size)
    coder = Coder(atoms, Rule(max_error=pilot_error, n_nonzero=math.prod(grid.size) // 2))

    def with_missed_detail(rows: Array, fits: Array, bounds: Array) -> Array:
        """Give back what the atoms left out, as far as it is too strong to be noise."""
        rows -= fits
        energies = np.maximum(np.einsum("ij,ij->i", rows, rows), bounds**2 + 1e-30)
        return fits + (1 - bounds**2 / energies).astype(np.float32)[:, None] * rows

    def pursue(corners: Array) -> tuple[Array, Array]:
        (rows, means), bounds = grid.centred(noisy, corners), _noise_norms(grid, gaps, corners)
        codes = coder.code(rows, max_errors=bounds)
        return with_missed_detail(rows, coder.decode(codes), bounds) + means, _sparseness(codes)

    def refit(corners: Array) -> tuple[Array, Array]:
        (rows, _), bounds = grid.centred(noisy, corners), _noise_norms(grid, gaps, corners)
        guides, means = grid.centred(pilot, corners)
        codes = coder.code(guides)
        wiener_refit(rows, atoms, codes.values, codes.indices, codes.ends)
        return with_missed_detail(rows, coder.decode(codes), bounds) + means, _sparseness(codes)

    pilot = grid.blend(_every_corner(grid), pursue, slice(None))
    return grid.blend(_every_corner(grid), refit, slice(None)).reshape(grid.shape)


def _fill(damage: Damage, image: Array, atoms: Array, noise: float, *, learn: bool) -> Array:
    """Fill the gaps of `image` in place, by ever closer sparse fits. Return the final atoms.

    A loose fit keeps only strong structure, which it carries into the gaps for the next to refine.
    """
    grid, flat, unknown = damage.grid, image.reshape(-1), np.flatnonzero(damage.gaps)
    learn = learn and math.prod(grid.positions) >= _PATCHES_PER_ATOM * len(atoms)
    learner = Learner(atoms, _MASKED_BATCHES + _BATCHES_PER_ROUND * len(_TOLERANCES))

    def study(tolerance: float, n_batches: int, masked: bool) -> None:
        rule = Rule(lam=max(2.5 * tolerance, 3 * noise))
        for _ in range(n_batches if learn else 0):
            corners = damage.draw_nearby(_BATCH)
            rows, _ = grid.centred(image, corners)
            observed = ~cut(damage.gaps, corners, grid.offsets) if masked else None
            learner.learn(rows if observed is None else rows * observed, observed, rule)

    def fit(corners: Array, tolerance: float) -> Array:
        loosest = tolerance * math.sqrt(grid.offsets.size)
        most = min(_INPAINTING_ATOMS, max(1, grid.offsets.size // 4))
        coder = Coder(learner.atoms, Rule(max_error=loosest, n_nonzero=most))

        def pursue(block: Array) -> tuple[Array, Array]:
            rows, means = grid.centred(image, block)
            bounds = None
            if noise:
                bounds = np.maximum(loosest, noise * _noise_norms(grid, damage.gaps, block))
            codes = coder.code(rows, max_errors=bounds)
            # Patches inside a hole only repeat the fill, so they yield to those that see data.
            known = 1 - cut(damage.gaps, block, grid.offsets).mean(axis=1)
            return coder.decode(codes) + means, known + 0.02

        return grid.blend(corners, pursue, unknown)

    # The first fill would teach the atoms its own blur, so they start on known entries only.
    study(0.2, _MASKED_BATCHES, masked=True)
    previous = flat[unknown]
    for turn, tolerance in enumerate(_TOLERANCES):
        study(tolerance, _BATCHES_PER_ROUND, masked=False)
        current = flat[unknown]
        flat[unknown] = ahead = current + _MOMENTUM * (current - previous)
        flat[unknown] = ahead + _RELAXATION * (fit(damage.corners(turn), tolerance) - ahead)
        previous = current
    return learner.atoms
