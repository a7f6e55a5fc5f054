"""Linear operators on N-d arrays, each with a true adjoint."""

from ._base import Operator, as_operator
from ._blur import Blur
from ._conv.dictionary import ConvDictionary
from ._custom import Custom
from ._diagonal import Diagonal, Identity, Mask
from ._downsample import Downsample
from ._fourier import DCT, Fourier
from ._gradient import Gradient
from ._hadamard import Hadamard
from ._matrix import Matrix
from ._nonuniform_fourier import NonuniformFourier
from ._patches import Patches
from ._random import BlockSensing, RandomBernoulli, RandomDCT, RandomFourier, RandomGaussian
from ._sampled_fourier import SampledFourier
from ._short_time import ShortTimeFourier
from ._spectrum import Spectrum
from ._stacks import HStack, VStack
from ._tomography.radon import Radon
from ._varying_blur import VaryingBlur
from ._wavelets.decimated import Wavelet
from ._wavelets.undecimated import UndecimatedWavelet

__all__ = [
    "DCT",
    "BlockSensing",
    "Blur",
    "ConvDictionary",
    "Custom",
    "Diagonal",
    "Downsample",
    "Fourier",
    "Gradient",
    "HStack",
    "Hadamard",
    "Identity",
    "Mask",
    "Matrix",
    "NonuniformFourier",
    "Operator",
    "Patches",
    "Radon",
    "RandomBernoulli",
    "RandomDCT",
    "RandomFourier",
    "RandomGaussian",
    "SampledFourier",
    "ShortTimeFourier",
    "Spectrum",
    "UndecimatedWavelet",
    "VStack",
    "VaryingBlur",
    "Wavelet",
    "as_operator",
]
