"""The engine: match patches tile by tile, run a group filter, and average the overlaps."""

import copy
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, Shape
from .._core.simd import LANES
from .._core.threads import begin_threads, map_threads
from .matching import RUNS_PER_BLOCK, match_tile
from .tiles import Averaging, Box, Tile

_OUTSIDE = 1e12  # no patch beyond the image is ever a match, and its square is still finite
_TILE_PATCHES = (1 << 14, 1 << 16)  # the fewest and the most that a tile's groups should hold
_ENOUGH_TILES = 64
_NO_PILOT = np.empty(0, np.float32)


@dataclass(frozen=True)
class Search:
    """How to form groups. Sizes are (depth, rows, columns)."""

    patch: Shape
    step: Shape  # between reference patches
    radius: Shape  # of the ellipsoid of candidates
    group_size: int
    locality: float = 0.0  # added to the mean squared difference at the full radius
    taper: float = 2.0  # the Kaiser parameter of the window that blends patches

    @property
    def span(self) -> int:
        """Two if neighbouring references share halves, whose distances are then reused."""
        return (
            2
            if all(p <= 2 * s < p + 2 for p, s in zip(self.patch[1:], self.step[1:], strict=True))
            else 1
        )

    @property
    def extent(self) -> Shape:
        """The size of what is compared, which may exceed the patch by a pixel."""
        return self.patch if self.span == 1 else (self.patch[0], *(2 * s for s in self.step[1:]))

    @property
    def reach(self) -> Shape:
        """A tile's margin. Whole vectors are read, so it is wider along the rows."""
        return (*self.radius[:2], self.radius[2] + LANES)


