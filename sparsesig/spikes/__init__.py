"""Point sources at continuous positions: molecules in images, and lines in spectra."""

from ._find import find_spikes
from ._fourier import LowPass, Sinusoids
from ._lines import Lines
from ._model import Model
from ._psf import GaussianPSF, MeasuredPSF
from ._result import Spikes

__all__ = [
    "GaussianPSF",
    "Lines",
    "LowPass",
    "MeasuredPSF",
    "Model",
    "Sinusoids",
    "Spikes",
    "find_spikes",
]
