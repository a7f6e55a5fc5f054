from . import denoising as denoising
from . import estimators as estimators
from . import features as features
from . import losses as losses
from . import operators as operators
from . import penalties as penalties
from . import plotting as plotting
from . import solvers as solvers
from . import spikes as spikes
from . import testing as testing
from ._core.warnings import ConvergenceWarning as ConvergenceWarning
from .denoising import denoise as denoise
from .noise import NoiseModel as NoiseModel
from .noise import estimate_noise as estimate_noise
from .solvers import solve as solve
from .spikes import find_spikes as find_spikes

__version__: str
