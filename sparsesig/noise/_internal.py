"""What the other packages may use besides the public names. It is no promise to users."""

from ._estimate import noise_of
from ._model import as_level
from ._stabilise import Stabiliser
from ._whiten import deviations_by_frequency, filter_planes

__all__ = ["Stabiliser", "as_level", "deviations_by_frequency", "filter_planes", "noise_of"]
