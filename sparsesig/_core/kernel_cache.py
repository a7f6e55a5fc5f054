"""numba's cache of compiled kernels, made so that a full or damaged one costs only time."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Whatever cannot be loaded is compiled again, and whatever cannot be saved is not."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _Sealed(self._cache_file, self._impl.locator.get_source_stamp())

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling meets damage with every kind of error
            with suppress(OSError):
                self.flush()  # an empty index, to which the kernel can be saved again
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


class _Sealed:
    """Entries that carry a checksum and their own key, since wrong machine code would crash.

    numba writes the index before the entry, so after a failed write it points to an older one.
    """

    def __init__(self, entries: Any, source_stamp: Any) -> None:
        self._entries, self._stamp = entries, source_stamp
        self.flush = entries.flush

    def save(self, key: Any, data: Any) -> None:
        content = dumps((self._stamp, key, data))
        self._entries.save(key, (zlib.crc32(content), content))

    def load(self, key: Any) -> Any:
        entry = self._entries.load(key)
        if entry is None or zlib.crc32(entry[1]) != entry[0]:
            return None
        stamp, own_key, data = pickle.loads(entry[1])
        return data if (stamp, own_key) == (self._stamp, key) else None


def cache_folder() -> Path | None:
    """The folder that holds this package's cache, if any is writable."""
    try:
        beside_this_file = Path(FunctionCache(cache_folder).cache_path)
    except RuntimeError:
        return None
    return beside_this_file.parents[beside_this_file.name == "__pycache__"]
