from . import dictionary as dictionary
from . import losses as losses
from . import operators as operators
from . import penalties as penalties
from . import plotting as plotting
from . import solvers as solvers
from . import testing as testing
from ._core.warnings import ConvergenceWarning as ConvergenceWarning
from .dictionary import learn_dictionary as learn_dictionary
from .dictionary import sparse_code as sparse_code
from .solvers import solve as solve

__version__: str
