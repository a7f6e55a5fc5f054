"""``sparsesig detect``."""

import argparse
import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sparsesig as ss

from ..._blocks import in_memory
from ..._core.tables import write_csv
from ...io._internal import Raster
from ...plans._internal import provenance
from .._options import (
    add_choice,
    add_sigma,
    add_switch,
    add_table_flags,
    count,
    lengths,
    nonnegative,
    numbers,
    positive,
)
from .._running.batch import Side
from .._tasks.images import Output
from .._tasks.inputs import read_companion, read_mask, require_memory, spacing_of
from .._tasks.tables import Table, TableCommand
from .._tasks.view import View

_logger = logging.getLogger(__name__)


class Detect(TableCommand):
    task, title = staticmethod(ss.detect), "detections"
    side = Side("--labels", (".tif", ".tiff", ".png", ".npy", ".zarr"), ".labels.tif")
    kept_flags = ("axes", "pixel_size")

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser) -> None:
        add_table_flags(parser)
        group = parser.add_argument_group("objects, in pixels (default: their size is estimated)")
        add = group.add_mutually_exclusive_group().add_argument
        add("--std", type=lengths, help="of round Gaussian spots: one, or several as in 1.5,3")
        add("--axis-std", type=lengths, metavar="[Z,]Y,X", help="of an elongated spot")
        add("--diameter", type=lengths, help="of nuclei or the like: one number, or [Z,]Y,X")
        add("--sizes", type=_size, nargs="+", metavar="LxW", help="of ellipses, as in 30x10")
        add("--template", type=Path, metavar="FILE", help="a picture of one object")
        add = group.add_argument
        add("--n-angles", type=count, metavar="N", help="for ellipses (12) or a template (1)")
        add("--rim", type=nonnegative, help="for ellipses, as in sparsesig.detection.ellipses")
        add("--scales", type=lengths, help="for a template, as in 0.8,1,1.25")
        add("--dark", action="store_true", help="look for objects darker than their background")
        add = (group := parser.add_argument_group("search")).add_argument
        add("--channel-weights", type=numbers, metavar="W,W,...", help="as in 1,-0.5,-0.5 for red")
        add("--within", type=Path, metavar="FILE", help="not zero where centres may lie")
        add_sigma(group, "means noiseless")
        add("--lam", type=positive, help="the penalty (default: from the noise and clutter)")
        add_choice(group, cls.task, "penalty")
        add_switch(group, "--outliers", "ignore defects, such as hot pixels")
        add = parser.add_argument_group("measurements").add_argument
        add("--labels", metavar="PATH", help="write a label image: a file, or a folder")
        add("--pixel-size", type=lengths, metavar="UM", help="in micrometres (default: the file's)")

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options)
        for name, kinds in ("n_angles", "sizes template"), ("rim", "sizes"), ("scales", "template"):
            if name in options.typed and options.typed.keys().isdisjoint(kinds.split()):
                raise ValueError(
                    f"--{name.replace('_', '-')} describes --{' or --'.join(kinds.split())}"
                )
        self._atoms = _from_template(options) if options.template else None
        if options.sizes:
            given = {name: options.typed[name] for name in {"n_angles", "rim"} & {*options.typed}}
            self._atoms = ss.detection.ellipses(options.sizes, **given)
        if self._atoms is not None:
            self.spatial = "ZYX"[1 - self._atoms.images.ndim :]
        elif len(options.axis_std or options.diameter or ()) == 2:
            self.spatial = "YX"
        self._mask = options.within and read_mask(options.within, options)

    def arguments(self, view: View) -> dict[str, Any]:
        options, ndim = self.options, len(view.shape)
        if options.std:
            return {"atoms": ss.detection.spots(options.std, ndim=ndim)}
        if (sizes := options.axis_std or options.diameter) is None:
            return {"atoms": self._atoms}
        if options.diameter and len(sizes) == 1:  # along X, of objects that are round in life
            spacing = np.broadcast_to(self.pixel_size(view) or 1, ndim)
            sizes = (sizes[0] * spacing[-1] / spacing).tolist()
        if len(sizes) != ndim:
            flag = "--axis-std" if options.axis_std else "--diameter"
            raise ValueError(
                f"{flag} has {len(sizes)} numbers, but the image has {ndim} axes of space"
            )
        if options.axis_std:
            return {"atoms": ss.detection.spots([sizes], ndim=ndim)}
        return {"atoms": ss.detection.bodies([max(size, 1) for size in sizes], ndim=ndim)}

    def of_one_array(self, view: View) -> dict[str, Any]:
        if (mask := self._mask) is None:
            return {}
        if mask.shape != view.shape[-mask.ndim :]:
            raise ValueError(f"--within has shape {mask.shape}, but the image has {view.shape}")
        return {"within": np.broadcast_to(mask, view.shape)}

    def pixel_size(self, view: View) -> list[float] | None:
        return self.options.pixel_size or spacing_of(view.image, view.spatial)

    def table(self, view: View, plan: "ss.Plan", found: Any, size: list[float] | None) -> Table:
        tables = [found] if view.time_axis is None else found
        _logger.info("found %d objects", sum(counts := [len(table) for table in tables]))
        fullest = int(np.argmax(counts))
        return Table(
            partial(_to_csv, tables, size),
            lambda ax: ss.plotting.plot_detections(tables[fullest], ax=ax),
            fullest,
            partial(self._write_labels, tables, view, size, provenance(plan)),
        )

    def _write_labels(
        self, tables: list[Any], view: View, size: Any, history: str, path: Path
    ) -> None:
        """With the input's axes and spacing, less its channels. Each frame counts from 1."""
        image, dtype = view.image, "u2" if max(map(len, tables)) < 2**16 else "u4"
        kept = [(a, n) for a, n in zip(image.axes, image.data.shape, strict=True) if a not in "CS"]
        require_memory(shape := tuple(n for _, n in kept), self.options)
        spacing = {**image.spacing, **dict(zip(view.spatial, size or (), strict=False))}
        blank = np.broadcast_to(np.zeros((), dtype), shape)
        like = ss.io.ImageFile(Raster(blank, "".join(a for a, _ in kept), spacing=spacing))
        frames = [
            table.labels(view.frame(view.data, i)).astype(dtype) for i, table in enumerate(tables)
        ]
        grid = View(like, view.spatial)
        labels = grid.laid_out(np.stack(frames, grid.time_axis or 0))
        Output(path, like, self.options).write(labels, history)


def _size(text: str) -> tuple[float, float]:
    length, _, width = text.lower().partition("x")
    return positive(length), positive(width or length)


def _from_template(options: argparse.Namespace) -> "ss.detection.Atoms":
    view, n_angles = View(read_companion(options.template, options)), options.n_angles or 1
    if view.n_frames > 1:
        raise ValueError(f"--template {options.template} must be one picture or volume")
    is_weighed = len(options.channel_weights or ()) == view.n_channels
    return ss.detection.from_template(
        in_memory(view.stack(view.data)),
        angles=np.arange(n_angles) * 360 / n_angles,
        scales=options.scales or 1,
        channel_weights=options.channel_weights if is_weighed else None,
        channel_axis=0,
    )


def _to_csv(tables: list["ss.detection.Detections"], spacing: Any, path: Path) -> None:
    """A film's table begins with a column of frames, counted from 0 like rows and columns."""

    if len(tables) == 1:
        tables[0].to_csv(path, spacing=spacing)
        return
    arrays = [table.to_array(spacing=spacing) for table in tables]
    rows = ((index, *row) for index, array in enumerate(arrays) for row in array.tolist())
    write_csv(path, ["frame", *(arrays[0].dtype.names or ())], rows)
