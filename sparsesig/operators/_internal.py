"""What the other packages may use besides the public names. It is no promise to users."""

from ._algebra import isometry_gain
from ._base import CrowdedError, Entries, OperatorLike
from ._blur import unit_psf
from ._conv.bank import Bank
from ._conv.dictionary import require_fit
from ._diagonal import split_diagonal
from ._downsample import KERNELS, as_factors
from ._matrix import column_lengths
from ._nonuniform_fourier import sample_density
from ._patches import add_patches, cut, flat_indices, patch_starts
from ._seeded import Draws
from ._short_time import Frames
from ._spectrum import spectral_product
from ._tomography.radon import as_angles, as_source_distance
from ._varying_blur import VaryingBlurOfPart
from ._wavelets.filters import FilterBank
