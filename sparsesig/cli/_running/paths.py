"""Which files a batch reads, where it writes, and what it must not replace."""

import logging
import os
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...io._internal import (
    HDF5_SUFFIXES,
    SUFFIXES,
    file_and_dataset,
    is_dicom,
    is_store,
    is_taken,
    linked_files,
)

_logger = logging.getLogger(__name__)

FIGURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


class Destination(NamedTuple):
    """A file, or a folder in which files take their inputs' names."""

    path: Path
    is_folder: bool

    def path_for(self, source: Path, suffix: str | None) -> Path:
        if not self.is_folder:
            return self.path
        file, dataset = file_and_dataset(source)
        if dataset and suffix in (None, *HDF5_SUFFIXES):
            is_named = suffix is None and file.suffix.lower() in HDF5_SUFFIXES
            return self.path / (file.name if is_named else f"{file.stem}.h5") / dataset
        if dataset:
            return self.path / f"{file.stem}-{dataset.replace('/', '-')}{suffix}"
        if is_dicom(source) or _is_series(source):  # its name may be a number with many dots
            name = re.sub(r"(?i)\.(dcm|dicom|ima)$", "", Path(os.path.abspath(source)).name)
            return self.path / (name + (suffix or ".nii.gz"))
        if suffix is None and is_store(source) and not _is_named_zarr(source):
            suffix = ".zarr"  # an array inside a group
        if suffix is None:
            return self.path / source.name
        stem = Path(source.name.removesuffix(".gz").removesuffix(".fz")).stem
        return self.path / (stem.removesuffix(".ome") + suffix)


def destination(text: str, option: str, suffixes: Sequence[str], many: bool) -> Destination:
    """A name with one of `suffixes` is a file; one with no suffix or a final slash, a folder.

    A name inside an HDF5 file is a dataset.
    """
    path = Path(text)
    if not text:
        raise ValueError(f"{option} is empty")
    file, dataset = file_and_dataset(path)
    looks_like_folder = os.path.isdir(path) or text.endswith(("/", os.sep)) or not path.suffix
    if looks_like_folder and not dataset and not _is_named_zarr(path):
        if path.exists() and not path.is_dir():
            raise ValueError(f"{option} {text} is a file, not a folder")
        return Destination(path, True)
    if not (HDF5_SUFFIXES[0] if dataset else path.name.lower()).endswith(tuple(suffixes)):
        raise ValueError(f"{option} {text} must end in {', '.join(suffixes)}, or in / for a folder")
    if many:
        raise ValueError(f"{option} {text} is one file, but several inputs need a folder")
    if not file.parent.is_dir():
        raise ValueError(f"{option} {text} lies in a folder that does not exist")
    return Destination(path, False)


def is_folder(path: Path) -> bool:
    """Whether `path` holds several inputs. A Zarr store or a DICOM series is only one."""
    if not path.is_dir() or is_store(path) or _is_named_zarr(path):
        return False
    has_images = any(file.name.lower().endswith(SUFFIXES) for file in path.glob("*"))
    return has_images or not _is_series(path)


def _is_series(path: Path) -> bool:
    with suppress(OSError):  # it is no folder, or not one that may be listed
        return any(map(is_dicom, path.iterdir()))
    return False


def _is_named_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr"


def files_in(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Those with one of `suffixes`. Whatever else is there and not hidden is named in the log."""
    found = []
    for path in sorted(path for path in folder.iterdir() if path.name[0] != "."):
        if is_folder(path):
            _logger.info("passed over %s, which is a folder", path.name)
        elif suffixes is SUFFIXES and (is_dicom(path) or _is_series(path)):
            found.append(path if path.is_dir() else folder)
        elif path.name.lower().endswith(tuple(suffixes)) and (path.is_file() or is_store(path)):
            found.append(path)
        else:
            _logger.info("passed over %s, which is no file of a known format", path.name)
    if not found:
        raise ValueError(f"{folder} holds no file that ends in {', '.join(suffixes)}")
    return found


def sets_of(paths: Sequence[Path]) -> dict[Path, tuple[Path, ...]]:
    """The inputs, each with the files that it links to. The first of a set stands for all of it."""
    sets, covered = {}, set()
    for path in paths:
        if identity(path) not in covered:
            sets[path] = files = linked_files(path)
            if len(files) > 1:
                covered |= set(map(identity, files))
                _logger.info("%s stands for a set of %d linked files", path, len(files))
    return sets


def identity(path: Path) -> Hashable:
    """Equal for two names of one file, be it through links or a file system that ignores case."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


class Guard:
    """Protects existing files. Even --overwrite replaces no other input or result of the batch."""

    def __init__(self, inputs: Sequence[Path], overwrite: bool) -> None:
        self._inputs = {identity(path) for path in inputs}
        self._around_inputs = {
            parent for path in inputs for parent in Path(os.path.realpath(path)).parents
        }
        self._results: dict[Hashable, Path] = {}
        self._overwrite = overwrite

    def check(self, target: Path, in_place_of: Path | None = None) -> None:
        key = identity(target)
        if key in self._results:
            raise ValueError(f"{target} already holds the result of {self._results[key]}")
        is_in_place = in_place_of is not None and key == identity(in_place_of)
        if key in self._inputs and not is_in_place:
            raise ValueError(f"{target} is an input, so it cannot take this result")
        if Path(os.path.realpath(target)) in self._around_inputs:
            raise ValueError(f"{target} holds an input, so it cannot take this result")
        if not self._overwrite and is_taken(target):
            state = "is the input itself" if is_in_place else "exists"
            raise ValueError(f"{target} {state}: pass --overwrite to replace it")

    def is_earlier_result(self, target: Path) -> bool:
        """Whether `target` is neither an input nor a result of this run."""
        return identity(target) not in self._inputs and identity(target) not in self._results

    def record(self, target: Path, source: Path) -> None:
        self._results[identity(target)] = source
