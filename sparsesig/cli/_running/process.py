"""What the command does to the process that it runs in."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(BaseException):
    """The process was told to end. Its argument is the signal's number."""


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Raise `Terminated` where a signal would end the process, so that partial files go first."""
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _ENDING if is_main and signal.getsignal(number) == signal.SIG_DFL]

    def unwind(number: int, _: Any) -> None:
        for each in taken:  # a second signal would cut the removal short
            signal.signal(each, signal.SIG_IGN)
        raise Terminated(number)

    for number in taken:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


class _LossyOutput(io.FileIO):
    """An output that drops its lines, and raises nothing, if it is full or its pipe is closed."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def prepare_process() -> None:
    """Prepare a process that belongs to the command alone."""
    import numpy as np

    for name in "stdin", "stdout", "stderr":
        if (stream := getattr(sys, name)) is None:
            # Else the next file to be opened gets its descriptor, and whatever a library prints.
            setattr(sys, name, open(os.devnull, "r" if name == "stdin" else "w"))  # noqa: SIM115
        elif stream in (sys.__stdout__, sys.__stderr__) and not stream.isatty():
            stream.flush()
            raw = _LossyOutput(stream.fileno(), "w", closefd=False)
            text = io.TextIOWrapper(raw, stream.encoding, stream.errors, line_buffering=True)
            setattr(sys, name, text)
    # glibc gives freed memory back to the system until it has seen a block this large. Without
    # that, every temporary image is paged in afresh.
    np.empty(30 << 20, np.uint8)
