"""Zarr arrays and OME-Zarr images, which are read lazily and written chunk by chunk."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._chunks import gather_chunks, import_extra, is_lazy
from .._chunks._arrays import rechunked
from .._core.arrays import Array, Shape
from .._core.files import PathLike
from ._ome_zarr import axis_names, first_level, only_first_level, spacing_of
from ._quantise import Losses
from ._raster import Raster, Request, plain_raster

_MARKERS = ("zarr.json", ".zarray", ".zgroup")
_LETTERS = {name: name[0].upper() for name in ("t", "z", "c", "y", "x", "s", "time", "channel")}
_LETTERS |= {"band": "C", "lat": "Y", "latitude": "Y", "lon": "X", "longitude": "X"}
_OURS = "sparsesig"  # the attribute for what Zarr has no convention for
_SIDES = {1: 1 << 20, 2: 1024, 3: 128}  # of new chunks, by the number of spatial axes


class Store(NamedTuple):
    """How the input was stored, so that the output can be stored alike."""

    options: dict[str, Any]  # for zarr.create_array
    attributes: dict[str, Any]
    group: dict[str, Any] | None  # the attributes of an OME-Zarr image


def is_store(path: Path) -> bool:
    return any(os.path.isfile(path / marker) for marker in _MARKERS)


def read_zarr(path: Path, request: Request) -> Raster:
    zarr, da = import_extra("zarr", "Zarr"), import_extra("dask.array", "Zarr")
    # Workers have working folders of their own.
    array, group = zarr.open(path.resolve(), mode="r"), None
    if isinstance(array, zarr.Group):
        group = array.attrs.asdict()
        if (level := first_level(group)) is None:
            members = ", ".join(sorted(array.keys())) or "nothing"
            raise ValueError(f"it is a group, so name an array in it; it holds {members}")
        array = array[level]
    if array.dtype.kind not in "biufc" or not array.ndim:
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}, not an array of numbers")
    request.admit(array.shards or array.chunks)
    attributes = array.attrs.asdict()
    own_names = getattr(array.metadata, "dimension_names", None)
    names = axis_names(group) if group else own_names or attributes.get("_ARRAY_DIMENSIONS")
    ours = attributes.pop(_OURS, {})
    pixels = da.from_array(array, array.chunks, name=f"zarr-{uuid.uuid4().hex}", inline_array=True)
    raster = plain_raster(
        pixels.astype(array.dtype.newbyteorder("=")), ours.get("axes") or _axes(names)
    )
    if len(raster.axes) != array.ndim:
        raise ValueError(f"it names the axes {raster.axes}, but its shape is {array.shape}")
    options = {"zarr_format": array.metadata.zarr_format, "chunks": array.chunks}
    options |= {"shards": array.shards, "compressors": array.compressors or None}
    options["dimension_names"] = own_names
    if array.metadata.zarr_format == 2:
        separator = array.metadata.dimension_separator
        options["chunk_key_encoding"] = {"name": "v2", "separator": separator}
    nodata = ours.get("nodata", attributes.get("nodata", attributes.get("_FillValue")))
    return replace(
        raster,
        colour=ours.get("colour", raster.colour),
        alpha_index=ours.get("alpha_index", raster.alpha_index),
        premultiplied=ours.get("premultiplied", False),
        spacing=spacing_of(group) if group else ours.get("spacing", {}),
        nodata=nodata if isinstance(nodata, int | float) else None,
        native=Store(options, attributes, group),
    )


def _axes(names: Any) -> str | None:
    letters = "".join(_LETTERS.get(str(name).lower(), "Q") for name in names or ())
    is_sound = "X" in letters and all(letters.count(letter) < 2 for letter in "TZCYXS")
    return letters if is_sound else None


def write_zarr(
    path: PathLike,
    raster: Raster,
    dtype: np.dtype[Any],
    encode: Callable[..., tuple[Array, Losses]],
    parts: list[Any],
    progress: bool,
) -> Losses:
    """Store ``encode(values, holes, alpha)`` for each chunk of these `parts`.

    No two tasks share a file and each may run twice, so a cluster can lose workers meanwhile.
    """
    import_extra("zarr", "Zarr")
    with _replacing_store(path) as temporary:
        target = _created(temporary, raster, dtype, parts[0])
        sides = list(target.shards or target.chunks)
        samples = raster.axes.find("S") if parts[2] is not None else None
        if samples is not None:  # alpha joins the colours in each task
            sides[samples] = target.shape[samples]
        arrays = [_in_chunks(part, sides, samples) for part in parts]
        job = partial(_store_chunk, target, tuple(sides), encode, samples)
        return Losses(*map(sum, zip(*gather_chunks(job, arrays, "write", progress), strict=True)))


def _in_chunks(part: Any, sides: list[int], samples: int | None) -> Any:
    if part is None:
        return None
    if samples is not None and part.ndim < len(sides):
        part = np.expand_dims(part, samples)
    if is_lazy(part):
        return rechunked(part, tuple(sides))
    return import_extra("dask.array", "Zarr").from_array(part, sides, name=False, asarray=False)


def _store_chunk(
    target: Any,
    sides: Shape,
    encode: Callable[..., tuple[Array, Losses]],
    samples: int | None,
    index: Shape,
    values: Array,
    holes: Array | None,
    alpha: Array | None,
) -> Losses:
    pixels, losses = encode(values, holes, None if alpha is None else alpha.squeeze(samples))
    target[tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, sides, strict=True))] = pixels
    return losses


def _created(path: Path, raster: Raster, dtype: np.dtype[Any], values: Any) -> Any:
    import zarr

    store, shape = raster.native, raster.pixels.shape
    if not isinstance(store, Store):
        side = _SIDES[sum(letter in raster.axes for letter in "ZYX")]
        sides = [
            n if a in "CS" else min(n, side) if a in "ZYX" else 1
            for a, n in zip(raster.axes, shape, strict=True)
        ]
        names = [f"q{i}" if a not in "TZCYXS" else a.lower() for i, a in enumerate(raster.axes)]
        chunks = values.chunksize if is_lazy(values) and values.shape == shape else sides
        store = Store({"chunks": tuple(chunks), "dimension_names": names}, {}, None)
    described = ("axes", "colour", "alpha_index", "premultiplied")
    ours = {name: getattr(raster, name) for name in described}
    ours["spacing"] = {axis: float(size) for axis, size in raster.spacing.items()}
    has_marker = raster.nodata is not None and np.isfinite(raster.nodata)
    ours["nodata"] = raster.nodata if has_marker else None
    options = {"shape": shape, "dtype": dtype, **store.options}
    options["attributes"] = {**store.attributes, _OURS: ours}
    if store.group is None:
        return zarr.create_array(path, **options)
    version, attributes = options.pop("zarr_format"), only_first_level(store.group)
    group = zarr.create_group(path, zarr_format=version, attributes=attributes)
    return group.create_array(first_level(attributes), **options)


@contextmanager
def _replacing_store(path: PathLike) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `path` only if the block succeeds."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if target.is_dir() and not is_store(target) and any(target.iterdir()):
        raise IsADirectoryError(f"cannot write {path}: it is a folder that is not a Zarr store")
    work = target.with_name(f".{uuid.uuid4().hex}")
    work.mkdir()
    try:
        yield work / "new"
        if target.exists():  # a folder cannot be renamed over another
            target.rename(work / "old")
        (work / "new").rename(target)
    finally:
        if (work / "old").exists() and not target.exists():
            (work / "old").rename(target)
        shutil.rmtree(work, ignore_errors=True)
