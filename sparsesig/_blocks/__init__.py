"""Work on Dask arrays, chunk by chunk. Dask is imported only once such an array is in hand."""

from ._arrays import (
    LazyArray,
    by_chunk,
    checked_lazy,
    chunked_like,
    import_extra,
    is_lazy,
    rechunked,
    unique_name,
)
from ._images import SMALL, Chunk, LazyImage
from ._running import gather_chunks, in_memory, single_threaded
from ._sampling import is_informative, mosaic
from ._stacks import LazyStack
from ._tiles import gather_tiles

__all__ = [
    "SMALL",
    "Chunk",
    "LazyArray",
    "LazyImage",
    "LazyStack",
    "by_chunk",
    "checked_lazy",
    "chunked_like",
    "gather_chunks",
    "gather_tiles",
    "import_extra",
    "in_memory",
    "is_informative",
    "is_lazy",
    "mosaic",
    "rechunked",
    "single_threaded",
    "unique_name",
]
