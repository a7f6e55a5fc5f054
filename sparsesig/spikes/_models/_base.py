"""The interface between the solver and whatever measured the spikes."""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array, Shape, as_array, read_only
from ..._core.checks import ShapeLike, as_choice, as_lengths, as_shape
from ..._core.immutable import Recordable

_MOST_GRID_POINTS = 2**28
_BATCH_SAMPLES = 2**20


class Model(Recordable):
    """What one spike looks like in the data. Subclass it to describe your own instrument.

    A subclass calls this constructor and gives the first of these hooks. All three are part of the
    public interface, unlike any other name with an underscore.

    ``_atoms(positions)``
        The data of a unit spike at each of the positions ``(k, d)``, as an array ``(k, *shape)``.
    ``_correlate(residual, grid)``
        Optional, for speed: ``vdot(atom, residual)`` at every node of a grid, which is given as a
        list of its evenly spaced axes.
    ``_trend()``
        Optional: patterns ``(m, *shape)`` that make up the background. By
        default it is any curve that is much smoother than an atom.

    Parameters
    ----------
    shape : int or tuple of int
        Shape of one frame of data.
    bounds : array_like, shape (d, 2)
        Lowest and highest position along each of up to three coordinates.
    width : float or array_like, shape (d,)
        The shift that changes an atom by about its own size: its norm divided by the norm of
        its derivative. A value half as large costs only time; a larger one can hide peaks.
    nonnegative : bool
        Amplitudes are at least zero.
    real : bool
        Amplitudes are real. They are complex if neither this nor `nonnegative` is set.
    periodic : bool
        Positions wrap around at the bounds.
    noise : {"gaussian", "poisson"}
        Poisson noise needs real data and amplitudes.

    Attributes
    ----------
    shape : tuple of int
        Of one frame.
    bounds : ndarray, shape (d, 2)
        The range of each coordinate.
    width : ndarray, shape (d,)
        The shift that changes an atom by about its own size.
    nonnegative, real, periodic : bool
        As above. `real` is true whenever `nonnegative` is.
    noise : str
        As above.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> class Lorentzians(ss.spikes.Model):
    ...     def __init__(self, n):
    ...         super().__init__(n, [(0, n - 1)], 3.0, nonnegative=True)
    ...
    ...     def _atoms(self, positions):
    ...         return 1 / (1 + ((np.arange(self.shape[0]) - positions) / 2) ** 2)
    >>> model = Lorentzians(100)
    >>> ss.find_spikes(model([40.25, 43.5], [2, 1]), model).positions.round(2).tolist()
    [[40.25], [43.5]]
    """

    def __init__(
        self,
        shape: ShapeLike,
        bounds: ArrayLike,
        width: ArrayLike,
        *,
        nonnegative: bool = False,
        real: bool = True,
        periodic: bool = False,
        noise: str = "gaussian",
    ) -> None:
        self.shape = as_shape(shape)
        limits = np.atleast_2d(as_array(bounds, "bounds", real=True)).astype(float)
        if limits.shape[1:] != (2,) or len(limits) > 3 or (limits[:, 0] >= limits[:, 1]).any():
            raise ValueError(
                f"bounds must be one to three pairs (low, high), low first, not {limits.tolist()}"
            )
        self.bounds = read_only(limits)
        self.width = read_only(as_lengths(width, "width", len(limits)))
        self.nonnegative = bool(nonnegative)
        self.real = bool(real or nonnegative)
        self.periodic = bool(periodic)
        self.noise = as_choice(noise, "noise", ("gaussian", "poisson"))
        if (count := math.prod(self._grid_shape())) > _MOST_GRID_POINTS:
            raise ValueError(
                f"{type(self).__name__} would search {count:.3g} positions, past the limit of "
                f"{_MOST_GRID_POINTS:.3g}: narrow the band or bounds, or cut the data into parts"
            )

    def __call__(self, positions: ArrayLike, amplitudes: ArrayLike) -> Array:
        """Simulate noiseless data.

        Parameters
        ----------
        positions : array_like, shape (k, d)
            Or of shape (k,), if there is one coordinate.
        amplitudes : array_like, shape (k,)
            Real or complex.

        Returns
        -------
        ndarray
            One frame.
        """
        points = self._as_positions(positions)
        if not len(points) and not np.size(amplitudes):
            return np.zeros(self.shape)
        sizes = as_array(amplitudes, "amplitudes", shape=(len(points),))
        sizes = sizes / self._phase(points)
        data = None
        for batch in self._batches(len(points)):
            corners, values = self._expansion(points[batch])
            if data is None:
                data = np.zeros(self.shape, np.result_type(values, sizes))
            for corner, atom, size in zip(corners, values[:, 0], sizes[batch], strict=True):
                data[tuple(map(slice, corner, corner + atom.shape))] += size * atom
        return np.asarray(data)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for data of shape {self.shape}>"

    def _atoms(self, positions: Array) -> Array:
        """The data of a unit spike at each of `positions` (k, d), as an array (k, *shape)."""
        raise NotImplementedError(f"{type(self).__name__} must define _atoms")

    def _expansion(self, positions: Array) -> tuple[Array, Array]:
        """Where each atom's window starts (k, ndim), and its Taylor terms (k, terms, *window).

        The terms are the first of `derivative_orders`: the value and the slopes, and for a PSF the
        rest too. Windows have one size and lie inside the frame.
        """
        steps = 1e-4 * self.width
        expected = (len(positions), *self.shape)

        def at(offset: Array) -> Array:
            return self._checked("_atoms", self._atoms(positions + offset * steps), expected)

        slopes = [
            (at(e) - at(-e)) / (2 * h) for e, h in zip(np.eye(len(steps)), steps, strict=True)
        ]
        terms = [at(0 * steps), *slopes]
        return np.zeros((len(positions), len(self.shape)), np.int64), np.stack(terms, axis=1)

    def _correlate(self, residual: Array, grid: list[Array]) -> Array:
        """``vdot(atom, residual)`` at every node of a grid, given by its evenly spaced axes."""
        nodes = np.stack(np.meshgrid(*grid, indexing="ij"), axis=-1)
        return self._correlate_at(residual, nodes.reshape(-1, len(grid))).reshape(nodes.shape[:-1])

    def _trend(self) -> Array | None:
        """Unpenalised patterns (m, *shape), or None for whatever is smoother than an atom."""
        return None

    def _widths_at(self, positions: Array) -> Array:
        """Like `width`, for each of the positions."""
        return np.broadcast_to(self.width, positions.shape)

    def _with(self, **changes: Any) -> Self:
        """A built-in model with some of its arguments changed."""
        return self._from_record(self._record() | changes)

    def _resized(self, shape: Shape) -> Self:
        """The same PSF for frames of another shape."""
        return self if shape == self.shape else self._with(shape=shape)

    def _phase(self, positions: Array) -> Array:
        """Turns the amplitudes of atoms into those that users see."""
        return np.ones(len(positions))

    def _suited_to(self, data: Array) -> "Model":
        """This model, with any default that depends on the kind of data filled in."""
        return self

    def _checked(self, hook: str, values: ArrayLike, expected: Shape) -> Array:
        array = np.asarray(values)
        if array.shape != expected or not np.isfinite(array).all():
            raise ValueError(
                f"{type(self).__name__}.{hook} must give finite values of shape {expected}, "
                f"but gave shape {array.shape} with {np.sum(~np.isfinite(array))} not finite"
            )
        return array

    def _correlate_at(self, residual: Array, positions: Array) -> Array:
        parts = []
        for batch in self._batches(len(positions)):
            if type(self)._expansion is Model._expansion:
                atoms = np.asarray(self._atoms(positions[batch]))
                parts.append(atoms.reshape(len(atoms), -1).conj() @ residual.ravel())
                continue
            corners, values = self._expansion(positions[batch])
            windows = np.lib.stride_tricks.sliding_window_view(residual, values.shape[2:])
            products = values[:, 0].conj() * windows[tuple(corners.T)]
            parts.append(products.reshape(len(corners), -1).sum(axis=1))
        return np.concatenate(parts) if parts else np.zeros(0)

    def _window(self) -> Shape:
        return self._expansion(self.bounds.mean(axis=1)[None])[1].shape[2:]

    def _batches(self, count: int) -> Iterator[slice]:
        size = max(1, _BATCH_SAMPLES // math.prod(self._window()))
        return (slice(start, start + size) for start in range(0, count, size))

    def _grid_shape(self) -> Shape:
        per_width = 5 if len(self.width) < 3 else 3
        spans = np.diff(self.bounds)[:, 0] / self.width
        return tuple(math.ceil(min(per_width * span, 1e18)) + 1 for span in spans)

    def _grid(self) -> list[Array]:
        """The axes on which the search for peaks starts."""
        sizes = self._grid_shape()
        return [np.linspace(a, b, n) for (a, b), n in zip(self.bounds, sizes, strict=True)]

    def _as_positions(self, positions: ArrayLike) -> Array:
        d = len(self.width)
        if not np.size(positions):
            return np.zeros((0, d))
        points = as_array(positions, "positions", real=True).astype(float)
        if d == 1 and points.ndim == 1:
            points = points[:, None]
        if points.shape[1:] != (d,):
            raise ValueError(f"positions has shape {points.shape}, but (k, {d}) is expected")
        return points


def derivative_orders(d: int) -> Array:
    """How often each Taylor term is differentiated along each axis: (terms, d).

    First the value, then the gradient, then the Hessian's upper triangle row by row.
    """
    axes = [c for order in range(3) for c in combinations_with_replacement(range(d), order)]
    return np.array([[term.count(axis) for axis in range(d)] for term in axes])
