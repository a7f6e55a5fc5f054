"""Compressed sensing in practice: a codec, single-pixel cameras and MRI."""

from ._codec import Measurements, decode, encode
from ._masks import line_mask, radial_mask, variable_density_mask
from ._mri import estimate_coil_maps, reconstruct_mri
from ._single_pixel import SinglePixelCamera

__all__ = [
    "Measurements",
    "SinglePixelCamera",
    "decode",
    "encode",
    "estimate_coil_maps",
    "line_mask",
    "radial_mask",
    "reconstruct_mri",
    "variable_density_mask",
]
