"""Parse the command line and run a subcommand.

A subcommand's module imports its task inside ``run``, so that ``--help`` answers at once.
"""

import argparse
import signal
from collections.abc import Sequence

from .. import __version__
from . import (
    _cameras,
    _codec,
    _compile,
    _ct,
    _deblur,
    _declip,
    _demo,
    _denoise,
    _detect,
    _inpaint,
    _spikes,
)
from ._console import printable, report_error
from ._process import Terminated, settle_in, unwinding_on_signals

_COMMANDS = (
    _denoise,
    _deblur,
    _inpaint,
    _declip,
    _cameras,
    _ct,
    _detect,
    _spikes,
    _codec,
    _demo,
    _compile,
)
_SIGNALLED = 128  # plus the signal's number, as shells have it


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sparsesig",
        description="Sparse signal and image processing.",
        epilog="sparsesig COMMAND --help lists a command's options.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"sparsesig {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        command.add_command(commands)
    return parser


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
    options, unknown = make_parser().parse_known_args(arguments)
    if unknown:  # the command's own usage shows its flags, and the main one does not
        options.parser.error(f"unrecognized arguments: {printable(' '.join(unknown))}")
    if arguments is None:
        settle_in()
    try:
        with unwinding_on_signals():
            return options.run(options)
    except (OSError, ValueError, TypeError, ImportError) as error:
        report_error(error)
        return 1
    except KeyboardInterrupt:
        return _SIGNALLED + signal.SIGINT
    except Terminated as ended:
        return _SIGNALLED + ended.args[0]
