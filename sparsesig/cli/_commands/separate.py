"""``sparsesig separate``."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import sparsesig as ss

from ...io._internal import SUFFIXES
from ...plans._internal import provenance
from ...separation._internal import NAMES, checked_names
from .._options import add_image_flags, add_sigma, add_strength, count, needed, positive
from .._running.batch import Job, Side
from .._tasks.images import ImageCommand, Output
from .._tasks.view import View


class Separate(ImageCommand):
    task, title = staticmethod(ss.separate), "first part"
    side = Side("--others", SUFFIXES, ".others.tif")
    plans_from_parts = False  # the seams of a mosaic would pass for a rough background

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser) -> None:
        add_image_flags(parser)
        add = (group := parser.add_argument_group("separating")).add_argument
        meaning = f"two or three of {', '.join(NAMES)}; the first is written to --output"
        needed(parser, add("--parts", type=_parts, metavar="A,B", help=meaning))
        add(
            "--others", metavar="PATH", help="write the sum of the other parts: a file, or a folder"
        )
        meaning = "of the widest thing that is not 'smooth', in pixels (default: estimated)"
        add("--width", type=positive, help=meaning)
        add("--rank", type=count, metavar="N", help="the most components of 'lowrank'")
        add_sigma(group, "means noiseless")
        add_strength(group)

    def receiver(self, job: Job, view: View) -> Callable[["ss.Plan", Any], None]:
        parts = self.setting("parts")
        first = self.image_receiver(job, view, self._dtype(view, parts[:1]))
        if job.side is not None and len(parts) < 2:
            raise ValueError("--others needs a second name in --parts")
        others = job.side and Output(
            job.side, view.image, self.options, self._dtype(view, parts[1:])
        )

        def receive(plan: "ss.Plan", found: Any) -> None:
            if others:  # first, since --output may replace the input
                rest = view.restored(self.finished(view, sum(found[1:])))
                others.write(rest, provenance(plan), job.progress)
            first(plan, found[0])

        return receive

    def finished(self, view: View, result: Any) -> Any:
        """What the file marks as missing stays so."""
        return np.where(np.isnan(view.data), np.nan, result)

    def _dtype(self, view: View, parts: Sequence[str]) -> Any:
        """The type for the sum of `parts`: float32 if it swings about zero in an unsigned file."""
        backgrounds = {"smooth", "lowrank", "cartoon"} & set(self.setting("parts"))
        holding_the_mean = backgrounds or {"tones", "texture"}
        is_signed = holding_the_mean.isdisjoint(parts) and list(parts) != ["peaks"]
        needs_floats = is_signed and view.image.data.dtype.kind in "ub"
        return self.options.dtype or ("float32" if needs_floats else None)


def _parts(text: str) -> tuple[str, ...]:
    try:
        return tuple(checked_names(text.split(",")))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
