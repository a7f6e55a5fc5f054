"""Work on Dask arrays, chunk by chunk. Dask is imported only once such an array is in hand."""

from ._arrays import LazyArray, by_chunk, checked_lazy, import_extra, is_lazy
from ._images import Chunk, LazyImage
from ._running import gather_chunks, in_memory, single_threaded
from ._stacks import LazyStack
from ._tiles import gather_tiles

__all__ = [
    "Chunk",
    "LazyArray",
    "LazyImage",
    "LazyStack",
    "by_chunk",
    "checked_lazy",
    "gather_chunks",
    "gather_tiles",
    "import_extra",
    "in_memory",
    "is_lazy",
    "single_threaded",
]
