"""A start for blurred light, which may be far brighter in places: lamps, or a stained specimen.

A smooth fit rings below black around these, and the rounds would take the rings for a pattern.
Multiplicative updates stay non-negative, and so gather the light in its sources.

The constants are judgements, tried on simulations and on crops of the public test sets.
"""

import numpy as np

from .._core.arrays import Array
from .._core.imaging.samples import thinned
from ._data_term import DataTerm
from ._outliers.robust_fit import point_response

_DARK = 0.3  # with a median under this share of the highest values, rings would reach below black
_FAINT_CORE = 0.4  # the share of a PSF's light that is above a tenth of its peak
_BRILLIANT = 300.0  # noise levels
_ITERATIONS = 80
_MOST_MOMENTUM = 0.95
_INERTIA = 0.02  # holds still what the data hardly sees
_MOST_EXCESS = 100  # times a clipped value; more light is pulled back, or momentum would run away
_DIM = 1e-6


def needs_gathering(term: DataTerm) -> bool:
    """Elsewhere the iterations would only raise the noise into grain, which the rounds keep."""
    if term.saturated is not None or term.lower is None or not term.is_light:
        return term.saturated is not None
    light = (term.y - term.A._forward(term.lower + np.zeros(term.A.in_shape, "f4")))[term.known]
    median, top = np.quantile(thinned(light, 1 << 15), [0.5, 0.999])
    if median > _DARK * top:
        return False
    return bool(top > _BRILLIANT * term.sigma or is_hazy(point_response(term)))


def is_hazy(psf: Array) -> bool:
    """Whether most of its light is in wide wings, as in a wide-field microscope."""
    return bool(psf[psf > psf.max() / 10].sum() < _FAINT_CORE * psf.sum())


def richardson_lucy(term: DataTerm) -> Array:
    """With momentum, for a bounded unknown. A clipped value can only ask for more light."""
    assert term.lower is not None
    A, known = term.A, term.known.astype(np.float32)
    black = term.lower + np.zeros(A.in_shape, np.float32)
    light = known * np.maximum(term.y - A._forward(black), 0)
    exposure = np.maximum(A._adjoint(known), 0)
    inertia = _INERTIA * exposure.max()
    x = previous = np.full_like(black, max(light.sum() / exposure.sum(), _DIM))
    for count in range(_ITERATIONS):
        momentum = min(count / (count + 3), _MOST_MOMENTUM)
        ahead, previous = x * np.exp(momentum * np.log(x / previous)), x  # quicker than a power
        ratios = light / np.maximum(A._forward(ahead), 100 * _DIM)
        if term.saturated is not None:
            brake = np.minimum(_MOST_EXCESS * ratios, 1) ** 0.3
            ratios = np.where(term.saturated, np.maximum(ratios, brake), ratios)
        gains = (A._adjoint(ratios) + inertia) / (exposure + inertia)
        x = np.maximum(ahead * np.clip(gains, 0.1, 10), _DIM)
    term.reweight(start := black + x)
    return start
