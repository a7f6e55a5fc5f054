"""The PSF that the options of ``deblur`` describe, and its file."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import deblurring, io
from .._core.arrays import Array
from .._core.warnings import warn
from ..io._internal import Raster
from ._console import reporting
from ._frames import Frames
from ._inputs import read_psfs
from ._tables import spacing_of

_SAME_SPACING = 0.03  # relative


class Psf(NamedTuple):
    stack: Array  # (channels, *spatial), with one channel if all share it
    spacing: dict[str, float]

    @property
    def axes(self) -> str:
        return "ZYX"[1 - self.stack.ndim :]

    @property
    def argument(self) -> Array:
        """For `deblur` of a frame."""
        return self.stack if len(self.stack) > 1 else self.stack[0]


def given_psf(options: argparse.Namespace) -> Psf | None:
    """The one for all inputs, unless each has its own."""
    if options.motion is not None:
        psf = deblurring.motion_psf(options.motion, angle=options.angle or 0)
    elif options.disc is not None:
        psf = deblurring.disc_psf(options.disc)
    elif options.airy is not None:
        psf = deblurring.airy_psf(options.airy)
    elif options.std is not None:
        psf = deblurring.gaussian_psf(options.std * 2 if len(options.std) == 1 else options.std)
    elif options.psf is not None:
        return Psf(*read_psfs(options.psf, options))
    elif options.beads is not None:
        stack, spacing = read_psfs(options.beads, options)
        with reporting(options.beads, options.quiet):
            return Psf(_stacked([deblurring.psf_from_points(each) for each in stack]), spacing)
    else:
        return None
    return Psf(psf[None], {})


def psf_for(frames: Frames, given: Psf | None, options: argparse.Namespace) -> Psf:
    """One for the whole file, with the file's spacing."""
    image = frames.image
    if len(frames.shape) == 1 == len(options.std or ()):  # a signal
        stack = deblurring.gaussian_psf(options.std, ndim=1)[None]
    elif given is not None:
        _check_fit(given, frames)
        stack = given.stack
    elif options.numerical_aperture is not None:
        stack = _of_microscope(frames, options)
    elif len(frames.shape) == 2:
        stack = deblurring.estimate_psf(frames[frames.typical()], channel_axis=0)[None]
    else:
        raise ValueError(
            f"a PSF can be estimated only from a flat image, not from axes {image.axes}: "
            "give --psf, --beads, --numerical-aperture or --std"
        )
    if len(stack) not in (1, frames.n_channels):
        raise ValueError(
            f"the PSF has {len(stack)} channels, but the image has {frames.n_channels}"
        )
    spacing = given.spacing if given and given.spacing else image.spacing
    return Psf(stack, {a: spacing[a] for a in "ZYX"[1 - stack.ndim :] if a in spacing})


def write_psf(path: Path, psf: Psf) -> None:
    """With a sum of 1 in each channel; or, in a PNG, with a peak at white."""
    is_shared, suffix = len(psf.stack) == 1, path.suffix.lower()
    if not is_shared and suffix not in (".tif", ".tiff"):
        raise ValueError(f"--save-psf {path} must be a TIFF, to hold a PSF for each channel")
    shares = np.array([each / each.sum() for each in psf.stack.astype(float)], "f4")
    if suffix == ".png":
        shares = np.rint(shares.clip(0) / shares.max() * 65535).astype("u2")
    pixels, axes = (shares[0], psf.axes) if is_shared else (shares, f"C{psf.axes}")
    spacing = {} if suffix == ".npy" else psf.spacing
    io.write(path, pixels, like=io.ImageFile(Raster(pixels, axes, spacing=spacing)))


def _check_fit(psf: Psf, frames: Frames) -> None:
    image = frames.image
    if len(frames.shape) < len(psf.axes):
        raise ValueError(
            f"the PSF has {len(psf.axes)} axes in space, but {image.axes} has fewer: set --axes"
        )
    for axis in psf.axes:
        own, theirs = psf.spacing.get(axis), image.spacing.get(axis)
        if own and theirs and abs(own / theirs - 1) > _SAME_SPACING:
            warn(
                f"the PSF's spacing along {axis} is {own:.4g} micrometres, but the image's is "
                f"{theirs:.4g}: it is used pixel for pixel, so resample it if both are right"
            )
            return


def _of_microscope(frames: Frames, options: argparse.Namespace) -> Array:
    axes = "".join(axis for axis in "ZYX" if axis in frames.image.axes)
    sizes = options.pixel_size or spacing_of(frames.image, axes)
    if not sizes or len(sizes) not in (1, len(axes)):
        raise ValueError(f"the microscope's PSF needs --pixel-size, in micrometres along {axes}")
    lasers = options.excitation or [None]
    count = max(len(options.wavelength), len(lasers))
    if {len(options.wavelength), len(lasers)} - {1, count}:
        raise ValueError("--wavelength and --excitation must name the same number of channels")
    psfs = [
        deblurring.microscope_psf(
            numerical_aperture=options.numerical_aperture,
            wavelength=wavelength,
            refractive_index=options.refractive_index,
            voxel_size=(1000 * np.broadcast_to(sizes, len(axes))).tolist(),
            pinhole=options.pinhole,
            excitation=laser,
        )
        for wavelength, laser in zip(
            (options.wavelength * count)[:count], (lasers * count)[:count], strict=True
        )
    ]
    return _stacked(psfs)


def _stacked(psfs: list[Array]) -> Array:
    """PSFs of odd sizes, padded to one shape."""
    shape = np.max([psf.shape for psf in psfs], axis=0)
    return np.array([np.pad(psf, (shape - psf.shape)[:, None] // 2) for psf in psfs])
