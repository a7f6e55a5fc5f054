"""``sparsesig declip``."""

import argparse
from typing import Any

import numpy as np

import sparsesig as ss

from ..._blocks import in_memory
from ..._core.warnings import FileWarning, warn
from ...io._internal import MAX_SAMPLES
from .._options import add_image_flags, numbers
from .._tasks.images import ImageCommand
from .._tasks.view import View


class Declip(ImageCommand):
    task = staticmethod(ss.inpainting.declip)

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser) -> None:
        add_image_flags(parser, draws=False)
        parser.add_argument_group("declipping").add_argument(
            "--limits",
            type=_limits,
            metavar="LEVEL",
            help="in the file's units: one level for both signs, or as in --limits=-900,1200 "
            "(default: where samples pile up)",
        )

    def prepare(self, view: View) -> None:
        if sum(n > 1 for n in view.shape) > 1:
            raise ValueError(
                f"it is no signal, with axes {view.image.axes} of shape {view.image.data.shape}: "
                "pass --axes XC or CX if one axis holds channels"
            )

    def finished(self, view: View, result: Any) -> Any:
        """Turn a sound down if its peaks overflow the type. Other signals keep their units."""
        stored = np.dtype(self.options.dtype or view.image.data.dtype)
        if view.image.sample_rate is None or stored.kind not in "iu":
            return result
        if result.size <= (self.options.max_samples or MAX_SAMPLES):  # else it is computed twice
            result = in_memory(result)
        bounds = np.iinfo(stored)
        silence = (bounds.min + bounds.max + 1) // 2
        peak, room = float(in_memory(np.nanmax(abs(result - silence)))), bounds.max - silence
        if peak <= room + 1:
            return result
        warn(
            f"the peaks do not fit {stored}, so the sound is turned down by "
            f"{20 * np.log10(peak / room):.1f} dB: --dtype float32 in a .npy keeps its values",
            FileWarning,
        )
        return (result - silence) * (room / peak) + silence


def _limits(text: str) -> tuple[float, float]:
    levels = numbers(text)
    pair = [-levels[0], *levels] if len(levels) == 1 else levels
    if len(pair) != 2 or pair[0] >= pair[1]:
        raise argparse.ArgumentTypeError(f"must be a positive level, or LOW,HIGH, not {text}")
    return pair[0], pair[1]
