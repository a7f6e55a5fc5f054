"""Image priors as shrinkage: each removes what looks like noise of a given level."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.arrays import Array, Shape
from .._core.channels import Layout, channel_basis, mix_channels
from .._core.threads import single_threaded_blas
from .._patches.filters import low_rank_noise, steepening
from .._patches.groups import Groups, Search
from .._patches.shapes import as_volume, is_solid
from ..operators import UndecimatedWavelet

Prior = Callable[[Array, float], Array]

_ROUNDS_PER_MATCHING = 3


class LowRankPrior:
    """Groups of similar patches have low rank.

    With `where`, only those pixels matter. `wide` patches reach across larger gaps.
    """

    def __init__(self, layout: Layout, where: Array | None = None, wide: bool = False) -> None:
        self._layout, self._where, self._wide = layout, where, wide
        self._round = 0

    def __call__(self, x: Array, level: float) -> Array:
        stack = self._layout.to_channels(x)
        shape = stack.shape
        stack = as_volume(stack - stack.mean(axis=tuple(range(1, stack.ndim)), keepdims=True))
        stack = (stack / np.float32(level)).clip(-1e9, 1e9)
        phase, age = divmod(self._round, _ROUNDS_PER_MATCHING)
        self._round += 1
        if age == 0:
            self._basis = channel_basis(stack)
        mixed = mix_channels(self._basis, stack)
        if age == 0:
            where = None if self._where is None else self._where.reshape(stack.shape[1:])
            self._groups = Groups(
                mixed[:2], _search(stack.shape[1:], self._wide), phase=phase, where=where
            )
        noise = mix_channels(
            self._basis.T, low_rank_noise(self._groups, mixed, None, 1, steepening(1.5))
        )
        return x - float(level) * self._layout.from_channels(noise.reshape(shape))


def window_prior(layout: Layout, width: int) -> Prior:
    """For a stretch of signal: all its windows of `width` samples form one group of low rank.

    That is exact for a few damped tones, and holds roughly for anything that repeats.
    """

    def shrink(x: Array, level: float) -> Array:
        stack = layout.to_channels(x).astype(float)
        size = min(width, (stack.shape[1] + 1) // 2)
        centred = stack - stack.mean(axis=1, keepdims=True)
        windows = np.hstack(list(sliding_window_view(centred, size, axis=1)))
        with single_threaded_blas():
            powers, basis = np.linalg.eigh(windows.T @ windows)
            edge = (level * np.sqrt(windows.shape).sum()) ** 2
            noise = windows @ (basis / (1 + (powers / edge) ** 2) @ basis.T)
        samples = np.add.outer(np.arange(len(windows)), np.arange(size)).ravel()
        sums = [np.bincount(samples, part.ravel()) for part in np.hsplit(noise, len(stack))]
        return x - layout.from_channels(np.array(sums) / np.bincount(samples)).astype(x.dtype)

    return shrink


def _search(shape: Shape, wide: bool) -> Search:
    if is_solid(shape):
        return Search((4, 4, 4), (3, 3, 3), (5, 5, 4), 24, locality=0.1)
    planes = min(shape[0] - 1, 1)
    if wide:
        return Search((1, 8, 8), (1, 4, 4), (planes, 18, 18), 40, locality=0.05, taper=2.5)
    return Search((1, 5, 5), (1, 3, 3), (planes, 14, 14), 32, locality=0.1, taper=2.5)


def wavelet_frame(shape: Shape, channel_axis: int | None) -> UndecimatedWavelet:
    axes = [axis for axis, n in enumerate(shape) if axis != channel_axis and n > 1] or [0]
    deepest = (min(shape[axis] for axis in axes) - 1).bit_length()
    wavelet, level = ("sym4", 5) if len(axes) == 1 else ("haar", 2)
    return UndecimatedWavelet(shape, wavelet, level=min(level, deepest), axes=axes)


def level_weights(frame: UndecimatedWavelet, ratio: float) -> Array:
    """Weights of 1 on the finest level, times `ratio` for each coarser; 0 on the coarse band."""
    return (
        frame.weights(details=ratio ** np.arange(frame.level)[::-1])
        if frame.level
        else frame.weights()
    )


def frame_prior(frame: UndecimatedWavelet) -> Prior:
    """The non-negative garrote in a wavelet frame: cheap, and good enough for a pilot."""
    band_noise = level_weights(frame, 0.5 ** (len(frame.axes) / 2)) * 0.5 ** (len(frame.axes) / 2)

    def shrink(x: Array, level: float) -> Array:
        bands = frame._forward(x)
        limits = ((2.5 * level * band_noise) ** 2).astype(bands.real.dtype)
        bands *= 1 - limits / np.maximum(np.abs(bands) ** 2, np.maximum(limits, 1e-35))
        return frame._adjoint(bands)

    return shrink
