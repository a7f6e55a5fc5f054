"""What the other packages may use besides the public names. It is no promise to users."""

from ._result import certificate_on_grid
