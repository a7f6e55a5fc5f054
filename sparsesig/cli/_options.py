"""The options that subcommands share."""

import argparse
import math
from typing import Any

_DTYPES = ("uint8", "uint16", "uint32", "int8", "int16", "int32", "float32", "float64")
_FORMATS = (
    *("tif", "ome.tif", "png", "jpg", "bmp", "webp", "npy", "zarr", "ome.zarr"),
    *("fits", "nii", "nii.gz", "mrc", "h5", "wav"),
)


def add_parser(commands: Any, name: str, summary: str) -> Any:
    """Flags cannot be abbreviated, or each new one could break a script."""
    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
    )
    parser.set_defaults(parser=parser)
    return parser


def add_batch_command(
    commands: Any, name: str, summary: str, output: str, *, is_task: bool = True, reads: bool = True
) -> Any:
    """A subcommand of the form ``name INPUT... -o OUTPUT``.

    One that `is_task` draws figures and runs on clusters. One that `reads` takes images.
    """
    parser = add_parser(commands, name, summary)
    parser.set_defaults(figure=None, scheduler=None)
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files, or folders of them")
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", required=True, help=output)
    add("--overwrite", action="store_true", help="replace files that exist")
    if is_task:
        add("--figure", metavar="PATH", help="draw a before-and-after figure: a file, or a folder")
    if reads:
        add = parser.add_argument_group("reading").add_argument
        add("--axes", help="what a file's axes are, such as ZYX for a volume or TYX for a film")
        add("--series", type=whole, metavar="N", help="which image of a file with several, from 0")
        add(
            "--max-samples",
            type=count,
            metavar="N",
            help="refuse to hold more values than this in memory (default: 5e8)",
        )
    add = parser.add_argument_group("running").add_argument
    add("--workers", type=count, metavar="N", help="threads to use (default: all CPUs)")
    if is_task:
        add("--scheduler", metavar="ADDRESS", help="of your Dask cluster (default: run here)")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show progress bars (default: on a terminal)",
    )
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")
    return parser


def add_image_command(commands: Any, name: str, summary: str) -> Any:
    """A subcommand that writes an image for each input."""
    parser = add_batch_command(commands, name, summary, "an image file, or a folder")
    add_writing_options(parser, "each input's own")
    return parser


def add_writing_options(parser: Any, default_format: str) -> None:
    add = parser.add_argument_group("writing").add_argument
    add("--format", choices=_FORMATS, help=f"of the files in a folder (default: {default_format})")
    add("--dtype", choices=_DTYPES, help="the type to store, not rescaled (default: the image's)")


def add_sigma(group: Any, zero: str) -> None:
    """`zero` says what a level of 0 does."""
    group.add_argument(
        "--sigma",
        type=levels,
        help="the noise level in the file's units, or one for each channel as in 4,3,5; "
        f"0 {zero} (default: estimated for each file)",
    )


def add_method(group: Any, *methods: str) -> None:
    group.add_argument(
        "--method", choices=("auto", *methods), default="auto", help="as in Python (default: auto)"
    )


def add_mix_frames(group: Any) -> None:
    group.add_argument(
        "--mix-frames",
        action=argparse.BooleanOptionalAction,
        help="let the frames of a film help each other (default: each is treated alone)",
    )


def add_table_command(commands: Any, name: str, summary: str) -> Any:
    """A subcommand that writes what it finds as CSV."""
    output = "one .csv file for all inputs, or a folder with one for each"
    return add_batch_command(commands, name, summary, output)


def count(text: str) -> int:
    """A positive whole number, which may be written as 2e9."""
    number = float(text)
    if not (number >= 1 and number.is_integer()):
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text}")
    return int(number)


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise argparse.ArgumentTypeError(f"must be finite, not {text}")
    return value


def numbers(text: str) -> list[float]:
    return [number(part) for part in text.split(",")]


def positive(text: str) -> float:
    if (value := number(text)) <= 0:
        raise argparse.ArgumentTypeError(f"must be positive, not {text}")
    return value


def nonnegative(text: str) -> float:
    if (value := number(text)) < 0:
        raise argparse.ArgumentTypeError(f"must not be negative, but it is {text}")
    return value


def levels(text: str) -> list[float]:
    """Numbers with commas between them, none negative."""
    return [nonnegative(part) for part in text.split(",")]


def levels_or_auto(text: str) -> list[float] | None:
    return None if text == "auto" else levels(text)


def whole(text: str) -> int:
    if (value := int(text)) < 0:
        raise argparse.ArgumentTypeError(f"must not be negative, but it is {text}")
    return value


def lengths(text: str) -> list[float]:
    """Positive numbers with commas between them."""
    return [positive(part) for part in text.split(",")]
