"""What a camera's sensor leaves out: the pixels between its own, and two colours in three."""

from ._demosaic import demosaic
from ._upscale import upscale

__all__ = ["demosaic", "upscale"]
