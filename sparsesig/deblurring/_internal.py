"""What the other packages may use besides the public names. It is no promise to users."""

from ._blurs import blurred_term
from ._given_psf import as_psfs, stacked
from ._grid import of_one_shape, side_by_side
