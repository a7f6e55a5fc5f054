"""Between a photograph's sRGB values and the amounts of light that a blur adds up."""

import numpy as np

from .._core.arrays import Array

_WHITES = (1.0, 255.0, 65535.0)
_TOE, _TOE_SLOPE, _LIFT, _GAMMA = 0.04045, 12.92, 0.055, 2.4  # of IEC 61966-2-1


def white_of(sample: Array) -> float:
    """The value of white: the least usual one that the data does not clearly exceed."""
    brightest = float(np.fmax.reduce(sample, None))
    return next((white for white in _WHITES if not brightest > 1.5 * white), brightest)


def to_light(values: Array, white: float) -> Array:
    share = values / white
    curved = ((np.maximum(share, _TOE) + _LIFT) / (1 + _LIFT)) ** _GAMMA
    return white * np.where(share <= _TOE, share / _TOE_SLOPE, curved)


def from_light(light: Array, white: float) -> Array:
    """Negative light, which the toe would magnify, is black."""
    share, knee = np.maximum(light / white, 0), _TOE / _TOE_SLOPE
    curved = (1 + _LIFT) * np.maximum(share, knee) ** (1 / _GAMMA) - _LIFT
    return white * np.where(share <= knee, share * _TOE_SLOPE, curved)


def light_slope(values: Array, white: float) -> Array:
    """By how much `to_light` magnifies noise."""
    base = (np.maximum(values / white, _TOE) + _LIFT) / (1 + _LIFT)
    return _GAMMA / (1 + _LIFT) * base ** (_GAMMA - 1)
