"""Priors: what clean data looks like. Every restoration takes one as ``prior=``."""

from ._base import Prior
from ._dct import DCT
from ._dictionary import Dictionary
from ._frame import Frame
from ._grouped import LowRank, NonLocal
from ._points import Points
from ._spectrogram import Spectrogram
from ._tv import TV
from ._wavelet import Wavelet

__all__ = [
    "DCT",
    "TV",
    "Dictionary",
    "Frame",
    "LowRank",
    "NonLocal",
    "Points",
    "Prior",
    "Spectrogram",
    "Wavelet",
]
