"""Parse the command line and run a subcommand."""

import argparse
import sys
from collections.abc import Sequence

from .. import __version__
from . import _demo


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="sparsesig", description="Sparse image processing.")
    parser.add_argument("--version", action="version", version=f"sparsesig {__version__}")
    _demo.add_command(parser.add_subparsers(required=True, metavar="COMMAND"))
    options = parser.parse_args(arguments)
    try:
        return options.run(options)
    except (OSError, ValueError) as error:
        print(f"sparsesig: {error}", file=sys.stderr)
        return 1
