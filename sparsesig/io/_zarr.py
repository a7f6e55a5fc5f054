"""Zarr arrays and OME-Zarr images, which are read lazily and written chunk by chunk."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._blocks import gather_chunks, import_extra, is_lazy, rechunked, unique_name
from .._core.arrays import Array, Shape
from .._core.files import PathLike
from ._ome_zarr import axis_names, first_level, only_first_level, spacing_of
from ._quantise import Losses
from ._raster import Raster, Request, are_sound, known_letters, plain_raster
from ._stores import replacing_store

_LETTERS = {name: name[0].upper() for name in ("t", "z", "c", "y", "x", "s", "time", "channel")}
_LETTERS |= {"band": "C", "lat": "Y", "latitude": "Y", "lon": "X", "longitude": "X"}
_OURS = "sparsesig"  # the attribute for what Zarr has no convention for
_VERSION = 1  # of that attribute
_SIDES = {1: 1 << 20, 2: 1024, 3: 128}  # of new chunks, by the number of spatial axes


class Store(NamedTuple):
    """How the input was stored, so that the output can be stored alike."""

    options: dict[str, Any]  # for zarr.create_array
    attributes: dict[str, Any]
    group: dict[str, Any] | None  # the attributes of an OME-Zarr image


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
    if ours.get("version", _VERSION) > _VERSION:
        raise ValueError(
            f"its attribute {_OURS} has format version {ours['version']}, but this release reads "
            f"up to version {_VERSION}: upgrade sparsesig"
        )
    pixels = da.from_array(array, array.chunks, name=unique_name("zarr"), inline_array=True)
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
    return letters if are_sound(letters) else None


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
    with replacing_store(path) as temporary:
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

    store, shape, axes = raster.native, raster.pixels.shape, known_letters(raster.axes)
    if not isinstance(store, Store):
        side = _SIDES[sum(letter in axes for letter in "ZYX")]
        sides = [
            n if a in "CS" else min(n, side) if a in "ZYX" else 1
            for a, n in zip(axes, shape, strict=True)
        ]
        names = [f"q{i}" if a == "Q" else a.lower() for i, a in enumerate(axes)]
        chunks = values.chunksize if is_lazy(values) and values.shape == shape else sides
        store = Store({"chunks": tuple(chunks), "dimension_names": names}, {}, None)
    options = {"shape": shape, "dtype": dtype, **store.options}
    options["attributes"] = {**store.attributes, _OURS: _our_attribute(raster)}
    if store.group is None:
        return zarr.create_array(path, **options)
    version, attributes = options.pop("zarr_format"), only_first_level(store.group)
    group = zarr.create_group(path, zarr_format=version, attributes=attributes)
    return group.create_array(first_level(attributes), **options)


def _our_attribute(raster: Raster) -> dict[str, Any]:
    has_marker = raster.nodata is not None and np.isfinite(raster.nodata)
    return {
        "version": _VERSION,
        "axes": known_letters(raster.axes),
        "colour": raster.colour,
        "alpha_index": raster.alpha_index,
        "premultiplied": raster.premultiplied,
        "spacing": {axis: float(size) for axis, size in raster.spacing.items()},
        "nodata": raster.nodata if has_marker else None,
    }
