"""The folder of a Zarr store: recognising one, and replacing it atomically."""

import itertools
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..._core.files import PathLike, blaming, partial_name
from .._libraries import without_remarks
from .ome import levels_of
from .xarray import dimensions_of

_MARKERS = ("zarr.json", ".zarray", ".zgroup")
_UNDER_WAY = "writing"  # a file beside the new store, for as long as chunks are welcome


def is_store(path: Path) -> bool:
    return any(os.path.isfile(path / marker) for marker in _MARKERS)


def require_replaceable(path: PathLike) -> None:
    """Refuse to replace a folder that holds anything besides one Zarr image."""
    target = Path(path)
    if not target.is_dir() or not any(target.iterdir()):
        return
    if not is_store(target):
        raise IsADirectoryError(f"cannot write {path}: it is a folder that is not a Zarr store")
    if members := _other_members(target):
        raise IsADirectoryError(
            f"cannot write {path}: it is a group, and {', '.join(members)} in it would be lost; "
            f"name a new member, such as {target / 'clean.zarr'}"
        )


def _other_members(store: Path) -> list[str]:
    """What a group holds besides the levels of an OME-Zarr image."""
    if (store / ".zarray").exists():
        return []
    try:
        if (store / "zarr.json").exists():
            node = json.loads((store / "zarr.json").read_bytes())
        else:
            node = {"attributes": json.loads((store / ".zattrs").read_bytes())}
        if node.get("node_type") == "array":
            return []
        levels = [store / level for level in levels_of(node.get("attributes", {}))]
    except (OSError, ValueError, LookupError, AttributeError, TypeError):
        levels = []
    folders = {store, *(up for level in levels for up in level.parents if store in up.parents)}
    return sorted(
        entry.relative_to(store).as_posix()
        for folder in filter(Path.is_dir, folders)
        for entry in folder.iterdir()
        if entry not in {*levels, *folders} and entry.name != "zarr.json" and entry.name[0] != "."
    )


@contextmanager
def replacing_store(path: PathLike) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `path` only if the block succeeds."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    work = partial_name(target)
    try:
        with blaming(path):
            work.mkdir()
            (work / _UNDER_WAY).touch()
        yield work / "new"
        require_replaceable(path)
        if target.exists():  # a folder cannot be renamed over another
            target.rename(work / "old")
        (work / "new").rename(target)
    finally:
        if (work / "old").exists() and not target.exists():
            (work / "old").rename(target)
        if (work / _UNDER_WAY).exists():
            (work / _UNDER_WAY).unlink()
        shutil.rmtree(work, ignore_errors=True)
    _consolidate_above(target)


def _consolidate_above(array: Path) -> None:
    """Update the consolidated metadata of the groups above `array`, which xarray trusts."""
    import zarr

    for folder in itertools.takewhile(is_store, array.parents):
        has_copy = (folder / ".zmetadata").exists()
        if (node := folder / "zarr.json").exists():
            has_copy = json.loads(node.read_bytes()).get("consolidated_metadata") is not None
        if has_copy:
            with without_remarks(UserWarning), blaming(folder):
                zarr.consolidate_metadata(folder)


def group_around(path: PathLike) -> tuple[int | None, dict[str, int]]:
    """The format of the group that `path` is a member of, and its other members' dimensions."""
    import zarr

    target, sizes = Path(os.path.realpath(path)), dict[str, int]()
    if not is_store(target.parent):
        return None, {}
    with without_remarks(UserWarning):
        group = zarr.open_group(target.parent, mode="r", use_consolidated=False)
        for name, array in group.arrays():
            if name != target.name:
                sizes |= dict(zip(dimensions_of(array) or (), array.shape, strict=False))
    return group.metadata.zarr_format, sizes


@contextmanager
def adding_to(temporary: Path, path: PathLike) -> Iterator[None]:
    """Guard the write of one chunk, so that a late task cannot recreate an abandoned store."""
    work = temporary.parent
    if not (work / _UNDER_WAY).exists():
        raise FileNotFoundError(f"{work} was given up, or this worker does not share that folder")
    try:
        with blaming(path):
            yield
    finally:
        if not (work / _UNDER_WAY).exists():
            shutil.rmtree(work, ignore_errors=True)
