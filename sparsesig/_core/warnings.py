"""Warnings that point at the user's line, however deep the call."""

import inspect
import warnings


class ConvergenceWarning(UserWarning):
    """A solver stopped before it could show that its answer meets the tolerance."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("sparsesig."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
