"""How much wider or narrower the spots of a frame are than the model's."""

import copy

import numpy as np
from scipy import sparse, spatial
from scipy.sparse.csgraph import connected_components

from ..._core.arrays import Array
from ._fit import SpikeFit
from ._slide import slide

_PIECES = 1.6  # in widths: closer spikes may be the pieces of one spot
_MOST_PIECES = 8
_APART = 3.5  # in widths
_CLEAR, _EXACT = 12.0, 100.0  # signal-to-noise ratios: the least that counts, and that counts fully
_SPREAD_BIAS = (0.0, 1.18, 2.1)  # of the least eigenvalue in unit noise, by the number of axes


def width_excess(fit: SpikeFit, lam: float, among: Array | None = None) -> Array:
    """For each axis, the spots' variance less the model's in squared widths; and last, its error.

    A spot that is too wide has been split, or leaves curvature in the residual. So does a true
    pair, but only along one direction, so the direction of least excess decides. Only the spikes
    `among` a mask have a say.
    """
    problem, d = fit.problem, fit.problem.d
    unknown = np.append(np.zeros(d), np.inf)
    if not len(fit):
        return unknown
    faint = fit.amplitudes < np.sort(fit.amplitudes)[-3:][0] / 5
    if among is None and faint.mean() > 0.7:
        # Many faint spikes over a lowered background can make a spot look narrower.
        fit = copy.deepcopy(fit, {id(problem): problem})
        fit.remove(np.flatnonzero(faint))
        fit.drop_dead()
        slide(fit, 0.0, 0.05 * lam, 20)
    pairs = problem.pairs(fit.coordinates, _PIECES)[0]
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(fit),) * 2)
    count, groups = connected_components(links, directed=False)
    members = sparse.csr_array((np.ones(len(fit)), (groups, np.arange(len(fit)))))
    totals, sizes = members @ fit.amplitudes, np.bincount(groups)
    shares, places = fit.amplitudes / totals[groups], problem.in_widths(fit.coordinates)
    centres = members @ (shares[:, None] * places)
    offsets, (first, second) = places - centres[groups], np.triu_indices(d)

    # For a Gaussian, the residual's curvature is the excess times the amplitude and the energy.
    energies = problem.atom_norm**2 * np.maximum(fit.weights_under(), 1e-100)
    bends = fit.moments(fit.residual, fit.weights, problem.n_terms)[:, d + 1 :]
    bends *= problem.widths[first] * problem.widths[second] / (totals[groups] * energies)[:, None]
    excess = np.zeros((count, d, d))
    excess[:, first, second] = excess[:, second, first] = members @ (
        shares[:, None] * (offsets[:, first] * offsets[:, second] + bends)
    )
    squares = np.abs(fit.moments(fit.residual**2, fit.weights, 1)[:, 0]) / problem.atom_mass
    errors = np.sqrt(members @ (shares * squares / energies)) / totals
    inside = np.all(
        (centres > 1.5) & (centres < problem.lengths - 1.5) | (problem.lengths < 6), axis=1
    )
    usable = inside & (sizes <= _MOST_PIECES) & (errors < 1 / _CLEAR)
    if among is not None:
        usable &= members @ among > 0
    if not usable.any():
        return unknown
    excess, errors = excess[usable], errors[usable]
    precisions = np.maximum(errors, 1 / _EXACT) ** -2

    def typical(values: Array, share: float = 0.5) -> Array:
        return np.quantile(values, share, axis=0, weights=precisions, method="inverted_cdf")

    diagonals = np.diagonal(excess, axis1=1, axis2=2)
    # In a crowd, pairs along a filament would pass for elongated spots.
    apart = spatial.KDTree(centres).query(centres[usable], [2])[0][:, 0] > _APART
    shape = np.zeros(d)
    if apart.sum() > max(count / 4, 2):
        stretches = (diagonals - diagonals.mean(axis=1, keepdims=True))[apart]
        low, middle, high = np.quantile(stretches, [0.2, 0.5, 0.8], axis=0)
        shape = middle * (np.abs(middle).max() > (high - low).max())  # if all spots agree
    least = np.linalg.eigvalsh(excess - np.diag(shape))[:, 0] + _SPREAD_BIAS[d - 1] * errors
    # On a line a pair is just like a wide spot, and only the others' agreement tells them apart.
    scatter = (typical(least, 0.75) - typical(least, 0.25)) / np.sqrt(len(least))
    if d == 1 and len(least) < 3:
        return unknown
    return np.append(shape + typical(least), np.hypot(2 / np.sqrt(precisions.sum()), scatter))


def width_factors(excesses: Array) -> Array | None:
    """The spots' width over the model's, from rows of `width_excess`, unless none of them knows."""
    known = excesses[np.isfinite(excesses[:, -1])]
    if not len(known):
        return None
    excess = np.quantile(
        known[:, :-1], 0.5, axis=0, weights=known[:, -1] ** -2, method="inverted_cdf"
    )
    return np.sqrt(np.maximum(1 + 2 * excess, 0.25))


def is_significant(excesses: Array, factors: Array) -> bool:
    return bool(np.abs(factors**2 - 1).max() / 2 > 3 * np.sum(excesses[:, -1] ** -2) ** -0.5)
