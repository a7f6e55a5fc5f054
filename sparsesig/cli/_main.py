"""Parse the command line and run a command.

A command is a class with ``add_flags(parser)``, a constructor that takes the parsed options, and
``run()``, which returns the exit status. Only the one that is named is imported, so that
``sparsesig --help`` answers at once.
"""

import argparse
import importlib
import signal
import sys
from collections.abc import Collection, Sequence

from .. import __version__
from ._running.console import printable, report_error
from ._running.process import Terminated, prepare_process, unwinding_on_signals

# For each command: the file in `_commands` that holds the class of its name, and its summary.
_COMMANDS = {
    "denoise": ("denoise", "remove the noise from images, volumes, films and sound"),
    "deblur": ("deblur", "undo the blur of images and volumes"),
    "inpaint": ("inpaint", "fill in missing pixels of images and volumes"),
    "repair": ("repair", "find and replace hot pixels, tracks and dead lines, and nothing else"),
    "declip": ("declip", "restore the clipped peaks of sound and other signals"),
    "upscale": ("cameras", "enlarge images by a whole factor"),
    "demosaic": ("cameras", "make colour images from Bayer mosaics"),
    "ct": ("ct", "reconstruct slices from a sinogram, or from a frame for each view"),
    "detect": ("detect", "find and measure objects in images and volumes"),
    "spikes": ("spikes", "locate point sources to a fraction of a pixel"),
    "separate": ("separate", "split data into parts, such as a background and what stands on it"),
    "encode": ("codec", "take compressed measurements of images"),
    "decode": ("codec", "recover images from their measurements"),
    "demo": ("demo", "denoise and deblur a photograph, and draw the result"),
    "compile": ("compile", "compile ahead of time, for a container image or a cluster"),
}
_SIGNALLED = 128  # plus the signal's number, as shells have it


def make_parser(names: Collection[str] = _COMMANDS) -> argparse.ArgumentParser:
    """A parser with the flags of these commands. New flags would break abbreviations of them."""
    parser = argparse.ArgumentParser(
        prog="sparsesig",
        description="Sparse signal and image processing.",
        epilog="sparsesig COMMAND --help lists a command's options.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"sparsesig {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (file, summary) in _COMMANDS.items():
        sentence = f"{summary[0].upper()}{summary[1:]}."
        own = commands.add_parser(name, help=summary, description=sentence, allow_abbrev=False)
        if name in names:
            command = getattr(
                importlib.import_module(f"._commands.{file}", __package__), name.title()
            )
            own.set_defaults(parser=own, command=command)
            command.add_flags(own)
    return parser


def _parsed(words: list[str]) -> argparse.Namespace:
    """`typed` holds the flags that were typed, since only those override a function or a plan."""
    options, unknown = make_parser(words[:1]).parse_known_args(words)
    if unknown:  # the command's own usage shows its flags, and the main one does not
        options.parser.error(f"unrecognized arguments: {printable(' '.join(unknown))}")
    blank = argparse.Namespace(**dict.fromkeys(vars(options), ...))
    again = vars(options.parser.parse_args(words[1:], blank))
    options.typed = {name: value for name, value in again.items() if value is not ...}
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the ``sparsesig`` command in this process.

    Parameters
    ----------
    arguments : sequence of str, optional
        The words after ``sparsesig``. By default, those that the process was started with.

    Returns
    -------
    int
        The exit status: 0 on success, 1 if anything failed, 130 after Ctrl-C and 143 after SIGTERM.

    Raises
    ------
    SystemExit
        With status 2 if the words cannot be parsed, and 0 after ``--help`` or ``--version``.

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> from sparsesig.cli import main
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/a.npy", np.eye(8))
    ...     main(["denoise", f"{folder}/a.npy", "-o", f"{folder}/b.tif", "--sigma", "0", "-q"])
    0
    """
    if arguments is None:
        prepare_process()
    try:
        options = _parsed(list(sys.argv[1:] if arguments is None else arguments))
        from .._core.threads import using_workers
        from ._running.cluster import connected

        with unwinding_on_signals(), using_workers(options.typed.get("workers")):
            command = options.command(options)
            with connected(options.typed.get("scheduler")):
                return command.run()
    except (OSError, ValueError, TypeError, ImportError) as error:
        report_error(error)
        return 1
    except KeyboardInterrupt:
        return _SIGNALLED + signal.SIGINT
    except Terminated as ended:
        return _SIGNALLED + ended.args[0]
