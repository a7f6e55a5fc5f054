"""The parts that spread over the data. Each fits what the others leave, round after round.

The constants are judgements, made on the simulations of ``examples/benchmarks/separation.py``.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np
from scipy import fft

from .._background import estimate_background
from .._core.arrays import Array
from .._core.imaging.gaps import fill_smoothly
from .._core.threads import map_threads
from ..operators._internal import Frames
from ..penalties import TV
from ..priors import DCT, Prior, Spectrogram
from ._lowrank import low_rank_fit

# In units of the amplitude of what oscillates.
_FIRST_TV, _LATER_TV = 2.0, 1.2  # the cartoon's penalty, before and after the waves are fitted
_EDGE = 0.5  # the step whose penalty is halved
_FULL_TV, _LEAST_SHARE = 0.6, 0.2  # the local mean wave that gets all of that penalty; the least
_WAVE_LEVEL = 0.55  # the amplitude from which on a frequency goes mostly to the waves
_SLOWEST = 2.0  # cycles in a window, below which they leave it to the others
_WINDOWS = 32, 32, 16  # of a texture in signals, pictures and volumes
_TONE_WINDOW = 1024


@dataclass
class Scene:
    """What the parts of one block share. Arrays are stacks of (channels, *spatial)."""

    stack: Array  # NaN where it is missing
    sign: int | None  # of what stands out: 1 for "peaks", 0 for "sparse", and None for neither
    noise: Callable[[Array], Array] | None  # the standard deviation, given the clean values
    strength: float
    width: float | None
    rank: int | None
    is_film: bool  # whether the first spatial axis is time
    is_matrix: bool  # whether its samples have no neighbours
    has_channels: bool
    has_waves: bool
    amplitude: float  # of the waves, if there are any


def amplitude_of(stacks: Iterable[Array]) -> float:
    """Of what oscillates, where it does: what a first, strong cartoon leaves."""
    from scipy.ndimage import gaussian_filter, uniform_filter

    squares = fourths = 0.0
    for stack in stacks:
        stack = fill_smoothly(stack, np.isnan(stack)).astype(float)
        if unit := np.std(stack - gaussian_filter(stack, 3, axes=range(1, stack.ndim))):
            stack = (stack - stack.mean()) / unit
            energies = unit**2 * uniform_filter(
                np.mean((stack - _flattened(stack, 2)) ** 2, axis=0), 16
            )
            squares, fourths = squares + energies.sum(), fourths + np.sum(energies**2)
    return math.sqrt(fourths / (squares or 1))


class Part(ABC):
    is_robust: ClassVar[bool] = False  # whether it takes NaN, and sets outliers aside itself
    rounds: ClassVar[int] = 12  # that it needs to settle beside another part

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    @abstractmethod
    def fit(self, rest: Array) -> Array:
        """The part's share of what the others leave."""

    def last_fit(self, rest: Array, fit: Array, clean: Array) -> Array:
        """The same when the others are final. `clean` is the sum of all fits."""
        return fit


class Smooth(Part):
    is_robust, rounds = True, 1

    def fit(self, rest: Array) -> Array:
        width, sign = self.scene.width, self.scene.sign or 0
        return np.array(map_threads(lambda x: estimate_background(x, width, sign=sign), list(rest)))


class LowRank(Part):
    """The matrix has a row for each frame, or else for each channel, or else is the data itself."""

    is_robust, rounds = True, 1

    def fit(self, rest: Array) -> Array:
        scene = self.scene
        rows = rest if scene.has_channels and not scene.is_film else rest.swapaxes(0, 1)
        matrix = rows.reshape(len(rows), -1)
        fit = low_rank_fit(matrix, scene.rank, scene.sign is not None, scene.is_film)
        return fit.reshape(rows.shape) if rows is rest else fit.reshape(rows.shape).swapaxes(0, 1)


