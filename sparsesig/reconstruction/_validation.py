"""Find the noise of any measurements by cross-validation with a cheap prior.

The constants are judgements, and no script stands behind them.
"""

import logging
from collections.abc import Callable, Iterator

import numpy as np

from .._core.arrays import Array
from .._core.warnings import warn
from ..noise._internal import HeldOutNoise, held_out_noise, held_out_sample
from ..priors import Frame
from ._data_term import DataTerm
from ._rounds import Alternation, contrast_of
from ._start import smooth_fit
from ._uncertainty import EXACT, Uncertainty

_logger = logging.getLogger(__name__)

_LEVELS = np.geomspace(1.5, 1e-3, 32)  # relative to the contrast
_CLEAR_GAIN = 0.85


def estimated_noise(
    term_for: Callable[[Uncertainty], DataTerm], outliers: bool | None
) -> Uncertainty:
    """If `outliers` is None, they are modelled where that predicts held-out data clearly better."""
    found = _cross_validated(term_for(EXACT._replace(outliers=bool(outliers))))
    if outliers is None and found.has_gross_errors:
        robust = _cross_validated(term_for(EXACT._replace(outliers=True)))
        if outliers := robust.prediction_error < _CLEAR_GAIN * found.prediction_error:
            found = robust
            warn(
                "some measurements contradict all others, and were left out: pass outliers=True "
                "if that is expected, or outliers=False to fit them"
            )
    _logger.info(
        "estimated the noise from held-out measurements: sigma=%.6g%s",
        found.sigma,
        ", outliers=True" if outliers else "",
    )
    return Uncertainty(np.asarray(found.sigma**2), outliers=bool(outliers))


def _cross_validated(term: DataTerm) -> HeldOutNoise:
    if (held := held_out_sample(term.known)) is None:
        return HeldOutNoise(0.0, 0.0, False)
    return held_out_noise(_residuals(term.without(held)), term.known, held)


def _residuals(term: DataTerm) -> Iterator[Array]:
    """Of ever closer fits, in the user's units."""
    start = smooth_fit(term)
    if contrast := contrast_of(term.layout.to_channels(start)):
        state = Alternation(term, Frame(), start)
        for level in contrast * _LEVELS:
            state.advance(level, 0.8 * level)
            yield term.units.stretch * (term.A._forward(state.shrunk) - term.y)
