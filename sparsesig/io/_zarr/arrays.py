"""Zarr arrays and OME-Zarr images, which are read lazily and written chunk by chunk."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._blocks import gather_chunks, is_lazy, rechunked, unique_name
from ..._core.arrays import Array, Shape
from ..._core.extras import import_extra
from ..._core.files import PathLike, blaming
from .._packing import still_valid, unpacked_by_cf
from .._quantise import Losses
from .._raster import Raster, Request, axes_named, known_letters, names_of_axes, plain_raster
from .ome import axis_names, levels_of, new_image, ome_names, only_first_level, spacing_of
from .stores import adding_to, group_around, replacing_store
from .xarray import DIMENSIONS, dimensions_of, nodata_in, with_nodata

_OURS = "sparsesig"  # the attribute for what Zarr has no convention for
_VERSION = 2  # of that attribute, which is JSON as text since netCDF takes nothing nested
_SIDES = {1: 1 << 20, 2: 1024, 3: 128}  # of new chunks, by the number of spatial axes


class Store(NamedTuple):
    """How the input was stored, so that the output can be stored alike."""

    options: dict[str, Any]  # for zarr.create_array
    attributes: dict[str, Any]
    group: dict[str, Any] | None  # the attributes of an OME-Zarr image


def read_zarr(path: Path, request: Request) -> Raster:
    zarr, da = import_extra("zarr", "Zarr"), import_extra("dask.array", "Zarr")
    # Workers have working folders of their own.
    array, group, levels = zarr.open(path.resolve(), mode="r"), None, []
    if isinstance(array, zarr.Group):
        array = zarr.open_group(path.resolve(), mode="r", use_consolidated=False)
        group = array.attrs.asdict()
        if not (levels := levels_of(group)):
            members = ", ".join(sorted(array.keys())) or "nothing"
            raise ValueError(f"it is a group, so name an array in it; it holds {members}")
        array = array[levels[0]]
    if array.dtype.kind not in "biufc" or not array.ndim:
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}, not an array of numbers")
    request.admit(array.shards or array.chunks)
    attributes = array.attrs.asdict()
    names = axis_names(group) if group else dimensions_of(array)
    ours = attributes.pop(_OURS, {})
    ours = json.loads(ours) if isinstance(ours, str) else ours
    if ours.get("version", _VERSION) > _VERSION:
        raise ValueError(
            f"its attribute {_OURS} has format version {ours['version']}, but this release reads "
            f"up to version {_VERSION}: upgrade sparsesig"
        )
    pixels = da.from_array(array, array.chunks, name=unique_name("zarr"), inline_array=True)
    raster = plain_raster(
        pixels.astype(array.dtype.newbyteorder("=")), ours.get("axes") or axes_named(names)
    )
    if len(raster.axes) != array.ndim:
        raise ValueError(f"it names the axes {raster.axes}, but its shape is {array.shape}")
    options = {"zarr_format": array.metadata.zarr_format, "chunks": array.chunks}
    options |= {"shards": array.shards, "compressors": array.compressors or None}
    options["dimension_names"] = getattr(array.metadata, "dimension_names", None)
    if array.metadata.zarr_format == 2:
        separator = array.metadata.dimension_separator
        options["chunk_key_encoding"] = {"name": "v2", "separator": separator}
    # In our own stores and in OME-Zarr, a fill value of 0 does not hide zeros.
    has_marker = array.metadata.zarr_format == 2 and not ours and group is None
    nodata = nodata_in(attributes, array.metadata.fill_value if has_marker else None, array.dtype)
    nodata = nodata if ours.get("nodata") is None else ours["nodata"]
    raster = replace(
        raster,
        colour=ours.get("colour", raster.colour),
        alpha_index=ours.get("alpha_index", raster.alpha_index),
        premultiplied=ours.get("premultiplied", False),
        spacing=spacing_of(group) if group else ours.get("spacing", {}),
        nodata=nodata if isinstance(nodata, int | float) else None,
        left_behind="its reduced levels" if len(levels) > 1 else "",
        native=Store(options, attributes, group),
    )
    return replace(raster, **unpacked_by_cf(raster.pixels, attributes, raster.nodata))


def becomes_ome(path: PathLike, raster: Raster) -> bool:
    """Whether the name asks for an OME-Zarr image, and the raster does not come from one."""
    is_ome = isinstance(raster.native, Store) and raster.native.group is not None
    return Path(path).name.lower().endswith(".ome.zarr") and not is_ome


def _in_ome_order(raster: Raster, parts: list[Any]) -> tuple[Raster, list[Any]]:
    """The raster and its `parts`, of which those with an axis less lack S."""
    ranks = ["tczyx".index(name) for name in ome_names(raster.axes)]

    def moved(part: Any) -> Any:
        is_whole = part.ndim == len(ranks)
        own = [rank for rank, a in zip(ranks, raster.axes, strict=True) if is_whole or a != "S"]
        return part.transpose(np.argsort(own).tolist())

    axes = "".join(raster.axes[axis] for axis in np.argsort(ranks))
    parts = [None if part is None else moved(part) for part in parts]
    return replace(raster, pixels=moved(raster.pixels), axes=axes), parts


def write_zarr(
    path: PathLike,
    raster: Raster,
    dtype: np.dtype[Any],
    encode: Callable[..., tuple[Array, Losses]],
    parts: list[Any],
    progress: bool,
) -> Losses:
    """Store ``encode(axes, values, holes, alpha)`` for each chunk of these `parts`.

    No two tasks share a file and each may run twice, so a cluster can lose workers meanwhile.
    """
    import_extra("zarr", "Zarr")
    if is_new_image := becomes_ome(path, raster):
        raster, parts = _in_ome_order(raster, parts)
    with replacing_store(path) as temporary:
        version, taken = group_around(path)
        store = raster.native
        if is_new_image or not _still_fits(store, raster, version):
            store = _new_store(raster, parts[0], is_new_image, 3 if is_new_image else version or 3)
        store = _with_free_dimensions(store, raster.pixels.shape, taken)
        with blaming(path):
            target = _created(temporary, raster, dtype, store)
        sides = list(target.shards or target.chunks)
        samples = raster.axes.find("S") if parts[2] is not None else None
        if samples is not None:  # alpha joins the colours in each task
            sides[samples] = target.shape[samples]
        arrays = [_in_chunks(part, sides, samples) for part in parts]
        encode, guard = partial(encode, raster.axes), partial(adding_to, temporary, path)
        job = partial(_store_chunk, target, guard, tuple(sides), encode, samples)
        return Losses.total(gather_chunks(job, arrays, "write", progress))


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
    guard: Callable[[], Any],
    sides: Shape,
    encode: Callable[..., tuple[Array, Losses]],
    samples: int | None,
    index: Shape,
    values: Array,
    holes: Array | None,
    alpha: Array | None,
) -> Losses:
    pixels, losses = encode(values, holes, None if alpha is None else alpha.squeeze(samples))
    with guard():
        target[tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, sides, strict=True))] = pixels
    return losses


def _still_fits(store: Any, raster: Raster, version: int | None) -> bool:
    """Whether the input's storage suits the result, and the Zarr format of the group around it."""
    if not isinstance(store, Store) or len(store.options["chunks"]) != raster.pixels.ndim:
        return False
    return version in (None, store.options["zarr_format"])


