"""Work on arrays block by block: in tiles, in frames, and on Dask's chunks.

Dask is imported only once such an array is in hand.
"""

from .._core.extras import import_extra
from ._arrays import (
    LazyArray,
    by_chunk,
    checked_lazy,
    chunked_like,
    is_lazy,
    rechunked,
    unique_name,
)
from ._film import Film, Windows, open_film_or_image
from ._frames import gather_frames, map_frames
from ._image import Image, MemoryImage
from ._lazy_image import SMALL, LazyImage, open_image
from ._regridding import Piece, assembled
from ._running import gather_chunks, in_memory, point_out_if_idle, single_threaded
from ._sampling import is_informative, mosaic
from ._stacks import LazyStack
from ._tiles import gather_tiles
from ._tiling import Block, Box, Tiling, map_tiles

__all__ = [
    "SMALL",
    "Block",
    "Box",
    "Film",
    "Image",
    "LazyArray",
    "LazyImage",
    "LazyStack",
    "MemoryImage",
    "Piece",
    "Tiling",
    "Windows",
    "assembled",
    "by_chunk",
    "checked_lazy",
    "chunked_like",
    "gather_chunks",
    "gather_frames",
    "gather_tiles",
    "import_extra",
    "in_memory",
    "is_informative",
    "is_lazy",
    "map_frames",
    "map_tiles",
    "mosaic",
    "open_film_or_image",
    "open_image",
    "point_out_if_idle",
    "rechunked",
    "single_threaded",
    "unique_name",
]
