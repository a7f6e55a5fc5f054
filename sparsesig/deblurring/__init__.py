"""Undoing a known blur, and common point-spread functions."""

from ._deblur import deblur
from ._psfs import airy_psf, disc_psf, gaussian_psf, motion_psf

__all__ = ["airy_psf", "deblur", "disc_psf", "gaussian_psf", "motion_psf"]
