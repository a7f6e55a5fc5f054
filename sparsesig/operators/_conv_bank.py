"""A bank of atoms with what is worth computing once for it, whatever the size of the image."""

import itertools
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft

from .._core.arrays import Array, Shape, aligned_empty
from .._core.simd import LANES
from .._core.threads import run_in_ranges

_LARGEST_TABLE = 2**25  # entries; past it, inner products are summed as they are needed
_SAMPLES_IN_CACHE = 40_000
_BATCH_SAMPLES = 2**16
FFT_COST = 60  # multiply-adds for each activation, in a product with a whole map

Window = tuple[slice, ...]


class Bank:
    """Real atoms of shape (count, *size), centred at ``size // 2``."""

    def __init__(self, atoms: Array) -> None:
        self.size, self.ndim = atoms.shape[1:], atoms.ndim - 1
        self.atoms = np.array(atoms, float, order="C")
        self.volumes = self.atoms.reshape(len(atoms), *as_volume(self.size))
        used = self.volumes != 0
        first = used.argmax(axis=-1)
        last = np.where(used.any(axis=-1), used.shape[-1] - used[..., ::-1].argmax(axis=-1), 0)
        self.spans = np.stack([first, last], axis=-1)
        self.mean_support = float(np.mean(np.sum(last - first + LANES / 2, axis=(1, 2))))
        self._derived: dict[Any, Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Bank, (self.atoms,)

    @cached_property
    def table(self) -> Array | None:
        """``table[k, l][size - 1 + shift]`` is atom k times atom l moved by `shift`."""
        lags, count = [2 * n - 1 for n in self.size], len(self.atoms)
        if count**2 * math.prod(lags) > _LARGEST_TABLE:
            return None
        grid, axes = [fft.next_fast_len(n, real=True) for n in lags], range(1, self.ndim + 1)
        spectra = fft.rfftn(self.atoms, grid, axes)
        flipped = fft.rfftn(np.flip(self.atoms, tuple(axes)), grid, axes)
        norms = np.linalg.norm(self.atoms.reshape(count, -1), axis=1)
        table = np.empty((count, count, *lags))
        for k in range(count):
            row = fft.irfftn(spectra[k] * flipped[k:], grid, axes)[:, *map(slice, lags)]
            # Atoms that do not touch get an exact zero, which keeps Gram matrices sparse.
            row[(4e-15 * norms[k] * norms[k:] > np.abs(row).T).T] = 0
            table[k, k:], table[k:, k] = row, np.flip(row, tuple(axes))
        return table.reshape(count, count, *as_volume(tuple(lags)))

    def widened(self, dtype: np.dtype[Any]) -> Array:
        """The volumes with spare columns, so that whole vectors can be read from any row."""
        if dtype not in self._derived:
            self._derived[dtype] = np.pad(self.volumes, [(0, 0)] * 3 + [(0, LANES)]).astype(dtype)
        return self._derived[dtype]

    def padded(self, array: Array, spare: int = 0) -> Array:
        """`array` amid zeros, so that the atom centred on a pixel starts at that pixel's index."""
        widths = [(n // 2, (n - 1) // 2) for n in self.size]
        return np.pad(array, [*widths[:-1], (widths[-1][0], widths[-1][1] + spare)])

    def correlate(self, image: Array) -> Array:
        """The inner product of a real image with each atom at each pixel."""
        grid, padded = self._grid(image.shape), self.padded(image)
        spectra = self._spectra(grid, image.dtype)
        maps = aligned_empty((len(self.atoms), *image.shape), image.dtype)
        batch = max(1, _BATCH_SAMPLES // math.prod(grid))

        def fill(inner: Window, outer: Window) -> None:
            spectrum = fft.rfftn(padded[outer], grid)
            for k in range(0, len(maps), batch):
                part = spectra[k : k + batch] * spectrum
                for axis, span in enumerate(inner, 1):  # cropped early, to transform fewer lines
                    inverse = fft.irfft if axis == self.ndim else fft.ifft
                    part = inverse(part, grid[axis - 1], axis, overwrite_x=True)
                    part = part[(slice(None),) * axis + (slice(span.stop - span.start),)]
                maps[k : k + batch, *inner] = part

        self._in_blocks(fill, image.shape)
        return maps

    def convolve(self, maps: Array) -> Array:
        """The sum of the atoms, weighted by real `maps`."""
        grid, image = self._grid(maps.shape[1:]), np.empty(maps.shape[1:], maps.dtype)
        spectra = self._spectra(grid, maps.dtype)
        padded = np.pad(maps, [(0, 0)] + [((n - 1) // 2, n // 2) for n in self.size])

        def fill(inner: Window, outer: Window) -> None:
            blocks = fft.rfftn(padded[:, *outer], grid, range(1, maps.ndim))
            whole = fft.irfftn(np.sum(blocks * spectra.conj(), axis=0), grid)
            valid = (
                slice(n - 1, m) for n, m in zip(self.size, padded[0][outer].shape, strict=True)
            )
            image[inner] = whole[*valid]

        self._in_blocks(fill, image.shape)
        return image

    def _grid(self, shape: Shape) -> Shape:
        """The size of the transforms: small enough for the cache, unless the atoms are large."""
        grid = []
        for length, n in zip(shape, self.size, strict=True):
            longest = max(3 * n, round(_SAMPLES_IN_CACHE ** (1 / self.ndim)))
            n_blocks = -(-length // (longest - n + 1))
            needed = -(-length // n_blocks) + n - 1
            grid.append(
                needed if needed == 1 else 4 * fft.next_fast_len(-(-needed // 4), real=True)
            )
        return tuple(grid)

    def _spectra(self, grid: Shape, dtype: np.dtype[Any]) -> Array:
        if (grid, dtype) not in self._derived:
            spectra = fft.rfftn(self.atoms.astype(dtype), grid, range(1, self.ndim + 1))
            self._derived[grid, dtype] = spectra.conj()
        return self._derived[grid, dtype]

    def _in_blocks(self, fill: Callable[[Window, Window], None], shape: Shape) -> None:
        """Call `fill` with each block of the image, and the part of a padded one that it needs."""
        spans = [
            [
                (slice(i, min(i + m - n + 1, length)), slice(i, i + m))
                for i in range(0, length, m - n + 1)
            ]
            for length, n, m in zip(shape, self.size, self._grid(shape), strict=True)
        ]
        blocks = list(itertools.product(*spans))

        def run(start: int, stop: int) -> None:
            for block in blocks[start:stop]:
                fill(*zip(*block, strict=True))

        run_in_ranges(run, len(blocks), FFT_COST * len(self.atoms) * math.prod(shape))


def as_volume(shape: Shape) -> Shape:
    return (1,) * (3 - len(shape)) + shape
