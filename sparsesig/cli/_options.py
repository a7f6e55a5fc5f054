"""The flags that commands share."""

import argparse
import inspect
import math
import re
from pathlib import Path
from typing import Any

_DTYPES = ("uint8", "uint16", "uint32", "int8", "int16", "int32", "float32", "float64")
_FORMATS = (
    *("tif", "ome.tif", "png", "jpg", "bmp", "webp", "npy", "zarr", "ome.zarr"),
    *("fits", "nii", "nii.gz", "mrc", "h5", "wav", "flac"),
)


class _MakesOptional(argparse.Action):
    """A flag whose presence makes the flags in its `const` optional."""

    def __call__(self, _: Any, namespace: Any, value: Any, flag: Any = None) -> None:
        setattr(namespace, self.dest, self.nargs == 0 or value)
        for other in self.const:
            other.required = False


def needed(parser: argparse.ArgumentParser, flag: Any) -> Any:
    """Require a flag or a group of alternatives, unless there is a --plan."""
    flag.required = True
    parser.get_default("in_plans").append(flag)
    return flag


def add_batch_flags(
    parser: Any, output: str, *, reads: bool = True, plans: bool = False, draws: bool = False
) -> None:
    """The flags of ``COMMAND INPUT... -o OUTPUT``. `draws` adds --figure and --scheduler."""
    parser.set_defaults(figure=None, scheduler=None, max_samples=None, dry_run=False, in_plans=[])
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="files, or folders of them")
    group = parser.add_argument_group("output")
    target = group.add_argument("-o", "--output", required=True, help=output)
    add = group.add_mutually_exclusive_group().add_argument
    add("--overwrite", action="store_true", help="replace files that exist")
    add("--skip-existing", action="store_true", help="pass over inputs whose result exists")
    if draws:
        group.add_argument(
            "--figure", metavar="PATH", help="draw before and after: a file, or a folder"
        )
    if plans:
        add = parser.add_argument_group("plans").add_argument
        meaning = "decide nothing anew, but follow this saved plan; other flags change it"
        held = parser.get_default("in_plans")
        add("--plan", action=_MakesOptional, const=held, type=Path, metavar="FILE", help=meaning)
        meaning = "make one plan for all inputs, follow it, and write it as .npz"
        add("--save-plan", type=_plan_file, metavar="FILE", help=meaning)
        meaning = "print the plan, and write no result"
        add("--dry-run", action=_MakesOptional, const=[target], nargs=0, help=meaning)
    if reads:
        add = parser.add_argument_group("reading").add_argument
        add("--axes", help="what a file's axes are, such as ZYX for a volume or TYX for a film")
        add("--series", type=whole, metavar="N", help="which image of a file with several, from 0")
        meaning = "refuse to hold more values than this in memory (default: 5e8)"
        add("--max-samples", type=count, metavar="N", help=meaning)
    add = (group := parser.add_argument_group("running")).add_argument
    add("--workers", type=count, metavar="N", help="threads to use (default: all CPUs)")
    if draws:
        add("--scheduler", metavar="ADDRESS", help="of your Dask cluster (default: run here)")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show bars (default: on a terminal)",
    )
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")


def add_image_flags(
    parser: Any, *, draws: bool = True, default_format: str = "each input's own"
) -> None:
    """The flags of a task that gives an image for each input."""
    add_batch_flags(parser, "a file, or a folder", plans=True, draws=draws)
    add_writing_flags(parser, default_format)


def add_table_flags(parser: Any) -> None:
    """The flags of a task that writes what it finds as CSV."""
    output = "one .csv file for all inputs, or a folder with one for each"
    add_batch_flags(parser, output, plans=True, draws=True)


def add_writing_flags(parser: Any, default_format: str) -> None:
    add = parser.add_argument_group("writing").add_argument
    add("--format", choices=_FORMATS, help=f"of the files in a folder (default: {default_format})")
    add("--dtype", choices=_DTYPES, help="the type to store, not rescaled (default: the image's)")


def add_choice(group: Any, task: Any, name: str, meaning: str = "as in Python", **more: Any) -> Any:
    """A flag for an argument of `task`, with the default and the choices that the task lists."""
    listed = re.search(rf"^\s*{name} : \{{(.*?)\}}", task.__doc__ or "", re.MULTILINE | re.DOTALL)
    default = inspect.signature(task).parameters[name].default
    if isinstance(default, str):
        meaning, more["default"] = f"{meaning} (default: {default})", default
    choices = listed and re.findall(r'"(.*?)"', listed[1])
    return group.add_argument(f"--{name.replace('_', '-')}", choices=choices, help=meaning, **more)


def add_switch(group: Any, flag: str, meaning: str, default: bool | None = None) -> None:
    meaning += " (default: as the plan decides)" * (default is None)
    group.add_argument(flag, action=argparse.BooleanOptionalAction, default=default, help=meaning)


def add_sigma(group: Any, zero: str) -> None:
    """`zero` says what a level of 0 does."""
    meaning = "the noise level in the file's units, or one for each channel as in 4,3,5"
    group.add_argument("--sigma", type=levels, help=f"{meaning}; 0 {zero} (default: estimated)")


def add_strength(group: Any) -> None:
    meaning = "a factor on the noise level (default: 1)"
    group.add_argument("--strength", type=nonnegative, default=1.0, help=meaning)


def _plan_file(text: str) -> Path:
    if not text.lower().endswith(".npz"):
        raise argparse.ArgumentTypeError(f"must name a .npz file, not {text}")
    return Path(text)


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


def levels(text: str) -> float | list[float]:
    """A number, or several with commas between them, none negative."""
    return [nonnegative(part) for part in text.split(",")] if "," in text else nonnegative(text)


def whole(text: str) -> int:
    if (value := int(text)) < 0:
        raise argparse.ArgumentTypeError(f"must not be negative, but it is {text}")
    return value


def lengths(text: str) -> list[float]:
    """Positive numbers with commas between them."""
    return [positive(part) for part in text.split(",")]
