"""Turn tiles into slices of the user's array, and each slice into a block for the work."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, Shape, as_array
from .._core.channels import Layout
from .._core.tiling import Tile
from ._loop import Piece
from ._tiling import Block, Work


class Cutter(NamedTuple):
    """The layout of the data without its values, since it is sent to a cluster with each piece."""

    layout: Layout
    name: str
    shape: Shape
    by_frame: bool  # whether each tile is of one frame, which the work sees as an image

    def pieces(
        self, values: Any, work: Work, tiles: list[Tile], pads: list[int]
    ) -> tuple[Any, list[Piece]]:
        """Return `values`, padded periodically by `pads`, and a piece of it for each tile."""
        for axis, span in enumerate(self.layout.with_channels(tuple(slice(p, None) for p in pads))):
            values = _wrapped(values, axis, span.start or 0)
        pieces = []
        for tile in (_with_margins(tile, pads) for tile in tiles):
            spans = zip(tile.outer, pads, strict=True)
            source = tuple(slice(span.start + pad, span.stop + pad) for span, pad in spans)
            source, target = (
                self.layout.with_channels(box, values.shape) for box in (source, tile.inner)
            )
            pieces.append(Piece(source, target, partial(self._on_block, work, tile)))
        return values, pieces

    def _on_block(self, work: Work, tile: Tile, values: Array) -> Array:
        stack, corner = as_stack(values, self.layout, self.name), tuple(s.start for s in tile.outer)
        if self.by_frame:
            frame = Block(stack[:, 0], tile.kept[1:], corner[1:], self.shape[1:], corner[0])
            result = work(frame)[:, None]
        else:
            result = work(Block(stack, tile.kept, corner, self.shape))
        return self.layout.from_channels(result[:, *tile.kept])


def as_stack(values: Array, layout: Layout, name: str) -> Array:
    array = as_array(values, name, allow_nan=True)
    if layout.is_complex and (gaps := np.isnan(array)).any():
        array = np.where(gaps, complex(np.nan, np.nan), array)
    return layout.to_channels(array)


def _wrapped(values: Any, axis: int, pad: int) -> Any:
    if not pad:
        return values
    before, after = (values[(slice(None),) * axis + (s,)] for s in (np.s_[-pad:], np.s_[:pad]))
    join: Any = np.ma.concatenate if np.ma.isMaskedArray(values) else np.concatenate
    return join([before, values, after], axis)


def _with_margins(tile: Tile, pads: list[int]) -> Tile:
    """The tile with margins of `pads` on both sides, even where they pass the array's edges."""
    outer, kept = list(tile.outer), list(tile.kept)
    for axis, (span, pad) in enumerate(zip(tile.inner, pads, strict=True)):
        if pad:
            outer[axis] = slice(span.start - pad, span.stop + pad)
            kept[axis] = slice(pad, pad + span.stop - span.start)
    return Tile(tuple(outer), tile.inner, tuple(kept))
