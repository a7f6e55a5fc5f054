"""``sparsesig denoise``."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sparsesig as ss

from ._options import add_image_command, add_method, add_mix_frames, add_sigma, nonnegative

if TYPE_CHECKING:
    from ._frames import Frames, Task

_STRIPES = {"vertical": -2, "horizontal": -1}


def add_command(commands: Any) -> None:
    parser = add_image_command(commands, "denoise", "remove the noise from images and volumes")
    group = parser.add_argument_group("denoising")
    add_method(group, "nonlocal", "lowrank", "fast", "wavelet", "dct", "tv", "dictionary")
    group.add_argument(
        "--strength", type=nonnegative, default=1.0, help="a factor on the noise level (default: 1)"
    )
    group.add_argument(
        "--outliers",
        action=argparse.BooleanOptionalAction,
        help="replace lone pixels, such as hot ones (default: in images, unless given --sigma)",
    )
    group.add_argument("--stripes", choices=_STRIPES, help="remove stripes that run this way")
    group.add_argument(
        "--mix-channels",
        action=argparse.BooleanOptionalAction,
        help="filter channels together (default: those whose detail is clearly correlated)",
    )
    add_mix_frames(group)
    noise = parser.add_argument_group("noise").add_mutually_exclusive_group()
    add_sigma(noise, "copies the pixels")
    add = partial(noise.add_argument, type=Path, metavar="FILE")
    add("--sigma-map", help="an image of the noise level at each pixel")
    add("--noise-model", help="a saved model, to treat all inputs alike")
    add("--save-noise-model", help="a .npz file for the model that is estimated from one input")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from ._images import run_on_images
    from ._noise import check_model_target, estimated_noise, given_noise, warn_of_rounding

    check_model_target(options)
    given = given_noise(options)
    denoise = partial(
        ss.denoise,
        method=options.method,
        strength=options.strength,
        outliers=options.outliers,
        stripes=_STRIPES.get(options.stripes),
        mix_channels=options.mix_channels,
    )

    def prepare(frames: "Frames") -> "Task | None":
        if options.sigma == [0] and not (options.outliers or options.stripes):
            return None
        if given is not None:
            return partial(denoise, sigma=given)
        sample = frames.noise_sample()
        model, mixes = estimated_noise(frames, sample, options)
        warn_of_rounding(model, sample[0], options.dtype or frames.image.data.dtype)
        return partial(denoise, sigma=model, mix_frames=mixes)

    protected = [path for path in (options.sigma_map, options.noise_model) if path is not None]
    return run_on_images(options, prepare, "denoised", protected)
