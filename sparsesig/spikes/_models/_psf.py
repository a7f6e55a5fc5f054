"""Images of point sources: a Gaussian spot, or one that was measured."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage, sparse, special

from ..._background import along_axes
from ..._core.arrays import Array, Shape, as_array, read_only
from ..._core.checks import ShapeLike, as_integer, as_lengths, as_shape
from ..._core.jit import kernel
from ..._core.threads import run_in_ranges
from ._base import Model, derivative_orders

_REACH = 5.0  # in standard deviations; each axis leaves out 1e-6 of the flux
_ROUND = 0.06  # a fitted spot whose widths differ by less than this share stays round
_NODES_PER_STD = 128
_NODES = np.arange(-_REACH * _NODES_PER_STD, _REACH * _NODES_PER_STD + 1) / _NODES_PER_STD
_NORMAL = np.stack([_NODES, special.ndtr(_NODES), np.exp(-(_NODES**2) / 2) / math.tau**0.5], axis=1)
_ORDERS = {d: derivative_orders(d) for d in (1, 2, 3)}


class GaussianPSF(Model):
    """Gaussian spots of unit mass, integrated over each pixel: an amplitude is a total flux.

    Positions are in pixels, in the order of the axes, with pixel centres at integers.

    Parameters
    ----------
    shape : int or tuple of int
        Shape of one frame, with one to three axes.
    std : float or sequence of float
        Standard deviation in pixels, for all axes or for each. At least 0.3. If it is 10% too
        small, bright spots come back as several spikes. `find_spikes` warns of that, and refines it
        with ``fit_width=True``.
    nonnegative : bool
        False allows dark spots too.
    noise : {"gaussian", "poisson"}
        With "poisson" the data are photon counts, with the camera's offset and gain removed.

    Attributes
    ----------
    std : ndarray, shape (d,)
        For each axis.

    Examples
    --------
    >>> import sparsesig as ss
    >>> model = ss.spikes.GaussianPSF((32, 32), std=(1.2, 1.5))
    >>> frame = model([[10.3, 20.6]], [500])
    >>> round(frame.sum())
    500
    """

    def __init__(
        self,
        shape: ShapeLike,
        std: ArrayLike,
        *,
        nonnegative: bool = True,
        noise: str = "gaussian",
    ) -> None:
        sizes = _as_frame_shape(shape)
        self.std = read_only(as_lengths(std, "std", len(sizes)))
        if self.std.min() < 0.3:
            raise ValueError(
                f"std must be at least 0.3 pixels, not {self.std.min():g}: "
                "a narrower spot does not show where in its pixel it lies"
            )
        width = np.sqrt(2 * self.std**2 + 1 / 6)
        super().__init__(sizes, _frame_bounds(sizes), width, nonnegative=nonnegative, noise=noise)
        self._sides = tuple(map(_gaussian_side, sizes, self.std))

    def _expansion(self, positions: Array) -> tuple[Array, Array]:
        count, d = positions.shape
        corners = np.empty((count, d), np.int64)
        values = np.empty((count, len(_ORDERS[d]), math.prod(self._sides)))
        points, std = np.array(positions, order="C"), self.std.copy()
        shape, sides = np.array(self.shape), np.array(self._sides)

        def fill(start: int, stop: int) -> None:
            part = slice(start, stop)
            _gaussian_windows(
                points[part], std, shape, sides, _ORDERS[d], corners[part], values[part]
            )

        run_in_ranges(fill, count, 10 * values.size)
        return corners, values.reshape(*values.shape[:2], *self._sides)

    def _correlate(self, residual: Array, grid: list[Array]) -> Array:
        axes = zip(self.shape, self.std, grid, strict=True)
        matrices = [_gaussian_rows(n, std, x[0], x[-1], len(x)) for n, std, x in axes]
        return along_axes(matrices, residual)

    def _widened(self, factors: Array) -> "GaussianPSF":
        std = np.sqrt(np.maximum(factors**2 * (self.std**2 + 1 / 12) - 1 / 12, 0.3**2 + 1e-9))
        if np.ptp(std) < _ROUND * std.mean() and not np.ptp(self.std):
            std = std.mean()
        return self._with(std=std)


class MeasuredPSF(Model):
    """Spots of a measured shape, moved by fractions of a pixel with cubic splines.

    Parameters
    ----------
    shape : int or tuple of int
        Shape of one frame, with one to three axes.
    psf : array_like
        The image of one source without background, centred at index ``size // 2`` of each axis
        and fading out toward its edges. It is scaled to unit flux.
    oversampling : int
        How many samples of `psf` span one pixel. Each sample is what a whole pixel centred
        there would record.
    nonnegative, noise
        As for `GaussianPSF`.

    Attributes
    ----------
    psf : ndarray
        Scaled to unit flux.
    oversampling : int
        As given.

    Examples
    --------
    >>> import sparsesig as ss
    >>> bead = ss.spikes.GaussianPSF((15, 15), 1.5)([[7, 7]], [1])
    >>> model = ss.spikes.MeasuredPSF((32, 32), bead)
    >>> ss.find_spikes(model([[10.3, 20.6]], [500]), model).positions.round(2).tolist()
    [[10.3, 20.6]]
    """

    def __init__(
        self,
        shape: ShapeLike,
        psf: ArrayLike,
        *,
        oversampling: int = 1,
        nonnegative: bool = True,
        noise: str = "gaussian",
    ) -> None:
        sizes = _as_frame_shape(shape)
        samples = as_array(psf, "psf", real=True).astype(float)
        self.oversampling = step = as_integer(oversampling, "oversampling")
        if samples.ndim != len(sizes):
            raise ValueError(f"psf has {samples.ndim} axes, but shape has {len(sizes)}")
        if samples.sum() <= 0:
            raise ValueError(f"psf must have a positive sum, not {samples.sum():g}")
        self._given = read_only(samples)
        self.psf = read_only(samples * (step**samples.ndim / samples.sum()))
        padded = np.pad(self.psf, 2)
        slopes = [np.linalg.norm(np.diff(padded, axis=axis)) for axis in range(padded.ndim)]
        width = np.linalg.norm(padded) / np.array(slopes) / step
        super().__init__(sizes, _frame_bounds(sizes), width, nonnegative=nonnegative, noise=noise)
        self._coefficients = read_only(ndimage.spline_filter(padded, 3, mode="mirror"))
        spans = zip(sizes, padded.shape, strict=True)
        self._sides = tuple(min(n, math.ceil((m + 3) / step)) for n, m in spans)

    def _expansion(self, positions: Array) -> tuple[Array, Array]:
        count, step = len(positions), self.oversampling
        corners = np.empty(positions.shape, np.int64)
        # Keyed by the orders of differentiation along the axes done so far.
        terms: dict[Shape, Array] = {(): self._coefficients[None]}
        for axis, m in enumerate(self._coefficients.shape):
            side, centres = self._sides[axis], positions[:, axis]
            first = np.floor(centres - (m // 2 + 2) / step) + 1
            corners[:, axis] = np.clip(first, 0, self.shape[axis] - side)
            offsets = corners[:, axis, None] + np.arange(side) - centres[:, None]
            rows = _spline_rows(step * offsets + m // 2, m)
            terms = {
                (*done, order): (
                    term.reshape(len(term), m, -1).swapaxes(1, 2) @ rows[order].swapaxes(1, 2)
                )
                * (-step) ** order
                for done, term in terms.items()
                for order in range(3 - sum(done))
            }
        ordered = [terms[tuple(orders)] for orders in _ORDERS[len(self.shape)]]
        return corners, np.stack(ordered, axis=1).reshape(count, len(ordered), *self._sides)

    def _correlate(self, residual: Array, grid: list[Array]) -> Array:
        """The correlation is itself a spline, whose coefficients one convolution gives."""
        step, flipped = self.oversampling, np.flip(self._coefficients)
        spread = np.zeros([step * n for n in self.shape])
        spread[(slice(None, None, step),) * spread.ndim] = residual
        margin = step + 2
        spread = np.pad(spread, margin)
        full = [fft.next_fast_len(n, True) for n in np.add(spread.shape, flipped.shape)]
        knots = fft.irfftn(fft.rfftn(spread, full) * fft.rfftn(flipped, full), full)
        matrices = []
        for x, m, n in zip(grid, flipped.shape, full, strict=True):
            starts, weights = _spline_weights(step * x + margin + m - 1 - m // 2)
            matrices.append(_banded_rows(starts, weights[0], n))
        return along_axes(matrices, knots)

    def _record(self) -> dict[str, Any]:
        """With the PSF as it was given, since scaling it twice would change its last bits."""
        options = {name: getattr(self, name) for name in ("oversampling", "nonnegative", "noise")}
        return {"shape": self.shape, "psf": self._given, **options}


PSF = GaussianPSF | MeasuredPSF


def _banded_rows(starts: Array, values: Array, n_columns: int) -> Any:
    """The sparse matrix whose row i holds ``values[i]`` from column ``starts[i]`` on."""
    n_rows, length = values.shape
    columns = starts[:, None] + np.arange(length)
    layout = (values.ravel(), columns.ravel(), length * np.arange(n_rows + 1))
    return sparse.csr_array(layout, shape=(n_rows, n_columns))


def _as_frame_shape(shape: ShapeLike) -> Shape:
    sizes = as_shape(shape)
    if len(sizes) > 3:
        raise ValueError(f"shape must have one to three axes, not {len(sizes)}")
    return sizes


def _frame_bounds(shape: Shape) -> list[tuple[float, float]]:
    return [(-0.5, n - 0.5) for n in shape]


def _spline_weights(x: Array) -> tuple[Array, Array]:
    """The first of the four cubic B-splines that reach `x`, and their values and derivatives."""
    whole = np.floor(x)
    t = x - whole
    s = 1 - t
    weights = [
        [s**3 / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t**3 / 6],
        [-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2],
        [s, 3 * t - 2, 3 * s - 2, t],
    ]
    return whole.astype(np.int64) - 1, np.moveaxis(np.array(weights), 1, -1)


def _spline_rows(x: Array, n_knots: int) -> Array:
    """Values and two derivatives of every B-spline at `x`: (3, *x.shape, n_knots)."""
    starts, weights = _spline_weights(x)
    rows = np.zeros((3, *x.shape, n_knots + 2))
    columns = np.clip(starts[..., None] + np.arange(1, 5), 0, n_knots + 1)
    np.put_along_axis(rows, columns[None], weights, axis=-1)
    return rows[..., 1:-1]


def _gaussian_side(n: int, std: float) -> int:
    return min(n, math.ceil(2 * _REACH * std + 1))


@lru_cache(maxsize=8)
def _gaussian_rows(n: int, std: float, low: float, high: float, count: int) -> Any:
    """One axis of the atoms on an even grid, as a sparse matrix."""
    corners, values = GaussianPSF(n, std)._expansion(np.linspace(low, high, count)[:, None])
    return _banded_rows(corners[:, 0], values[:, 0], n)


@kernel
def _gaussian_windows(
    positions: Array,
    std: Array,
    shape: Array,
    sides: Array,
    orders: Array,
    corners: Array,
    values: Array,
) -> None:
    d = len(std)
    profiles = np.empty((d, 3, sides.max()))
    leading = np.empty(values.shape[2] // sides[d - 1])
    for k in range(len(positions)):
        for axis in range(d):
            centre = positions[k, axis]
            first = np.floor(centre - _REACH * std[axis] + 0.5)
            corner = int(min(max(first, 0.0), shape[axis] - sides[axis]))
            corners[k, axis] = corner
            _gaussian_profile(corner - 0.5 - centre, std[axis], sides[axis], profiles[axis])
        for term in range(len(orders)):
            # The outer product of all axes but the last, built in place from its end.
            leading[0], filled = 1.0, 1
            for axis in range(d - 1):
                side, order = sides[axis], orders[term, axis]
                for i in range(filled - 1, -1, -1):
                    factor = leading[i]
                    for j in range(side):
                        leading[i * side + j] = factor * profiles[axis, order, j]
                filled *= side
            last, out = profiles[d - 1, orders[term, d - 1]], values[k, term]
            length = np.uint64(sides[d - 1])
            for i in range(filled):
                factor, start = leading[i], np.uint64(i) * length
                for t in range(length):
                    out[start + np.uint64(t)] = factor * last[t]


@kernel
def _gaussian_profile(first_edge: float, std: float, side: int, out: Array) -> None:
    """The mass in each pixel, and its first two derivatives with respect to the centre."""
    mass = slope = bend = 0.0
    for edge in range(side + 1):
        z = min(max((first_edge + edge) / std, -_REACH), _REACH)
        node = np.uint64((z + _REACH) * _NODES_PER_STD + 0.5)
        z0, below, density = _NORMAL[node, 0], _NORMAL[node, 1], _NORMAL[node, 2]
        # Taylor's series from the nearest node is as good as erf here, and far cheaper.
        h = z - z0
        c1, c2, c3 = -z0, (z0 * z0 - 1) / 2, z0 * (3 - z0 * z0) / 6
        below += density * h * (1 + h * (c1 / 2 + h * (c2 / 3 + h * c3 / 4)))
        density *= 1 + h * (c1 + h * (c2 + h * c3))
        fall = z * density
        # The tail is bent down to zero at the reach, since Newton's method would cycle at a kink.
        t = 2 * (abs(z) - _REACH) + 1
        if t > 0:
            cut = _NORMAL[0, 2]
            below -= math.copysign(cut * t**3 / 6, z)
            density -= cut * t * t
            fall = fall + math.copysign(4 * cut * t, z) if t < 1 else 0.0
        if edge:
            out[0, edge - 1] = below - mass
            out[1, edge - 1] = (slope - density) / std
            out[2, edge - 1] = (bend - fall) / std**2
        mass, slope, bend = below, density, fall
