"""Write TIFF, in the dialect and the layout of the file that the image came from."""

import errno
import os
import uuid
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from .._logs import warn
from .._raster import Raster
from .._units import MICROMETRES_PER_INCH
from .damage import require_pixels
from .ome import OME_TYPES, ome_type, rewritten
from .read import HISTORY_TAG, NODATA_TAG, Native, coding_threads
from .samples import with_stored_chroma
from .series import opened

_LARGEST_CLASSIC = 2**31  # bytes of pixels, leaving room for compression that expands them
_ORIENTATION_TAG = 274
_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")
_IMAGEJ_REGIONS = ("ROI", "Overlays")
_IMAGEJ_COUNTS = ("ImageJ", "images", "channels", "slices", "frames")


def write_ome_tiff(path: Path, raster: Raster) -> None:
    write_tiff(path, raster, ome=True)


def write_tiff(path: Path, raster: Raster, *, ome: bool = False) -> None:
    if not ome:
        raster = _indexed_again(raster)
    raster = with_stored_chroma(raster)
    native = _native_for(raster)
    if native.dialect == "new" and "Z" in raster.spacing and not ome:
        ome = raster.pixels.dtype.name in OME_TYPES and _has_ome_axes(raster)
        if not ome:
            warn("TIFF cannot hold the spacing along Z of an image with this type and these axes")
    pixels = raster.pixels
    if pixels.real.itemsize > 8:
        raise ValueError(f"TIFF cannot hold {pixels.dtype}: set dtype")
    settings = native.layout | native.storage | _dialect(raster, native, ome)
    colormap, n_values = settings.get("colormap"), 256**pixels.itemsize
    if colormap is not None and (pixels.dtype.kind != "u" or colormap[0].size != n_values):
        settings |= {"colormap": None, "photometric": "minisblack"}
    if pixels.ndim == 1:  # tifffile takes a signal only without a photometric
        settings["photometric"] = None
    if pixels.dtype.char not in "bBhHiI":
        settings["predictor"] = False
    tifffile.imwrite(
        path,
        pixels,
        bigtiff=pixels.nbytes > _LARGEST_CLASSIC and not settings.get("imagej"),
        byteorder=native.byteorder,  # type: ignore[arg-type]
        maxworkers=coding_threads(),
        iccprofile=raster.profile,
        software="sparsesig",
        extratags=_tags(raster, native),
        **settings,
    )
    if settings["compression"] == COMPRESSION.NONE:
        _require_whole(path)
    if raster.valid is not None:
        _append_mask(path, raster, settings)


def _require_whole(path: Path) -> None:
    """Check that the file is complete, since NumPy can miss a short write of plain pixels."""
    try:
        with opened(path) as file:
            require_pixels(file.series[0])
    except ValueError as error:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error


def _append_mask(path: Path, raster: Raster, settings: dict[str, Any]) -> None:
    assert raster.valid is not None
    tifffile.imwrite(
        path,
        raster.valid.squeeze(raster.axes.index("S")) if "S" in raster.axes else raster.valid,
        append="force",  # type: ignore[arg-type]
        photometric="mask",
        subfiletype=tifffile.FILETYPE.MASK,
        compression=COMPRESSION.ADOBE_DEFLATE,
        tile=settings.get("tile"),
        metadata={} if settings["metadata"] else None,
        maxworkers=1,
    )


def _indexed_again(raster: Raster) -> Raster:
    """The image before its palette was expanded, if no pixel has changed since."""
    if isinstance(raster.native, Native) and raster.native.indexed is not None:
        indexed, palette = raster.native.indexed
        colours = palette.take(indexed.pixels, axis=0)
        if colours.dtype == raster.pixels.dtype and np.array_equal(colours, raster.pixels):
            valid = None if raster.valid is None else raster.valid[..., 0]
            return replace(indexed, valid=valid, history=raster.history)
    return raster


def _native_for(raster: Raster) -> Native:
    """The dialect and layout of the file that the image came from, as far as they still fit."""
    if not isinstance(native := raster.native, Native):
        return _new_native(raster)
    if raster.enlargement > 1:
        native = _refined(native, raster.enlargement)
    if native.axes_as_read.find("S") != raster.axes.find("S"):
        _name_as_left(raster)
        return _new_native(raster)._replace(
            byteorder=native.byteorder, storage=native.storage, tags=native.tags
        )
    if native.axes_as_read != raster.axes and native.dialect not in ("imagej", "ome"):
        return native._replace(axes=raster.axes)
    return native


def _refined(native: Native, factor: int) -> Native:
    storage, notes = dict(native.storage), native.metadata
    if "resolution" in storage:
        storage["resolution"] = tuple(factor * n / length for n, length in storage["resolution"])
    if native.dialect == "imagej":
        if any(key in notes for key in _IMAGEJ_REGIONS):
            warn("the selection and the overlay describe the coarse pixels, and are left out")
        notes = {key: value for key, value in notes.items() if key not in _IMAGEJ_REGIONS}
        notes |= {key: factor * notes[key] for key in ("xorigin", "yorigin") if key in notes}
    return native._replace(storage=storage, metadata=notes)


