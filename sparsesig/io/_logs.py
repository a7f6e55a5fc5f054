"""Warn about a file, and catch what decoders write to their logs."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .._core import warnings


def warn(message: str) -> None:
    warnings.warn(message, warnings.FileWarning)


@contextmanager
def diverted_log(name: str) -> Iterator[list[logging.LogRecord]]:
    """Collect what this thread logs to the logger `name`, instead of letting it be printed."""
    records: list[logging.LogRecord] = []
    logger, thread = logging.getLogger(name), threading.get_ident()

    def divert(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            records.append(record)
        return record.thread != thread

    logger.addFilter(divert)
    try:
        yield records
    finally:
        logger.removeFilter(divert)
