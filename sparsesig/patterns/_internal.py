"""What the other packages may use besides the public names. It is no promise to users."""

from ._canvas import Canvas
from ._code import fitted_atoms
from ._signals import Signals, without_background
