"""Run a task that turns an image into a table, over a batch of files."""

import argparse
import logging
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from .._core.arrays import Array, Shape
from .._core.files import replacing
from ..io import ImageFile
from ._batch import Batch, Job, drawing, read_input
from ._console import printable, reporting
from ._frames import Frames

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_logger = logging.getLogger(__name__)


class Table(NamedTuple):
    """What a task found in one file."""

    to_csv: Callable[[Path], None]  # writes a header line and then a line for each row, atomically
    draw: Callable[["Axes"], object]
    frames: Frames  # whose mean is drawn beside it
    overlaid: int | None = None  # or else this frame is, and under it too


# Takes the image, and whether to show progress.
Search: TypeAlias = Callable[[ImageFile, bool], Table]


def run_to_tables(
    options: argparse.Namespace, search: Search, title: str, protected: Sequence[Path] = ()
) -> int:
    """Serve a command made by `add_table_command`. `title` names the result in figures."""
    batch = Batch(options, writes=(".csv",), gathers=True, protected=protected)
    gathered: list[str] = []

    def work(job: Job) -> None:
        table = search(read_input(job.source, options), job.progress)
        if batch.is_gathered:
            _gather(gathered, table, job.source)
        else:
            table.to_csv(job.target)
        if job.figure is not None:
            _draw(job.figure, table, (printable(job.source.name), title))

    status = batch.run(work, ".csv")
    if gathered:
        with replacing(batch.output.path) as temporary:
            temporary.write_text("\n".join([*gathered, ""]), encoding="utf-8", newline="")
        with reporting(None, options.quiet):
            _logger.info("wrote %s", batch.output.path)
    return status


def text_cell(text: str) -> str:
    """Quoted, and marked with an apostrophe if a spreadsheet would run it as a formula."""
    text = printable(text)
    mark = "'" * text.lstrip().startswith(("=", "+", "-", "@"))
    return '"' + mark + text.replace('"', '""') + '"'


def _gather(lines: list[str], table: Table, source: Path) -> None:
    """Add the table's rows to `lines`, behind a column of file names."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "table.csv"))
        header, *rows = path.read_text(encoding="utf-8").splitlines()
    header, name = f'"file",{header}', text_cell(str(source))
    if not lines:
        lines.append(header)
    elif header != lines[0]:
        raise ValueError("its columns or units differ from the first table's: write to a folder")
    lines += (f"{name},{row}" for row in rows)


def _draw(path: Path, table: Table, titles: tuple[str, str]) -> None:
    from ..plotting._comparison import figure_size

    shape = table.frames.shape
    with drawing(path, figure_size(shape[-2:], 2)) as figure:
        axes = figure.subplots(2) if len(shape) == 1 else figure.subplots(1, 2)
        overview = table.frames.overview(table.overlaid)
        for ax in axes[: 1 if table.overlaid is None else 2]:
            _draw_overview(*overview, shape, ax)
        table.draw(axes[1])
        for ax, title in zip(axes, titles, strict=True):
            ax.set_title(title, parse_math=False)


def _draw_overview(mean: Array, step: int, shape: Shape, ax: "Axes") -> None:
    if mean.ndim == 1:
        ax.plot(step * np.arange(len(mean)), mean, lw=0.8)
    else:
        edges = (-0.5, shape[-1] - 0.5, shape[-2] - 0.5, -0.5)
        ax.imshow(mean.reshape(-1, *mean.shape[-2:]).max(axis=0), "gray", extent=edges)
