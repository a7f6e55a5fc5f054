"""What the other packages may use besides the public names. It is no promise to users."""

from ._atoms import angles_of
from ._result import outlines_of
