"""``sparsesig deblur``."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import sparsesig as ss

from ._options import (
    add_image_command,
    add_method,
    add_sigma,
    lengths,
    nonnegative,
    number,
    positive,
    whole,
)


def add_command(commands: Any) -> None:
    parser = add_image_command(commands, "deblur", "undo a known blur of images and volumes")
    group = parser.add_argument_group("the blur, in pixels")
    add = group.add_mutually_exclusive_group(required=True).add_argument
    add("--psf", type=Path, metavar="FILE", help="the image of a point, without background")
    add("--std", type=lengths, help="of a Gaussian: one number, Y,X or Z,Y,X")
    add("--disc", type=positive, metavar="RADIUS", help="a lens that is out of focus")
    add("--airy", type=positive, metavar="RADIUS", help="diffraction, by its first dark ring")
    add("--motion", type=positive, metavar="LENGTH", help="steady motion")
    group.add_argument("--angle", type=number, help="of --motion, in degrees anticlockwise")
    group = parser.add_argument_group("deblurring")
    add_sigma(group, "means noiseless")
    add_method(group, "lowrank", "tv", "wavelet")
    add = group.add_argument
    add("--strength", type=nonnegative, default=1.0, help="a factor on the noise (default: 1)")
    add("--lam", type=nonnegative, help="the penalty of tv or wavelet (default: from the noise)")
    add(
        "--reweightings",
        type=whole,
        default=0,
        metavar="N",
        help="rounds that sharpen the penalty of tv or wavelet (default: 0)",
    )
    add(
        "--boundary",
        choices=("unknown", "reflect", "periodic", "zero"),
        default="unknown",
        help="what lies beyond the frame (default: unknown)",
    )
    add("--nonnegative", action="store_true", help="allow no negative values")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    import numpy as np

    from ._frames import Frames, Task
    from ._images import run_on_images

    psf = _psf(options)
    if psf.ndim > 3:
        raise ValueError(f"a PSF has at most three axes, but --std or --psf gives {psf.ndim}")
    names = ("method", "strength", "lam", "reweightings", "boundary", "nonnegative")
    deblur: Any = partial(ss.deblur, psf=psf, **{name: getattr(options, name) for name in names})
    # A wrong option is reported once, and not for every file.
    deblur(np.full(psf.shape, np.nan), sigma=0)

    def prepare(frames: Frames) -> Task:
        if len(frames.shape) == 1 == len(options.std or ()):  # a signal
            line = ss.deblurring.gaussian_psf(options.std, ndim=1)
            return partial(
                deblur, psf=line, sigma=options.sigma or frames.estimate_noise(white=True)
            )
        if len(frames.shape) < psf.ndim:
            axes = frames.image.axes
            raise ValueError(
                f"the PSF has {psf.ndim} axes in space, but {axes} has fewer: set --axes"
            )
        return partial(deblur, sigma=options.sigma or frames.estimate_noise(white=True))

    protected = [options.psf] if options.psf else []
    return run_on_images(options, prepare, "deblurred", protected, "ZYX"[-psf.ndim :])


def _psf(options: argparse.Namespace) -> Any:
    from ._inputs import read_psf

    if options.motion is not None:
        return ss.deblurring.motion_psf(options.motion, angle=options.angle or 0)
    if options.angle is not None:
        raise ValueError("--angle describes --motion")
    if options.disc is not None:
        return ss.deblurring.disc_psf(options.disc)
    if options.airy is not None:
        return ss.deblurring.airy_psf(options.airy)
    if options.std is not None:
        stds = options.std * 2 if len(options.std) == 1 else options.std
        return ss.deblurring.gaussian_psf(stds, ndim=len(stds))
    return read_psf(options)
