"""What the other packages may use besides the public names. It is no promise to users."""

from ._framework.linear import conjugate_gradients
from ._framework.problem import Problem
from ._methods import ACTIVE_SET, FISTA, choose, run
from ._model_selection.paths import lam_grid
from ._model_selection.sampling import Folds
from ._model_selection.selection import Search
from ._pursuits.basis_pursuit import inverse_magnitudes
from ._pursuits.homotopy import Homotopy
