"""Compressed sensing in practice: a codec, single-pixel cameras, tomography and MRI."""

from ._codec import Measurements, decode, encode
from ._coil_maps import estimate_coil_maps
from ._counts import sinogram_from_counts
from ._ct import reconstruct_ct
from ._masks import line_mask, radial_mask, variable_density_mask
from ._mri import reconstruct_mri
from ._single_pixel import SinglePixelCamera

__all__ = [
    "Measurements",
    "SinglePixelCamera",
    "decode",
    "encode",
    "estimate_coil_maps",
    "line_mask",
    "radial_mask",
    "reconstruct_ct",
    "reconstruct_mri",
    "sinogram_from_counts",
    "variable_density_mask",
]
