"""``sparsesig compile``: fill the cache of kernels, so that no later call waits."""

import argparse
import logging
import time
import warnings
from typing import Any

from ._options import add_parser

TOPICS = ("images", "signals", "instruments", "detection", "dictionaries", "spikes", "solvers")


def add_command(commands: Any) -> None:
    summary = "compile ahead of time, for a container image or a cluster"
    parser = add_parser(commands, "compile", summary)
    parser.add_argument(
        "--only", nargs="+", choices=TOPICS, metavar="TOPIC", help=f"some of {', '.join(TOPICS)}"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from .._core.kernel_cache import cache_folder
    from . import _rehearsals
    from ._console import say

    if (folder := cache_folder()) is None:
        raise OSError("no folder is writable for the compiled kernels: set NUMBA_CACHE_DIR to one")
    notices = logging.getLogger("sparsesig.compilation")
    was_disabled, notices.disabled = notices.disabled, True
    try:
        for topic in options.only or TOPICS:
            start = time.perf_counter()
            with warnings.catch_warnings(action="ignore"):  # the results are thrown away
                for dtype in _rehearsals.PRECISIONS:
                    getattr(_rehearsals, topic)(dtype)
            say(f"{topic}: {time.perf_counter() - start:.0f} s")
    finally:
        notices.disabled = was_disabled
    say(f"The kernels are in {folder}")
    return 0
