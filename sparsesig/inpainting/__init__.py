"""Filling in missing samples."""

from ._inpaint import inpaint

__all__ = ["inpaint"]
