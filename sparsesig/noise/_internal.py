"""What the other packages may use besides the public names. It is no promise to users."""

from .._core.imaging.samples import thinned
from ._estimate import is_kymograph, noise_in
from ._given import as_level, as_noise_model
from ._instruments.coarse import coarse_noise
from ._instruments.differences import first_difference_noise, fourth_difference_noise, shot_noise
from ._instruments.held_out import HeldOutNoise, held_out_noise, held_out_sample
from ._instruments.kspace import kspace_noise
from ._instruments.mosaic import mosaic_noise
from ._instruments.sinogram import RayNoise, ray_noise
from ._model import (
    coefficients_of,
    cropped,
    described,
    has_maps,
    is_noiseless,
    noisy_channels,
    of_channels,
    of_frame,
    replaced,
    scaled,
    typical_variances,
    variance_of,
)
from ._parts.excerpt import excerpt_of, is_read_whole
from ._parts.limits import clipping_limits, unclipped
from ._parts.stack import fit_noise
from ._planned import noise_at, noise_steps, planned_noise, reported
from ._remedies.noisy_pixels import with_noisy_pixels_calmed
from ._remedies.stabilise import Stabiliser
from ._remedies.stripes import stripe_offsets, striped_axis
from ._remedies.whiten import deviations_by_frequency, filtered
