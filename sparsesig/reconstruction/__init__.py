"""Recovering a signal, image or volume from any linear measurements."""

from ._reconstruct import reconstruct

__all__ = ["reconstruct"]
