from . import deblurring as deblurring
from . import denoising as denoising
from . import detection as detection
from . import dictionary as dictionary
from . import io as io
from . import losses as losses
from . import operators as operators
from . import penalties as penalties
from . import plotting as plotting
from . import sensing as sensing
from . import solvers as solvers
from . import spikes as spikes
from . import testing as testing
from ._core.warnings import ConvergenceWarning as ConvergenceWarning
from .deblurring import deblur as deblur
from .denoising import denoise as denoise
from .detection import detect as detect
from .dictionary import learn_dictionary as learn_dictionary
from .dictionary import sparse_code as sparse_code
from .inpainting import inpaint as inpaint
from .noise import NoiseModel as NoiseModel
from .noise import estimate_noise as estimate_noise
from .reconstruction import reconstruct as reconstruct
from .solvers import solve as solve
from .spikes import find_spikes as find_spikes

__version__: str
