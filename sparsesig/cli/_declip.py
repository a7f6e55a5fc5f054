"""``sparsesig declip``."""

import argparse
from typing import Any

import sparsesig as ss

from ._options import add_batch_command, add_writing_options, numbers


def add_command(commands: Any) -> None:
    summary = "restore the clipped peaks of sound and other signals"
    parser = add_batch_command(commands, "declip", summary, "a file, or a folder", is_task=False)
    add_writing_options(parser, "each input's own")
    parser.add_argument_group("declipping").add_argument(
        "--limits",
        type=_limits,
        metavar="LEVEL",
        help="in the file's units: one level for both signs, or as in --limits=-900,1200 "
        "(default: where samples pile up)",
    )
    parser.set_defaults(run=run)


def _limits(text: str) -> tuple[float, float]:
    levels = numbers(text)
    pair = [-levels[0], *levels] if len(levels) == 1 else levels
    if len(pair) != 2 or pair[0] >= pair[1]:
        raise argparse.ArgumentTypeError(f"must be a positive level, or LOW,HIGH, not {text}")
    return pair[0], pair[1]


def run(options: argparse.Namespace) -> int:
    import numpy as np

    from .._blocks import in_memory
    from .._core.warnings import warn
    from ._frames import Frames, Task
    from ._images import run_on_images

    def prepare(frames: Frames) -> Task:
        image = frames.image
        if sum(n > 1 for n in frames.shape) > 1:
            raise ValueError(
                f"it is no signal, with axes {image.axes} of shape {image.data.shape}: "
                "pass --axes XC or CX if one axis holds channels"
            )
        stored = np.dtype(options.dtype or image.data.dtype)
        # Only sound can be turned down: other numbers are measurements.
        is_bounded_sound = image.sample_rate is not None and stored.kind in "iu"

        def task(data: Any, /, *, channel_axis: int, progress: bool) -> Any:
            restored = ss.inpainting.declip(
                data, limits=options.limits, channel_axis=channel_axis, progress=progress
            )
            if not is_bounded_sound:
                return restored
            restored, bounds = in_memory(restored), np.iinfo(stored)
            silence = (bounds.min + bounds.max + 1) // 2
            peak = max(np.nanmax(restored) - silence, silence - np.nanmin(restored))
            if (factor := float(peak) / (bounds.max - silence)) > 1 + 1 / (bounds.max - silence):
                warn(
                    f"the peaks do not fit {stored}, so the sound is turned down by "
                    f"{20 * np.log10(factor):.1f} dB: a .npy file with --dtype float32 keeps "
                    "its values"
                )
                restored /= factor
                restored += silence * (1 - 1 / factor)
            return restored

        return task

    return run_on_images(options, prepare, "declipped")
