"""Find a dataset in a file and read it, through h5py."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Shape
from .._libraries import import_library
from .._packing import unpacked_by_cf
from .._raster import (
    Raster,
    Request,
    axes_named,
    in_this_byte_order,
    plain_raster,
    unlabelled_raster,
)
from .._units import in_micrometres
from .paths import file_and_dataset

SPACING = "element_size_um"  # along Z, Y and X, as Fiji and ilastik have it
NODATA = "_FillValue"
LABELS = "DIMENSION_LABELS"
MATLAB_CLASS = "MATLAB_class"
_UNDERSTOOD = {SPACING, NODATA, LABELS, MATLAB_CLASS, "scale_factor", "add_offset", "history"}
_FILTERS = ("chunks", "compression", "compression_opts", "shuffle", "fletcher32")
_MOST_LISTED = 12


class Native(NamedTuple):
    file: str
    name: str
    shape: Shape
    dtype: np.dtype[Any]
    options: dict[str, Any]
    attributes: dict[str, tuple[Any, np.dtype[Any]]]
    scales: list[tuple[int, str]]  # an axis, and the dataset that holds its coordinates


def read_hdf5(path: Path, request: Request) -> Raster:
    h5py = import_library("h5py", "HDF5")
    file, name = file_and_dataset(path)
    with h5py.File(file, "r") as content:
        dataset = content[name := _chosen(content, name)]
        request.admit(dataset.shape)
        request.admit(dataset.chunks or ())
        require_readable(dataset)
        pixels, native = in_this_byte_order(dataset[...]), _native(dataset, file, name)
        scales = {axis: scale.rpartition("/")[2] for axis, scale in native.scales}
        labels = [axis.label or scales.get(index) for index, axis in enumerate(dataset.dims)]
    notes = {key: value for key, (value, _) in native.attributes.items()}
    axes = axes_named(labels)
    raster = plain_raster(pixels, axes) if axes else unlabelled_raster(pixels)
    if MATLAB_CLASS in notes and pixels.ndim > 1:  # it stores columns, and colours as planes
        axes = "SYX" if pixels.shape[:-2] == (3,) else "YX".rjust(pixels.ndim, "Q")
        raster = plain_raster(pixels.swapaxes(-1, -2), axes)
    lengths = zip("XYZ", _numbers(notes.get(SPACING))[::-1], strict=False)
    nodata = next(iter(_numbers(notes.get(NODATA, notes.get("missing_value")))), None)
    raster = replace(
        raster,
        spacing=in_micrometres({axis: (size, "um") for axis, size in lengths}),
        nodata=nodata,
        own_metadata=("HDF5 attributes",) * bool(notes.keys() - _UNDERSTOOD),
        native=native,
    )
    return replace(raster, **unpacked_by_cf(raster.pixels, notes, nodata))


def _numbers(value: Any) -> list[float]:
    values = np.ravel(value)
    return values.tolist() if values.dtype.kind in "iuf" else []


def members(group: Any, path: str = "", seen: set[Any] | None = None) -> Iterator[tuple[str, Any]]:
    """All that `group` holds or links to, at any depth. A link that leads nowhere gives None."""
    seen = {group} if seen is None else seen
    for key in group:
        name, item = f"{path}/{key}", group.get(key)
        if key == "#refs#":  # the parts of MATLAB's cells
            continue
        yield name, item
        if hasattr(item, "keys") and item not in seen:
            seen.add(item)
            yield from members(item, name, seen)


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)


def _chosen(content: Any, name: str) -> str:
    """The dataset that is named, or else the only one."""
    if _holds_numbers(item := content.get(name or "/")):
        return f"/{name}"
    if hasattr(item, "dtype"):
        raise ValueError(f"it holds {item.dtype} of shape {item.shape}, not an array of numbers")
    found: dict[Any, str] = {}
    is_below = name and item is not None
    for path, member in members(item, f"/{name}") if is_below else members(content):
        if member is None:  # it may be the very one that is meant
            found[path] = f"{path} (a link to something that is missing)"
        elif _holds_numbers(member) and not member.is_scale:
            found.setdefault(member, path)
    names = list(found.values())
    if len(found) == 1 and not name and _holds_numbers(*found):
        return names[0]
    cause = f"the file has no {name}" if item is None else "add a dataset's name to the path"
    raise ValueError(f"{cause}; it holds {listed(names) or 'no array of numbers'}")


def _holds_numbers(item: Any) -> bool:
    if not (hasattr(item, "dtype") and getattr(item, "shape", None) and item.dtype.kind in "biufc"):
        return False
    return "MATLAB_empty" not in item.attrs and item.attrs.get(MATLAB_CLASS) != b"char"


def require_readable(dataset: Any, depth: int = 0) -> None:
    """Load the filters that it needs, and find its sources: a missing one would read as zeros."""
    import h5py

    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    if not all(map(h5py.h5z.filter_avail, filters)):
        import_library("hdf5plugin", "HDF5 with this compression")
    if depth > 16:
        raise ValueError("it is virtual, and its sources lead in a circle")
    own = Path(dataset.file.filename)
    for source in dataset.virtual_sources() if dataset.is_virtual else ():
        if "%" in source.file_name + source.dset_name:  # a pattern, which ends where the files do
            continue
        name = own if source.file_name == "." else Path(source.file_name)
        places = own.parent / name, name, own.parent / name.name
        if (place := next(filter(os.path.isfile, places), None)) is None:
            raise ValueError(f"it is virtual, and its file {name} is missing")
        with h5py.File(place, "r") as content:
            if not isinstance(part := content.get(source.dset_name), h5py.Dataset):
                raise ValueError(f"it is virtual, and {source.dset_name} is missing from {name}")
            require_readable(part, depth + 1)


def _native(dataset: Any, file: Path, name: str) -> Native:
    options = {key: getattr(dataset, key) for key in _FILTERS}
    is_filtered = (
        dataset.id.get_create_plist().get_nfilters() > dataset.shuffle + dataset.fletcher32
    )
    if is_filtered and options["compression"] not in ("gzip", "lzf"):  # others may lack a plug-in
        options |= {"compression": "gzip", "compression_opts": None}
    if dataset.chunks:
        options["maxshape"] = dataset.maxshape
    attributes, scales = attributes_of(dataset), scales_of(dataset)
    return Native(
        os.path.realpath(file), name, dataset.shape, dataset.dtype, options, attributes, scales
    )


def scales_of(dataset: Any) -> list[tuple[int, str]]:
    return [(i, scale.name) for i, axis in enumerate(dataset.dims) for scale in axis.values()]


def attributes_of(item: Any) -> dict[str, tuple[Any, np.dtype[Any]]]:
    """The attributes that can be copied to another file, each with its type."""
    types = {name: item.attrs.get_id(name).dtype for name in item.attrs}
    return {name: (item.attrs[name], dtype) for name, dtype in types.items() if is_portable(dtype)}


def is_portable(dtype: np.dtype[Any]) -> bool:
    """Whether the type holds no references, which mean nothing in another file."""
    notes: Any = dtype.metadata or {}
    parts = [dtype[name] for name in dtype.names or ()] + [notes.get("vlen")]
    return "ref" not in notes and all(is_portable(p) for p in parts if isinstance(p, np.dtype))
