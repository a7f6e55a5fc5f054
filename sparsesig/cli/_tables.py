"""Run a task that turns an image into a table, over a batch of files."""

import argparse
import logging
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from .._core.files import replacing
from ..io import ImageFile
from ._batch import Batch, Job, Side
from ._console import printable, reporting
from ._frames import Frames
from ._inputs import read_input

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_logger = logging.getLogger(__name__)

_COARSEST_CALIBRATION = 5.0  # in micrometres; a larger spacing is a print resolution like 300 dpi
_LABEL_SUFFIXES = (".tif", ".tiff", ".png", ".npy", ".zarr")  # those that lose nothing


class Table(NamedTuple):
    """What a task found in one file."""

    to_csv: Callable[[Path], None]  # writes a header line and then a line for each row, atomically
    draw: Callable[["Axes"], object]
    frames: Frames  # whose mean is drawn beside it
    overlaid: int | None = None  # or else this frame is, and under it too
    write_labels: Callable[[Path], None] | None = None


# Takes the image, and whether to show progress.
Search: TypeAlias = Callable[[ImageFile, bool], Table]


def run_to_tables(
    options: argparse.Namespace,
    search: Search,
    title: str,
    protected: Sequence[Path] = (),
    labels: str | None = None,
) -> int:
    """Serve a command made by `add_table_command`. `title` names the result in figures."""
    side = Side("--labels", labels, _LABEL_SUFFIXES, ".labels.tif")
    batch = Batch(options, writes=(".csv",), gathers=True, protected=protected, side=side)
    gathered = _Gathered([], [])

    def work(job: Job) -> None:
        table = search(read_input(job.source, options), job.progress)
        if batch.is_gathered:
            gathered.add(table, job.source)
        else:
            table.to_csv(job.target)
        if job.side and table.write_labels:
            table.write_labels(job.side)
        if job.figure is not None:
            from ._figures import draw_findings

            titles = printable(job.source.name), title
            draw_findings(job.figure, table.frames, table.overlaid, table.draw, titles)

    status = batch.run(work, ".csv")
    if gathered.names:
        with replacing(batch.output.path) as temporary:
            temporary.write_text(gathered.text(), encoding="utf-8", newline="")
        with reporting(None, options.quiet):
            _logger.info("wrote %s", batch.output.path)
    return status


def spacing_of(image: ImageFile, axes: str) -> list[float] | None:
    """In micrometres along these axes, if a microscope calibrated the file."""
    if not set(axes) <= set(image.spacing) or image.spacing[axes[-1]] > _COARSEST_CALIBRATION:
        return None
    sizes = [image.spacing[axis] for axis in axes]
    _logger.info("pixels are %s nm", " x ".join(f"{1000 * size:.4g}" for size in sizes))
    return sizes


def _text_cell(text: str) -> str:
    """Quoted, and marked with an apostrophe if a spreadsheet would run it as a formula."""
    text = printable(text)
    mark = "'" * text.lstrip().startswith(("=", "+", "-", "@"))
    return '"' + mark + text.replace('"', '""') + '"'


class _Gathered(NamedTuple):
    """The tables of several files, behind a column of their names."""

    names: list[str]
    rows: list[tuple[str, int]]  # with the number of cells in each

    def add(self, table: Table, source: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder, "table.csv"))
            header, *rows = path.read_text(encoding="utf-8").splitlines()
        names, name = ['"file"', *header.split(",")], _text_cell(str(source))
        # Only files that state their spacing have the last columns; others leave them empty.
        if any(a != b for a, b in zip(names, self.names, strict=False)):
            raise ValueError(
                "its columns or units differ from the first table's: write to a folder"
            )
        self.names.extend(names[len(self.names) :])
        self.rows.extend((f"{name},{row}", len(names)) for row in rows)

    def text(self) -> str:
        lines = (row + "," * (len(self.names) - count) for row, count in self.rows)
        return "\n".join([",".join(self.names), *lines, ""])
