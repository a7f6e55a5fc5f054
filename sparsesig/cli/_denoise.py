"""``sparsesig denoise``."""

import argparse
from functools import partial
from typing import Any

import sparsesig as ss

from ._options import add_image_command, levels, nonnegative


def add_command(commands: Any) -> None:
    parser = add_image_command(commands, "denoise", "remove the noise from images and volumes")
    add = parser.add_argument_group("denoising").add_argument
    add(
        "--sigma",
        type=levels,
        help="the noise level in the file's units, or one for each channel as in 4,3,5; "
        "0 copies the pixels (default: estimated for each file)",
    )
    add("--method", default="auto", help="as for sparsesig.denoise, such as wavelet or lowrank")
    add("--strength", type=nonnegative, default=1.0, help="a factor on the noise level")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from ._frames import Frames, Task
    from ._images import run_on_images

    denoise = partial(ss.denoise, method=options.method, strength=options.strength)
    denoise([[0.0]], sigma=0)  # a wrong option is reported once, and not for every file

    def prepare(frames: Frames) -> Task | None:
        if options.sigma == [0]:
            return None
        return partial(denoise, sigma=options.sigma or frames.estimate_noise())

    return run_on_images(options, prepare, "denoised")