class Cartoon(Part):
    """Total variation, reweighted so that the edges of the last round keep their height."""

    _weights: Array | None = None
    _shares: Array | float = 1.0

    def fit(self, rest: Array) -> Array:
        scene = self.scene
        if scene.has_waves or scene.noise is None:
            level = scene.amplitude
        else:
            level = float(np.sqrt(np.mean(scene.noise(rest).astype(float) ** 2)))
        if not level:
            return rest
        lam = (_FIRST_TV if self._weights is None else _LATER_TV) * math.sqrt(len(rest))
        if rest.ndim == 2:  # a step of a signal has no length of edge to pay for
            lam *= 3
        origin = rest.mean()
        fit = _flattened((rest - origin) / level, lam, self._weights)
        if self._weights is None and scene.has_waves:
            from scipy.ndimage import uniform_filter

            # Where little oscillates, the cartoon may keep fainter edges.
            local = uniform_filter(np.mean(abs((rest - origin) / level - fit), axis=0), 24)
            self._shares = (local / _FULL_TV).clip(_LEAST_SHARE, 1)
        steps = (np.diff(fit, axis=a, append=fit.take([-1], a)) for a in range(1, fit.ndim))
        heights = np.sqrt(sum(np.mean(s**2, axis=0) for s in steps))
        self._weights = self._shares / (1 + heights / (_EDGE * self._shares))
        return origin + level * fit


class Texture(Part):
    """A Wiener filter in windows, by the spectrum that each has in common with its neighbours."""

    _prior: ClassVar[Prior] = DCT()

    def fit(self, rest: Array) -> Array:
        from scipy.ndimage import uniform_filter

        if not (unit := self.scene.amplitude):
            return np.zeros_like(rest)
        ndim = rest.ndim - 1
        frames = [Frames(n, length := self._window(n, ndim), length // 2) for n in rest.shape[1:]]
        windows = ((rest - rest.mean(axis=tuple(range(1, ndim + 1)), keepdims=True)) / unit).astype(
            "f4"
        )
        for axis, along in enumerate(frames, 1):
            windows = np.moveaxis(along.cut(np.moveaxis(windows, axis, -1)), -2, axis)
        spectra = fft.rfftn(windows, axes=range(-ndim, 0))
        cycles = [(fft.fftfreq(f.length) * f.length / _SLOWEST) ** 2 for f in frames]
        is_fast = (1 - np.exp(-reduce(np.add.outer, cycles)[..., : spectra.shape[-1]])) ** 2
        power = uniform_filter(np.mean(abs(spectra) ** 2, axis=0), 3, axes=range(ndim))
        power *= is_fast / math.prod(f.hop for f in frames)
        spectra *= power / (power + _WAVE_LEVEL**2)
        windows = fft.irfftn(spectra, [f.length for f in frames], range(-ndim, 0))
        for axis, along in reversed(list(enumerate(frames, 1))):
            windows = np.moveaxis(along.added(np.moveaxis(windows, axis, -2)), -1, axis)
        return unit * windows.astype(rest.dtype)

    def last_fit(self, rest: Array, fit: Array, clean: Array) -> Array:
        """All that is left but the noise."""
        assert self.scene.noise is not None
        deviations = self.scene.noise(clean)
        if not (most := float(deviations.max())):
            return rest
        shares = np.maximum(deviations / most, 1e-3).astype(rest.dtype)
        return shares * self._prior._shrunk(rest / shares, most)

    def _window(self, size: int, ndim: int) -> int:
        return _WINDOWS[ndim - 1] if size > 4 else 2


class Tones(Texture):
    _prior = Spectrogram()

    def _window(self, size: int, ndim: int) -> int:
        return int(np.clip(size // 8 * 2, 2, _TONE_WINDOW))


def _flattened(stack: Array, lam: float, weights: Array | None = None) -> Array:
    return TV(lam, weights=weights, channel_axis=0)._prox(stack.astype("f4", order="C"), 1.0, 1e-2)


# In the order of their turns: the stiffest first.
SPREAD: dict[str, type[Part]] = {
    "smooth": Smooth,
    "lowrank": LowRank,
    "cartoon": Cartoon,
    "texture": Texture,
    "tones": Tones,
}
SIGNS = {"peaks": 1, "sparse": 0}  # of the parts that are whatever stands out
