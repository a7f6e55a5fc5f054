"""Robust principal components: alternating least squares without the entries that stand out.

The rank grows in stages, each time that the fit has settled. The constants are judgements, made on
the simulations of ``examples/benchmarks/separation.py``.
"""

import math

import numpy as np

from .._core.arrays import Array
from .._core.imaging.samples import known_medians, thinned

_MOST_STEPS = 150
_MOST_RANK = 64  # unless more is asked for, since a step's cost grows with its square
_NEW, _POWER_STEPS = 8, 3  # components that a stage may add, and the effort of finding them
# Times the largest singular value of noise, from which on a component is believed. What moves in a
# film is far from white noise, and needs the wider margin.
_EDGE, _FILM_EDGE = 1.1, 1.5
_APART = 3.0  # the scatters by which an entry stands out
_KEPT = 2.0  # times its median, up to which the residuals of a row or a column always count
_UNLIKE = 30  # the ratio of two lines' sizes from which on they may be in different units
_LEAST_EVEN, _EVEN = 0.04, 0.6
_FEWEST_LINES = 4  # in which a component must live
_SETTLED = 0.97  # of the last step's mean misfit
_SAMPLE, _LINE_SAMPLE = 2**14, 2**9


def low_rank_fit(matrix: Array, most: int | None, is_robust: bool, is_film: bool = False) -> Array:
    """Of a matrix in which NaN is missing, with as many components as stand above its noise."""
    if matrix.shape[0] < matrix.shape[1]:
        return low_rank_fit(np.ascontiguousarray(matrix.T), most, is_robust, is_film).T
    if not (sizes := abs(thinned(matrix, _SAMPLE))).size:
        return np.zeros_like(matrix)
    unit = float(np.quantile(sizes, 0.75) or np.fmax.reduce(abs(matrix), axis=None)) or 1.0
    matrix, columns = matrix / unit, matrix.shape[1]
    values, rounding = np.nan_to_num(matrix), 8 * float(np.finfo(matrix.dtype).eps)
    is_known = ~np.isnan(matrix)
    most = min(most or _MOST_RANK, columns // 2)
    # A start that gross errors cannot move.
    left, right = np.nan_to_num(known_medians(matrix))[:, None], np.ones((columns, 1))
    fit = np.broadcast_to(left, matrix.shape)
    misfit = stage = math.inf
    edge = _FILM_EDGE if is_film else _EDGE
    rng, is_final = np.random.default_rng(0), False
    for _ in range(_MOST_STEPS):
        residual = matrix - fit
        limits = _limits(sizes := abs(residual), rounding)
        last, misfit = misfit, float(thinned(np.minimum(sizes, limits), _SAMPLE).mean())
        # A component too many would soon fit the outliers of one row.
        if (
            right.shape[1] > 1
            and 0 < (kept := _spread_out(left, right, edge * misfit)).size < right.size
        ):
            right, misfit = kept, math.inf
        elif misfit > _SETTLED * last or (misfit <= rounding and last < math.inf):
            if is_final:
                break
            new = right[:, :0]
            if rounding < misfit < _SETTLED * stage and right.shape[1] < most:
                new = _components(np.nan_to_num(residual / limits).clip(-1, 1), edge, rng)
            right, is_final = np.hstack([right, new])[:, :most], not new.size
            stage, misfit = misfit, math.inf
        weights = np.square(limits.min() / limits) * is_known
        if is_robust and is_final:
            weights *= sizes <= limits
        elif is_robust:  # Huber's loss is convex, so no row settles on a wrong half of its entries
            weights /= np.fmax(sizes / limits * _APART, 1)
        weighted = weights * values
        left = _regressed(weights, weighted, np.linalg.qr(right)[0])
        right = _regressed(weights.T, weighted.T, left := np.linalg.qr(left)[0])
        fit = np.dot(left.astype(matrix.dtype), right.T.astype(matrix.dtype))
    return unit * fit


def line_units(matrix: Array, is_robust: bool) -> Array:
    """Factors that bring rows and columns in very different units to one noise level, or ones."""
    units = np.ones((1, 1))
    for axis in 0, 1:
        sizes = _line_sizes(matrix / units, axis)
        if np.quantile(sizes, 0.95) > _UNLIKE * np.quantile(sizes, 0.05):
            units = units * sizes
            scaled = matrix / units
            noise = _line_sizes(scaled - low_rank_fit(scaled, None, is_robust), axis)
            units = units * noise.clip(1e-3)  # so that exact lines do not outweigh the rest
    return (units / np.median(units)).astype(matrix.real.dtype)


def _line_sizes(matrix: Array, axis: int) -> Array:
    """Median moduli along an axis. A line that is mostly zero gets the typical one."""
    sizes = np.nan_to_num(known_medians(abs(matrix if axis else matrix.T)))
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    return np.expand_dims(np.where(sizes > 0, sizes, typical), axis)


def _limits(sizes: Array, rounding: float) -> Array:
    """Beyond which a residual stands out. They are higher in a badly fitted row or column, which
    could never be refitted if all of it were left out."""
    scatter = max(1.48 * float(np.median(thinned(sizes, _SAMPLE))), rounding)
    by_row = known_medians(sizes[:, :: 1 + sizes.shape[1] // _LINE_SAMPLE])
    by_column = known_medians(sizes[:: 1 + len(sizes) // _LINE_SAMPLE].T)
    by_row, by_column = (np.fmax(_KEPT * line, _APART * scatter) for line in (by_row, by_column))
    return np.maximum(by_row[:, None], by_column)


def _regressed(weights: Array, weighted: Array, basis: Array) -> Array:
    """Each row's coefficients in an orthonormal basis, by weighted least squares."""
    rank, basis = basis.shape[1], basis.astype(weights.dtype)
    products = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    normals, moments = (weights @ products).reshape(-1, rank, rank), weighted @ basis
    # A row may have fewer known entries than the rank.
    ridges = np.finfo(weights.dtype).eps * np.einsum("ijj->i", normals) + 1e-30
    normals += ridges[:, None, None] * np.eye(rank, dtype=weights.dtype)
    return (
        moments / normals[:, 0]
        if rank == 1
        else np.linalg.solve(normals, moments[..., None])[..., 0]
    )


def _components(residual: Array, edge: float, rng: np.random.Generator) -> Array:
    """Its leading right singular vectors, if noise cannot explain them."""
    columns = residual.shape[1]
    right = rng.standard_normal((columns, min(2 * _NEW, columns)), residual.dtype)
    for _ in range(_POWER_STEPS):
        right = np.linalg.qr(residual.T @ (residual @ right))[0]
    left, triangle = np.linalg.qr(residual @ right)
    return _spread_out(left, right @ triangle.T, edge * float(abs(residual).mean()), 0.5)[:, :_NEW]


def _spread_out(left: Array, right: Array, misfit: float, share: float = 0.0) -> Array:
    """The right singular vectors of a product that stand above the noise in most of its entries.

    One that lives in a few rows or columns belongs to the sparse part. `left` is orthonormal, and
    a singular value must have this `share` of the largest.
    """
    right, values, turn = np.linalg.svd(right, full_matrices=False)
    sides = left @ turn.T, right
    # 1 for vectors of Gaussian entries, and next to 0 for those that are concentrated.
    evens = np.array([1.48 * np.median(abs(v), axis=0) * len(v) ** 0.5 for v in sides])
    # A peak of a series of spectra fills few columns, but it does so in every row.
    is_band = np.array([np.sum(v**4, axis=0) < 1 / _FEWEST_LINES for v in sides])
    evenness = np.where(is_band & (evens[::-1] > _EVEN), evens.clip(_EVEN), evens).prod(axis=0)
    edge = math.sqrt(math.pi / 2) * misfit * (len(left) ** 0.5 + len(right) ** 0.5)
    is_spread = (values * evenness > edge) & (evenness > _LEAST_EVEN)
    return right[:, is_spread & (values >= share * values[is_spread].max(initial=0))]
