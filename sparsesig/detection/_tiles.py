"""Detection in three steps that need no more than a tile: settings, tiles, and their union."""

import logging
import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from .._core.arrays import Array
from .._core.checks import as_choice, as_positive
from .._core.tiling import Tile, tiles
from .._core.warnings import warn
from ..operators._internal import require_fit
from ._atoms import HALF_WIDTH, Atoms, spots
from ._background import reach_of
from ._bodies import SIZES, least_height
from ._coding import THRESHOLD, Coder
from ._defects import sensor_of, with_ceiling
from ._result import Detections
from ._rows import Rows
from ._scene import Patch, Scene, View
from ._search import Settings, Table, search
from ._survey import has_dark_objects, survey
from ._threshold import estimate_lam, false_alarm_deviations, sample_of

_logger = logging.getLogger(__name__)

_TILE_ACTIVATIONS = 2**24
_TILE_PIXELS = 2**20
_SURVEY_PIXELS = 2**20
_SURVEY_WINDOW = {1: (2**16,), 2: (512, 512), 3: (64, 128, 128)}
_SHARPEST_SPOT = 1.2  # pixels at half height; a narrower one looks like a hot pixel


def estimate_settings(
    scene: Scene,
    atoms: Atoms | None,
    lam: float | None,
    penalty: str,
    outliers: bool | None,
    least_lam: float = 0.0,
) -> Settings:
    """Reads only a sample of the scene. `least_lam` comes with the atoms from an earlier frame."""
    penalty, ndim = as_choice(penalty, "penalty", ("l1", "logsum")), len(scene.shape)
    lam = None if lam is None else as_positive(lam, "lam")
    if atoms is not None and not least_lam:
        _require_fit(atoms, scene)
    coder = None if atoms is None or atoms._are_bodies else Coder(atoms)
    sample = (
        scene.sample(_SURVEY_PIXELS, _SURVEY_WINDOW[ndim])
        if coder is None
        else sample_of(scene, coder)
    )
    sensor = sensor_of(sample, scene.sign)
    if outliers is None:
        outliers = lam is None and (atoms is None or atoms.sizes.min() > _SHARPEST_SPOT)
    if outliers and (coder is None or coder.atoms.opaque):
        sample = [sensor.without_outliers(patch) for patch in sample]
    if atoms is None:
        if not scene.view.dark and has_dark_objects(sample, sensor.white):
            warn(
                "the objects seem darker than their background, but bright ones are counted: pass "
                "dark=True (--dark) to count the dark ones, or give atoms if bright ones are meant"
            )
        atoms = _surveyed(sample, sensor.white, ndim)
        coder = None if atoms._are_bodies else Coder(atoms)

    deviations = false_alarm_deviations(math.prod(scene.shape) * len(atoms))
    settings = Settings(
        atoms, coder, sensor, least_lam, deviations, bool(outliers), penalty, scene.shape
    )
    if lam is not None:
        if lam < (noise := (coder.noise_gain if coder else 1) * sensor.white):
            raise ValueError(
                f"lam is {lam:.3g}, below the noise level of {noise:.3g}, so the code would not be "
                "sparse: it is in the units of the image"
            )
        return settings._replace(lam=lam, deviations=None)
    if least_lam:
        return settings
    if coder is None:
        height = least_height(sample, np.sqrt(np.diag(atoms._outlines[0])), sensor.white)
        return settings._replace(lam=height * float(np.linalg.norm(atoms.images)) / THRESHOLD)
    return (
        settings._replace(lam=estimate_lam(coder, sample, deviations)) if atoms.opaque else settings
    )


def _require_fit(atoms: Atoms, scene: Scene) -> None:
    if (ndim := atoms.images.ndim - 1) != len(scene.shape):
        raise ValueError(
            f"atoms has shape {atoms.images.shape}, a stack of {ndim}-D atoms, but image is "
            f"{len(scene.shape)}-D: for a picture of one object, use detection.from_template"
        )
    if not atoms._is_elastic:
        require_fit(atoms.images.shape, scene.shape)


def _surveyed(sample: list[Patch], noise: float, ndim: int) -> Atoms:
    if (atoms := survey([with_ceiling(patch) for patch in sample], noise)) is None:
        _logger.info("no objects stand out from the noise, so their size is unknown")
        return spots(1, ndim=ndim)
    radii = np.sqrt(np.diag(atoms._outlines[0]))
    if atoms.opaque:
        _logger.info("found flat-topped objects: diameter=%s", _listed(2 * radii))
    else:
        _logger.info("found spots: std=%s", _listed(radii / HALF_WIDTH))
    return atoms


def _listed(lengths: Array) -> str:
    return " x ".join(f"{length:.3g}" for length in lengths)


def _slack(settings: Settings) -> float:
    """Tiles also report objects this far past their edges, so that rounding loses none."""
    return float(settings.atoms.sizes.min()) / 2


def tiles_for(settings: Settings) -> list[Tile]:
    """Margins hold every object that overlaps a reported one, and its background."""
    if (coder := settings.coder) is None:
        margin = int(max(SIZES) * settings.atoms.sizes.max())
    else:
        margin = max(coder.bank.size) + int(reach_of(coder.stds).max() + _slack(settings))
    return tiles(
        settings.shape, min(_TILE_ACTIVATIONS // len(settings.atoms), _TILE_PIXELS), margin
    )


def detect_in_tile(patch: Patch, tile: Tile, settings: Settings) -> Table:
    """The objects of ``tile.inner``, in the image's coordinates. `patch` holds ``tile.outer``."""
    table, slack = search(patch, settings), _slack(settings)
    places = table.rows.positions
    starts, stops = np.array([(span.start, span.stop) for span in tile.kept]).T - 0.5
    kept = np.all((places >= starts - slack) & (places <= stops + slack), axis=1)
    kept &= patch.searched[*np.rint(places).astype(int).T]
    moved = table.rows._replace(positions=places + [span.start for span in tile.outer])
    return table._replace(rows=moved.take(kept))


def merge_tables(tables: Sequence[Table], settings: Settings, view: View) -> Detections:
    """One table, best first, in which an object that several tiles reported appears once."""
    rows = Rows(*map(np.concatenate, zip(*(table.rows for table in tables), strict=True)))
    sources = np.repeat(np.arange(len(tables)), [len(table.rows.scores) for table in tables])
    order = np.argsort(-rows.scores, kind="stable")
    rows, sources = rows.take(order), sources[order]
    # Distinct objects are about twice as far apart as this, at the least.
    twins = KDTree(rows.positions).query_pairs(_slack(settings) / 2, output_type="ndarray")
    repeated = twins[sources[twins[:, 0]] != sources[twins[:, 1]], 1]
    rows = rows.take(np.delete(np.arange(len(order)), repeated))
    # Where nothing varies, any value finds nothing.
    lams = [table.lam for table in tables if table.lam > 0] or [settings.lam or 1.0]
    return Detections(
        positions=rows.positions,
        atom_indices=rows.atom_indices,
        amplitudes=view.sign * rows.amplitudes,
        scores=rows.scores,
        fluxes=view.sign * rows.fluxes,
        flux_errors=rows.flux_errors,
        atoms=settings.atoms,
        lam=settings.lam if settings.deviations is None else float(np.median(lams)),
        converged=all(table.converged for table in tables),
        _outlines=rows.outlines,
        _shape=settings.shape,
        _view=view,
    )
