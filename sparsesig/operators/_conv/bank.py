"""A bank of atoms with what is worth computing once for it, whatever the size of the image."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ..._core.arrays import Array, Shape, aligned_empty
from ..._core.simd import LANES
from .blocks import OverlapSave, Window, blocks_for
from .fft import Transform

_LARGEST_TABLE = 2**25  # entries; past it, inner products are summed as they are needed
_MOST_SPECTRA = 4  # shapes of block; the tiles of a volume can have dozens
FFT_COST = 100  # multiply-adds for each activation, in a product with a whole map


class Taps(NamedTuple):
    values: Array  # (taps, LANES)
    corners: Array  # (taps, 3): where each starts in its atom
    bounds: Array  # the first tap of each atom, and the end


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
        self.boxes = np.array([_box_of(volume) for volume in used])
        self._known_taps: dict[Any, Taps] = {}
        self._known_spectra: dict[Any, list[Array]] = {}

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

    def taps(self, dtype: np.dtype[Any]) -> Taps:
        """The atoms' non-zero parts, cut into whole vectors."""
        if dtype not in self._known_taps:
            first, last = self.spans[..., :1], self.spans[..., 1:]
            columns = first + np.arange(0, self.size[-1], LANES)
            kinds, planes, rows, _ = np.nonzero(used := columns < last)
            wide = np.pad(self.volumes, [(0, 0)] * 3 + [(0, LANES)]).astype(dtype)
            corners = np.stack([planes, rows, columns[used]], axis=1)
            values = sliding_window_view(wide, LANES, -1)[kinds, *corners.T]
            bounds = np.searchsorted(kinds, np.arange(len(wide) + 1))
            self._known_taps[dtype] = Taps(values, corners, bounds)
        return self._known_taps[dtype]

    def padded(self, array: Array, spare: int = 0) -> Array:
        """`array` amid zeros, so that the atom centred on a pixel starts at that pixel's index."""
        widths = [(n // 2, (n - 1) // 2) for n in self.size]
        return np.pad(array, [*widths[:-1], (widths[-1][0], widths[-1][1] + spare)])

    def correlate(self, image: Array) -> Array:
        """The inner product of a real image with each atom at each pixel."""
        blocks, padded = blocks_for(image.shape, self.size), self.padded(image)
        spectra = self._spectra(blocks, image.dtype, flipped=False)
        maps = aligned_empty((len(self.atoms), *image.shape), image.dtype)

        def fill(transform: Transform, inner: Window, outer: Window) -> None:
            spectrum = transform(blocks.flat(padded[None, *outer]))
            for k, pair in zip(range(0, len(maps), 2), spectra, strict=True):
                blocks.crop(transform.of_product(pair, spectrum), maps[k : k + 2, *inner])

        blocks.run(fill, image.dtype, FFT_COST * maps.size)
        return maps

    def convolve(self, maps: Array) -> Array:
        """The sum of the atoms, weighted by real `maps`."""
        image = np.empty(maps.shape[1:], maps.dtype)
        blocks = blocks_for(image.shape, self.size)
        spectra = self._spectra(blocks, maps.dtype, flipped=True)
        padded = np.pad(maps, [(0, 0)] + [((n - 1) // 2, n // 2) for n in self.size])

        def fill(transform: Transform, inner: Window, outer: Window) -> None:
            total = np.zeros((1, blocks.length), maps.dtype)
            for k, pair in zip(range(0, len(maps), 2), spectra, strict=True):
                spectrum = transform(blocks.flat(padded[k : k + 2, *outer]))
                total += transform.of_product(pair, spectrum)[0]
            blocks.crop(total, image[None, *inner])

        blocks.run(fill, image.dtype, 2 * FFT_COST * maps.size)
        return image

    def _spectra(self, blocks: OverlapSave, dtype: np.dtype[Any], flipped: bool) -> list[Array]:
        """Of each two atoms, as the real and the imaginary part of one."""
        key = blocks.sides, dtype, flipped
        if (spectra := self._known_spectra.get(key)) is None:
            atoms = np.flip(self.atoms, tuple(range(1, self.ndim + 1))) if flipped else self.atoms
            atoms, transform = atoms.astype(dtype) / blocks.length, Transform(blocks.length, dtype)
            pairs = (atoms[k : k + 2] for k in range(0, len(atoms), 2))
            spectra = [transform(blocks.flat(pair)) for pair in pairs]
            if len(self._known_spectra) >= _MOST_SPECTRA:
                self._known_spectra.clear()
            self._known_spectra[key] = spectra
        return spectra


def _box_of(used: Array) -> Array:
    """The start and stop (2, 3) of the true entries."""
    places = np.argwhere(used)
    return np.array([places.min(axis=0, initial=used.size), places.max(axis=0, initial=-1) + 1])


def as_volume(shape: Shape) -> Shape:
    return (1,) * (3 - len(shape)) + shape
