"""``sparsesig detect``."""

import argparse
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sparsesig as ss

from ._options import add_table_command, count, lengths, nonnegative, numbers, positive

if TYPE_CHECKING:
    from ._frames import Frames

_logger = logging.getLogger(__name__)


def add_command(commands: Any) -> None:
    parser = add_table_command(commands, "detect", "find and measure objects in images and volumes")
    group = parser.add_argument_group("objects (default: their size and shape are estimated)")
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--std", type=lengths, help="of round Gaussian spots in pixels: one, or several as in 1.5,3"
    )
    add("--axis-std", type=lengths, metavar="[Z,]Y,X", help="of an elongated spot, along each axis")
    add("--diameter", type=lengths, help="of nuclei or the like in pixels: one number, or [Z,]Y,X")
    add("--sizes", type=_size, nargs="+", metavar="LxW", help="of ellipses in pixels, as in 30x10")
    add("--template", type=Path, metavar="FILE", help="a picture of one object")
    add = group.add_argument
    add("--n-angles", type=count, metavar="N", help="for ellipses (12) or a template (1)")
    add("--rim", type=nonnegative, help="for ellipses, as in sparsesig.detection.ellipses")
    add("--scales", type=lengths, help="for a template, as in 0.8,1,1.25")
    add("--dark", action="store_true", help="look for objects darker than their background")
    add = parser.add_argument_group("search").add_argument
    add("--channel-weights", type=numbers, metavar="W,W,...", help="as in 1,-0.5,-0.5 for red")
    add("--within", type=Path, metavar="FILE", help="not zero where objects may have their centres")
    add("--lam", type=positive, help="the penalty (default: from the noise and clutter)")
    add("--penalty", choices=("l1", "logsum"), default="l1")
    add(
        "--outliers",
        action=argparse.BooleanOptionalAction,
        help="ignore hot pixels (default: unless --lam is given)",
    )
    add = parser.add_argument_group("measurements").add_argument
    add("--labels", metavar="PATH", help="write a label image: a file, or a folder")
    add("--pixel-size", type=lengths, metavar="UM", help="in micrometres (default: the file's)")
    parser.set_defaults(run=run)


def _size(text: str) -> tuple[float, float]:
    length, _, width = text.lower().partition("x")
    return positive(length), positive(width or length)


def run(options: argparse.Namespace) -> int:
    import numpy as np

    from ..detection._internal import detect_like
    from ._images import frames_of
    from ._inputs import read_mask
    from ._tables import Table, run_to_tables, spacing_of

    atoms_for, spatial = _atoms(options)
    mask = None if options.within is None else read_mask(options.within, options)

    def search(image: ss.io.ImageFile, progress: bool) -> Table:
        frames = frames_of(image, options, spatial)
        if mask is not None and mask.shape != frames.shape[-mask.ndim :]:
            raise ValueError(f"--within has shape {mask.shape}, but the image has {frames.shape}")
        view = {"channel_axis": 0, "channel_weights": options.channel_weights, "dark": options.dark}
        view["within"] = None if mask is None else np.broadcast_to(mask, frames.shape)
        view |= {"penalty": options.penalty, "outliers": options.outliers}
        axes = "".join(axis for axis in spatial if axis in image.axes)
        spacing = options.pixel_size or spacing_of(image, axes)
        if spacing and len(spacing) not in (1, len(axes)):
            raise ValueError(f"--pixel-size needs 1 or {len(axes)} numbers, not {len(spacing)}")
        spacing = spacing and np.broadcast_to(spacing, len(axes)).tolist()
        # One frame sets the atoms and the threshold, so that a film's frames compare.
        detect: Any = partial(
            ss.detect, atoms=atoms_for(len(axes), spacing), lam=options.lam, **view
        )
        shown = detect(frames[typical := frames.typical()], progress=progress)
        tables = [shown]
        if len(frames) > 1:
            detect = partial(detect, atoms=shown.atoms)
            like = partial(detect_like, typical=shown[:0], **view)
            tables = frames.each(like if options.lam is None else detect, progress)
        _logger.info("found %d objects with lam=%.4g", sum(map(len, tables)), shown.lam)
        labels = partial(_write_labels, tables, frames, axes, spacing, options)
        return Table(
            partial(_to_csv, tables, spacing), partial(_draw, shown), frames, typical, labels
        )

    protected = [path for path in (options.template, options.within) if path]
    return run_to_tables(options, search, "detections", protected, options.labels)


