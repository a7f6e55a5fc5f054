"""What the other packages may use besides the public names. It is no promise to users."""

from ._plan import METHODS, Plan
from ._shared_lam import with_shared_lam
from ._units import Units

__all__ = ["METHODS", "Plan", "Units", "with_shared_lam"]
