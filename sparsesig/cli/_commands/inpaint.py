"""``sparsesig inpaint``."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import sparsesig as ss

from ..._blocks import is_lazy
from ..._core.warnings import InputWarning, warn
from .._options import add_choice, add_image_flags, add_strength, add_switch, levels
from .._tasks.images import ImageCommand
from .._tasks.inputs import read_mask
from .._tasks.view import View


class Inpaint(ImageCommand):
    task, title = staticmethod(ss.inpaint), "inpainted"

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser) -> None:
        add_image_flags(parser)
        add = (group := parser.add_argument_group("inpainting")).add_argument
        lost = "a mask that is not zero where pixels are lost; NaN and no-data pixels always are"
        add("--missing", type=Path, metavar="FILE", help=lost)
        noise = (
            "a noise level to remove as well, or auto (default: 0, which keeps the known pixels)"
        )
        add("--sigma", type=_levels_or_auto, default="0", help=noise)
        add_choice(group, cls.task, "method")
        add_strength(group)
        add_switch(group, "--outliers", "replace defects, such as hot pixels, as well")
        copies = "fill wide holes with the picture's own patches, which makes up detail"
        add("--texture", action="store_true", help=copies)
        add_switch(group, "--mix-frames", "fill a frame from the frames around it too")

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options)
        self._mask = options.missing and read_mask(options.missing, options)

    @property
    def takes_films(self) -> bool:
        mixes = self.options.mix_frames
        if mixes is None:
            mixes = self.plan is None or self.plan.settings["time_axis"] is not None
        return mixes and not self.options.texture

    def prepare(self, view: View) -> None:
        """Give the mask the image's axes, with a length of 1 along those that share it."""
        if (mask := self._mask) is None:
            return
        image, every = view.image, set(view.image.axes)
        sizes = list(zip(image.axes, image.data.shape, strict=True))
        for spanned in every, every - {"S"}, every - {"C", "S"}, set("ZYX"), set("YX"):
            if mask.shape == tuple(n for letter, n in sizes if letter in spanned):
                view.lost = mask.reshape([n if letter in spanned else 1 for letter, n in sizes])
                return
        raise ValueError(
            f"--missing has shape {mask.shape}, which does not fit {image.data.shape} "
            f"({image.axes})"
        )

    def on_frame(self, apply: Callable[[Any], Any], frame: Any) -> Any:
        if is_lazy(frame) or not np.isnan(frame).all():
            return apply(frame)
        warn("a frame with no known pixel stays as it is, since frames are not mixed", InputWarning)
        return frame


def _levels_or_auto(text: str) -> float | list[float] | None:
    return None if text == "auto" else levels(text)
