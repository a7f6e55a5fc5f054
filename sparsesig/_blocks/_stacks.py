"""A Dask array of frames along its first axis, each of which is treated whole and on its own."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._core.arrays import Array, Shape
from ._arrays import LazyArray, rechunked, unique_name
from ._running import gather_chunks, single_threaded

_MOST_SAMPLES = 1 << 20  # in a chunk of several frames


class LazyStack:
    """Functions get a block of frames, and the index of its first."""

    def __init__(self, data: LazyArray) -> None:
        most = max(_MOST_SAMPLES // math.prod(data.shape[1:]), 1)
        counts = tuple(min(most, n - i) for n in data.chunks[0] for i in range(0, n, most))
        self._data = rechunked(data, (counts, *data.shape[1:]))
        self._firsts = np.array([0, *itertools.accumulate(counts)])

    def gather(
        self, function: Callable[[Array, int], Any], label: str, progress: bool
    ) -> list[Any]:
        return gather_chunks(
            partial(_applied, function, self._firsts), [self._data], label, progress
        )

    def map(
        self, function: Callable[[Array, int], Array], label: str, dtype: DTypeLike
    ) -> LazyArray:
        meta = np.empty((0,) * self._data.ndim, dtype)
        return self._data.map_blocks(
            partial(_mapped, function, self._firsts), name=unique_name(label), meta=meta
        )


def _applied(
    function: Callable[[Array, int], Any], firsts: Array, index: Shape, block: Array
) -> Any:
    return function(block, int(firsts[index[0]]))


def _mapped(
    function: Callable[[Array, int], Array], firsts: Array, block: Array, block_id: Any = None
) -> Array:
    with single_threaded():
        return _applied(function, firsts, block_id, block)
