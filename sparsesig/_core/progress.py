"""The package's progress bar."""

from typing import Any

from tqdm import tqdm


def progress_bar(shown: bool, label: str, total: int | None, unit: str = "it") -> Any:
    """A tqdm bar on standard error, to be used as a context manager."""
    return tqdm(total=total, desc=label, unit=unit, disable=not shown)
