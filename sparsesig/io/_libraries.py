"""What the readers and writers of optional formats share."""

import gzip
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._core.extras import import_extra

GZIP_SIGNATURE = b"\x1f\x8b"


def import_library(module: str, name: str) -> Any:
    return import_extra(module, name, "formats")


@contextmanager
def without_remarks(category: type[Warning]) -> Iterator[None]:
    """Silence a library's warnings, which are mostly harmless. Callers check for damage."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", category)
        yield


@contextmanager
def unzipped(path: Path) -> Iterator[Any]:
    """The content of a file that may be compressed by gzip."""
    with path.open("rb") as file:
        if not file.peek(2).startswith(GZIP_SIGNATURE):
            yield file
            return
        with gzip.GzipFile(fileobj=file) as content:
            yield content
            while content.read(1 << 20):  # the checksum is tested only at the end
                pass


@contextmanager
def zipped_by_name(path: Path) -> Iterator[Any]:
    """A new file, which is compressed if its name ends in ``.gz``."""
    with path.open("wb") as file:
        if path.suffix.lower() != ".gz":
            yield file
            return
        # Higher levels gain almost nothing on measured data.
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as content:
            yield content
