"""Cross-validation with a cheap prior: the noise of any measurements, and a trial of outliers."""

from collections.abc import Iterator

import numpy as np

from .._core.arrays import Array
from ..noise._internal import HeldOutNoise, held_out_noise, held_out_sample
from ..priors import Frame
from ._data_term import DataTerm
from ._outliers import screened
from ._rounds import Alternation, contrast_of
from ._start import smooth_fit

_LEVELS = np.geomspace(1.5, 1e-3, 32)  # relative to the contrast
_CLEAR_GAIN = 0.85


def held_out_level(term: DataTerm) -> float:
    """The noise, in the user's units."""
    return _cross_validated(term, held_out_sample(term.known)).sigma


def screened_if_it_pays(term: DataTerm) -> DataTerm:
    """Without outliers, if the other measurements are then predicted clearly better.

    Where each measurement sees all of the unknown, a large one may be just what it is made of.
    """
    if (rest := screened(term, is_trial=True)) is term or term.is_blur:
        return rest
    held = held_out_sample(rest.known)
    errors = [_cross_validated(t, held).prediction_error for t in (rest, term)]
    term.is_screened = True
    # A bad ray of a sinogram spoils few others, so there any gain in predicting them will do.
    return rest if errors[0] < (1 if term.makes_images else _CLEAR_GAIN) * errors[1] else term


def _cross_validated(term: DataTerm, held: Array | None) -> HeldOutNoise:
    if held is None:
        return HeldOutNoise(0.0, 0.0)
    return held_out_noise(_residuals(term.without(held)), term.known, held)


def _residuals(term: DataTerm) -> Iterator[Array]:
    """Of ever closer fits, in the user's units."""
    start = smooth_fit(term)
    if contrast := contrast_of(term.layout.to_channels(start)):
        state = Alternation(term, Frame(), start)
        for level in contrast * _LEVELS:
            state.advance(level, 0.8 * level)
            yield term.units.stretch * (term.A._forward(state.shrunk) - term.y)
