"""Detection in three steps that need no more than a tile: settings, tiles, and their union."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._core.arrays import Shape
from .._core.checks import as_choice, as_positive
from .._core.tiling import Tile, tiles
from ..operators._internal import require_fit
from ._atoms import Atoms
from ._background import reach_of
from ._coding import THRESHOLD, Coder, Objects, Table
from ._result import Detections
from ._scene import Patch, Scene, white_noise
from ._threshold import estimate_lam, sample_of

_TILE_ACTIVATIONS = 2**24
_TILE_PIXELS = 2**20


class Settings(NamedTuple):
    """What all tiles of an image share. It can be pickled."""

    coder: Coder
    lam: float
    penalty: str
    shape: Shape
    sign: float

    @property
    def slack(self) -> float:
        """Tiles also report objects this far past their edges, so that rounding loses none."""
        return float(self.coder.atoms.sizes.min()) / 2

    @property
    def margin(self) -> int:
        """Enough to hold every object that overlaps a reported one, and its background."""
        return max(self.coder.bank.size) + int(reach_of(self.coder.stds).max() + self.slack)

    def tiles(self) -> list[Tile]:
        most_pixels = min(_TILE_ACTIVATIONS // len(self.coder.atoms), _TILE_PIXELS)
        return tiles(self.shape, most_pixels, self.margin)


def estimate_settings(scene: Scene, atoms: Atoms, lam: float | None, penalty: str) -> Settings:
    """Reads only a sample of the scene."""
    if (ndim := atoms.images.ndim - 1) != len(scene.shape):
        raise ValueError(
            f"atoms has shape {atoms.images.shape}, a stack of {ndim}-D atoms, but image is "
            f"{len(scene.shape)}-D: for a picture of one object, use detection.from_template"
        )
    require_fit(atoms.images.shape, scene.shape)
    penalty, coder = as_choice(penalty, "penalty", ("l1", "logsum")), Coder(atoms)
    sample = sample_of(scene, coder)
    if lam is None:
        lam = estimate_lam(coder, sample, math.prod(scene.shape))
    elif (lam := as_positive(lam, "lam")) < (noise := coder.noise_gain * white_noise(sample)):
        raise ValueError(
            f"lam is {lam:.3g}, below the noise level of {noise:.3g}, so the code would not be "
            "sparse: it is in the units of the image"
        )
    return Settings(coder, lam, penalty, scene.shape, scene.sign)


def detect_in_tile(patch: Patch, tile: Tile, settings: Settings) -> Table:
    """The objects of ``tile.inner``, in the image's coordinates. `patch` holds ``tile.outer``."""
    coder, ndim = settings.coder, len(settings.shape)
    if not patch.searched.any():
        return Table(Objects(np.zeros((0, ndim)), np.zeros(0, np.intp), np.zeros(0)), True)
    code = coder.code(coder.foreground(patch.values), settings.lam, settings.penalty)
    places = code.objects.positions
    starts, stops = np.array([(span.start, span.stop) for span in tile.kept]).T - 0.5
    kept = np.all((places >= starts - settings.slack) & (places <= stops + settings.slack), axis=1)
    kept &= code.objects.strengths >= THRESHOLD * settings.lam
    kept &= patch.searched[*np.rint(places).astype(int).T]
    moved = code.objects._replace(positions=places + [span.start for span in tile.outer])
    return Table(moved.take(kept), code.converged)


def merge_tables(tables: Sequence[Table], settings: Settings) -> Detections:
    """One table, best first, in which an object that several tiles reported appears once."""
    objects = Objects(*map(np.concatenate, zip(*(table.objects for table in tables), strict=True)))
    sources = np.repeat(np.arange(len(tables)), [len(table.objects.strengths) for table in tables])
    order = np.argsort(-objects.strengths, kind="stable")
    objects, sources = objects.take(order), sources[order]
    # Distinct objects are about twice as far apart as this, at the least.
    twins = KDTree(objects.positions).query_pairs(settings.slack / 2, output_type="ndarray")
    repeated = twins[sources[twins[:, 0]] != sources[twins[:, 1]], 1]
    positions, kinds, strengths = objects.take(np.delete(np.arange(len(order)), repeated))
    return Detections(
        positions=positions,
        atom_indices=kinds,
        amplitudes=settings.sign * strengths / settings.coder.gains[kinds],
        scores=strengths / (THRESHOLD * settings.lam),
        atoms=settings.coder.atoms,
        lam=settings.lam,
        converged=all(table.converged for table in tables),
        _shape=settings.shape,
    )
