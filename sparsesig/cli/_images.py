"""Run a task that turns an image into an image, over a batch of files."""

import argparse
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

from .. import io
from .._blocks import in_memory, is_lazy
from .._core.arrays import Array
from ..io._internal import ZARR, format_of_name, raster_of, stored_dtype
from ._batch import Batch, Job, Side, chosen_suffix
from ._console import printable
from ._frames import Frames, Task
from ._inputs import read_input, require_memory

_logger = logging.getLogger(__name__)

# Called once for each file, to estimate what its frames share. None leaves the pixels as they are.
Prepare: TypeAlias = Callable[[Frames], Task | None]


def run_on_images(
    options: argparse.Namespace,
    prepare: Prepare,
    title: str,
    protected: Sequence[Path] = (),
    spatial: str = "ZYX",
    side: Side | None = None,
    finish: Callable[[Job], Array] | None = None,
) -> int:
    """Serve a command made by `add_image_command`. `title` names the result in figures.

    `finish` writes the file of `side`, and returns a PSF for the figure.
    """
    batch = Batch(options, protected=protected, side=side)

    def work(job: Job) -> None:
        image = read_input(job.source, options)
        stored_dtype(job.target, raster_of(image), options.dtype)  # refuse before the work is done
        if not (is_streamed := format_of_name(job.target) is ZARR):
            require_memory(image.data.shape, options)
        frames, result = frames_of(image, options, spatial), image.data
        pair = [frames.shown(image.data)] if job.figure else []
        if (task := prepare(frames)) is not None:
            result = frames.restored(task, job.progress)
        if not is_streamed:
            result = in_memory(result, job.progress)
        io.write(job.target, result, like=image, dtype=options.dtype, progress=job.progress)
        psf = finish(job) if finish else None
        if job.figure is not None:
            from ._figures import draw_comparison

            pair.append(frames.shown(io.read(job.target).data if is_lazy(result) else result))
            draw_comparison(job.figure, image, pair, (printable(job.source.name), title), psf)

    return batch.run(work, chosen_suffix(options, batch.output))


def frames_of(image: io.ImageFile, options: argparse.Namespace, spatial: str) -> Frames:
    mix = getattr(options, "mix_frames", False)
    if mix is None and "T" in image.axes and image.data.shape[image.axes.index("T")] > 1:
        _logger.info("each frame is treated alone: --mix-frames lets frames help each other")
    if not is_lazy(image.data) and options.scheduler is None:
        return Frames(image, spatial, bool(mix))
    from ._lazy_frames import LazyFrames

    return LazyFrames(image, spatial, bool(mix))
