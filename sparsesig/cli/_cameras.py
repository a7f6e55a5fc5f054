"""``sparsesig upscale`` and ``sparsesig demosaic``."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import sparsesig as ss

from ._options import add_image_command, add_method, add_sigma, count, nonnegative


def add_command(commands: Any) -> None:
    parser = add_image_command(commands, "upscale", "enlarge images by a whole factor")
    add = (group := parser.add_argument_group("enlarging")).add_argument
    add("--factor", type=count, required=True, metavar="N", help="for rows and columns")
    add("--psf", type=Path, metavar="FILE", help="the lens's blur, in pixels of the result")
    add(
        "--kernel",
        choices=("auto", "cubic", "lanczos", "linear", "box", "point"),
        default="auto",
        help="the filter that made the coarse pixels (default: auto)",
    )
    _add_restoration(group)
    parser.set_defaults(run=upscale)

    parser = add_image_command(commands, "demosaic", "make colour images from Bayer mosaics")
    (group := parser.add_argument_group("demosaicing")).add_argument(
        "--pattern",
        type=str.upper,
        choices=("RGGB", "BGGR", "GRBG", "GBRG"),
        required=True,
        help="the colours of the first 2x2 pixels, row by row",
    )
    _add_restoration(group, "directional")
    parser.set_defaults(run=demosaic)


def _add_restoration(group: Any, *methods: str) -> None:
    add_sigma(group, "means noiseless")
    add_method(group, "lowrank", "fast", "tv", "wavelet", *methods)
    group.add_argument(
        "--strength", type=nonnegative, default=1.0, help="a factor on the noise (default: 1)"
    )


def upscale(options: argparse.Namespace) -> int:
    from ._inputs import read_psf
    from ._regridded import enlarged, run_regridded

    settings = {name: getattr(options, name) for name in ("factor", "kernel", "sigma", "method")}
    psf = options.psf and read_psf(options)
    task = partial(ss.upscale, psf=psf, strength=options.strength, channel_axis=0, **settings)
    protected = [options.psf] if options.psf else []
    return run_regridded(options, partial(enlarged, options.factor), task, "enlarged", protected)


def demosaic(options: argparse.Namespace) -> int:
    from ._regridded import coloured, run_regridded

    settings = {name: getattr(options, name) for name in ("pattern", "sigma", "method", "strength")}

    def task(frame: Any, progress: bool) -> Any:
        return ss.demosaic(frame[0], progress=progress, **settings).transpose(2, 0, 1)

    return run_regridded(options, coloured, task, "demosaiced")
