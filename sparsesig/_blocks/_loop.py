"""The one loop over the parts of an array: on threads in memory, and as tasks on Dask's chunks.

Tiles, frames, windows of frames and slabs are all pieces, and differ only in where they are cut.
"""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, working_dtype
from .._core.progress import progress_bar
from .._core.threads import map_threads, worker_count
from .._core.tiling import Tile
from ._arrays import LazyArray, chunked_like, is_lazy, rechunked, unique_name
from ._running import gather_chunks, single_threaded
from ._tiling import Block, Box, Work

_WORKERS_PER_PIECE = 4
# Limits on the array entries in progress: what is always allowed, and the most for four workers.
_SMALL_WORK, _LARGE_WORK = 1 << 20, 1 << 23


class Piece(NamedTuple):
    """``result[target] = work(data[source])``."""

    source: Box
    target: Box
    work: Callable[[Array], Array]


def assembled(
    data: Any,
    pieces: Sequence[Piece],
    label: str,
    progress: bool,
    *,
    side_by_side: bool = False,
    out: Array | None = None,
) -> Array:
    """The result of all pieces, which is lazy if `data` is.

    Unless there is an `out` to write to, the targets form a grid and name every axis of the result.
    """
    if is_lazy(data):
        return _assembled_lazily(data, pieces, label)
    if out is None:
        out = np.empty([span.stop for span in pieces[-1].target], working_dtype(data.dtype))
    lock, unwritten, found = threading.Lock(), deque(enumerate(pieces)), dict[int, Array]()

    def run(index: int) -> None:
        found[index] = pieces[index].work(data[pieces[index].source])
        with lock:  # targets may overlap, so their order must not depend on the threads
            while unwritten and unwritten[0][0] in found:
                done, piece = unwritten.popleft()
                out[piece.target] = found.pop(done)

    at_once = _at_once(data, pieces) if side_by_side else 1
    with progress_bar(progress, label, len(pieces), "tile") as bar:
        map_threads(run, range(len(pieces)), bar.update, at_once=at_once)
    return out


def map_tiles(
    work: Work,
    block: Block,
    parts: Sequence[Tile],
    label: str = "",
    progress: bool = False,
    *,
    side_by_side: bool = False,
) -> Array:
    """A copy of the block's stack, in which each of `parts` in turn is replaced by its result."""

    def piece(tile: Tile) -> Piece:
        source, target = ((slice(None), *box) for box in (tile.outer, tile.inner))
        return Piece(source, target, lambda _: work(block.part(tile))[:, *tile.kept])

    pieces, out = list(map(piece, parts)), block.stack.copy("K")
    return assembled(block.stack, pieces, label, progress, side_by_side=side_by_side, out=out)


def gather_tiles(
    function: Callable[..., Any], stacks: list[Any], tiles: list[Tile], label: str, progress: bool
) -> list[Any]:
    """Return ``function(tile, *parts)`` for each tile, with its outer part of each of `stacks`.

    These are (channels, *spatial). If the first is lazy, the others may be too. They may be None.
    """
    sources = [(slice(None), *tile.outer) for tile in tiles]
    if is_lazy(first := stacks[0]):
        cells = [(slice(None), *tile.inner) for tile in tiles]
        parts = [
            s if s is None else _laid_out(chunked_like(s, first), sources, cells) for s in stacks
        ]
        calls = _by_block([partial(function, tile) for tile in tiles], parts[0])
        return gather_chunks(_called, [calls, *parts], label, progress)

    def run(index: int) -> Any:
        return function(tiles[index], *(s if s is None else s[sources[index]] for s in stacks))

    with progress_bar(progress, label, len(tiles), "tile") as bar:
        return map_threads(run, range(len(tiles)), bar.update)


def _at_once(data: Array, pieces: Sequence[Piece]) -> int:
    """How many pieces to run at once: enough to keep the workers busy, and few to save memory."""
    largest = max((data[piece.source].size for piece in pieces), default=1)
    teams = math.ceil(worker_count() / _WORKERS_PER_PIECE)
    few = min(1 + teams, math.ceil(len(pieces) / 2), teams * _LARGE_WORK // largest)
    return max(few, _SMALL_WORK // largest, 1)


def _assembled_lazily(data: LazyArray, pieces: Sequence[Piece], label: str) -> LazyArray:
    import dask.array as da

    cells = [piece.target for piece in pieces]
    targets, dtype = _spans(cells, cells), working_dtype(data.dtype)
    parts = _laid_out(data, [piece.source for piece in pieces], cells)
    return da.map_blocks(
        partial(_on_chunk, dtype),
        _by_block([piece.work for piece in pieces], parts),
        parts,
        name=unique_name(label),
        new_axis=list(range(data.ndim, len(targets))) or None,
        chunks=tuple(tuple(span.stop - span.start for span in along) for along in targets),
        meta=np.empty((0,) * len(targets), dtype),
    )


def _spans(boxes: Sequence[Box], cells: Sequence[Box]) -> list[list[slice]]:
    """The slices of a grid of `boxes` along each axis. `cells` tell equal slices apart."""
    pairs = list(zip(cells, boxes, strict=True))
    return [
        list({(cell[axis].start, cell[axis].stop): box[axis] for cell, box in pairs}.values())
        for axis in range(len(boxes[0]))
    ]


def _laid_out(data: LazyArray, sources: Sequence[Box], cells: Sequence[Box]) -> LazyArray:
    """An array whose chunks are the `sources`, which may overlap."""
    data = rechunked(data, dict.fromkeys(range(len(sources[0]), data.ndim), -1))
    for axis, spans in enumerate(_spans(sources, cells)):
        ends = [span.indices(data.shape[axis])[:2] for span in spans]
        if all(left[1] == right[0] for left, right in itertools.pairwise(ends)):
            data = rechunked(data, {axis: tuple(stop - start for start, stop in ends)})
        else:
            strips = (data[(slice(None),) * axis + (span,)] for span in spans)
            data = np.concatenate([rechunked(strip, {axis: -1}) for strip in strips], axis)
    return data


def _by_block(calls: Sequence[Callable[..., Any]], like: LazyArray) -> LazyArray:
    """A Dask array with one function in each chunk, so that a task is sent only its own."""
    import dask.array as da

    return da.from_array(np.array(calls, object).reshape(like.numblocks), 1, name=False)


def _called(index: Any, call: Array, *parts: Array | None) -> Any:
    return call.item()(*parts)


def _on_chunk(dtype: np.dtype[Any], call: Array, values: Array) -> Array:
    with single_threaded():
        return np.asarray(call.item()(values), dtype)
