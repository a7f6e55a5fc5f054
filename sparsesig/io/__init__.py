"""Image files, read and written with their bit depth, axes, spacing, tags and alpha."""

from ._image import ImageFile
from ._read import read
from ._write import write

__all__ = ["ImageFile", "read", "write"]
