"""Templates for results on another grid than their input's.

Each remembers the files that it came from, so that `write` still refuses to lose what they hold.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.arrays import Shape
from ._image import ImageFile, raster_of
from ._logs import warn
from ._raster import Raster, finer_grid


def enlarged(image: ImageFile, factor: int) -> ImageFile:
    """The image with each row and column repeated. Each writer updates its own header."""
    source = raster_of(image)
    if source.geo_tags:
        warn("the geo tags describe the coarse pixels, and are left out")

    def repeated(array: Any) -> Any:
        return array.repeat(factor, source.axes.index("Y")).repeat(factor, source.axes.index("X"))

    raster = replace(
        source,
        pixels=repeated(source.pixels),
        valid=None if source.valid is None else repeated(source.valid),
        spacing={a: size / factor if a in "YX" else size for a, size in source.spacing.items()},
        geo_tags=(),
        enlargement=source.enlargement * factor,
    )
    if source.affine is not None:
        raster = replace(raster, affine=source.affine @ finer_grid([factor, factor, 1]))
    return ImageFile(raster)


def coloured(image: ImageFile) -> ImageFile:
    """The image with each grey value repeated as red, green and blue."""
    source = raster_of(image)
    if source.format in ("MRC", "NIfTI"):  # their headers would take the colours for space
        _name_as_left(source)
        source = replace(source, native=None, own_metadata=())
    pixels, axes = source.pixels[..., None].repeat(3, -1), source.axes + "S"
    plain: dict[str, Any] = {"valid": None, "nodata": None, "profile": None}
    return ImageFile(replace(source, pixels=pixels, axes=axes, colour="rgb", **plain))


def computed_from(image: ImageFile, shape: Shape, axes: str) -> ImageFile:
    """A blank float32 image, which keeps none of the metadata of `image`."""
    _name_as_left(source := raster_of(image))
    blank = np.broadcast_to(np.float32(0), shape)
    return ImageFile(Raster(blank, axes, files=source.files, left_behind=source.left_behind))


def _name_as_left(source: Raster) -> None:
    if source.own_metadata:
        warn(f"the result does not keep the input's {', '.join(source.own_metadata)}")
