"""What the other packages may use besides the public names. It is no promise to users."""

from ._base import Approximation, Conditions, CoordinateBlocks, Term
from ._kernels import ELASTIC, GROUP, shrink, shrink_group
