"""What the other packages may use besides the public names. It is no promise to users."""

from ._fitting import cmyk_to_rgb
from ._formats import SUFFIXES, ZARR, format_of_content, format_of_name
from ._quantise import full_scale
from ._raster import Raster, Request, as_axis_letters
from ._read import MAX_SAMPLES
from ._stores import is_store
from ._write import stored_dtype
from ._zarr import Store

__all__ = [
    "MAX_SAMPLES",
    "SUFFIXES",
    "ZARR",
    "Raster",
    "Request",
    "Store",
    "as_axis_letters",
    "cmyk_to_rgb",
    "format_of_content",
    "format_of_name",
    "full_scale",
    "is_store",
    "stored_dtype",
]
