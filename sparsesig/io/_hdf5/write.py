"""Add a dataset to a file, or replace one, and leave the rest of that file whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..._core.arrays import Array, Shape
from ..._core.files import PathLike, replacing
from .._libraries import import_library
from .._logs import warn
from .._packing import still_valid
from .._raster import Raster, in_order, known_letters, names_of_axes
from .paths import file_and_dataset
from .read import (
    LABELS,
    MATLAB_CLASS,
    NODATA,
    SPACING,
    Native,
    attributes_of,
    is_portable,
    listed,
    members,
    require_readable,
    scales_of,
)

_NETCDF_DIMENSIONS = ("_Netcdf4Coordinates", "_Netcdf4Dimid")
_MATLAB_NAMES = {"float64": "double", "float32": "single"}
_LARGEST_NOTE = 1 << 24  # bytes


def require_place_for_dataset(path: PathLike, raster: Raster) -> None:
    with _opened_to_check(path, raster):
        pass


@contextmanager
def _opened_to_check(path: PathLike, raster: Raster) -> Iterator[tuple[Path, str]]:
    """The file and the dataset's name. Meanwhile, HDF5's lock keeps other writers out."""
    h5py = import_library("h5py", "HDF5")
    file, name = file_and_dataset(path)
    name = name or (raster.native.name if isinstance(raster.native, Native) else "data")
    if not file.is_file():
        yield file, name
        return
    try:
        content = h5py.File(file, "r")
    except OSError as error:
        raise OSError(f"cannot write {path}: {file} cannot be opened as HDF5: {error}") from error
    with content:
        if content.mode != "r":
            raise OSError(f"cannot write {path}: {file} is open for writing, so close it first")
        if isinstance(content.get(name), h5py.Group):
            raise ValueError(f"cannot write {path}: {name} is a group, whose members would be lost")
        for parent in Path(name).parents:
            if (group := content.get(parent.as_posix())) is None:
                continue
            if not isinstance(group, h5py.Group) or group.file != content:
                raise ValueError(f"cannot write {path}: {parent} is not a group of this file")
        yield file, name


def write_hdf5(path: PathLike, raster: Raster) -> None:
    """Change a copy of the file, since HDF5 cannot undo a write that fails half way."""
    import h5py

    file, left = file_and_dataset(path)[0], []
    native = raster.native if isinstance(raster.native, Native) else None
    is_home = native is not None and native.file == os.path.realpath(file)
    with replacing(file) as temporary, _opened_to_check(path, raster) as (_, name):
        if before := _state_of(file):
            shutil.copyfile(file, temporary)
        # Through Python's files, the library survives a full disk.
        with temporary.open("r+b" if before else "w+b") as stream:
            is_matlab = stream.read(6) == b"MATLAB" or MATLAB_CLASS in _attributes(native)
            pixels = _as_stored(raster, native, is_matlab)
            # Only objects that track their order take attributes of over 64 kB.
            with h5py.File(stream, "r+" if before else "w", track_order=True) as content:
                if native and not is_home:
                    left = _bring_along(native, content, f"/{name.strip('/')}", pixels.shape)
                dataset = _store(content, name, pixels, native, is_home)
                _describe(dataset, raster, native, is_matlab, left)
        if _state_of(file) != before:
            raise OSError(f"another program has changed {file} meanwhile")
    if left:
        warn(f"{file} does not get the input's {listed(left)}")


def _state_of(file: Path) -> tuple[int, ...]:
    return ((status := file.stat()).st_ino, status.st_mtime_ns) if file.exists() else ()


def _attributes(native: Native | None) -> dict[str, Any]:
    return native.attributes if native else {}


def _as_stored(raster: Raster, native: Native | None, is_matlab: bool) -> Array:
    pixels = raster.pixels
    if is_matlab:
        pixels = np.atleast_2d(in_order(raster, "TQCZSYX").pixels).swapaxes(-1, -2)
    if native and pixels.dtype == native.dtype.newbyteorder("="):
        return pixels.astype(native.dtype, copy=False)
    return pixels


def _store(content: Any, name: str, pixels: Array, native: Native | None, is_home: bool) -> Any:
    import h5py

    if (link := content.get(name, getlink=True)) is not None:
        old = None if isinstance(link, h5py.ExternalLink) else content.get(name)
        if old and _can_take(old, pixels):
            require_readable(old)
            if native and is_home and old == content.get(native.name):
                old[...] = pixels  # so that every link and reference to it holds
                return old
            if np.array_equal(old, pixels, equal_nan=True):  # a second run changes no byte
                return old
        for axis in old.dims if old and isinstance(link, h5py.HardLink) else ():
            for scale in axis.values():
                axis.detach_scale(scale)
        del content[name]
    options = native.options if native else {}
    if native and native.shape != pixels.shape:
        options = options | {"chunks": None, "maxshape": None}
    return content.create_dataset(name, data=pixels, track_order=True, **options)


def _can_take(dataset: Any, pixels: Array) -> bool:
    is_elsewhere = dataset.is_virtual or dataset.external
    return (dataset.shape, dataset.dtype) == (pixels.shape, pixels.dtype) and not is_elsewhere


def _describe(
    dataset: Any, raster: Raster, native: Native | None, is_matlab: bool, left: list[str]
) -> None:
    notes, own = still_valid(_attributes(native), raster.packing), dict[str, Any]()
    _attach(dataset, [scale for scale in native.scales if scale[1] not in left] if native else [])
    if not all(map(len, dataset.dims)):  # netCDF would look for dimensions that are not there
        notes = {key: value for key, value in notes.items() if key not in _NETCDF_DIMENSIONS}
    if is_matlab and not (MATLAB_CLASS in notes and native and native.dtype == dataset.dtype):
        own[MATLAB_CLASS] = np.bytes_(_MATLAB_NAMES.get(dataset.dtype.name, dataset.dtype.name))
    if not native or native.shape != dataset.shape:
        if not is_matlab:
            own[LABELS] = names_of_axes(known_letters(raster.axes))
        if raster.spacing:
            axes = "ZYX" if "Z" in raster.spacing else "YX"
            own[SPACING] = np.array([raster.spacing.get(axis, 0.0) for axis in axes])
    if raster.nodata is not None:
        own[NODATA] = np.array([raster.nodata], dataset.dtype)
    if raster.history:
        lines = np.ravel(notes.get("history", [[]])[0]).tolist()
        earlier = [line.decode(errors="replace") if type(line) is bytes else line for line in lines]
        own["history"] = "\n".join(map(str, [*earlier, raster.history]))
    _set_attributes(dataset, notes | {key: (value, None) for key, value in own.items()})


def _attach(dataset: Any, scales: list[tuple[int, str]]) -> None:
    for index, name in scales:
        scale = dataset.file.get(name)
        is_scale = getattr(scale, "is_scale", False) and _fits(scale, dataset.shape, index)
        if is_scale and scale not in dataset.dims[index].values():
            dataset.dims[index].attach_scale(scale)


def _fits(scale: Any, shape: Shape, axis: int) -> bool:
    """Whether a scale has the axis's length, or is empty as for netCDF's unlimited dimensions."""
    return scale.shape[:1] in (shape[axis : axis + 1], (0,))


def _set_attributes(item: Any, wanted: dict[str, Any]) -> None:
    present = attributes_of(item)
    for key in present.keys() - wanted.keys():
        del item.attrs[key]
    for key, (value, dtype) in wanted.items():
        if key not in present or not _are_equal(present[key][0], value):
            item.attrs.pop(key, None)
            item.attrs.create(key, value, dtype=dtype)


def _are_equal(first: Any, second: Any) -> bool:
    return repr(np.asarray(first).tolist()) == repr(np.asarray(second).tolist())


def _bring_along(native: Native, content: Any, target: str, shape: Shape) -> list[str]:
    """Give a new file the groups, notes and coordinates of the input's. Return what it lacks.

    A file that holds something already is about other data too, so it gets none of them.
    """
    import h5py

    if not os.path.isfile(native.file):
        return ["other contents, since that file is gone"]
    is_new, left, copies = not len(content) and not len(content.attrs), [], {}
    with h5py.File(native.file, "r") as source:
        scales = {name: _fits(source.get(name, np.empty(0)), shape, i) for i, name in native.scales}
        for name, item in [("/", source["/"]), *members(source)]:
            if name in (native.name, target):
                continue
            is_free = is_new and not f"{name}/".startswith(f"{target}/")
            is_note = _is_note(item, len(shape), name in scales) and scales.get(name, True)
            if is_free and isinstance(item, h5py.Group):
                group = content.get(name) if name == "/" else content.create_group(name, True)
                _set_attributes(group, attributes_of(item))
            elif is_free and is_note and not target.startswith(f"{name}/"):
                content.copy(item, name, without_attrs=True)
                notes = attributes_of(item)
                if item.is_scale:  # HDF5 knows one only by a mark of its own making
                    del notes["CLASS"]
                _set_attributes(content[name], notes)
                if item.is_scale:
                    content[name].make_scale(item.attrs.get("NAME", b""))
                copies[name] = scales_of(item)
            elif isinstance(item, h5py.Group):
                if attributes_of(item).keys() - {*getattr(content.get(name), "attrs", ())}:
                    left.append(f"attributes of {name}")
            elif not (is_note and name in content and _is_copy(content[name], item)):
                left.append(name)
    for name, its_scales in copies.items():
        _attach(content[name], its_scales)
    return left


def _is_note(item: Any, ndim: int, is_scale: bool) -> bool:
    """Whether `item` is metadata, such as a number, a text or a list, and not another image."""
    if not hasattr(item, "shape") or item.is_virtual or item.external:
        return False
    is_small = item.ndim < min(ndim, 2) or is_scale or item.dtype.kind not in "biufc"
    return (
        is_small
        and (item.size or 0) * item.dtype.itemsize <= _LARGEST_NOTE
        and is_portable(item.dtype)
    )


def _is_copy(item: Any, original: Any) -> bool:
    return getattr(item, "shape", False) == original.shape and _are_equal(item[()], original[()])
