"""Run on a Dask array the very tiles that a task would use in memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._core.arrays import Array, Shape
from .._core.tiling import Tile
from ._arrays import LazyArray, chunked_like, rechunked
from ._running import gather_chunks

Span = tuple[slice, slice, slice]  # a tile's outer, inner and kept part along one axis


def gather_tiles(
    function: Callable[..., Any], stacks: list[Any], tiles: list[Tile], label: str, progress: bool
) -> list[Any]:
    """Return ``function(tile, *parts)`` for each tile, with its outer part of each of `stacks`.

    These are (channels, *spatial). The first is lazy, and the others may be in memory or None.
    """
    first = stacks[0]
    spans: list[list[Span]] = [
        list({t.inner[i].start: (t.outer[i], t.inner[i], t.kept[i]) for t in tiles}.values())
        for i in range(first.ndim - 1)
    ]
    parts = [None if s is None else _laid_out(chunked_like(s, first), spans) for s in stacks]
    return gather_chunks(partial(_applied, function, spans), parts, label, progress)


def _laid_out(stack: LazyArray, spans: list[list[Span]]) -> LazyArray:
    """An array whose chunks are the overlapping tiles."""
    import dask.array as da

    stack = rechunked(stack, {0: -1})
    for axis, along in enumerate(spans, 1):
        strips = (stack[(slice(None),) * axis + (outer,)] for outer, _, _ in along)
        stack = da.concatenate([rechunked(strip, {axis: -1}) for strip in strips], axis)
    return stack


def _applied(
    function: Callable[..., Any], spans: list[list[Span]], index: Shape, *parts: Array
) -> Any:
    chosen = (along[i] for along, i in zip(spans, index[1:], strict=True))
    return function(Tile(*zip(*chosen, strict=True)), *parts)
