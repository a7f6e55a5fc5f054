"""Undo the penalty's shrinkage, and say how well each spike is known."""

import numpy as np

from ..._core.arrays import Array
from ._evidence import PairEvidence
from ._fit import SpikeFit
from ._graph import form_groups, local_minima
from ._information import uncertainties
from ._newton import curvatures
from ._slide import layout, links, slide

# A spike stays if it explains this share of the energy that the penalty asks of a lone one.
_SUPPORT = 0.35
_FAIR = 0.1  # of its partner's amplitude
_ROUGH, _FINE = 0.05, 0.005  # gradients left by a slide, over lam
_MERGING = 1.5  # in widths: a spike that goes leaves its mass to a neighbour this close
_UNRESOLVED = 3.0  # standard errors


def debias_fit(fit: SpikeFit, lam: float, unit: float) -> None:
    """Slide without the penalty, and let the likelihood say which close pairs are real.

    The penalty sees only the total of a pair. Its shrinkage hides some pairs that the data do
    resolve, while noise splits some bright spikes. `unit` is the standard deviation of a
    correlation with unit noise.
    """
    least = _SUPPORT * (lam / unit) ** 2
    slide(fit, 0.0, _ROUGH * lam, 12)
    if fit.problem.model.nonnegative and len(fit):
        evidence = PairEvidence(fit)
        for _ in range(2):
            if split_wide(fit, least * evidence.needed(fit.amplitudes)):
                slide(fit, 0.0, _ROUGH * lam, 12)
    else:
        evidence = None
    while _drop_needless(fit, least, evidence):
        slide(fit, 0.0, _ROUGH * lam, 12)
    slide(fit, 0.0, _FINE * lam, 30)


def standard_errors(fit: SpikeFit, sigma: float) -> tuple[Array, Array, Array]:
    """Errors of positions and amplitudes from the Fisher information, and who is unresolved."""
    problem = fit.problem
    pairs, distances = links(fit)
    errors = sigma * np.sqrt(_uncertainties(fit, pairs, 48)[0])
    in_widths = errors[:, 1:] / fit.amplitudes[:, None]

    close = pairs[distances < 2]
    way = np.subtract(*fit.coordinates[close.T]) / problem.widths
    # Both sides carry a factor of the distance, which turns `way` into a direction.
    blur = np.linalg.norm(in_widths[close] * way[:, None], axis=(1, 2))
    unresolved = np.zeros(len(fit), bool)
    unresolved[close[(way**2).sum(axis=1) <= _UNRESOLVED * blur]] = True
    return in_widths * problem.model.width, errors[:, 0], unresolved


def _uncertainties(fit: SpikeFit, pairs: Array, group_size: int) -> tuple[Array, Array]:
    members, starts = form_groups(np.ones(len(fit), bool), pairs, group_size)
    return uncertainties(layout(fit, fit.weights), members, starts, fit.problem.widths)


def split_wide(fit: SpikeFit, least: Array) -> bool:
    """Halve each spike that looks wider than an atom, along the direction in which it does."""
    problem = fit.problem
    moments = fit.moments(fit.residual, fit.weights, problem.n_terms)
    bends, directions = curvatures(moments, problem.widths)
    excess = np.maximum(-bends.min(axis=1), 0)
    energies = _uncertainties(fit, np.zeros((0, 2), np.int64), 1)[1]
    # An atom's curvature has about twice its energy, but neighbours take up part of any excess.
    wide = np.flatnonzero(excess**2 > 0.5 * least * energies)
    if len(wide):
        reach = np.minimum(np.sqrt(excess[wide] / (fit.amplitudes * energies)[wide]), 0.7)
        aside = reach[:, None] * directions[wide, :, bends[wide].argmin(axis=1)] * problem.widths
        centres, halves = fit.coordinates[wide], np.tile(fit.amplitudes[wide] / 2, 2)
        ends = np.clip(np.concatenate([centres + aside, centres - aside]), *problem.limits.T)
        fit.remove(wide)
        fit.add(ends, np.ones(len(ends)), halves)
    return bool(len(wide))


def _drop_needless(fit: SpikeFit, least: float, evidence: PairEvidence | None) -> bool:
    """Remove spikes whose loss would raise the squared residual by less than `least`."""
    pairs, distances = links(fit)
    costs = fit.amplitudes**2 * _uncertainties(fit, pairs, 16)[1]

    close = np.searchsorted(distances, _MERGING)
    spikes, first = np.unique(pairs[:close], return_index=True)
    partners = np.full(len(fit), -1)
    partners[spikes] = pairs.ravel()[first ^ 1]
    # The linear estimate leaves the partner in place. Moved to the centre of mass, it leaves less.
    own, other = fit.amplitudes[spikes], fit.amplitudes[partners[spikes]]
    overlap = np.exp(-0.25 * distances[first // 2] ** 2)
    costs[spikes] /= (1 + overlap * np.minimum(own / other, 1)) ** 2
    if evidence:
        totals = fit.amplitudes.copy()
        totals[spikes] += other
        # A spike that is far fainter than its partner is unlikely to be a source of a blend.
        totals[spikes[own < _FAIR * other]] = 0
        totals[partners < 0] = 0
        costs /= evidence.needed(totals)

    # One at a time in each neighbourhood, because its going makes the others more needed.
    going = (costs < least) & local_minima(costs, pairs[distances < 2 * _MERGING])
    if going.any():
        merging = np.flatnonzero(going & (partners >= 0))
        fit.remove(np.flatnonzero(going & (partners < 0)))
        fit.merge(np.stack([partners[merging], merging], axis=1))
    return bool(going.any())
