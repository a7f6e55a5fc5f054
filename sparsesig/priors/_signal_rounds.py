"""Shrinkage of a signal as one step among many.

An iterate's error is not white, so Stein's estimate misleads here. What holds for any error is
that the frame with fewer large coefficients keeps less of it.
"""

import numpy as np

from .._core.arrays import Array
from ..operators import UndecimatedWavelet
from ._base import channel_means, in_noise_units
from ._frame import Frame
from ._signals import frames_of, noise_by_neighbours, power_of

LENGTHS = (256, 1024)

_LARGE = 4.0  # times the noise's energy
_LEVELS = 8  # so that a slow signal does not count as a band full of large coefficients


def shrunk_in_windows(stack: Array, level: float, lengths: tuple[int, ...] = LENGTHS) -> Array:
    lines = _lines(stack, level)
    noise = np.mean([noise_by_neighbours(lines, length) for length in lengths], axis=0)
    return stack - float(level) * noise.reshape(stack.shape)


class SparserFrameShrinkage:
    """In windows if both the first estimate and the latest are sparser there, or else in wavelets.

    The first is too smooth to show steps, and the latest favours the frame that has shaped it.
    """

    def __init__(self) -> None:
        self._first: Array | None = None

    def __call__(self, stack: Array, level: float) -> Array:
        if self._first is None:
            self._first = stack.copy()
        if all(_is_sparser_in_windows(_lines(each, level)) for each in (stack, self._first)):
            return shrunk_in_windows(stack, level)
        return Frame()._shrunk(stack, level)


def _is_sparser_in_windows(lines: Array) -> bool:
    in_windows = min(_count_in_windows(lines, length) for length in LENGTHS)
    return in_windows < _count_in_wavelets(lines)


def _count_in_windows(lines: Array, length: int) -> float:
    """Of large coefficients, as if the frame were a basis. Smaller ones count by their energy."""
    frames = frames_of(lines, length)
    counts = np.minimum(power_of(frames.spectra(lines)) / _LARGE, 1)
    return float(counts.sum()) * 2 * frames.hop / length


def _count_in_wavelets(lines: Array) -> float:
    depth = min(_LEVELS, (lines.shape[1] - 1).bit_length())
    frame = UndecimatedWavelet(lines.shape, "sym4", level=depth, axes=1)
    shares = 0.5 ** np.append(frame.level, np.arange(frame.level, 0, -1))  # of the noise's energy
    return float(np.minimum(frame._forward(lines) ** 2 / _LARGE, shares[:, None, None]).sum())


def _lines(stack: Array, level: float) -> Array:
    return in_noise_units(stack - channel_means(stack), level).reshape(len(stack), -1)
