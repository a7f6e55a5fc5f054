"""Alternate a data step with shrinkage, whose level falls from the image's contrast to the noise.

The constants were tuned on crops of six photographs, for blur, sampling and missing pixels at once.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array
from .._core.vectors import add_scaled, extrapolate
from ._data_term import DataTerm
from ._priors import Prior

_FIRST_LEVEL = 1.2  # of the contrast
_LEAST_LEVEL = 0.04
_NOISE_LEVEL = 1.15  # of the noise
_COUPLING = 0.375
_SHRUNK_SHARE = 0.8


class Round(NamedTuple):
    shrunk: Array
    fitted: Array


def contrast_of(x: Array, channel_axis: int | None) -> float:
    spatial = tuple(axis for axis in range(x.ndim) if axis != channel_axis)
    return float(np.sqrt(np.var(x, axis=spatial).mean()))


def falling_levels(contrast: float, noise: float, count: int, first: float = _FIRST_LEVEL) -> Array:
    """They linger near the end, where the details are decided."""
    last = max(_NOISE_LEVEL * noise, _LEAST_LEVEL * contrast)
    return last * max(first * contrast / last, 1) ** np.linspace(1, 0, count) ** 1.3


def rounds_for(term: DataTerm) -> int:
    """Filling in what was never measured takes longer than sharpening what was."""
    coverage, flatness = term.conditioning
    return 28 if coverage < 0.4 * flatness and flatness > 0.45 else 16


def alternate(
    term: DataTerm, prior: Prior, start: Array, levels: Array, noises: Array, nonnegative: bool
) -> Iterator[Round]:
    """One round for each of `levels`, with `noises` as the data's noise over the gain.

    Where the operator samples, both steps overshoot, as in message passing, which saves rounds.
    A blur would only amplify its noise that way.
    """
    boldness = float(np.clip((term.conditioning.flatness - 0.4) / 0.4, 0, 1))
    fitted = lookahead = start
    for index, (level, noise) in enumerate(zip(levels, noises, strict=True)):
        shrunk = prior(lookahead, level)
        if nonnegative:
            np.maximum(shrunk, 0, out=shrunk)
        centre = extrapolate(shrunk, lookahead, 0.5 * boldness * (index < len(levels) - 1))
        previous, fitted = fitted, term.step(centre, _COUPLING * (noise / level) ** 2)
        yield Round(shrunk, fitted)
        momentum = extrapolate(fitted, previous, 0.6 - 0.15 * boldness)
        lookahead = add_scaled(momentum, 0.9 * boldness, fitted - centre)


def restore(
    term: DataTerm,
    prior: Prior,
    start: Array,
    levels: Array,
    sigma: float,
    *,
    nonnegative: bool = False,
    on_round: Callable[[], object] = lambda: None,
) -> Array:
    noises = np.full(len(levels), sigma / term.gain)
    for last in alternate(term, prior, start, levels, noises, nonnegative):  # noqa: B007
        on_round()
    # The fitted image has more of the noise, and the shrunk one less of the detail. Data that is
    # more exact than the last level has no noise for shrinkage to remove.
    share = _SHRUNK_SHARE * min(_NOISE_LEVEL * noises[-1] / levels[-1], 1) ** 2
    result = extrapolate(last.fitted, last.shrunk, -share)
    return np.maximum(result, 0) if nonnegative else result
