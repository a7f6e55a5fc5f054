"""Run a task that turns an image into an image, over a batch of files."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol, TypeAlias

import numpy as np

from .. import io
from .._core.arrays import Array
from .._core.progress import progress_bar
from ..io._fitting import cmyk_to_rgb
from ..io._quantise import full_scale
from ..io._write import stored_dtype
from ._batch import Batch, Job, drawing, read_input
from ._console import printable
from ._frames import Frames
from ._paths import identity


class Task(Protocol):
    """A public function such as `denoise`, with its other arguments bound."""

    def __call__(self, data: Array, /, *, channel_axis: int, progress: bool) -> Array: ...


# Called once for each file, to estimate what its frames share. None leaves the pixels as they are.
Prepare: TypeAlias = Callable[[Frames], Task | None]


def run_on_images(
    options: argparse.Namespace, prepare: Prepare, title: str, protected: Sequence[Path] = ()
) -> int:
    """Serve a command made by `add_image_command`. `title` names the result in figures."""
    batch = Batch(options, protected=protected)
    suffix = options.format and f".{options.format}"
    if suffix and not batch.output.is_folder and not options.output.lower().endswith(suffix):
        raise ValueError(f"--format {options.format} contradicts --output {options.output}")

    def work(job: Job) -> None:
        image = read_input(job.source, options)
        stored_dtype(job.target, image._raster, options.dtype)  # refuse before the work is done
        if image.n_series > 1 and identity(job.target) == identity(job.source):
            raise ValueError(f"replacing it would lose all but one of its {image.n_series} images")
        frames, result = Frames(image), image.data
        if (task := prepare(frames)) is not None:
            result = frames.assembled(_results(frames, task, job.progress))
        io.write(job.target, result, like=image, dtype=options.dtype)
        if job.figure is not None:
            _draw(job.figure, frames, result, (printable(job.source.name), title))

    return batch.run(work, suffix)


def _results(frames: Frames, task: Task, progress: bool) -> Iterator[Array]:
    is_film = len(frames) > 1
    with progress_bar(progress and is_film, "frames", len(frames), "frame") as bar:
        for index in range(len(frames)):
            frame = frames[index]
            if not np.isnan(frame).all():
                frame = task(frame, channel_axis=0, progress=progress and not is_film)
            yield frame
            bar.update()


def _draw(path: Path, frames: Frames, result: Array, titles: tuple[str, str]) -> None:
    from ..plotting._comparison import figure_size, plot_comparison

    middle, image = len(frames) // 2, frames.image
    pair = [frames[middle], frames.frame_of(result, middle)]
    if image.colour == "cmyk" and frames.n_channels == 4:
        white = full_scale(image.data.dtype)
        pair = [np.moveaxis(cmyk_to_rgb(np.moveaxis(inks, 0, -1), white), -1, 0) for inks in pair]
    with drawing(path, figure_size(frames.shape[-2:], 3)) as figure:
        plot_comparison(pair[0], pair[1], channel_axis=0, titles=titles, figure=figure)
