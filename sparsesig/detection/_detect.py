"""The front door."""

from functools import partial

from numpy.typing import ArrayLike

from .._blocks import gather_tiles, is_lazy
from .._core.arrays import Array
from .._core.progress import progress_bar
from .._core.threads import map_threads, using_workers
from .._core.tiling import Tile
from .._core.warnings import ConvergenceWarning, warn
from ._atoms import Atoms, as_atoms
from ._coding import Table
from ._result import Detections
from ._scene import Scene
from ._tiles import Settings, detect_in_tile, estimate_settings, merge_tables


def detect(
    image: ArrayLike,
    atoms: Atoms | ArrayLike,
    *,
    lam: float | None = None,
    penalty: str = "l1",
    within: ArrayLike | None = None,
    dark: bool = False,
    channel_weights: ArrayLike | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Detections:
    """Find the objects in a signal, image or volume that look like `atoms`.

    It removes the background, explains the rest as a sparse, non-negative sum of atoms, and merges
    the activations of each object. A large image is read and solved in tiles, so it may be a
    memory map or a Dask array.

    Parameters
    ----------
    image : array
        NaN and masked entries are missing: they are filled smoothly and hold no object's centre.
    atoms : detection.Atoms, or array of shape (count, ...)
        From `detection.spots`, `ellipses`, `from_template` or `learn_atoms`.
    lam : float, optional
        The penalty on atoms of unit norm, in the image's units. An object needs a correlation of
        ``1.5 * lam``. By default it is set from the noise, the clutter and how badly the atoms
        fit. If objects are missed, pass half of a result's `lam`; to treat images alike, pass the
        same value.
    penalty : {"l1", "logsum"}
        Log-sum starts from the L1 solution and gathers each object into fewer activations.
    within : array of bool, optional
        True where objects may have their centres. Clutter is measured there only, so give the
        region to search, such as the water, rather than the objects' own pixels.
    dark : bool
        Look for the negatives of the atoms. Amplitudes are then negative.
    channel_weights : sequence of float, optional
        The weights that turn the channels into one grey image; by default, their mean.
        ``(1, -0.5, -0.5)`` finds what is red rather than bright.
    channel_axis : int, optional
        The axis of colours or other channels.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    detection.Detections
        Best first.

    Raises
    ------
    ValueError
        If `lam` is below the noise level, or so low that the atoms in one tile overlap in more than
        about eight million pairs.

    Warns
    -----
    ConvergenceWarning
        If the sparse code of a tile does not meet its tolerance.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> rows, columns = np.mgrid[:48, :64]
    >>> image = 7 * np.exp(-((rows - 20.3) ** 2 + (columns - 41.6) ** 2) / 8) + columns / 10
    >>> image += np.random.default_rng(0).normal(0, 0.05, image.shape)
    >>> found = ss.detect(image, ss.detection.spots(std=2))
    >>> found.positions.round(1).tolist(), found.amplitudes.round().tolist()
    ([[20.3, 41.6]], [7.0])
    """
    with using_workers(workers):
        scene = Scene(
            image,
            within=within,
            dark=dark,
            channel_weights=channel_weights,
            channel_axis=channel_axis,
        )
        settings = estimate_settings(scene, as_atoms(atoms), lam, penalty)
        tiles = settings.tiles()
        if is_lazy(image):
            stacks = [scene.channels, None if scene.within is None else scene.within[None]]
            work = partial(_detect_in_block, scene.weights, settings)
            tables = gather_tiles(work, stacks, tiles, "detect", progress)
        else:
            with progress_bar(progress, "detect", len(tiles), "tile") as bar:
                tables = map_threads(
                    lambda tile: detect_in_tile(scene.read(tile.outer), tile, settings),
                    tiles,
                    bar.update,
                )
    found = merge_tables(tables, settings)
    if not found.converged:
        warn("the sparse code did not converge: raise lam", ConvergenceWarning)
    return found


def _detect_in_block(
    weights: Array, settings: Settings, tile: Tile, channels: Array, masks: Array | None
) -> Table:
    within = None if masks is None else masks[0]
    scene = Scene(channels, within=within, channel_weights=weights, channel_axis=0)
    return detect_in_tile(scene.read((slice(None),) * len(scene.shape)), tile, settings)
