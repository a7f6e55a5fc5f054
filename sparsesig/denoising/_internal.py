"""What the other packages may use besides the public names. It is no promise to users."""

from ._film import vetted_film_noise
from ._vetting import Remedies, vetted

__all__ = ["Remedies", "vetted", "vetted_film_noise"]
