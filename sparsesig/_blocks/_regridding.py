"""The loop over tiles for work whose result lies on another grid than its input."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, Shape, working_dtype
from .._core.progress import progress_bar
from ._arrays import is_lazy, rechunked, unique_name
from ._running import single_threaded
from ._tiling import Box


class Piece(NamedTuple):
    """``result[target] = work(data[source])``."""

    source: Box
    target: Box
    work: Callable[[Array], Array]


def assembled(data: Any, pieces: list[Piece], label: str, progress: bool) -> Array:
    """The targets form a grid, and name every axis of the result. It is lazy if `data` is."""
    dtype = working_dtype(data.dtype)
    if is_lazy(data):
        return _lazily(data, pieces, dtype, label)
    result = np.empty([span.stop for span in pieces[-1].target], dtype)
    with progress_bar(progress and len(pieces) > 1, label, len(pieces), "tile") as bar:
        for source, target, work in pieces:
            result[target] = work(data[source])
            bar.update()
    return result


def _lazily(data: Any, pieces: list[Piece], dtype: np.dtype[Any], label: str) -> Any:
    import dask.array as da

    blocks = []
    for source, target, work in pieces:
        shape: Shape = tuple(span.stop - span.start for span in target)
        part = rechunked(data[source], -1)[(None,) * (len(shape) - data.ndim)]
        blocks.append(
            part.map_blocks(
                partial(_alone, work, data.ndim, dtype),
                name=unique_name(label),
                chunks=shape,
                meta=np.empty((0,) * len(shape), dtype),
            )
        )
    for axis in reversed(range(len(pieces[0].target))):
        count = len({piece.target[axis].start for piece in pieces})
        blocks = [da.concatenate(blocks[i : i + count], axis) for i in range(0, len(blocks), count)]
    return blocks[0]


def _alone(work: Callable[[Array], Array], ndim: int, dtype: np.dtype[Any], part: Array) -> Array:
    with single_threaded():
        return np.asarray(work(part.reshape(part.shape[-ndim:])), dtype)
