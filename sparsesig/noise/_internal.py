"""What the other packages may use besides the public names. It is no promise to users."""

from ._estimate import noise_of
from ._given import as_level
from ._kspace import kspace_noise
from ._limits import clipping_limits
from ._model import cropped, described, has_maps, replaced, scaled, variance_of
from ._outliers import lone_pixels
from ._stabilise import Stabiliser
from ._whiten import deviations_by_frequency, filter_planes

__all__ = [
    "Stabiliser",
    "as_level",
    "clipping_limits",
    "cropped",
    "described",
    "deviations_by_frequency",
    "filter_planes",
    "has_maps",
    "kspace_noise",
    "lone_pixels",
    "noise_of",
    "replaced",
    "scaled",
    "variance_of",
]
