"""What the other packages may use besides the public names. It is no promise to users."""

from ._atoms import angles_of

__all__ = ["angles_of"]
