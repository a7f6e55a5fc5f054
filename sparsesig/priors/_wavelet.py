"""Translation-invariant wavelet denoising.

A tile is handled as one long line, in which a step along an axis is a stride. Rows then run into
each other, which spoils only the margin. Each band is shrunk and sent back up as soon as it exists,
so the work stays in cache.

The constants were tuned on crops of four scikit-image and two Berkeley photographs.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from .._core.arrays import Array, Shape, aligned_empty
from .._core.jit import kernel
from .._core.stencil import weighted_sum
from .._core.threads import map_threads
from .._core.tiling import Tile, tiles
from ._base import Prior

# By the number of axes: the most levels, the half-width of a neighbourhood, and samples in a tile.
_LEVELS = {1: 8, 2: 3, 3: 2}
_REACH = {1: 5, 2: 2, 3: 1}
_TILE_SAMPLES = {1: 1 << 16, 2: 1 << 16, 3: 1 << 19}
_NOISE_ENERGY = 2.2  # a neighbourhood with less than this many times the noise's is all noise
_WIENER_POWER = 0.7
_PILOT_SHARE = 0.25

Rule = Callable[[list[Array], int], None]


class Wavelet(Prior):
    """Detail is sparse and clustered in translation-invariant wavelets.

    Coefficients are shrunk by the energy around them in a smooth wavelet, and that estimate guides
    a Wiener filter in Haar's. The two bases make different errors, so their blend beats both.

    References
    ----------
    Coifman and Donoho, "Translation-invariant de-noising", in Wavelets and Statistics, Springer,
    1995.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> steps = np.repeat([0.0, 5.0, 2.0], 200)
    >>> noisy = np.random.default_rng(0).normal(steps, 1)
    >>> bool(np.std(ss.priors.Wavelet()(noisy, 1) - steps) < 0.3)
    True
    """

    _mixes_channels = _is_thread_safe = True

    def _denoise(self, noisy: Array) -> Array:
        return denoise_wavelet(noisy)


def denoise_wavelet(noisy: Array) -> Array:
    shape = noisy.shape[1:]
    axes = tuple(axis for axis, n in enumerate(shape) if n >= 4)
    if not axes:
        return noisy
    levels = min(_LEVELS[len(axes)], min(shape[axis] for axis in axes).bit_length() - 1)
    margins = [2 ** (levels + 1) if axis in axes else 0 for axis in range(len(shape))]
    padded = np.pad(noisy, np.array([0, *margins])[:, None], "symmetric")
    result = np.empty_like(noisy)

    def run(job: tuple[int, Tile]) -> None:
        channel, (_, inner, _) = job
        spans = list(zip(inner, margins, strict=True))
        tile = padded[channel][tuple(slice(part.start, part.stop + 2 * m) for part, m in spans)]
        kept = tuple(slice(m, m + part.stop - part.start) for part, m in spans)
        result[channel][inner] = _Cascade(tile.shape, axes, levels).denoise(tile)[kept]

    parts = tiles(shape, _TILE_SAMPLES[len(axes)], 0)
    map_threads(run, [(channel, tile) for channel in range(len(noisy)) for tile in parts])
    return result


@cache
def _filters(wavelet: str) -> tuple[Array, Array]:
    from ..operators._internal import FilterBank  # the default for images does without it

    bank = FilterBank(wavelet)
    shifts = np.arange(bank.length) + 1 - bank.length // 2
    return shifts, (bank.analysis / math.sqrt(2)).astype(np.float32)


class _Cascade:
    """The undecimated transform of one tile, walked depth first through a stack of buffers."""

    def __init__(self, shape: Shape, axes: tuple[int, ...], levels: int) -> None:
        self._strides = [math.prod(shape[axis + 1 :]) for axis in axes]
        self._levels, self._size = levels, math.prod(shape)
        self._guard = (
            -(-(3 * self._strides[0] << levels - 1) // 8) * 8 + 8
        )  # no filter reads further
        length = -(-self._size // 8) * 8 + 2 * self._guard
        buffers = aligned_empty((5 + 3 * levels * len(axes), length), np.float32)
        buffers[:, : self._guard] = buffers[:, self._guard + self._size :] = 0
        self._free = list(buffers)
        self._body = slice(self._guard, self._guard + self._size)

    def denoise(self, tile: Array) -> Array:
        noise, pilot = self._free.pop(), self._free.pop()
        image, first = noise[self._body].reshape(tile.shape), pilot[self._body].reshape(tile.shape)
        image[...] = tile
        self._keep_noise([noise], "db3", self._by_local_energy)
        np.subtract(tile, image, out=first)
        image[...] = tile
        self._keep_noise([noise, pilot], "haar", self._by_pilot)
        return _PILOT_SHARE * first + (1 - _PILOT_SHARE) * (tile - image)

    def _keep_noise(
        self, lines: list[Array], wavelet: str, rule: Rule, stage: int = 0, is_low: bool = True
    ) -> None:
        """Replace the first of `lines` by its noise. The second, if any, is a pilot."""
        depth, axis = divmod(stage, len(self._strides))
        if axis == 0 and not is_low:
            rule(lines, depth)
        elif depth == self._levels:  # in the coarse band, only a pilot knows of any noise
            lines[0] -= lines[-1]
        else:
            shifts, taps = _filters(wavelet)
            steps, noises = shifts * self._strides[axis] << depth, []
            for side in 1, 0:
                parts = [self._filtered(line, steps, taps[side]) for line in lines]
                self._keep_noise(parts, wavelet, rule, stage + 1, is_low and side == 0)
                noises.append(parts[0])
                self._free += parts[1:]
            self._filter(noises[0], -steps, taps[1], lines[0], add=False)
            self._filter(noises[1], -steps, taps[0], lines[0], add=True)
            self._free += noises

    def _by_local_energy(self, lines: list[Array], depth: int) -> None:
        reach = _REACH[len(self._strides)]
        shifts = np.arange(-reach, reach + 1) << max(depth - 2, 0)
        mean = np.full(len(shifts), 1 / len(shifts), np.float32)
        energy = np.square(lines[0], out=self._free.pop())
        for stride in self._strides:
            energy, used = self._filtered(energy, shifts * stride, mean), energy
            self._free.append(used)
        _share_of_energy(lines[0], energy, _NOISE_ENERGY * self._noise_power(depth))
        self._free.append(energy)

    def _by_pilot(self, lines: list[Array], depth: int) -> None:
        _share_of_power(lines[0], lines[1], _WIENER_POWER * self._noise_power(depth))

    def _noise_power(self, depth: int) -> np.float32:
        return np.float32(2.0 ** (-depth * len(self._strides)))

    def _filtered(self, line: Array, steps: Array, taps: Array) -> Array:
        out = self._free.pop()
        self._filter(line, steps, taps, out, add=False)
        return out

    def _filter(self, line: Array, steps: Array, taps: Array, out: Array, add: bool) -> None:
        weighted_sum(line, self._guard, steps, taps, out, self._guard, self._size, add)


@kernel
def _share_of_energy(band: Array, energy: Array, noise: np.float32) -> None:
    for i in range(band.size):
        band[i] *= noise / max(energy[i], noise)


@kernel
def _share_of_power(band: Array, pilot: Array, noise: np.float32) -> None:
    for i in range(band.size):
        band[i] *= noise / (noise + pilot[i] * pilot[i])