def _with_free_dimensions(store: Store, shape: Shape, taken: dict[str, int]) -> Store:
    """Rename dimensions that the group has with another length, or xarray would refuse it."""
    names = store.options.get("dimension_names") or store.attributes.get(DIMENSIONS)
    if not names or store.group is not None:
        return store
    names = [a if taken.get(a, n) == n else f"{a}_{n}" for a, n in zip(names, shape, strict=True)]
    if store.options["zarr_format"] == 2:
        options = store.options | {"dimension_names": None}
        return Store(options, store.attributes | {DIMENSIONS: names}, None)
    return store._replace(options=store.options | {"dimension_names": names})


def _new_store(raster: Raster, values: Any, is_ome: bool, version: int) -> Store:
    shape, axes = raster.pixels.shape, known_letters(raster.axes)
    side = _SIDES[sum(letter in axes for letter in "ZYX")]
    sides = [
        n if a in "CS" else min(n, side) if a in "ZYX" else 1
        for a, n in zip(axes, shape, strict=True)
    ]
    chunks = values.chunksize if is_lazy(values) and values.shape == shape else sides
    names = ome_names(axes) if is_ome else names_of_axes(axes)
    options = {"zarr_format": version, "chunks": tuple(chunks), "dimension_names": names}
    old = raster.native.attributes if isinstance(raster.native, Store) else {}
    attributes = {key: value for key, value in old.items() if key != DIMENSIONS}
    return Store(options, attributes, new_image(raster) if is_ome else None)


def _created(path: Path, raster: Raster, dtype: np.dtype[Any], store: Store) -> Any:
    import zarr

    options = {"shape": raster.pixels.shape, "dtype": dtype, **store.options}
    attributes = still_valid(store.attributes, raster.packing)
    attributes = with_nodata(attributes, raster.nodata, dtype, options["zarr_format"])
    if raster.history:
        attributes["history"] = f"{attributes.get('history', '')}\n{raster.history}".lstrip()
    options["attributes"] = attributes | {_OURS: json.dumps(_our_attribute(raster))}
    if store.group is None:
        if options["zarr_format"] == 2:  # where xarray hides whatever equals the fill value
            is_float = dtype.kind == "f"
            options["fill_value"] = np.nan if raster.nodata is None and is_float else raster.nodata
            options["config"] = {"write_empty_chunks": options["fill_value"] is None}
        return zarr.create_array(path, **options)
    is_refined = isinstance(raster.native, Store) and raster.native.group is store.group
    factors = [raster.enlargement if a in "YX" and is_refined else 1 for a in raster.axes]
    version, attributes = options.pop("zarr_format"), only_first_level(store.group, factors)
    group = zarr.create_group(path, zarr_format=version, attributes=attributes)
    return group.create_array(levels_of(attributes)[0], **options)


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
