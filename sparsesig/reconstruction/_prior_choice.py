"""Choose between a general prior and that for points, by how they predict held-out data.

The constants are judgements, tried on simulated stars, blobs, cells and filaments.
"""

import logging
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._background import estimate_background
from .._core.arrays import Array
from ..noise._internal import held_out_sample
from ..priors import Points, Prior
from ..priors._internal import WIDEST_SOURCE
from ._data_term import DataTerm
from ._outliers import screened
from ._restoration import Restoration

_logger = logging.getLogger(__name__)

_SOURCE_SIZES = 2.0, 1.0, 0.0
_MOST_UNKNOWNS = 1 << 17  # in all the windows that are tried, which bounds the cost
_MOST_BRIGHT = 0.4
# A peak that keeps this share of its height for each axis, when it is blurred twice more, is no
# point. The share is lowered by the second number times the share of the window that is bright.
_BROADEST, _CROWDING = 0.89, 0.35
_MOST_DARK = 0.05  # of the samples that are clearly bright
_BRIGHT, _DARK = 6.0, 3.0  # in noise levels: a feature of the data, and a ring below the sky
_PIT = 5  # samples from the middle of a pit to its rim
_CLEARLY = 1.5  # standard errors
_HELD_OUT = 0.12
_PSF_ERROR = 0.1
_LARGEST_ERROR = 25.0  # squared, in variances; a few wild ones must not decide


class _Field(NamedTuple):
    """A window that may show points on a smooth sky."""

    term: DataTerm
    sky: Array
    bright_share: float


def _fields_of_points(terms: Iterable[DataTerm]) -> list[_Field]:
    """The windows of an image that are worth a trial: none, if any has dark or broad detail."""
    fields = []
    for term in terms:
        if _pixels(term) > _MOST_UNKNOWNS or (field := _as_field(term)) is None:
            return []
        fields += [field] * (field.bright_share > 0)
    # The brightest windows go first, as they are the likeliest to hold a galaxy or a cell.
    fields.sort(key=lambda field: -field.bright_share)
    return fields and fields[: _MOST_UNKNOWNS // _pixels(fields[0].term)]


def prior_by_evidence(terms: Iterable[DataTerm], general: Prior) -> Prior:
    """The broadest sources that predict about as well as any, if they clearly beat `general`."""
    if not (fields := _fields_of_points(terms)):
        return general
    sources = [Points(std=std) for std in _SOURCE_SIZES]
    usual, *errors = np.hstack([_errors(field, [general, *sources]) for field in fields])
    least = min(errors, key=np.sum)
    best = next(i for i, own in enumerate(errors) if _lag(own, least) <= _CLEARLY)
    # A size is a guess at the sources' shape, and so takes more evidence.
    if _lag(usual, errors[best]) <= _CLEARLY + _SOURCE_SIZES[best]:
        return general
    _logger.info("chose prior=%r", sources[best])
    return sources[best]


def _lag(errors: Array, others: Array) -> float:
    """By how many standard errors their sum exceeds that of the others."""
    return float(np.sum(errors - others) / (np.linalg.norm(errors - others) or 1))


def _pixels(term: DataTerm) -> int:
    return math.prod(n for a, n in enumerate(term.A.in_shape) if a != term.layout.channel_axis)


def _as_field(term: DataTerm) -> _Field | None:
    from scipy.ndimage import uniform_filter

    if term.layout.is_complex or not (term.sigma and term.sees_light):
        return None
    y, known = (term.layout.to_channels(a) for a in (term.y, term.known.astype(np.float32)))
    size = (1, *[3 if y.ndim > 2 else 9] * (y.ndim - 1))
    y = uniform_filter(y, size) / np.maximum(uniform_filter(known, size), 0.1)
    noise = term.sigma / np.prod(size) ** 0.5
    if _has_pits(np.where(known > 0, y, np.nan), 2 * _BRIGHT * noise):
        return None
    pairs = zip(y, known, strict=True)
    sky = np.array([estimate_background(x, WIDEST_SOURCE, weights=seen) for x, seen in pairs])
    heights = (y - sky) / noise
    above, below = (float(np.mean(known * (sign * heights > _BRIGHT))) for sign in (1, -1))
    if above > _MOST_BRIGHT or below > _MOST_DARK * above + 1e-3:
        return None
    if _are_broad(term, np.maximum(heights, 0).astype(np.float32)):
        return None
    return _Field(term, term.layout.from_channels(np.nan_to_num(sky)), above)


def _has_pits(stack: Array, depth: float) -> bool:
    """Whether it has about as many pits as peaks. That spares a photograph the fit of a sky."""
    if stack.ndim < 3 or min(stack.shape[-2:]) <= 4 * _PIT:
        return False
    spans = np.s_[: -2 * _PIT : 2], np.s_[_PIT:-_PIT:2], np.s_[2 * _PIT :: 2]
    around = [stack[..., rows, columns] for rows in spans for columns in spans]
    rises = around.pop(4) - np.array(around)
    pits, peaks = np.sum(rises.max(axis=0) < -depth), np.sum(rises.min(axis=0) > depth)
    return bool(pits > 10 + peaks / 4)


def _are_broad(term: DataTerm, heights: Array) -> bool:
    """Whether the usual peak is a plateau. Points predict one well, and yet are not what it is."""
    from scipy.ndimage import maximum_filter

    axes = range(1, heights.ndim)
    peaks = (heights > _BRIGHT) & (heights == maximum_filter(heights, 3, axes=axes))
    blurred = term.A._forward(term.A._adjoint(term.layout.from_channels(heights))) / term.gain**2
    broadest = _BROADEST - _CROWDING * np.mean(heights > _BRIGHT)
    kept = term.layout.to_channels(blurred)[peaks] / heights[peaks]
    return bool(peaks.any() and np.median(kept) > broadest ** len(axes))


def _errors(field: _Field, candidates: list[Prior]) -> Array:
    """A row for each: its errors on held-out data, and how far it rings below the sky.

    The blur hides such rings from the data, but they are errors all the same.
    """
    term = screened(field.term)
    if (held := held_out_sample(term.known, _HELD_OUT)) is None:
        return np.zeros((len(candidates), 0))
    fits = [Restoration(prior).estimate(term.without(held)) for prior in candidates]
    term.reweight(np.mean(fits, axis=0))
    weights = (1 if term.weights is None else term.weights) / term.sigma**2
    # A prior must not win by ringing until it fits what the PSF gets wrong of a bright source.
    heights = np.maximum(term.y - np.median(term.y[term.known]), 0)
    weights = weights / (1 + weights * (_PSF_ERROR * heights) ** 2)
    misses = [(weights * (term.A._forward(x) - term.y) ** 2)[held] for x in fits]
    sky = term.known * term.units.measurements(field.term.units.users_data(field.sky))
    sums, exposure = (term.A._adjoint(a.astype(np.float32)) for a in (sky, term.known))
    seen = exposure > exposure.max() / 2
    dips = [((sums[seen] / exposure[seen] - x[seen]) / term.sigma - _DARK).clip(0) for x in fits]
    return np.hstack([_limited(np.array(misses)), _HELD_OUT * _limited(np.square(dips))])


def _limited(squares: Array) -> Array:
    return _LARGEST_ERROR * np.log1p(squares / _LARGEST_ERROR)
