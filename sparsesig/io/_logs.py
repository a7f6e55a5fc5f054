"""Decoders report some damage only to their logs, and go on."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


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
