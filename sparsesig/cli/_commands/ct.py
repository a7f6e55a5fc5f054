"""``sparsesig ct``."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import sparsesig as ss

from ...io._internal import computed_from
from .._options import (
    add_choice,
    add_image_flags,
    add_strength,
    add_switch,
    count,
    needed,
    nonnegative,
    number,
    positive,
)
from .._tasks.images import ImageCommand
from .._tasks.inputs import read_companion
from .._tasks.view import View
from .angles import read_angles


class Ct(ImageCommand):
    task, suffix = staticmethod(ss.sensing.reconstruct_ct), ".tif"
    takes_films, plans_from_parts = True, False
    kept_flags = ("axes", "sinograms")

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser) -> None:
        add_image_flags(parser, draws=False, default_format="tif")
        group = parser.add_argument_group("the scan")
        add = needed(parser, group.add_mutually_exclusive_group()).add_argument
        add("--arc", type=number, metavar="DEGREES", help="even views from 0 to a step before this")
        add("--angles", type=Path, metavar="FILE", help="a text or CSV file of the views' degrees")
        add = group.add_argument
        add("--sinograms", action="store_true", help="a stack's planes are slices, not views")
        add("--flats", type=Path, metavar="FILE", help="frames of the open beam, for counts")
        add("--darks", type=Path, metavar="FILE", help="frames without the beam")
        add("--rotation-axis", type=number, metavar="DETECTOR", help="from 0 (default: found)")
        add("--air", type=number, metavar="LEVEL", help="what the open beam reads (default: found)")
        add("--shifts", type=number, metavar="0", help="0 leaves the views unaligned")
        add("--source-distance", type=positive, metavar="PIXELS", help="of a fan, from the axis")
        add = (group := parser.add_argument_group("reconstruction")).add_argument
        add("--size", type=count, metavar="N", help="the side of a slice (default: the detectors)")
        add("--rings", action="store_true", help="remove the rings that uneven detectors leave")
        add("--sigma", type=nonnegative, help="the line integrals' noise (default: estimated)")
        add_choice(group, cls.task, "method")
        add_strength(group)
        add_switch(group, "--outliers", "leave out rays that the other views contradict")

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options)
        if options.darks and not options.flats:
            raise ValueError("--darks needs --flats")
        self._angles = options.angles and read_angles(options.angles)
        frames = filter(None, (options.flats, options.darks))
        self._calibration = [np.asarray(read_companion(path, options).data) for path in frames]

    def prepare(self, view: View) -> None:
        if view.image.data.ndim not in (2, 3) or "S" in view.image.axes:
            axes = view.image.axes
            raise ValueError(f"a scan is one grey plane or a stack of them, not axes {axes}")
        if self._angles is not None and len(self._angles) != len(scan := self._views(view)):
            hint = ": is --sinograms set rightly?" * (scan.ndim == 3)
            raise ValueError(
                f"it has {len(scan)} views, but --angles lists {len(self._angles)}{hint}"
            )

    def _views(self, view: View) -> Any:
        scan = view.values
        return scan.swapaxes(0, 1) if scan.ndim == 3 and self.options.sinograms else scan

    def data(self, view: View) -> Any:
        scan = self._views(view)
        if self._calibration:
            return ss.sensing.sinogram_from_counts(scan, *self._calibration)
        return scan.swapaxes(0, 1) if scan.ndim == 3 else scan

    def arguments(self, view: View) -> dict[str, Any]:
        arc, n_views = self.options.arc, len(self._views(view))
        return {"angles": self._angles if arc is None else np.arange(n_views) * arc / n_views}

    def template(self, view: View) -> "ss.io.ImageFile":
        _, *slices, detectors = self._views(view).shape
        shape = (*slices, *(self.setting("size") or detectors,) * 2)
        return computed_from(view.image, shape, "ZYX"[-len(shape) :])
