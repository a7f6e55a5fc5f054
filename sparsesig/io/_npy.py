"""NumPy's ``.npy``, which holds an array and nothing about it."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from ._raster import Raster, Request, in_this_byte_order, unlabelled_raster


def read_npy(path: Path, request: Request) -> Raster:
    with path.open("rb") as file:
        version = np.lib.format.read_magic(file)
        if version == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.kind not in "biufc":
        raise ValueError(f"it holds {dtype}, not numbers")
    request.admit(shape)
    pixels = in_this_byte_order(np.load(path, allow_pickle=False))
    return unlabelled_raster(np.atleast_1d(pixels))


def write_npy(path: Path, raster: Raster) -> None:
    with path.open("wb") as file:
        # Given a real file, NumPy writes past Python and can miss a short write.
        np.lib.format.write_array(SimpleNamespace(write=file.write), raster.pixels)
