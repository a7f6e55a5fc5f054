"""The versioned ``.npz`` container of everything that users can store."""

import inspect
import zipfile
import zlib
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from .arrays import Array
from .files import PathLike, replacing
from .immutable import Recordable


def save_record(path: PathLike, kind: str, version: int, fields: Mapping[str, Any]) -> None:
    """Write numeric and text arrays to exactly `path`, tagged with their kind and version."""
    tagged: dict[str, Any] = {"format": f"sparsesig.{kind}", "version": version, **fields}
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **tagged)


def load_record(
    path: PathLike, kind: str, version: int, required: Collection[str]
) -> dict[str, Array]:
    """Read what `save_record` wrote at `version` or earlier. Nothing is unpickled."""
    with open(path, "rb") as file:
        try:
            entries = np.lib.npyio.NpzFile(file, allow_pickle=False)
            fields = {name: np.asarray(entry) for name, entry in entries.items()}
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError) as why:
            raise ValueError(f"{path} is damaged or is not a .npz file: {why}") from None
    stored = np.asarray(fields.get("version"))
    if str(fields.get("format")) != f"sparsesig.{kind}" or stored.shape or stored.dtype.kind != "i":
        raise ValueError(f"{path} does not hold a sparsesig {kind}")
    if stored > version:
        raise ValueError(
            f"{path} has format version {stored}, but this release reads up to version {version}: "
            "upgrade sparsesig"
        )
    if absent := [name for name in required if name not in fields]:
        raise ValueError(f"{path} is damaged: it lacks {', '.join(absent)}")
    return fields


class Storable(Recordable):
    """A class whose file holds the arguments of its constructor, one field for each."""

    _kind: ClassVar[str]
    _version: ClassVar[int]
    _required: ClassVar[tuple[str, ...]]

    def save(self, path: PathLike) -> None:
        """Write a ``.npz`` file to exactly `path`, which `load` reads in every later release.

        Parameters
        ----------
        path : str or path-like

        Examples
        --------
        >>> import tempfile, sparsesig as ss
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     ss.NoiseModel(offset=9.0).save(f"{folder}/camera.npz")
        ...     ss.NoiseModel.load(f"{folder}/camera.npz")
        <NoiseModel: sigma=3, white>
        """
        fields = {name: value for name, value in self._record().items() if value is not None}
        save_record(path, self._kind, self._version, fields)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote. Nothing in it is unpickled or run.

        Parameters
        ----------
        path : str or path-like

        Returns
        -------
        An object of this class.
        """
        fields = load_record(path, cls._kind, cls._version, cls._required)
        known = fields.keys() & inspect.signature(cls).parameters
        try:
            return cls._from_record({name: fields[name][()] for name in known})
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