class Groups:
    """The groups of similar patches in `guide`, ready to filter any image of its size.

    `phase` shifts the grid of references, so that successive passes have different ones. With
    `where`, only references that touch a true pixel get a group. `tile_size` is a factor on the
    area of tiles. With several `turns`, nothing is matched yet: call `match` for each.
    """

    def __init__(
        self,
        guide: Array,
        search: Search,
        *,
        phase: int = 0,
        where: Array | None = None,
        tile_size: int = 1,
        turns: int = 1,
    ) -> None:
        self.search, self._shape = search, guide.shape[1:]
        before = tuple(phase % step for step in search.step)
        grid = _grid(search, self._shape, before, search.group_size // tile_size)
        self._mirrored, self._counts = grid.mirrored, grid.counts
        wanted = np.ones(grid.counts, bool) if where is None else self._touching(where)
        used = [i for i, block in enumerate(grid.blocks) if where is None or wanted[block].any()]
        self._references = [(grid.blocks[i], wanted[grid.blocks[i]]) for i in used]
        self._tiles = [grid.tiles[i] for i in used]
        self._groups: dict[int, Array] = {}
        self._waiting = [range(turn, len(used), turns) for turn in reversed(range(turns))]
        self._every, self._turn = 1, 0
        self._average = Averaging(self._tiles, self._shape)
        if turns == 1:
            self.match(guide)()

    def match(self, guide: Array, is_urgent: bool = True) -> Callable[[], object]:
        """Begin to match the tiles whose turn it is, and return the function that completes it."""
        return begin_threads(partial(self._match, guide), self._waiting.pop(), is_urgent=is_urgent)

    def thinned(self, every: int, turn: int) -> "Groups":
        """One group in `every`, on a slanted lattice that moves with `turn`."""
        some = copy.copy(self)
        some._every, some._turn = every, turn
        return some

    def _in_turn(self, index: int) -> Array:
        groups, (block, wanted) = self._groups[index], self._references[index]
        if self._every == 1:
            return groups
        turn = self._turn + sum(
            part.start * s for part, s in zip(block, _slant(self._every), strict=True)
        )
        rims = tuple(
            (part.start == 0, part.stop == n) for part, n in zip(block, self._counts, strict=True)
        )
        chosen = _lattice(wanted.shape, self._every, turn % self._every, rims)
        return groups.compress(chosen[wanted], axis=0)

    def noise(
        self, group_filter: Callable[..., None], noisy: Array, pilot: Array | None, *settings: Any
    ) -> Array:
        """The weighted mean, at each pixel, of what `group_filter` finds in each channel."""
        patch, window = self.search.patch, _window(self.search)
        result, column = np.empty(noisy.shape, np.float32), (*patch[:2], 1)

        def filtered(c: int, index: int) -> Array:
            tile = self._tiles[index]
            part = tile.cut(noisy[c : c + 1], 0)
            guide = _NO_PILOT if pilot is None else tile.cut(pilot[c : c + 1], 0)
            lines, sums = _offsets(tile.shape, column), np.zeros(2 * part.size, np.float32)
            group_filter(
                self._in_turn(index), lines, patch[2], window, sums, part, guide, *settings
            )
            return sums.reshape(2, *tile.shape)

        for c, out in enumerate(result):
            self._average(map_threads(partial(filtered, c), range(len(self._tiles))), out)
        return result

    def _touching(self, where: Array) -> Array:
        touched = np.pad(where, self._mirrored)
        for axis, (size, step) in enumerate(zip(self.search.patch, self.search.step, strict=True)):
            lines = np.moveaxis(touched, axis, 0)
            each = (lines[i::step][: self._counts[axis]] for i in range(size))
            touched = np.moveaxis(reduce(np.logical_or, each), 0, axis)
        return touched

    def _match(self, guide: Array, index: int) -> None:
        search, wanted = self.search, self._references[index][1]
        shape, corners, runs = _tile_geometry(search, wanted.shape)
        if search.group_size == 1:
            self._groups[index] = corners[np.nonzero(wanted)].astype(np.int32)[:, None]
            return
        cell = search.patch if search.span == 1 else (search.patch[0], *search.step[1:])
        pixels = _offsets((len(guide), *shape), (len(guide), *cell))
        part, handicaps = self._tiles[index].cut(guide, _OUTSIDE), _candidates(search)[1]
        self._groups[index] = match_tile(
            part, corners, pixels, search.span, runs, handicaps, wanted, search.group_size
        )


class _Grid(NamedTuple):
    counts: Shape  # of references
    mirrored: list[tuple[int, int]]  # the pixels that they reach before and after the image
    blocks: list[Box]  # of references
    tiles: list[Tile]  # the pixels that each block reads


@lru_cache(maxsize=16)
def _grid(search: Search, shape: Shape, before: Shape, group_size: int) -> _Grid:
    step = np.array(search.step)
    counts = -(-np.maximum(np.add(shape, before) - search.patch, 0) // step) + 1
    after = (counts - 1) * step + search.extent - before - shape
    mirrored = list(zip(before, after.tolist(), strict=True))
    blocks, tiles = _blocks(counts, group_size), []
    for block in blocks:
        size = _tile_geometry(search, tuple(part.stop - part.start for part in block))[0]
        start = step * [part.start for part in block] - search.reach - before
        tiles.append(Tile(tuple(start.tolist()), size, shape, mirrored))
    return _Grid(tuple(counts.tolist()), mirrored, blocks, tiles)


def _blocks(counts: Array, group_size: int) -> list[Box]:
    """Nearly equal blocks of the grid of references: enough for many threads, yet worth a call."""
    fewest, most = (patches / max(group_size, 8) for patches in _TILE_PATCHES)
    references = min(max(math.prod(counts) / _ENOUGH_TILES, fewest), most)
    edge = references ** (1 / max(int(np.sum(counts > 1)), 1))
    cuts = [np.linspace(0, n, max(round(n / edge), 1) + 1).astype(int).tolist() for n in counts]
    return list(itertools.product(*([slice(*p) for p in itertools.pairwise(c)] for c in cuts)))


def _slant(every: int) -> Shape:
    """That of the most even lattice: diagonals, or knight's moves."""
    return 1, 1, 1 if every < 5 else 2


@lru_cache(maxsize=1024)
def _lattice(shape: Shape, every: int, turn: int, rims: tuple[tuple[bool, bool], ...]) -> Array:
    """No other reference covers the rim of the image, so those there never sit out."""
    chosen = np.asarray((np.tensordot(_slant(every), np.indices(shape), 1) + turn) % every == 0)
    for axis in 1, 2:
        chosen.swapaxes(0, axis)[np.compress(rims[axis], [0, -1])] = True
    return chosen


@lru_cache(maxsize=256)
def _tile_geometry(search: Search, references: Shape) -> tuple[Shape, Array, Array]:
    """A tile's shape, and the flat positions of its cells and of the runs of candidates."""
    spans = zip(references, search.step, search.extent, search.reach, strict=True)
    shape = tuple((n - 1) * step + size + 2 * reach for n, step, size, reach in spans)
    strides = np.array([shape[1] * shape[2], shape[2], 1])
    cells = np.add(references, (0, search.span - 1, search.span - 1)).tolist()
    corners = np.tensordot(strides * search.step, np.indices(cells), 1) + search.reach @ strides
    runs = _candidates(search)[0] @ strides if search.group_size > 1 else strides[:0]
    return shape, corners, runs


@cache
def _taper(size: int, beta: float) -> Array:
    return np.kaiser(size, beta)


@cache
def _window(search: Search) -> Array:
    """The weight of each pixel of a patch, with each row padded to a full vector."""
    window = np.einsum("i,j,k->ijk", *(_taper(n, search.taper) for n in search.patch))
    return np.pad(window, [(0, 0), (0, 0), (0, LANES - search.patch[2])]).astype(np.float32).ravel()


@lru_cache(maxsize=256)
def _offsets(shape: Shape, box: Shape) -> Array:
    """The flat offsets of the elements of `box` in an array of `shape`."""
    return np.ravel_multi_index(tuple(np.indices(box)), shape).ravel()


@cache
def _candidates(search: Search) -> tuple[Array, Array]:
    """Where each run of eight candidates starts, nearest first, and each candidate's handicap."""
    radius = np.array(search.radius)
    starts = []
    for z, y in itertools.product(*(range(-r, r + 1) for r in radius[:2])):
        half_chord_squared = 1 - np.sum((np.array([z, y]) / (radius[:2] + 0.5)) ** 2)
        if half_chord_squared > 0:
            count = max(round(2 * radius[2] * math.sqrt(half_chord_squared) / LANES), 1)
            starts += [(z, y, LANES * i - LANES * count // 2 + (y + z) % 2) for i in range(count)]
    offsets = np.array(starts)[:, None] + np.outer(np.arange(LANES), (0, 0, 1))
    remoteness = np.sqrt(np.sum((offsets / np.maximum(radius, 1)) ** 2, axis=-1))
    order = np.argsort(remoteness.mean(axis=1), kind="stable")
    order = order[: len(order) // RUNS_PER_BLOCK * RUNS_PER_BLOCK]
    # Even without locality, a tie goes to the nearer patch, and the reference comes first.
    handicaps = (search.locality * math.prod(search.extent) + 1e-6) * remoteness[order]
    return offsets[order, 0], handicaps.astype(np.float32).ravel()
