"""`detect`: its arguments and its decisions."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from .._core.checks import as_choice, as_positive
from .._core.findings import report
from .._core.methods import Step, papers_of
from .._core.tasks import Deferred, estimate, settle, task
from ..noise import NoiseModel
from ..noise._internal import noise_steps, planned_noise
from ..operators._internal import require_fit
from ..patterns import Patterns
from ._atoms import Atoms, as_atoms
from ._bodies.search import lam_per_height
from ._result import Detections
from ._scene import Patch, Scene, as_weights
from ._survey.choice import least_body, surveyed_atoms
from ._templates.matched import Filters
from ._templates.search import crowd_lam
from ._tiles import Search

_SHARPEST_SPOT = 1.2  # pixels at half height; a narrower one looks like a hot pixel
_VIEW = "dark", "channel_weights", "outliers", "sigma"


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    atoms, lam = settings["atoms"], settings["lam"] or settings.get("common_lam")
    yield from noise_steps(settings)
    if getattr(atoms, "_is_elastic", False):
        sentence = "The objects were seen as blobs in the Laplacian of Gaussian"
        yield Step(sentence, papers_of(detect, "Lindeberg"))
    if getattr(atoms, "_are_bodies", False):
        yield Step("An ellipsoid was fitted to the edge of each object")
    elif getattr(atoms, "opaque", True):
        yield Step("Objects were placed in turn at the highest free correlations with the atoms")
    else:
        sentence = "Spots were found by non-negative convolutional sparse coding"
        yield Step(sentence, papers_of(detect, "Wohlberg"))
    if not lam:
        yield Step("The threshold at each place came from the atoms' response to the residual")


@overload
def detect(
    image: ArrayLike,
    atoms: Atoms | ArrayLike | None = None,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    lam: float | None = None,
    penalty: str = "l1",
    within: ArrayLike | None = None,
    dark: bool = False,
    outliers: bool | None = None,
    channel_weights: ArrayLike | None = None,
    channel_axis: int | None = None,
    time_axis: None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Detections: ...


@overload
def detect(
    image: ArrayLike,
    atoms: Atoms | ArrayLike | None = None,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    lam: float | None = None,
    penalty: str = "l1",
    within: ArrayLike | None = None,
    dark: bool = False,
    outliers: bool | None = None,
    channel_weights: ArrayLike | None = None,
    channel_axis: int | None = None,
    time_axis: int,
    workers: int | None = None,
    progress: bool = False,
) -> list[Detections]: ...


@task(_steps, of_one_array=["within"])
def detect(
    image: ArrayLike,
    atoms: Atoms | ArrayLike | None = None,
    *,
    sigma: ArrayLike | NoiseModel | None = None,
    lam: float | None = None,
    penalty: str = "l1",
    within: ArrayLike | None = None,
    dark: bool = False,
    outliers: bool | None = None,
    channel_weights: ArrayLike | None = None,
    channel_axis: int | None = None,
    time_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Detections | list[Detections]]:
    """Find, count and measure the objects in a signal, image or volume.

    Without `atoms` it first finds what the objects look like: spots, or flat-topped objects such as
    nuclei, and their size along each axis. Spots are found by a sparse code, so they may overlap,
    and a flat-topped object gets its own outline. The threshold comes from how the atoms respond
    where there is nothing, so it also holds for denoised, compressed and mottled images. A large
    image is read and searched in tiles, so it may be a memory map or a Dask array.

    Parameters
    ----------
    image : array
        NaN and masked entries are missing: they are filled smoothly, like padding and dead lines.
    atoms : detection.Atoms, or array of shape (count, ...), optional
        From `detection.spots`, `bodies`, `ellipses`, `from_template` or `learn_atoms`, or the
        `atoms` of an earlier result.
    sigma : float, array or NoiseModel, optional
        The noise, as in `denoise`. It sets the least threshold and the least error of a flux.
    lam : float, optional
        The penalty on atoms of unit norm, in the image's units. An object needs a correlation of
        ``1.5 * lam``. By default each place gets its own, from the noise, clutter and misfit there.
        A given value holds everywhere. If objects are missed, pass half of a result's `lam`.
    penalty : {"l1", "logsum"}
        For atoms that add their light. Log-sum starts from the L1 solution, and gathers each
        object into fewer activations.
    within : array of bool, optional
        True where objects may have their centres. Clutter is measured there only, so give the
        region to search, such as the water, rather than the objects' own pixels.
    dark : bool
        Look for objects that are darker than their background, which are the negatives of the
        atoms. Amplitudes are then negative. By default, objects are taken to be bright.
    outliers : bool, optional
        Replace hot and dead pixels by their surroundings. By default they are, unless the atoms
        are as narrow as a pixel. True also takes fainter ones, clumps and tracks.
    channel_weights : sequence of float, optional
        The weights that turn the channels into one grey image; by default, their mean.
        ``(1, -0.5, -0.5)`` finds what is red rather than bright.
    channel_axis : int, optional
        The axis of colours or other channels.
    time_axis : int, optional
        The axis of a film's frames. Frames from all over it settle one noise model, atom and least
        height, so that their counts compare. `within` is a mask of the film, or of any frame.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    detection.Detections
        Best first. For a film, a list with one for each frame.

    Raises
    ------
    ValueError
        If `lam` is below the noise level, or so low that the atoms in one tile overlap in more than
        about eight million pairs.

    Warns
    -----
    ConvergenceWarning
        If the sparse code of a tile does not meet its tolerance.
    ModelWarning
        If neither `atoms` nor `dark` is given, and the objects seem to be dark.

    Notes
    -----
    Spots are found by convolutional sparse coding with a non-negative lasso, solved on working
    sets. Without atoms, their size comes from scale selection by the Laplacian of
    Gaussian. The local threshold, the merging of activations and the fit of outlines are this
    package's own heuristics.

    References
    ----------
    Wohlberg, "Efficient algorithms for convolutional sparse representations", IEEE Transactions on
    Image Processing 25(1), 2016.

    Lindeberg, "Feature detection with automatic scale selection", International Journal of Computer
    Vision 30(2), 1998.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> rows, columns = np.mgrid[:48, :64]
    >>> image = 7 * np.exp(-((rows - 20.3) ** 2 + (columns - 41.6) ** 2) / 8) + columns / 10
    >>> image += np.random.default_rng(0).normal(0, 0.05, image.shape)
    >>> found = ss.detect(image, ss.detection.spots(std=2))
    >>> found.positions.round(1).tolist(), found.amplitudes.round().tolist()
    ([[20.3, 41.6]], [7.0])
    >>> import skimage.data
    >>> len(ss.detect(skimage.data.coins()))
    24
    """
    penalty = as_choice(penalty, "penalty", ("l1", "logsum"))
    lam = None if lam is None else as_positive(lam, "lam")
    if isinstance(atoms, Patterns):  # they were learned as a sum, so none hides another
        images, axis = atoms.atoms, atoms.channel_axis
        if axis is not None:
            images = np.moveaxis(images, axis + 1, -1)
            images = images @ as_weights(channel_weights, images.shape[-1], axis)
        atoms = Atoms(images, opaque=False)
    given = None if atoms is None else as_atoms(atoms)
    if outliers is None and given is not None and given.sizes.min() <= _SHARPEST_SPOT:
        outliers = False
    scene = Scene(
        image,
        within=within,
        dark=dark,
        outliers=outliers,
        channel_weights=channel_weights,
        channel_axis=channel_axis,
        time_axis=time_axis,
    )
    data, shape = scene.data, scene.data.frame_shape
    if given is not None:
        _require_fit(given, shape)
    noise = planned_noise(data, sigma, scene.estimated_noise)
    sample = partial(scene.sample, noise)
    bank = estimate("atoms", given, lambda: surveyed_atoms(list(sample()), len(shape)), _VIEW)
    filters, common = None if bank._are_bodies else Filters(bank), None
    if lam is None and bank.opaque:
        decide = lambda: _common_lam(sample(), bank, filters, math.prod(shape))  # noqa: E731
        common = settle("common_lam", decide, (*_VIEW, "atoms", "lam"))
    view = scene.view._replace(has_spots=not bank.opaque)
    search = Search(view, noise, bank, filters, lam, common, penalty, shape)
    return partial(search.everywhere, data, scene.masks, progress)


def _common_lam(
    sample: Iterator[Patch], atoms: Atoms, filters: Filters | None, n_pixels: int
) -> float | None:
    """For opaque atoms: what all tiles and frames share, or None if each place gets its own."""
    if filters is None:
        height = least_body(list(sample), atoms._outlines[0].diagonal() ** 0.5)
        seen = "lower blobs are chance, or under a tenth of the typical one"
        report("threshold", seen, f"a body must be {height:.3g} high", height=height)
        return height * lam_per_height(atoms)
    if (lam := crowd_lam(sample, filters, n_pixels)) is not None:
        seen = "the objects clearly outnumber those of the negative image"
        report("threshold", seen, f"lam={lam:.4g} holds everywhere", lam=lam)
    return lam


def _require_fit(atoms: Atoms, shape: tuple[int, ...]) -> None:
    if (ndim := atoms.images.ndim - 1) != len(shape):
        raise ValueError(
            f"atoms has shape {atoms.images.shape}, a stack of {ndim}-D atoms, but image is "
            f"{len(shape)}-D: for a picture of one object, use detection.from_template"
        )
    if not atoms._is_elastic:
        require_fit(atoms.images.shape, shape)
