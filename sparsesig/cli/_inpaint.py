"""``sparsesig inpaint``."""

import argparse
import logging
from functools import partial
from pathlib import Path
from typing import Any

import sparsesig as ss

from ._options import add_image_command, add_method, add_mix_frames, levels_or_auto

_logger = logging.getLogger(__name__)


def add_command(commands: Any) -> None:
    parser = add_image_command(commands, "inpaint", "fill in missing pixels of images and volumes")
    group = parser.add_argument_group("inpainting")
    add = group.add_argument
    add(
        "--missing",
        type=Path,
        metavar="FILE",
        help="a mask that is not zero where pixels are lost; NaN and no-data pixels always are",
    )
    add(
        "--sigma",
        type=levels_or_auto,
        default="0",
        help="a noise level to remove as well, or auto (default: 0, which keeps the known pixels)",
    )
    add_method(group, "lowrank", "fast", "dictionary", "tv", "wavelet")
    add_mix_frames(group)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from .._blocks import is_lazy
    from ._frames import Frames, Task
    from ._images import run_on_images
    from ._inputs import read_mask

    inpaint = partial(ss.inpaint, method=options.method)
    mask = None if options.missing is None else read_mask(options.missing, options)

    def prepare(frames: Frames) -> Task | None:
        if mask is not None:
            frames.lost = _laid_over(mask, frames.image)
        if not is_lazy(frames[0]) and not _count_missing(frames) and options.sigma == [0]:
            return None
        if options.sigma is not None:
            return partial(inpaint, sigma=options.sigma)
        model = frames.estimate_noise(white=True)
        # Scattered gaps leave no block to measure, which inpaint has its own way around.
        return partial(inpaint, sigma=model if model.sigma else None)

    protected = [options.missing] if options.missing else []
    return run_on_images(options, prepare, "inpainted", protected)


def _laid_over(mask: Any, image: "ss.io.ImageFile") -> Any:
    """The mask with the image's axes, and a length of 1 along those that share it."""
    sizes = list(zip(image.axes, image.data.shape, strict=True))
    every = set(image.axes)
    for spanned in every, every - {"S"}, every - {"C", "S"}, set("ZYX"), set("YX"):
        if mask.shape == tuple(n for letter, n in sizes if letter in spanned):
            return mask.reshape([n if letter in spanned else 1 for letter, n in sizes])
    raise ValueError(
        f"--missing has shape {mask.shape}, which does not fit {image.data.shape} ({image.axes})"
    )


def _count_missing(frames: Any) -> int:
    import numpy as np

    from .._core.warnings import warn

    counts = [np.count_nonzero(np.isnan(frames[index])) for index in range(len(frames))]
    blank = counts.count(frames[0].size)
    if blank == len(frames):
        raise ValueError("every pixel is missing, so nothing is known to fill it from")
    if blank and not frames.is_mixed:
        warn(f"{blank} of {len(frames)} frames have no known pixel, and stay as they are")
    if not any(counts):
        warn("no pixel is missing: mark the damage with --missing")
    _logger.info("%.3g%% is missing", 100 * sum(counts) / frames.image.data.size)
    return int(sum(counts))
