"""Filling in missing and clipped samples."""

from ._declip import declip
from ._inpaint import inpaint

__all__ = ["declip", "inpaint"]
