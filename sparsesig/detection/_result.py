"""The table of objects that was found."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._blocks import Data
from .._core.arrays import Array, Shape
from .._core.checks import as_lengths
from .._core.files import PathLike
from .._core.tables import write_csv
from ..noise import NoiseModel
from ..operators import ConvDictionary
from ..operators._internal import Bank
from ._atoms import Atoms, angles_of
from ._measuring.photometry import placed_atoms
from ._measuring.regions import label_image, partition
from ._scene import Patch, View
from ._templates.matched import rendered

_AXES = {1: ["position"], 2: ["row", "column"], 3: ["plane", "row", "column"]}
_SIZES = {1: ["length"], 2: ["length", "width"], 3: ["length", "width", "thickness"]}
_COLUMNS = (
    "positions",
    "atom_indices",
    "amplitudes",
    "scores",
    "fluxes",
    "flux_errors",
    "channel_fluxes",
    "areas",
    "saturated",
    "on_border",
    "near_defect",
    "_outlines",
)


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """What `sparsesig.detect` found: one row for each object, best first.

    A slice, a mask or an array of indices selects rows: ``found[found.scores > 2]``.

    Attributes
    ----------
    positions : ndarray, shape (k, d)
        Sub-pixel centres, as (row, column) in an image.
    atom_indices : ndarray of int, shape (k,)
        Each object's atom in `atoms`, which also gives its `angles` and `sizes`.
    amplitudes : ndarray, shape (k,)
        The multiple of the atom: for spots and ellipses, the height above the background.
    scores : ndarray, shape (k,)
        The correlation with the atom, over the threshold that `lam` gives, or over that at
        the object's place if it is lower. It is at least 1.
    fluxes, flux_errors : ndarray, shape (k,)
        Each object's sum above the background, whether or not it has the atom's shape. The standard
        error covers the noise, the clutter and the doubt about that shape.
    channel_fluxes : ndarray, shape (k, channels)
        The same sum in each channel, whatever its weight in the search.
    areas : ndarray of int, shape (k,)
        The number of pixels above half the object's height, as in `labels`.
    saturated, on_border, near_defect : ndarray of bool, shape (k,)
        Whether the object has clipped pixels, reaches the image's border, or has pixels in or
        around it that were missing or replaced. Its measurements are then in doubt.
    atoms : Atoms
        The bank that was searched for, or the atom that `detect` chose.
    lam : float
        The penalty that was given, or else its median over the image.
    converged : bool
        Whether the sparse code met its tolerance in every tile.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> x = np.arange(200)
    >>> signal = 3 * np.exp(-((x - 50) ** 2) / 8) + 5 * np.exp(-((x - 120.5) ** 2) / 8)
    >>> found = ss.detect(signal + 10, ss.detection.spots(std=2, ndim=1))
    >>> len(found), found[:1].positions.round(1).tolist(), found.fluxes.round().tolist()
    (2, [[120.5]], [25.0, 15.0])
    >>> bool(np.abs(found.render() - signal).max() < 0.2)
    True
    """

    positions: Array
    atom_indices: Array
    amplitudes: Array
    scores: Array
    fluxes: Array
    flux_errors: Array
    channel_fluxes: Array
    areas: Array
    saturated: Array
    on_border: Array
    near_defect: Array
    atoms: Atoms
    lam: float
    converged: bool
    _outlines: Array  # each is the ellipsoid ``x @ inv(S) @ x == 1``
    _shape: Shape  # of the image, without channels
    _view: View

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Any) -> Self:
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        return replace(self, **{name: getattr(self, name)[chosen] for name in _COLUMNS})

    def __repr__(self) -> str:
        return f"<Detections: {len(self)} in an image of shape {self._shape}, lam={self.lam:.3g}>"

    @property
    def angles(self) -> Array:
        """Of each object's atom, or its own for `bodies`, in degrees counter-clockwise."""
        if self.atoms._is_elastic:
            return angles_of(self._outlines)
        return self.atoms.angles[self.atom_indices]

    @property
    def sizes(self) -> Array:
        """The axes (k, d) at half height, longest first: of the atom, or measured for `bodies`."""
        if self.atoms._is_elastic:
            return 2 * np.sqrt(np.linalg.eigvalsh(self._outlines))[:, ::-1]
        return self.atoms.sizes[self.atom_indices]

    def labels(self, image: ArrayLike) -> Array:
        """A label image, as `skimage.measure.regionprops` and napari take it.

        An object has the pixels near its outline that are above half its height. Where objects
        touch, a pixel goes to the one that is fewer of its own radii away.

        Parameters
        ----------
        image : array
            The one that was searched, with its channels or already grey. It is held in memory.

        Returns
        -------
        ndarray of int32
            Of the image's shape, without channels: 0 for the background, and i + 1 for row i.

        Examples
        --------
        >>> import skimage, sparsesig as ss
        >>> coins = skimage.data.coins()
        >>> len(skimage.measure.regionprops(ss.detect(coins).labels(coins)))
        24
        """
        view = self._view
        if np.ndim(image) == len(self._shape):
            view = view._replace(shares=np.ones(1), channel_axis=None)
        data = Data(image, view.channel_axis, name="image")
        if data.blank.shape != (len(view.shares), *self._shape):
            raise ValueError(
                f"image has shape {np.shape(image)}, but the detections are from {self._shape}"
            )
        grey = Patch(
            data.part(tuple(slice(0, n) for n in data.shape)), None, view, NoiseModel()
        ).values
        return label_image(grey, self.positions, self._outlines)

    def to_array(self, *, spacing: ArrayLike | None = None) -> Array:
        """The table as a structured array, which ``pandas.DataFrame`` accepts.

        For an image, the fields are `row`, `column`, `atom`, `angle`, `length`, `width`,
        `amplitude`, `score`, `flux` and `flux_error`. A volume has `plane` and `thickness` too, and
        a signal has `position` and `length`; neither has an `angle`. Last come `area`; `flux_0`,
        `flux_1` and so on if there are several channels; and `saturated`, `on_border` and
        `near_defect`, which are 0 or 1.

        Parameters
        ----------
        spacing : float or sequence of float, optional
            The size of a pixel in micrometres, for all axes or for each. It adds the positions and
            the sizes in that unit, as `row_um`, `length_um` and so on.

        Returns
        -------
        ndarray, shape (k,)
        """
        ndim = len(self._shape)
        columns = dict(zip(_AXES[ndim], self.positions.T, strict=True), atom=self.atom_indices)
        if ndim == 2:
            columns["angle"] = self.angles
        columns |= dict(zip(_SIZES[ndim], self.sizes.T, strict=True))
        columns |= {"amplitude": self.amplitudes, "score": self.scores}
        columns |= {"flux": self.fluxes, "flux_error": self.flux_errors}
        if spacing is not None:
            steps = as_lengths(spacing, "spacing", ndim)
            own = (
                self._outlines
                if self.atoms._is_elastic
                else self.atoms._outlines[self.atom_indices]
            )
            sizes = 2 * np.sqrt(np.linalg.eigvalsh(own * np.outer(steps, steps)))[:, ::-1]
            names = [f"{name}_um" for name in _AXES[ndim] + _SIZES[ndim]]
            columns |= dict(zip(names, np.hstack([self.positions * steps, sizes]).T, strict=True))
        columns["area"] = self.areas
        if self.channel_fluxes.shape[1] > 1:
            columns |= {f"flux_{c}": fluxes for c, fluxes in enumerate(self.channel_fluxes.T)}
        for flag in "saturated", "on_border", "near_defect":
            columns[flag] = getattr(self, flag).astype(np.uint8)
        fields = [(name, column.dtype) for name, column in columns.items()]
        return np.asarray(np.rec.fromarrays(list(columns.values()), dtype=fields))

    def to_csv(self, path: PathLike, *, spacing: ArrayLike | None = None) -> None:
        """Write the columns of `to_array`, replacing `path` only once the file is complete.

        Parameters
        ----------
        path : str or path-like
        spacing : float or sequence of float, optional
            As in `to_array`.
        """
        table = self.to_array(spacing=spacing)
        write_csv(path, table.dtype.names or (), table.tolist())

    def render(self) -> Array:
        """The fitted image without its background: each object's atom times its amplitude.

        Returns
        -------
        ndarray
            Of the image's shape, without channels.
        """
        if self.atoms._are_bodies:
            labels, distances = partition(self._shape, self.positions, self._outlines)
            return np.append(0, self.amplitudes)[labels] * (distances <= 1)
        if len(self) and not self.atoms.opaque:
            columns = placed_atoms(
                self.atoms.images, self.positions, self.atom_indices, self._shape
            )
            return np.reshape(columns @ self.amplitudes, self._shape)
        A = ConvDictionary._sharing(self._shape, Bank(self.atoms.images))
        return rendered(A, self.positions, self.atom_indices, self.amplitudes)


def outlines_of(detections: Detections) -> tuple[Array, Shape]:
    """The matrix S of each object's ellipsoid, ``x @ inv(S) @ x == 1``, and the image's shape."""
    return detections._outlines, detections._shape
