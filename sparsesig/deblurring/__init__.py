"""Undoing a blur, and finding or modelling its point-spread function."""

from ._blind import estimate_psf
from ._deblur import deblur
from ._psfs import airy_psf, disc_psf, gaussian_psf, motion_psf

__all__ = ["airy_psf", "deblur", "disc_psf", "estimate_psf", "gaussian_psf", "motion_psf"]
