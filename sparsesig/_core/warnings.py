"""The warnings that users can filter. They point at the user's line, however deep the call."""

import inspect
import warnings

_OURS = "sparsesig.", "functools"  # a cached property puts a frame of its own between ours


class ConvergenceWarning(UserWarning):
    """A solver stopped before it could show that its answer meets the tolerance."""


class NoiseWarning(UserWarning):
    """The noise is in doubt, or holds something that the call leaves in, such as stripes."""


class DefectWarning(UserWarning):
    """Some samples are no measurement, and were replaced or left out."""


class ModelWarning(UserWarning):
    """The PSF, the atoms or the geometry do not fit the data, or could not be found in it."""


class InputWarning(UserWarning):
    """An argument looks like a mistake, such as colours without ``channel_axis``."""


class FileWarning(UserWarning):
    """Something in a file could not be read, or could not be kept in writing it."""


def warn(message: str, category: type[Warning]) -> None:
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_OURS):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
