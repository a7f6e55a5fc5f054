"""One description of data, one sampler, and one loop over tiles, frames and Dask's chunks.

Dask is imported only once such an array is in hand.
"""

from ._arrays import (
    by_chunk,
    checked_lazy,
    chunked_like,
    is_lazy,
    rechunked,
    unique_name,
)
from ._data import Data
from ._loop import Piece, assembled, gather_tiles, map_tiles
from ._regions import clusters, damaged_tiles, grown, with_more_context
from ._running import gather_chunks, in_memory, point_out_if_idle
from ._sampling import (
    as_planes,
    is_informative,
    mosaic,
    spread_frames,
    spread_windows,
    window_shape,
)
from ._tiling import Block, Box, Tiling, Work
