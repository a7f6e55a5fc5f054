"""What the other packages may use besides the public names. It is no promise to users."""

from ._vetting import Remedies, vetted

__all__ = ["Remedies", "vetted"]
