"""Counting the sources in a spot by its brightness, where its shape cannot tell them apart.

In a crowd of similar sources, the amplitudes cluster at one, two and three times a unit.

The constants were set on simulated frames and tubes, Deep-STORM's among them.
"""

import numpy as np
from scipy import special

from ..._core.arrays import Array
from ._evidence import BLEND_RADIUS, crowding
from ._fit import SpikeFit
from ._newton import curvatures

_FEWEST_SPIKES = 30
_SPARSE = 0.02  # blends for each spike; in a sparser frame a bright spot is just bright
_COUNTS = np.arange(1, 6)[:, None]
_UNITS = np.geomspace(0.4, 1.4, 25)  # a source's mean amplitude, over the median spike's
_SHAPES = np.geomspace(1, 400, 12)  # of its gamma distribution
# How close two sources must be to stay one spike, in widths. An estimate, checked on simulations.
_BLEND_RADIUS = 0.65
# How far a spike's two nearest neighbours lie on opposite sides: in a crowd, and on filaments.
_CHANCE, _CHAINED = 0.08, 0.25
_MOST_ODDS = 0.6
_UNLIKE = 0.03  # the share of spikes that are of any other brightness
_SAMPLE = 400
_SURE = 0.55
_NEAREST = 0.15  # in widths, from a blend's centre


def split_blends(fit: SpikeFit) -> None:
    """Replace each probable blend by equal spikes in a row, along the way in which it is widest."""
    if len(fit) < _FEWEST_SPIKES or (odds := _blend_odds(fit)) < _SPARSE:
        return
    counts = _source_counts(fit.amplitudes, odds)
    if not len(blends := np.flatnonzero(counts > 1)):
        return
    problem, counts = fit.problem, counts[blends]
    moments = fit.moments(fit.residual, fit.weights, problem.n_terms)[blends]
    bends, directions = curvatures(moments, problem.widths)
    widest = directions[np.arange(len(blends)), :, bends.argmin(axis=1)] * problem.widths
    steps = _NEAREST * np.concatenate([np.linspace(-1, 1, count) for count in counts])
    places = np.repeat(fit.coordinates[blends], counts, 0) + steps[:, None] * np.repeat(
        widest, counts, 0
    )
    amplitudes = np.repeat(fit.amplitudes[blends] / counts, counts)
    fit.remove(blends)
    fit.add(np.clip(places, *problem.limits.T), np.ones(len(places)), amplitudes)


def _blend_odds(fit: SpikeFit) -> float:
    """The chance that a spike holds one more source, from how the spikes lie around each other.

    Sources on filaments meet far more often than as many that are spread evenly.
    """
    problem = fit.problem
    places = problem.in_widths(fit.coordinates)
    distances, nearest = problem.tree(fit.coordinates).query(places, [2, 3])
    ways = (places[nearest] - places[:, None]) / np.maximum(distances, 1e-9)[..., None]
    cosines = np.vecdot(ways[:, 0], ways[:, 1])
    opposite = -cosines.mean() - cosines.std() / np.sqrt(len(cosines))
    chained = np.clip((opposite - _CHANCE) / (_CHAINED - _CHANCE), 0, 1) * (problem.d > 1)
    # Along a line, the gaps past the blend radius are exponential.
    gap = max(float(np.median(distances.mean(axis=1))) - _BLEND_RADIUS, 0.1)
    even = crowding(fit) * (_BLEND_RADIUS / BLEND_RADIUS) ** problem.d
    return min(max(even, chained * -np.expm1(-_BLEND_RADIUS / gap)), _MOST_ODDS)


def _source_counts(amplitudes: Array, odds: float) -> Array:
    """How many sources each spike surely holds, if the density makes each further one so probable.

    The sources' brightness is unknown, so the answer is averaged over the likeliest distributions.
    """
    sizes = amplitudes / np.median(amplitudes)
    trials = np.reshape(np.meshgrid(_UNITS, _SHAPES, odds), (3, -1, 1, 1))
    sample = (
        np.quantile(sizes, (np.arange(_SAMPLE) + 0.5) / _SAMPLE) if len(sizes) > _SAMPLE else sizes
    )
    # Most trials are far off, as a few quantiles show.
    few = np.quantile(sizes, (np.arange(16) + 0.5) / 16)
    trials = trials[:, np.argsort(-np.log(_densities(few, *trials).sum(axis=1)).sum(axis=1))[:60]]
    likelihoods = np.log(_densities(sample, *trials).sum(axis=1)).sum(axis=1)
    likeliest = np.argsort(-likelihoods)[:12]
    densities = _densities(sizes, *trials[:, likeliest])
    chances = densities[:, :-1] / densities.sum(axis=1, keepdims=True)
    chances = np.average(chances, axis=0, weights=special.softmax(likelihoods[likeliest]))
    counts = 1 + np.sum(chances[::-1].cumsum(axis=0)[-2::-1] > _SURE, axis=0)
    # A second, brighter kind of source shows as more blends than the crowd can explain.
    return counts if np.mean(counts > 1) <= 1.5 * odds + 0.02 else np.ones(len(sizes), int)


def _densities(sizes: Array, unit: Array, shape: Array, odds: Array) -> Array:
    """(trials, counts and last the unlike spikes, sizes), times the prior of each."""
    shapes, rate = shape * _COUNTS, shape / unit
    logs = (
        shapes * np.log(rate)
        - special.gammaln(shapes)
        + (shapes - 1) * np.log(sizes)
        - rate * sizes
    )
    alike = (1 - _UNLIKE) * (1 - odds) * odds ** (_COUNTS - 1) * np.exp(logs)
    unlike = np.broadcast_to(_UNLIKE / (1 + sizes) ** 2, (len(alike), 1, len(sizes)))
    return np.concatenate([alike, unlike], axis=1)
