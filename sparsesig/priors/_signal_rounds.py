"""Shrinkage of a signal as one step among many.

An iterate's error is not white, so Stein's estimate misleads here. What holds for any error is
that the frame with fewer large coefficients keeps less of it.
"""

import numpy as np

from .._core.arrays import Array
from ._base import channel_means, in_noise_units
from ._frame import Frame, wavelet_frame
from ._signals import frames_of, noise_by_neighbours, power_of

LENGTHS = (256, 1024)

_LARGE = 4.0  # times the noise's energy


def shrunk_in_windows(stack: Array, level: float, lengths: tuple[int, ...] = LENGTHS) -> Array:
    lines = _lines(stack, level)
    noise = np.mean([noise_by_neighbours(lines, length) for length in lengths], axis=0)
    return stack - float(level) * noise.reshape(stack.shape)


def shrunk_in_sparser_frame(stack: Array, level: float) -> Array:
    lines = _lines(stack, level)
    if min(_count_in_windows(lines, length) for length in LENGTHS) < _count_in_wavelets(lines):
        return shrunk_in_windows(stack, level)
    return Frame()._shrunk(stack, level)


def _count_in_windows(lines: Array, length: int) -> float:
    """Of large coefficients, as if the frame were a basis. Smaller ones count by their energy."""
    frames = frames_of(lines, length)
    counts = np.minimum(power_of(frames.spectra(lines)) / _LARGE, 1)
    return float(counts.sum()) * 2 * frames.hop / length


def _count_in_wavelets(lines: Array) -> float:
    frame = wavelet_frame(lines.shape, 0)
    shares = 0.5 ** np.append(frame.level, np.arange(frame.level, 0, -1))  # of the noise's energy
    return float(np.minimum(frame._forward(lines) ** 2 / _LARGE, shares[:, None, None]).sum())


def _lines(stack: Array, level: float) -> Array:
    return in_noise_units(stack - channel_means(stack), level).reshape(len(stack), -1)
