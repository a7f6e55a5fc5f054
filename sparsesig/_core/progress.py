"""The package's progress bar."""

import shutil
from typing import Any

from tqdm import tqdm


def progress_bar(shown: bool, label: str, total: int | None, unit: str = "it") -> Any:
    """A tqdm bar on standard error, to be used as a context manager."""
    columns, rows = shutil.get_terminal_size()  # tqdm shows nothing on a terminal of unknown size
    return tqdm(
        total=total, desc=label, unit=unit, disable=not shown, ncols=columns - 1, nrows=rows
    )
