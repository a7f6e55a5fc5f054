"""The PSF that the flags of ``deblur`` describe, and its file."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ... import deblurring, io
from ..._core.arrays import Array
from ..._core.warnings import ModelWarning, warn
from ...deblurring._internal import of_one_shape, side_by_side
from ...io._internal import Raster
from .._options import lengths, nonnegative, number, positive, whole
from .._running.console import reporting
from .._tasks.images import Output
from .._tasks.inputs import read_psfs, spacing_of
from .._tasks.view import View

_SAME_SPACING = 0.03  # relative


class Psf(NamedTuple):
    stack: Array  # (channels, *spatial), with one channel if all share it; a grid is side by side
    spacing: dict[str, float]

    @property
    def axes(self) -> str:
        return "ZYX"[1 - self.stack.ndim :]


def add_psf_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the blur, in pixels (default: estimated for each file)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--psf", type=Path, metavar="FILE", help="the image of a point, or one per channel")
    add("--beads", type=Path, metavar="FILE", help="an image of many points, such as stars")
    add("--std", type=lengths, help="of a Gaussian: one number, Y,X or Z,Y,X")
    add("--disc", type=positive, metavar="RADIUS", help="a lens that is out of focus")
    add("--airy", type=positive, metavar="RADIUS", help="diffraction, by its first dark ring")
    add("--motion", type=positive, metavar="LENGTH", help="steady motion")
    add("--numerical-aperture", type=positive, metavar="NA", help="a microscope, described below")
    meaning = "for a blur that varies: --psf holds so many side by side, or --beads measures them"
    group.add_argument("--psf-grid", type=_counts, metavar="ROWS,COLUMNS", help=meaning)
    group.add_argument("--angle", type=number, help="of --motion, in degrees anticlockwise")
    group.add_argument("--save-psf", metavar="PATH", help="write the PSF: a file, or a folder")
    add = parser.add_argument_group("the microscope").add_argument
    add("--wavelength", type=lengths, metavar="NM", help="of the emission, or one for each channel")
    add("--refractive-index", type=positive, metavar="N", help="1 air, 1.33 water, 1.518 oil")
    add("--pinhole", type=nonnegative, metavar="AU", help="if confocal: its diameter in Airy units")
    add("--excitation", type=lengths, metavar="NM", help="if confocal: the laser's wavelengths")
    add("--pixel-size", type=lengths, metavar="Z,Y,X", help="in micrometres (default: the file's)")


def _counts(text: str) -> tuple[int, int]:
    counts = [whole(part) for part in text.split(",")]
    if len(counts) > 2 or 0 in counts:
        raise argparse.ArgumentTypeError(f"must be one or two counts such as 3,4, not {text}")
    return counts[0], counts[-1]


def _check_flags(options: argparse.Namespace) -> None:
    if options.psf_grid and options.psf is None and options.beads is None:
        raise ValueError("--psf-grid describes --psf or --beads")
    if options.angle is not None and options.motion is None:
        raise ValueError("--angle describes --motion")
    for name in "wavelength", "refractive_index", "pinhole", "excitation", "pixel_size":
        flag, is_given = f"--{name.replace('_', '-')}", getattr(options, name) is not None
        if options.numerical_aperture is None:
            if is_given:
                raise ValueError(f"{flag} describes the microscope of --numerical-aperture")
        elif not is_given and name in ("wavelength", "refractive_index"):
            raise ValueError(f"--numerical-aperture needs {flag}")


def given_psf(options: argparse.Namespace) -> Psf | None:
    """The PSF that the flags give for all inputs, or None if it depends on the input."""
    _check_flags(options)
    psf = _described(options)
    if psf and (ndim := psf.stack.ndim - 1) > 3:
        raise ValueError(f"a PSF has at most three axes, but --std or --psf gives {ndim}")
    return psf


def _described(options: argparse.Namespace) -> Psf | None:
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
            grid = options.psf_grid
            found = [deblurring.psf_from_points(each, grid=grid) for each in stack]
        if grid is None:
            return Psf(of_one_shape(found), spacing)
        psfs = of_one_shape([each.psfs for each in found])
        return Psf(side_by_side(np.moveaxis(psfs, 0, 2)), spacing)
    else:
        return None
    return Psf(psf[None], {})


def psf_for(view: View, given: Psf | None, options: argparse.Namespace) -> Array | None:
    """A stack of (channels, *spatial), unless no flag describes one."""
    if len(view.shape) == 1 == len(options.std or ()):  # a signal
        stack = deblurring.gaussian_psf(options.std, ndim=1)[None]
    elif given is not None:
        _check_fit(given, view)
        stack = given.stack
    elif options.numerical_aperture is not None:
        stack = _of_microscope(view, options)
    else:
        return None
    if len(stack) not in (1, view.n_channels):
        raise ValueError(f"the PSF has {len(stack)} channels, but the image has {view.n_channels}")
    return stack


def as_argument(stack: Array, view: View, grid: tuple[int, int] | None) -> Any:
    """A stack of (channels, *spatial), as `deblur` takes it."""

    def laid_out(psfs: Array) -> Array:
        return np.moveaxis(psfs, 0, view.frame_channel_axis or 0) if len(psfs) > 1 else psfs[0]

    if grid is None:
        return laid_out(stack)
    if stack.ndim < 3 or np.any(np.mod(stack.shape[-2:], grid)):
        raise ValueError(
            f"--psf has shape {stack.shape[1:]}, which --psf-grid cannot cut into "
            f"{grid[0]}x{grid[1]} equal PSFs"
        )
    rows = (np.split(row, grid[1], axis=-1) for row in np.split(stack, grid[0], axis=-2))
    return deblurring.PSFGrid([list(map(laid_out, row)) for row in rows])


def write_psf(
    path: Path,
    stack: Array,
    spacing: Mapping[str, float],
    history: str,
    options: argparse.Namespace,
) -> None:
    """Write the PSFs with a sum of 1 in each channel, or as a PNG with their peak at white."""
    psf = Psf(stack, {a: spacing[a] for a in "ZYX"[1 - stack.ndim :] if a in spacing})
    is_shared, suffix = len(psf.stack) == 1, path.suffix.lower()
    if not is_shared and suffix not in (".tif", ".tiff"):
        raise ValueError(f"--save-psf {path} must be a TIFF, to hold a PSF for each channel")
    shares = np.array([each / each.sum() for each in psf.stack.astype(float)], "f4")
    if suffix == ".png":
        shares = np.rint(shares.clip(0) / shares.max() * 65535).astype("u2")
    pixels, axes = (shares[0], psf.axes) if is_shared else (shares, f"C{psf.axes}")
    like = io.ImageFile(Raster(pixels, axes, spacing={} if suffix == ".npy" else psf.spacing))
    Output(path, like, options).write(pixels, history)


def _check_fit(psf: Psf, view: View) -> None:
    image = view.image
    if len(view.shape) < len(psf.axes):
        raise ValueError(
            f"the PSF has {len(psf.axes)} axes in space, but {image.axes} has fewer: set --axes"
        )
    for axis in psf.axes:
        own, theirs = psf.spacing.get(axis), image.spacing.get(axis)
        if own and theirs and abs(own / theirs - 1) > _SAME_SPACING:
            warn(
                f"the PSF's spacing along {axis} is {own:.4g} micrometres, but the image's is "
                f"{theirs:.4g}: it is used pixel for pixel, so resample it if both are right",
                ModelWarning,
            )
            return


def _of_microscope(view: View, options: argparse.Namespace) -> Array:
    sizes, axes = options.pixel_size or spacing_of(view.image, view.spatial), view.spatial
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
    return of_one_shape(psfs)
