"""The table of spikes that was found."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, in_precision_of
from .._core.checks import as_integer, as_lengths
from .._core.files import PathLike
from .._core.tables import write_csv
from ._models import PSF, DampedSinusoids, GaussianPSF, Lines, Model
from ._models._profile import profiles

# Fields that only some models have, and their columns in a table.
_MEASURES = {
    "areas": "area",
    "area_errors": "area_error",
    "widths": "width",
    "width_errors": "width_error",
    "tails": "tail",
    "profiles": "profile",
}
# The fields with an entry for each spike, besides `frames`.
COLUMNS = (
    *("positions", "amplitudes", "position_errors", "amplitude_errors", "unresolved", "_offsets"),
    *_MEASURES,
)


class Certificate(NamedTuple):
    """How far a fit is from the optimum."""

    dual: Array  # its correlation with an atom, over lam, is the certificate
    maximum: float
    objective: float
    gap: float  # relative to the objective

    def meets(self, tol: float) -> bool:
        return self.gap <= tol and self.maximum <= 1 + tol


@dataclass(frozen=True, eq=False, repr=False)
class Spikes:
    """What `find_spikes` found: one row for each spike, by frame and then strongest first.

    A slice, a mask or an array of indices selects rows: ``found[found.amplitudes > 500]``.

    Attributes
    ----------
    positions, position_errors : ndarray, shape (k, d)
        In the model's coordinates, with their standard errors.
    amplitudes, amplitude_errors : ndarray, shape (k,) or (k, channels)
        Real or complex, with the standard errors of their moduli.
    areas, area_errors : ndarray like `amplitudes`, or None
        For `Lines`, each peak's integral over the axis, with its tails. For `DampedSinusoids`, the
        amplitude's modulus, to which the line's area in the spectrum is proportional.
    widths, width_errors : ndarray, shape (k,), or None
        For those two models, the full width at half the height, in the unit of the positions.
    tails, profiles : ndarray, shape (k,), or None
        For `Lines`. A tail is the right half width less the left, over their sum: positive if the
        peak tails, and negative if it fronts. A profile runs from 0 for a Gaussian to 1 for a
        Lorentzian.
    unresolved : ndarray of bool, shape (k,)
        A neighbour lies within three standard errors, so trust only the pair's total and centre.
    frames : ndarray of int, shape (k,)
        The index of each spike's frame; 0 for a single frame.
    background : ndarray
        The fitted background or trend, shaped like the data.
    lam, sigma : float, or for a stack ndarray with one entry a frame
        The penalty and the noise level.
    converged : bool
        Whether every frame met the tolerance. One that is no sum of few spikes does not.
    n_iter : int
        The most passes that a frame took.
    objective : float
        Loss plus penalty before debiasing, summed over frames.
    optimality : float
        The duality gap over the objective, in the worst frame.
    certificate_max : float
        The certificate's maximum over all positions and frames: at most 1 at the optimum.
    model : Model
        The one that was fitted, with its refined width if `fit_width` was set.

    Examples
    --------
    >>> import sparsesig as ss
    >>> model = ss.spikes.GaussianPSF(40, 2.0)
    >>> found = ss.find_spikes(model([12.5, 27.25], [3, 5]), model)
    >>> len(found), found.converged, found.amplitudes.round(2).tolist()
    (2, True, [5.0, 3.0])
    """

    positions: Array
    amplitudes: Array
    position_errors: Array
    amplitude_errors: Array
    unresolved: Array
    frames: Array
    background: Array
    lam: float | Array
    sigma: float | Array
    converged: bool
    n_iter: int
    objective: float
    optimality: float
    certificate_max: float
    model: Model
    _dual: Array  # (*frames, *channels, *shape): its correlation with an atom is the certificate
    _probe: Model  # that atom's model, which for `Lines` has the typical shape
    areas: Array | None = None
    area_errors: Array | None = None
    widths: Array | None = None
    width_errors: Array | None = None
    tails: Array | None = None
    profiles: Array | None = None
    _offsets: Array | None = None  # in an image, the background under each spike
    _is_dense: bool = False  # whether some frame is no sum of few spikes

    def __len__(self) -> int:
        return len(self.amplitudes)

    def __getitem__(self, rows: Any) -> Self:
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        fields: dict[str, Any] = {name: getattr(self, name) for name in (*COLUMNS, "frames")}
        return replace(self, **{name: v[chosen] for name, v in fields.items() if v is not None})

    def __repr__(self) -> str:
        return (
            f"<Spikes: {len(self)} in {self.n_frames} frame{'s' * (self.n_frames > 1)}, "
            f"converged={self.converged}, optimality={self.optimality:.1e}>"
        )

    @property
    def n_frames(self) -> int:
        """How many frames were searched, empty ones included."""
        return int(np.size(self.lam))

    def render(self, *, frame: int = 0) -> Array:
        """Draw the spikes of a frame, each in its own shape and without the background.

        Select rows first to draw single peaks: ``found[0].render()``.

        Parameters
        ----------
        frame : int
            Which frame of a stack.

        Returns
        -------
        ndarray
            One frame, with any channels first.

        Examples
        --------
        >>> import numpy as np, sparsesig as ss
        >>> axis = np.arange(200.0)
        >>> found = ss.find_spikes(np.exp(-(((axis - 80) / 6) ** 2)) + 2, ss.spikes.Lines(axis))
        >>> (found.render() + found.background)[[0, 80]].round(3)
        array([2., 3.])
        """
        like, own = self._dual_of(frame), self[self.frames == frame]
        sizes, drawn = own.amplitudes.reshape(len(own), len(like)), np.zeros(like.shape, complex)
        if isinstance(self.model, Lines):
            assert own.widths is not None
            columns: list[Any] = [own.positions, np.log(own.widths / 2), own.tails, own.profiles]
            for shape, size in zip(np.column_stack(columns), sizes, strict=True):
                drawn += size[:, None] * profiles(shape[None], self.model.axis, False)[0]
        else:
            drawn += [self.model(own.positions, column) for column in sizes.T]
        drawn = in_precision_of(like, drawn if like.dtype.kind == "c" else drawn.real)
        return drawn if self.amplitudes.ndim > 1 else drawn[0]

    def certificate(self, positions: ArrayLike, *, frame: int = 0) -> Array:
        """The lasso's residual, correlated with the atom at each position and divided by `lam`.

        At the optimum it equals the sign of each amplitude at the penalised spikes, and nowhere
        passes 1: in modulus, or in value if amplitudes are non-negative. With channels it is
        the norm over them, and for `Lines` of unknown shape it is that of the typical one.

        Parameters
        ----------
        positions : array_like, shape (n, d)
            In the model's coordinates.
        frame : int
            Which frame of a stack.

        Returns
        -------
        ndarray, shape (n,)
            Complex if the amplitudes are.

        Examples
        --------
        >>> import sparsesig as ss
        >>> model = ss.spikes.GaussianPSF(40, 2.0)
        >>> found = ss.find_spikes(model([12.5], [3]), model, lam=0.1, background=False)
        >>> found.certificate([12.5, 15, 30]).round(2).tolist()
        [1.0, 0.68, 0.0]
        """
        model, points = self._probe, self.model._as_positions(positions)
        turns = np.exp(1j * np.angle(model._phase(points)))
        return self._joined(
            [model._correlate_at(dual, points) * turns for dual in self._dual_of(frame)]
        )

    def to_array(self) -> Array:
        """The table as a structured array, which ``pandas.DataFrame`` accepts.

        Unlike `to_csv`, it keeps the conventions of `positions` and `frames`. The fields are
        `frame`; each coordinate and its error, such as `row` and `row_error`; `amplitude`,
        `amplitude_error`, `phase` if amplitudes are complex, and `unresolved`. Coordinates are
        `plane`, `row` and `column` for spots, `position` on a line, and else `position_0` onward.
        The model's own measures, such as `area`, and then those of each channel come last.

        Returns
        -------
        ndarray, shape (k,)

        Examples
        --------
        >>> import sparsesig as ss
        >>> model = ss.spikes.GaussianPSF((24, 24), 1.1)
        >>> table = ss.find_spikes(model([[5, 12.5]], [900]), model).to_array()
        >>> table["row"].round(2), table["column"].round(2)
        (array([5.]), array([12.5]))
        """
        columns = {"frame": self.frames, **self._plain_columns(), "unresolved": self.unresolved}
        columns |= self._last_columns()
        fields = [(name, column.dtype) for name, column in columns.items()]
        return np.asarray(np.rec.fromarrays(list(columns.values()), dtype=fields))

    def to_csv(self, path: PathLike, *, pixel_size: ArrayLike | None = None) -> None:
        """Write the table, replacing `path` only once it is complete.

        Spikes in images get ThunderSTORM's columns and conventions: `id` and `frame` count from
        1, `x` runs along the last axis, and the origin is the frame's corner. Other models get
        `position` and `amplitude` columns, and `phase` if amplitudes are complex. With channels,
        `amplitude` is the norm over them, and an image's `intensity` their sum.

        Parameters
        ----------
        path : str or path-like
        pixel_size : float or sequence of float, optional
            In nanometres, for all axes or for each. Without it, lengths are in pixels.

        Examples
        --------
        >>> import pathlib, tempfile, sparsesig as ss
        >>> model = ss.spikes.GaussianPSF((24, 24), 1.1)
        >>> found = ss.find_spikes(model([[5, 12]], [900]), model)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     found.to_csv(path := pathlib.Path(folder, "molecules.csv"), pixel_size=100)
        ...     print(path.read_text().split(",")[:5])
        ['"id"', '"frame"', '"x [nm]"', '"y [nm]"', '"sigma [nm]"']
        """
        columns = {"id": np.arange(1, len(self) + 1), "frame": self.frames + 1}
        if isinstance(self.model, PSF):
            columns |= self._image_columns(pixel_size)
        elif pixel_size is None:
            columns |= self._plain_columns()
        else:
            raise ValueError(f"pixel_size is for images, not for {type(self.model).__name__}")
        columns["unresolved"] = self.unresolved.astype(int)
        columns |= self._last_columns()
        write_csv(
            path, columns, zip(*(column.tolist() for column in columns.values()), strict=True)
        )

    def _dual_of(self, frame: int) -> Array:
        index = as_integer(frame, "frame", at_least=0)
        if index >= self.n_frames:
            raise ValueError(f"frame {index} does not exist: there are {self.n_frames}")
        return np.asarray(self._dual.reshape(self.n_frames, -1, *self.model.shape)[index])

    def _joined(self, channels: list[Array]) -> Array:
        """The certificate, from the correlations in each channel."""
        values = np.real(channels) if self.model.real else np.array(channels)
        if self.amplitudes.ndim == 1:
            return values[0]
        return np.linalg.norm(values.clip(0) if self.model.nonnegative else values, axis=0)

    def _image_columns(self, pixel_size: ArrayLike | None) -> dict[str, Array]:
        d = self.positions.shape[1]
        unit = "px" if pixel_size is None else "nm"
        scale = as_lengths(1 if pixel_size is None else pixel_size, "pixel_size", d)
        places = ((self.positions + 0.5) * scale).T[::-1]
        errors = (self.position_errors * scale).T[::-1]
        columns = {f"{axis} [{unit}]": x for axis, x in zip("xyz", places, strict=False)}
        if isinstance(self.model, GaussianPSF):
            spread = (self.model.std * scale)[::-1][:2].tolist()
            names = ["sigma"] if spread[0] == spread[-1] else ["sigma1", "sigma2"]
            for name, std in zip(names, spread, strict=False):
                columns[f"{name} [{unit}]"] = np.full(len(self), std)
        columns["intensity [photon]"] = self.amplitudes.sum(
            axis=tuple(range(1, self.amplitudes.ndim))
        )
        columns["offset [photon]"] = offsets = np.asarray(self._offsets)
        variance = np.maximum(offsets, 0) if self.model.noise == "poisson" else 1
        columns["bkgstd [photon]"] = np.ravel(self.sigma)[self.frames] * np.sqrt(variance)
        columns[f"uncertainty_xy [{unit}]"] = np.sqrt(np.mean(errors[:2] ** 2, axis=0))
        if d == 3:
            columns[f"uncertainty_z [{unit}]"] = errors[2]
        return columns

    def _plain_columns(self) -> dict[str, Array]:
        columns, d = {}, self.positions.shape[1]
        names = ["position"] if d == 1 else [f"position_{axis}" for axis in range(d)]
        if d > 1 and isinstance(self.model, PSF):
            names = ["plane", "row", "column"][-d:]
        for axis, name in enumerate(names):
            columns[name] = self.positions[:, axis]
            columns[f"{name}_error"] = self.position_errors[:, axis]
        return columns | self._sizes(*_overall(self.amplitudes, self.amplitude_errors), "")

    def _sizes(self, amplitudes: Array, errors: Array, suffix: str) -> dict[str, Array]:
        is_complex = amplitudes.dtype.kind == "c"
        columns = {
            f"amplitude{suffix}": np.abs(amplitudes) if is_complex else amplitudes,
            f"amplitude{suffix}_error": errors,
        }
        return columns | ({f"phase{suffix}": np.angle(amplitudes)} if is_complex else {})

    def _last_columns(self) -> dict[str, Array]:
        fields = {column: getattr(self, name) for name, column in _MEASURES.items()}
        columns = {column: values for column, values in fields.items() if values is not None}
        if self.amplitudes.ndim == 1:
            return columns
        for channel, sizes in enumerate(self.amplitudes.T):
            columns |= self._sizes(sizes, self.amplitude_errors[:, channel], f"_{channel}")
            if "area" in columns:
                columns[f"area_{channel}"] = fields["area"][:, channel]
                columns[f"area_{channel}_error"] = fields["area_error"][:, channel]
        if "area" in columns:
            columns["area"], columns["area_error"] = _overall(fields["area"], fields["area_error"])
        return columns


def _overall(values: Array, errors: Array) -> tuple[Array, Array]:
    """The norm over any channels, with its error if theirs are independent."""
    if values.ndim == 1:
        return values, errors
    norms = np.linalg.norm(values, axis=1)
    return norms, np.linalg.norm(np.abs(values) / norms[:, None] * errors, axis=1)


def certificate_on_grid(spikes: Spikes, frame: int, fewest: int) -> tuple[list[Array], Array]:
    """The axes of an even grid, of at least `fewest` nodes on a line, and the certificate there."""
    model, duals = spikes._probe, spikes._dual_of(frame)
    grid = model._grid()
    if len(grid) == 1 and len(grid[0]) < fewest:
        grid = [np.linspace(grid[0][0], grid[0][-1], fewest)]
    duals = duals.astype(np.result_type(duals, float))
    values = spikes._joined([np.asarray(model._correlate(dual, grid)) for dual in duals])
    if isinstance(model, DampedSinusoids):  # the highest over the rates of decay
        return grid[:1], np.abs(values).max(axis=1)
    return grid, values if model.real else np.abs(values)
