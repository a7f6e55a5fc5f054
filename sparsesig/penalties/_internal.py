"""What the other packages may use besides the public names. It is no promise to users."""

from ._base import Approximation, Blocks, Conditions, Term
from ._kernels import ELASTIC, GROUP, shrink, shrink_group

__all__ = [
    "ELASTIC",
    "GROUP",
    "Approximation",
    "Blocks",
    "Conditions",
    "Term",
    "shrink",
    "shrink_group",
]
