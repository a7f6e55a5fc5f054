"""What the other packages may use besides the public names. It is no promise to users."""

from ._algebra import isometry_gain, split_diagonal
from ._base import Entries, OperatorLike
from ._conv_bank import Bank
from ._conv_dictionary import require_fit
from ._matrix import column_lengths
from ._patches import add_patches, cut, flat_indices, patch_starts
from ._seeded import Draws
from ._spectrum import spectral_product
from ._wavelet_filters import FilterBank

__all__ = [
    "Bank",
    "Draws",
    "Entries",
    "FilterBank",
    "OperatorLike",
    "add_patches",
    "column_lengths",
    "cut",
    "flat_indices",
    "isometry_gain",
    "patch_starts",
    "require_fit",
    "spectral_product",
    "split_diagonal",
]
