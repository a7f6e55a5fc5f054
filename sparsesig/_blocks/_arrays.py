"""Recognise and check Dask arrays."""

import math
import sys
import uuid
from collections.abc import Callable
from typing import Any, TypeAlias

LazyArray: TypeAlias = Any  # a dask.array.Array


def is_lazy(value: object) -> bool:
    """Whether `value` is a Dask array. Dask is not imported to find out."""
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def unique_name(label: str) -> str:
    """A name for a new Dask array, whose tasks the dashboard shows as `label`."""
    return f"{label}-{uuid.uuid4().hex}"


def checked_lazy(array: LazyArray, name: str) -> LazyArray:
    """Check what can be known without computing, and drop empty chunks."""
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, not {array.dtype}")
    if math.isnan(array.size):
        raise ValueError(f"{name} has chunks of unknown size: call its compute_chunk_sizes()")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    return rechunked(array, tuple(tuple(filter(None, sizes)) for sizes in array.chunks))


def rechunked(array: LazyArray, chunks: Any) -> LazyArray:
    """Rechunk by plain tasks. Dask's shuffle waits for all chunks, and restarts on a failure."""
    return array.rechunk(chunks, method="tasks")


def chunked_like(other: Any, array: LazyArray) -> LazyArray | None:
    """`other`, which broadcasts to `array`, with the same chunks. None stays None."""
    import dask.array as da

    if other is None:
        return None
    pairs = zip(other.shape, array.chunks, strict=True)
    chunks = tuple(sizes if n > 1 else (1,) for n, sizes in pairs)
    return rechunked(other, chunks) if is_lazy(other) else da.from_array(other, chunks, name=False)


def by_chunk(function: Callable[..., Any], array: Any, *arguments: Any) -> Any:
    """Apply an elementwise `function`: at once to a NumPy array, and lazily to a Dask array."""
    if not is_lazy(array):
        return function(array, *arguments)
    return array.map_blocks(function, *arguments, meta=function(array._meta, *arguments))
