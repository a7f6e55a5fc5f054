"""Images, volumes and sounds, read and written with their bit depth, axes, spacing and tags."""

from ._image import ImageFile
from ._read import read
from ._write import write

__all__ = ["ImageFile", "read", "write"]
