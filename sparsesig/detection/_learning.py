"""Convolutional dictionary learning: alternately detect, and fit the atoms to the objects.

The constants are judgements, made with the images of ``examples/benchmarks/detection.py`` in view.
"""

import logging
from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import ndimage

from .._core.arrays import Array
from .._core.checks import as_integer
from .._core.progress import progress_bar
from .._core.threads import map_threads, using_workers
from .._core.tiling import Tile
from ..operators import ConvDictionary
from ..operators._internal import Bank
from ..solvers._internal import conjugate_gradients
from ._atoms import Atoms, as_atoms
from ._background import filtered
from ._coding import Coder, placed
from ._result import Detections
from ._scene import Patch, Scene, View
from ._search import mended
from ._threshold import sample_of
from ._tiles import detect_in_tile, estimate_settings, merge_tables

_logger = logging.getLogger(__name__)

_DEFAULT_ROUNDS = 5
_PRIOR_OBJECTS = 1.0  # the given atom counts as this many typical objects
_GROWTH = 2  # pixels
_FIT_STEPS = 15
_SETTLED = 0.01


def learn_atoms(
    images: ArrayLike | Sequence[ArrayLike],
    atoms: Atoms | ArrayLike,
    *,
    lam: float | None = None,
    max_iter: int | None = None,
    dark: bool = False,
    channel_weights: ArrayLike | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Atoms:
    """Refine `atoms` to look like the objects that they find in `images`. No labels are needed.

    Each round detects the objects and then fits all atoms to them by least squares, with overlaps
    and the background accounted for. An atom that few objects use stays near the given one.

    Parameters
    ----------
    images : array or sequence of arrays
        One image, or a list or tuple of them. A large image is sampled.
    atoms : Atoms, or array of shape (count, ...)
        The start, which must already find a fair share of the objects.
    lam : float, optional
        As in `sparsesig.detect`. By default it is set anew for each image and round.
    max_iter : int, optional
        The most rounds; by default 5. It stops sooner once the atoms change by less than 1%.
    dark, channel_weights, channel_axis, workers, progress
        As in `sparsesig.detect`.

    Returns
    -------
    Atoms
        With the shape, heights, rims, `sizes` and `angles` of the given ones.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> signal = np.tile(np.pad([1.0, 2.0, 3.0, 2.0, 1.0], 20), 30)
    >>> atoms = ss.detection.learn_atoms(signal, ss.detection.spots(std=1.5, ndim=1))
    >>> len(ss.detect(signal, atoms))
    30
    """
    start = atoms = as_atoms(atoms)
    several = isinstance(images, list | tuple) and all(
        np.ndim(image) >= start.sizes.shape[1] + (channel_axis is not None) for image in images
    )
    listed: Sequence[ArrayLike] = images if several else [images]  # type: ignore[assignment,list-item]
    scenes = [
        Scene(im, dark=dark, channel_weights=channel_weights, channel_axis=channel_axis)
        for im in listed
    ]
    if not scenes:
        raise ValueError("images is empty")
    max_iter = _DEFAULT_ROUNDS if max_iter is None else as_integer(max_iter, "max_iter")
    with using_workers(workers), progress_bar(progress, "learn_atoms", max_iter) as bar:
        for _ in range(max_iter):
            examples = [example for scene in scenes for example in _examples(scene, atoms, lam)]
            if not examples:
                raise ValueError("atoms find no objects in images: change their size, or lower lam")
            previous, atoms = atoms, _fitted(start, examples)
            change = np.linalg.norm(atoms.images - previous.images) / np.linalg.norm(atoms.images)
            _logger.info("the atoms changed by %.1f%%", 100 * change)
            bar.update()
            if change < _SETTLED:
                break
    return atoms


class _Example:
    """One window's objects as a linear map from the atoms to its foreground."""

    def __init__(self, patch: Patch, found: Detections, coder: Coder) -> None:
        self._stds, self._shape = coder.stds, patch.values.shape
        self.foreground, self.amplitudes = coder.foreground(patch.values), found.amplitudes
        self._entries, self._values = placed(
            found.positions, found.atom_indices, found.amplitudes, (len(found.atoms), *self._shape)
        )
        self._known = patch.searched

    def forward(self, images: Array) -> Array:
        A = ConvDictionary._sharing(self._shape, Bank(images))._restricted(self._entries)
        return filtered(A._forward(self._values)[None], self._stds)[0]

    def adjoint(self, residual: Array, bank: Bank) -> Array:
        spread = filtered((self._known * residual)[None], self._stds)[0]
        windows = sliding_window_view(bank.padded(spread), bank.size)
        kinds, *centres = np.unravel_index(self._entries, (len(bank.atoms), *self._shape))
        images = np.zeros_like(bank.atoms)
        for kind, value, *centre in zip(kinds, self._values, *centres, strict=True):
            images[kind] += value * windows[*centre]
        return images


def _examples(scene: Scene, atoms: Atoms, lam: float | None) -> list[_Example]:
    settings = estimate_settings(scene, atoms, lam, "l1", None)
    if (coder := settings.coder) is None:
        raise ValueError(
            "atoms from bodies() fit each object's outline already, and cannot be learned"
        )

    def example(patch: Patch) -> _Example:
        whole = tuple(slice(0, n) for n in patch.values.shape)
        own = settings._replace(shape=patch.values.shape)
        table = detect_in_tile(patch, Tile(whole, whole, whole), own)
        return _Example(
            mended(patch, own), merge_tables([table], own, View(False, None, None)), coder
        )

    examples = map_threads(example, sample_of(scene, coder))
    return [example for example in examples if len(example.amplitudes)]


def _fitted(start: Atoms, examples: list[_Example]) -> Atoms:
    """Ridge regression toward `start`, near its support so that no atom takes in a neighbour."""
    bank, axes = Bank(start.images), tuple(range(1, start.images.ndim))
    support = ndimage.maximum_filter(start.images != 0, 2 * _GROWTH + 1, axes=axes)
    weight = _PRIOR_OBJECTS * np.median(np.concatenate([e.amplitudes for e in examples])) ** 2

    def gathered(residual_of: Callable[[_Example], Array]) -> Array:
        return support * sum(e.adjoint(residual_of(e), bank) for e in examples) / weight

    images = bank.atoms + conjugate_gradients(
        lambda change: change + gathered(lambda e: e.forward(change)),
        gathered(lambda e: e.foreground - e.forward(bank.atoms)),
        tol=1e-3,
        max_iter=_FIT_STEPS,
    )
    images *= np.abs(bank.atoms).max(axes, keepdims=True) / np.abs(images).max(axes, keepdims=True)
    return Atoms._made(images, start._outlines, start.opaque, start.angles, start._rims)
