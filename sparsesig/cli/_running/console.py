"""What the command prints: one line for each thing, under the name of the file that it concerns."""

import argparse
import logging
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any, TextIO

from ..._core.progress import Bar


def printable(text: object) -> str:
    """Escape line breaks, terminal codes and undecodable bytes, which file names may hold."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def report_error(error: Exception, source: Path | None = None) -> None:
    if isinstance(error, OSError) and error.strerror and error.filename:
        cause = f"{error.filename}: {error.strerror}"
    elif isinstance(error, MemoryError):
        cause = "there is not enough memory"
    elif isinstance(error, OSError | ValueError | TypeError | ImportError):
        cause = str(error)
    else:
        cause = f"{type(error).__name__}: {error}"
    _print(f"sparsesig: {_about(source, cause)}", sys.stderr)


def in_flags(text: str, parser: argparse.ArgumentParser, words: Mapping[str, str]) -> str:
    """Spell the arguments in a warning as flags: ``outliers=False`` becomes --no-outliers."""
    known = set(re.findall(r"--[\w-]+", parser.format_usage()))

    def spelled(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2].strip("'\"")
        flag = {"False": f"--no-{name}", "True": f"--{name}"}.get(value, f"--{name} {value}")
        return words.get(match[0], flag.strip() if flag.split()[0] in known else match[0])

    return re.sub(r"""\b([a-z_]+)=(['"]\w+['"]|[-\w.]*\w|)""", spelled, text)


@contextmanager
def reporting(
    source: Path | None,
    quiet: bool,
    parser: argparse.ArgumentParser | None = None,
    words: Mapping[str, str] = MappingProxyType({}),
) -> Iterator[None]:
    """Print the package's log on standard output, and warnings on standard error."""

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        text = str(message) if parser is None else in_flags(str(message), parser, words)
        _print(f"sparsesig: warning: {_about(source, text)}", sys.stderr)

    logger, handler = logging.getLogger("sparsesig"), _Printer(source)
    level = logger.level
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = show_warning
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


class _Printer(logging.Handler):
    def __init__(self, source: Path | None) -> None:
        super().__init__()
        self.source = source
        self.seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.WARNING:  # about the process, such as that it is compiling
            _print(message, sys.stderr)
        elif any(getattr(part, "warning", None) for part in record.args or ()):
            return  # a finding that is about to be printed as a warning
        elif message not in self.seen:  # the frames of a film would each say the same
            self.seen.add(message)
            say(_about(self.source, message))


def _about(source: Path | None, message: str) -> str:
    is_named = source is None or message.startswith((f"{source} ", f"{source}:"))
    return message if is_named else f"{source}: {message}"


def say(*lines: str) -> None:
    for line in lines:
        _print(line, sys.stdout)


def _print(line: str, stream: TextIO | None) -> None:
    if stream is None or stream.closed:
        return
    encoding = stream.encoding or "utf-8"
    with suppress(OSError):  # it is full, or its reader has left
        Bar.write(printable(line).encode(encoding, "backslashreplace").decode(encoding), stream)
        stream.flush()
