"""Linear operators on N-d arrays, each with a true adjoint."""

from ._base import Operator, as_operator
from ._blur import Blur
from ._conv_dictionary import ConvDictionary
from ._custom import Custom
from ._diagonal import Diagonal, Identity, Mask
from ._fourier import DCT, Fourier
from ._gradient import Gradient
from ._matrix import Matrix
from ._spectrum import Spectrum
from ._stacks import HStack, VStack
from ._undecimated import UndecimatedWavelet
from ._wavelet import Wavelet

__all__ = [
    "DCT",
    "Blur",
    "ConvDictionary",
    "Custom",
    "Diagonal",
    "Fourier",
    "Gradient",
    "HStack",
    "Identity",
    "Mask",
    "Matrix",
    "Operator",
    "Spectrum",
    "UndecimatedWavelet",
    "VStack",
    "Wavelet",
    "as_operator",
]
