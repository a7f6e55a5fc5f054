"""Parse the command line and run a subcommand.

A subcommand's module imports its task inside ``run``, so that ``--help`` answers at once.
"""

import argparse
from collections.abc import Sequence

from .. import __version__
from . import _codec, _deblur, _demo, _denoise, _detect, _inpaint, _spikes
from ._console import report_error

_COMMANDS = (_denoise, _deblur, _inpaint, _detect, _spikes, _codec, _demo)
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="sparsesig", description="Sparse image processing.")
    parser.add_argument("--version", action="version", version=f"sparsesig {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        command.add_command(commands)
    options = parser.parse_args(arguments)
    try:
        return options.run(options)
    except (OSError, ValueError, TypeError, ImportError) as error:
        report_error(error)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
