"""Atomic writes: a file is replaced only once its successor is complete."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` only if the block succeeds."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is a device or a pipe, not a file")
    temporary = partial_name(target)
    with blaming(path):
        try:
            yield temporary
            # A network disk may report only now that it is full, and a crash must find it whole.
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            with suppress(OSError):  # there is no earlier file, or no modes on this file system
                shutil.copymode(target, temporary)
            os.replace(temporary, target)
        finally:
            if os.path.lexists(temporary):
                temporary.unlink()


def partial_name(target: Path) -> Path:
    """A hidden name beside `target`, which tells what it was if a killed process leaves it."""
    return target.with_name(f".{target.stem[:40]}.{uuid.uuid4().hex[:12]}.partial{target.suffix}")


def require_writable(path: PathLike) -> None:
    """Fail now as `replacing` would later. Permissions mislead on network disks, so it tries."""
    with blaming(path):
        (trial := partial_name(Path(os.path.realpath(path)))).touch()
        trial.unlink()


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Let the system's errors name `path`, and not the temporary file that stands for it."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise OSError(f"cannot write {path}: {error}") from error
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
