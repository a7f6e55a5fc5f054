"""``sparsesig deblur``."""

import argparse
import warnings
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

_PASSED_ON = (
    *("method", "strength", "lam", "reweightings", "boundary", "nonnegative"),
    *("outliers", "remove_pedestal", "linear_light"),
)


def add_command(commands: Any) -> None:
    parser = add_image_command(commands, "deblur", "undo the blur of images and volumes")
    group = parser.add_argument_group(
        "the blur, in pixels (default: estimated for each photograph)"
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--psf", type=Path, metavar="FILE", help="the image of a point, or one per channel")
    add(
        "--beads", type=Path, metavar="FILE", help="an image of many points, such as beads or stars"
    )
    add("--std", type=lengths, help="of a Gaussian: one number, Y,X or Z,Y,X")
    add("--disc", type=positive, metavar="RADIUS", help="a lens that is out of focus")
    add("--airy", type=positive, metavar="RADIUS", help="diffraction, by its first dark ring")
    add("--motion", type=positive, metavar="LENGTH", help="steady motion")
    add("--numerical-aperture", type=positive, metavar="NA", help="a microscope, described below")
    group.add_argument("--angle", type=number, help="of --motion, in degrees anticlockwise")
    group.add_argument("--save-psf", metavar="PATH", help="write the PSF: a file, or a folder")
    _add_microscope(parser.add_argument_group("the microscope").add_argument)
    group = parser.add_argument_group("deblurring")
    add_sigma(group, "means noiseless")
    add_method(group, "lowrank", "fast", "points", "tv", "wavelet")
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
    add(
        "--outliers",
        action=argparse.BooleanOptionalAction,
        help="leave out lone pixels, such as hot ones (default: unless given --sigma or --lam)",
    )
    add(
        "--keep-pedestal",
        dest="remove_pedestal",
        action="store_false",
        help="do not subtract a flat background from the PSF",
    )
    add("--linear-light", action="store_true", help="undo the sRGB curve while deblurring")
    parser.set_defaults(run=run)


def _add_microscope(add: Any) -> None:
    add("--wavelength", type=lengths, metavar="NM", help="of the emission, or one for each channel")
    add("--refractive-index", type=positive, metavar="N", help="1 air, 1.33 water, 1.518 oil")
    add("--pinhole", type=nonnegative, metavar="AU", help="if confocal: its diameter in Airy units")
    add("--excitation", type=lengths, metavar="NM", help="if confocal: the laser's wavelengths")
    add("--pixel-size", type=lengths, metavar="Z,Y,X", help="in micrometres (default: the file's)")


def run(options: argparse.Namespace) -> int:
    import numpy as np

    from .._core.warnings import warn
    from ._batch import Job, Side
    from ._frames import Frames, Task
    from ._images import run_on_images
    from ._psfs import Psf, given_psf, psf_for, write_psf

    _check_flags(options)
    given = given_psf(options)
    if given and given.stack.ndim > 4:
        ndim = given.stack.ndim - 1
        raise ValueError(f"a PSF has at most three axes, but --std or --psf gives {ndim}")
    deblur: Any = partial(ss.deblur, **{name: getattr(options, name) for name in _PASSED_ON})
    # A wrong option is reported once, and not for every file.
    trial = given.stack if given else np.ones((1, 1, 1))
    with warnings.catch_warnings(action="ignore"):
        deblur(np.full(trial.shape[1:], np.nan), trial[0], sigma=0)
    is_blind = given is None and options.numerical_aperture is None
    psf: Psf

    def prepare(frames: Frames) -> Task | None:
        nonlocal psf
        psf = psf_for(frames, given, options)
        if is_blind and psf.stack.size == 1:
            warn(
                "found no shake or defocus, so the image is unchanged: give a PSF if it is blurred"
            )
            return None
        # Frames share one noise model, lest a film flicker. But only without one does deblur
        # allow for the error of the PSF, which an estimated one always has.
        is_shared = len(frames) > 1 and not is_blind
        sigma = options.sigma or (frames.estimate_noise(white=True) if is_shared else None)
        return partial(deblur, psf=psf.argument, sigma=sigma)

    def finish(job: Job) -> Any:
        if job.side is not None:
            write_psf(job.side, psf)
        return psf.stack

    return run_on_images(
        options,
        prepare,
        "deblurred",
        [path for path in (options.psf, options.beads) if path],
        given.axes if given else "ZYX",
        Side("--save-psf", options.save_psf, (".tif", ".tiff", ".png", ".npy"), ".psf.tif"),
        finish,
    )


def _check_flags(options: argparse.Namespace) -> None:
    if options.angle is not None and options.motion is None:
        raise ValueError("--angle describes --motion")
    for name in "wavelength", "refractive_index", "pinhole", "excitation", "pixel_size":
        flag, is_given = f"--{name.replace('_', '-')}", getattr(options, name) is not None
        if options.numerical_aperture is None:
            if is_given:
                raise ValueError(f"{flag} describes the microscope of --numerical-aperture")
        elif not is_given and name in ("wavelength", "refractive_index"):
            raise ValueError(f"--numerical-aperture needs {flag}")
