"""What the other packages may use besides the public names. It is no promise to users."""

from ._differences import first_difference_noise, fourth_difference_noise, shot_noise
from ._estimate import noise_of
from ._given import as_level
from ._held_out import HeldOutNoise, held_out_noise, held_out_sample
from ._kspace import kspace_noise
from ._limits import clipping_limits
from ._model import coefficients_of, cropped, described, has_maps, replaced, scaled, variance_of
from ._outliers import lone_pixels
from ._stabilise import Stabiliser
from ._whiten import deviations_by_frequency, filter_planes

__all__ = [
    "HeldOutNoise",
    "Stabiliser",
    "as_level",
    "clipping_limits",
    "coefficients_of",
    "cropped",
    "described",
    "deviations_by_frequency",
    "filter_planes",
    "first_difference_noise",
    "fourth_difference_noise",
    "has_maps",
    "held_out_noise",
    "held_out_sample",
    "kspace_noise",
    "lone_pixels",
    "noise_of",
    "replaced",
    "scaled",
    "shot_noise",
    "variance_of",
]
