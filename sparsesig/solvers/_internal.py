"""What the other packages may use besides the public names. It is no promise to users."""

from ._basis_pursuit import inverse_magnitudes
from ._homotopy import Homotopy
from ._linear import conjugate_gradients
from ._methods import ACTIVE_SET, FISTA, choose, run
from ._paths import lam_grid
from ._problem import Problem
from ._sampling import Folds
from ._selection import Search

__all__ = [
    "ACTIVE_SET",
    "FISTA",
    "Folds",
    "Homotopy",
    "Problem",
    "Search",
    "choose",
    "conjugate_gradients",
    "inverse_magnitudes",
    "lam_grid",
    "run",
]
