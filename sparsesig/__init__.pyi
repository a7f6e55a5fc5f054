from . import plotting as plotting
from . import spikes as spikes
from ._core.warnings import ConvergenceWarning as ConvergenceWarning
from .spikes import find_spikes as find_spikes

__version__: str
