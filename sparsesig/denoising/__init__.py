"""Removing noise from signals, images and volumes."""

from ._denoise import denoise
from ._threshold import threshold

__all__ = ["denoise", "threshold"]