def _atoms(options: argparse.Namespace) -> tuple[Callable[[int, Any], Any], str]:
    """The atoms for a frame's number of axes and its spacing, and the axes that they span."""
    for name, allowed in ("n_angles", "sizes template"), ("rim", "sizes"), ("scales", "template"):
        kinds = allowed.split()
        if getattr(options, name) is not None and not any(getattr(options, k) for k in kinds):
            raise ValueError(f"--{name.replace('_', '-')} describes --{' or --'.join(kinds)}")
    if options.sizes:
        given = {name: getattr(options, name) for name in ("n_angles", "rim")}
        given = {name: value for name, value in given.items() if value is not None}
        atoms = ss.detection.ellipses(options.sizes, **given)
    elif options.template:
        atoms = _from_template(options)
    else:
        each = options.axis_std or options.diameter or ()
        if len(each) > 3:
            raise ValueError(f"--axis-std and --diameter take at most 3 numbers, not {len(each)}")
        return partial(_sized, options), "YX" if len(each) == 2 else "ZYX"
    return lambda ndim, spacing: atoms, "ZYX"[1 - atoms.images.ndim :]


def _sized(options: argparse.Namespace, ndim: int, spacing: Any) -> "ss.detection.Atoms | None":
    if options.std:
        return ss.detection.spots(options.std, ndim=ndim)
    if (sizes := options.axis_std or options.diameter) is None:
        return None
    if options.diameter and len(sizes) == 1:  # along X, of objects that are round in the specimen
        sizes = [sizes[0] * spacing[-1] / step for step in spacing] if spacing else sizes * ndim
    if len(sizes) != ndim:
        flag = "--axis-std" if options.axis_std else "--diameter"
        raise ValueError(f"{flag} has {len(sizes)} numbers, but the image has {ndim} axes of space")
    if options.axis_std:
        return ss.detection.spots([sizes], ndim=ndim)
    return ss.detection.bodies([max(size, 1) for size in sizes], ndim=ndim)


def _from_template(options: argparse.Namespace) -> "ss.detection.Atoms":
    import numpy as np

    from ._frames import Frames
    from ._inputs import read_companion

    frames = Frames(read_companion(options.template, options))
    if len(frames) > 1:
        raise ValueError(f"--template {options.template} must be one picture or volume")
    is_weighed = len(options.channel_weights or ()) == frames.n_channels
    n_angles = options.n_angles or 1
    return ss.detection.from_template(
        frames[0],
        angles=np.arange(n_angles) * 360 / n_angles,
        scales=options.scales or 1,
        channel_weights=options.channel_weights if is_weighed else None,
        channel_axis=0,
    )


def _to_csv(tables: list["ss.detection.Detections"], spacing: Any, path: Path) -> None:
    """A film's table begins with a column of frames, counted from 0 like rows and columns."""
    from .._core.tables import write_csv

    if len(tables) == 1:
        tables[0].to_csv(path, spacing=spacing)
        return
    arrays = [table.to_array(spacing=spacing) for table in tables]
    rows = ((index, *row) for index, array in enumerate(arrays) for row in array.tolist())
    write_csv(path, ["frame", *(arrays[0].dtype.names or ())], rows)


def _write_labels(
    tables: list["ss.detection.Detections"],
    frames: "Frames",
    axes: str,
    spacing: Any,
    options: argparse.Namespace,
    path: Path,
) -> None:
    """With the input's axes and spacing, less its channels. Each frame's labels count from 1."""
    import numpy as np

    from ..io._internal import Raster
    from ._inputs import require_memory

    sizes = dict(enumerate(frames.image.data.shape))
    letters = {i: letter for i, letter in enumerate(frames.image.axes) if letter not in "CS"}
    order = sorted(letters, key=lambda i: axes.find(letters[i]))  # as in `frames`
    require_memory(shape := tuple(sizes[i] for i in order), options)
    labels = np.empty((len(tables), *frames.shape), "u2" if max(map(len, tables)) < 2**16 else "u4")
    for index, table in enumerate(tables):
        labels[index] = table.labels(frames[index])
    pixels = labels.reshape(shape).transpose(np.argsort(order))
    steps = {**frames.image.spacing, **dict(zip(axes, spacing or (), strict=False))}
    like = ss.io.ImageFile(Raster(pixels, "".join(letters.values()), spacing=steps))
    ss.io.write(path, pixels, like=like)


def _draw(found: "ss.detection.Detections", ax: Any) -> None:
    ss.plotting.plot_detections(found, ax=ax)