def _name_as_left(raster: Raster) -> None:
    if raster.own_metadata and raster.format == "TIFF":
        warn(f"the result does not keep the input's {', '.join(raster.own_metadata)}")


def _new_native(raster: Raster) -> Native:
    """The plainest file that holds an image from elsewhere."""
    name = "SEPARATED" if raster.colour == "cmyk" else raster.colour.upper()
    photometric = PHOTOMETRIC.__members__.get(name, PHOTOMETRIC.MINISBLACK)
    layout: dict[str, Any] = {"photometric": photometric}
    if raster.n_samples > 1:
        if not raster.axes.endswith(("YXS", "SYX")):
            raise ValueError(f"TIFF holds colours as axes YXS or SYX, not {raster.axes}")
        layout["planarconfig"] = "contig" if raster.axes.endswith("S") else "separate"
    elif raster.axes.endswith("YXC") and raster.pixels.shape[-1] > 1:
        layout["planarconfig"] = "contig"
    alpha = "assocalpha" if raster.premultiplied else "unassalpha"
    extras = range(tifffile.TIFF.PHOTOMETRIC_SAMPLES[photometric], raster.n_samples)
    if extras:
        layout["extrasamples"] = [
            alpha if i == raster.alpha_index else "unspecified" for i in extras
        ]
    storage: dict[str, Any] = {"compression": COMPRESSION.ADOBE_DEFLATE}
    if dpi := raster.per_length(MICROMETRES_PER_INCH):
        storage |= {"resolution": dpi, "resolutionunit": "inch"}
    return Native("new", None, 0, raster.axes, "<", layout, storage, (), raster.axes)


def _dialect(raster: Raster, native: Native, ome: bool) -> dict[str, Any]:
    """The keywords that make tifffile write the axes and what goes with them."""
    dtype = raster.pixels.dtype
    if native.dialect == "ome":
        xml = rewritten(
            native.metadata, native.series, dtype, dict(native.shortened), raster.enlargement
        )
        return {"ome": False, "description": xml, "metadata": None}
    imagej_types = ("uint8",) if "S" in native.axes else _IMAGEJ_TYPES
    if native.dialect == "imagej" and not ome and dtype.name in imagej_types:
        kept = {key: value for key, value in native.metadata.items() if key not in _IMAGEJ_COUNTS}
        return {"imagej": True, "metadata": kept | {"axes": native.axes.replace("I", "Z")}}
    if ome or native.dialect in ("imagej", "mmstack"):
        ome_type(dtype)
        if not _has_ome_axes(raster):
            raise ValueError(f"OME-TIFF needs named axes that end in YX or YXS, not {raster.axes}")
        notes: dict[str, Any] = {
            f"PhysicalSize{axis}": size for axis, size in raster.spacing.items()
        }
        if native.dialect == "mmstack" and (names := native.metadata.get("ChNames")):
            notes["Channel"] = {"Name": names}
        if native.dialect == "imagej":
            _name_as_left(raster)
        # tifffile's own identifier would hold the time and the host's network address.
        digest = f"{zlib.crc32(np.ascontiguousarray(raster.pixels).data)} {raster.pixels.shape}"
        notes["UUID"] = uuid.uuid5(uuid.NAMESPACE_OID, digest).urn
        axes = raster.axes.replace("I", "Q")
        return {"ome": True, "description": None, "metadata": notes | {"axes": axes}}
    one_page = ("YXS", "SYX") if raster.n_samples > 1 else ("YX",)
    if native.dialect != "shaped" and raster.axes in one_page:
        return {"metadata": None}
    kept = {k: v for k, v in (native.metadata or {}).items() if k not in ("shape", "truncated")}
    return {"metadata": kept | {"axes": native.axes}}


def _has_ome_axes(raster: Raster) -> bool:
    return raster.axes.endswith(("YX", "YXS")) and sum(map(raster.axes.count, "IQ")) < 2


def _tags(raster: Raster, native: Native) -> list[Any]:
    tags = [*native.tags, *raster.geo_tags]
    if raster.history:
        lines = [*(tag[3] for tag in tags if tag[0] == HISTORY_TAG), raster.history.encode()]
        tags = [tag for tag in tags if tag[0] != HISTORY_TAG]
        tags.append((HISTORY_TAG, "s", 0, b"\n".join(lines), True))
    if raster.nodata is not None:
        tags.append((NODATA_TAG, "s", 0, str(raster.nodata).removesuffix(".0"), True))
    if raster.orientation != 1:
        tags.append((_ORIENTATION_TAG, "H", 1, raster.orientation, False))
    return tags
