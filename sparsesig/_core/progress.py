"""The package's progress bar."""

import shutil
import sys
from typing import Any

from tqdm import std


class Bar(std.tqdm):  # type: ignore[misc]
    """tqdm without its watching thread, and without the lock that fixes the start method."""

    monitor_interval = 0
    _lock = std.TqdmDefaultWriteLock.th_lock


def progress_bar(shown: bool, label: str, total: int | None, unit: str = "it") -> Any:
    """A tqdm bar on standard error, to be used as a context manager."""
    columns, rows = shutil.get_terminal_size()  # tqdm shows nothing on a terminal of unknown size
    hidden = not shown or sys.stderr is None
    return Bar(
        total=total,
        desc=label,
        unit=unit,
        disable=hidden,
        ncols=columns - 1,
        nrows=rows,
        miniters=1,
    )
