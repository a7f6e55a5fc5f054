"""Sparse signal and image processing.

Names load on first use, from the table in ``__init__.pyi``, so importing the package is instant.
"""

# Libraries that load later need it, and it cannot be imported once the main thread has ended.
from concurrent.futures import thread as _thread  # noqa: F401

import lazy_loader as _lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
