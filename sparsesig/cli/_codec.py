"""``sparsesig encode`` and ``sparsesig decode``."""

import argparse
import logging
from typing import Any

import sparsesig as ss

from ._options import add_batch_command, add_method, add_writing_options, count, positive, whole

_logger = logging.getLogger(__name__)


def add_command(commands: Any) -> None:
    summary, output = "take compressed measurements of images", "a .npz file, or a folder"
    parser = add_batch_command(commands, "encode", summary, output, is_task=False)
    add = parser.add_argument_group("encoding").add_argument
    add(
        "--ratio",
        type=positive,
        default=0.25,
        help="measurements for each sample (default: %(default)s)",
    )
    add(
        "--bits",
        type=count,
        default=8,
        help="for each measurement, up to 16 (default: %(default)s)",
    )
    add("--seed", type=whole, default=0, help="chooses the measurements (default: %(default)s)")
    add("--without-seed", action="store_true", help="leave the seed out; this is not encryption")
    parser.set_defaults(run=encode)

    summary, output = "recover images from their measurements", "an image file, or a folder"
    parser = add_batch_command(commands, "decode", summary, output, is_task=False, reads=False)
    add_writing_options(parser, "tif")
    group = parser.add_argument_group("decoding")
    group.add_argument("--seed", type=whole, help="needed if it was left out")
    add_method(group, "lowrank", "fast", "tv", "wavelet")
    parser.set_defaults(run=decode)


def encode(options: argparse.Namespace) -> int:
    from ._batch import Batch, Job
    from ._inputs import read_input, require_memory
    from ._measurements import measurable, save

    settings = {name: getattr(options, name) for name in ("ratio", "bits", "seed")}
    ss.sensing.encode([0.0], **settings)  # a wrong option is reported once, not for every file

    def work(job: Job) -> None:
        image = read_input(job.source, options)
        require_memory(image.data.shape, options)
        image = measurable(image)
        sent = ss.sensing.encode(image.data, channel_axis=image.channel_axis, **settings)
        save(job.target, sent.without_seed() if options.without_seed else sent, image)
        _logger.info(
            "%d measurements in %d bytes, with a rounding error of sigma %.3g",
            *(len(sent.codes), job.target.stat().st_size, sent.sigma),
        )

    return Batch(options, writes=(".npz",)).run(work, ".npz")


def decode(options: argparse.Namespace) -> int:
    from ..io._internal import raster_of, stored_dtype, summary_of
    from ._batch import Batch, Job, chosen_suffix
    from ._measurements import template

    batch = Batch(options, reads=(".npz",))

    def work(job: Job) -> None:
        sent = ss.sensing.Measurements.load(job.source)
        like = template(job.source, sent)
        _logger.info("read %d measurements of %s", len(sent.codes), summary_of(like))
        stored_dtype(job.target, raster_of(like), options.dtype)  # refuse before the work is done
        if sent.seed is None and options.seed is None:
            raise ValueError("it was encoded without its seed: pass --seed")
        image = ss.sensing.decode(
            sent, seed=options.seed, method=options.method, progress=job.progress
        )
        ss.io.write(job.target, image, like=like, dtype=options.dtype)

    return batch.run(work, chosen_suffix(options, batch.output) or ".tif")
