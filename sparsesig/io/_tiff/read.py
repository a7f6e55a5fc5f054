"""Read TIFF, with the metadata of ImageJ, OME and GeoTIFF."""

from dataclasses import replace
from pathlib import Path
from threading import main_thread
from typing import Any, NamedTuple

import numpy as np
from tifffile import COMPRESSION, DATATYPE, EXTRASAMPLE, PHOTOMETRIC, PREDICTOR

from ..._core.arrays import Array
from ..._core.threads import worker_count
from .._logs import warn
from .._pictures.thumbnails import xmp_without_previews
from .._quantise import nodata_for
from .._raster import Raster, Request, spacing_from
from .._units import in_micrometres
from .damage import CUT_OFF, require_pixels, require_planes
from .ome import described_in, image_index, pixel_sizes
from .samples import decoded_lerc, with_palette_applied, with_signed_chroma
from .series import as_acquired, files_of, images_of, opened, own_images

_XMP_TAG = 700
NODATA_TAG, HISTORY_TAG = 42113, 37395
_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 50844)
_TEXT_TAGS = (269, 271, 272, 285, 306, 315, 33432)  # names, date and authors
_COLOUR_TAGS = (318, 319, 332, 333, 334)  # colorimetry and inks
_IPTC_TAG = 33723
_COPIED_TAGS = (*_TEXT_TAGS, *_COLOUR_TAGS, _XMP_TAG, _IPTC_TAG, HISTORY_TAG)
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_JPEGS = (COMPRESSION.OJPEG, COMPRESSION.JPEG)
_LOSSLESS = ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA", "ZSTD")
_COLOURS = {"MINISBLACK": "grey", "PALETTE": "grey", "SEPARATED": "cmyk"}
_IMAGEJ_NOTES = {"finterval": "frame interval", "Labels": "labels", "Info": "info"}
_IMAGEJ_NOTES |= {"LUTs": "lookup tables", "ROI": "selection", "Overlays": "overlay"}
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


class Native(NamedTuple):
    """What it takes to write a file of the same kind."""

    dialect: str  # "imagej", "ome", "mmstack", "shaped" (tifffile's own), or any other if plain
    metadata: Any  # the dialect's dictionary or XML
    series: int
    axes: str
    byteorder: str
    layout: dict[str, Any]  # keywords of tifffile's writer that describe the samples
    storage: dict[str, Any]  # and those that hold whatever the samples are
    tags: tuple[Any, ...]
    axes_as_read: str  # which tells whether the user has named them otherwise
    indexed: tuple[Raster, Array] | None = None  # the image before expansion, and its palette
    shortened: tuple[tuple[str, int], ...] = ()  # the axes of an acquisition that stopped early


def coding_threads() -> int:
    """The threads for tifffile, whose pool takes no work once the main thread has ended."""
    return worker_count() if main_thread().is_alive() else 1


def read_tiff(path: Path, request: Request) -> Raster:
    with opened(path) as file:
        images = images_of(file)
        require_planes(file, images)
        # A stack that was appended plane by plane reads as one series for each.
        is_stack = len(images) > 1 and all(
            (s.kind, s.shape, s.dtype) == ("shaped", images[0].keyframe.shape, images[0].dtype)
            for s in images
        )
        own = [0] if is_stack else own_images(file, images)
        index = own[0] if request.series is None else min(request.series, len(images) - 1)
        planned, page = images[index], images[index].keyframe
        if planned.kind == "ome":
            found = {linked.name for image in images for linked in files_of(image)}
            index = image_index(file.ome_metadata, index, found)
        series = as_acquired(file, planned, index)
        # ImageJ's palettes only colour the display of intensities.
        expand = page.photometric == PHOTOMETRIC.PALETTE and series.kind not in ("imagej", "ome")
        request.admit((len(images),) * is_stack + series.shape + (3,) * expand)
        request.admit(page.chunks)
        pixels = np.stack([_decoded(s) for s in images]) if is_stack else _decoded(series)
        native = _native(file, series, index, "I" * is_stack + series.axes)
        raster = _described(
            pixels, page, native._replace(shortened=_shortened(planned, series)), request
        )
        raster = replace(
            raster,
            valid=_mask(file, raster),
            n_series=1 if is_stack else len(images),
            n_alternatives=len(own) - 1,
            files=files_of(planned),
        )
        raster = with_palette_applied(raster, page.colormap) if expand else raster
    if series.shape != planned.shape:
        warn(
            f"{path} is of an acquisition that stopped early: of shape {planned.shape} "
            f"({planned.axes}), {series.shape} is complete and was read"
        )
    return replace(with_signed_chroma(raster), left_behind=_left_behind(raster, planned, series))


def _decoded(series: Any) -> Array:
    require_pixels(series)
    if series.keyframe.compression == COMPRESSION.LERC and series.dtype.kind == "f":
        return np.reshape([decoded_lerc(page) for page in series], series.shape)
    pixels = series.asarray(maxworkers=coding_threads())
    if pixels.shape != series.shape:
        raise ValueError(CUT_OFF)
    return pixels


def _shortened(planned: Any, series: Any) -> tuple[tuple[str, int], ...]:
    sizes = zip(series.axes, series.shape, planned.shape, strict=True)
    return tuple((axis, n) for axis, n, wanted in sizes if n < wanted)


def _left_behind(raster: Raster, planned: Any, series: Any) -> str:
    if len(raster.files) > 1:
        return f"planes of a set of {len(raster.files)} linked files"
    if raster.n_series > 1:
        return f"all but one of its {raster.n_series} images"
    return "the planes of its unfinished end" if series.shape != planned.shape else ""


def _mask(file: Any, raster: Raster) -> Array | None:
    """GDAL's internal mask: a further page, which is not zero where pixels are valid."""
    sizes = list(zip(raster.axes, raster.pixels.shape, strict=True))
    shape = tuple(n for axis, n in sizes if axis != "S")
    for series in file.series:
        if series.keyframe.is_mask and series.shape == shape and raster.colour != "mask":
            return (_decoded(series) != 0).reshape([1 if axis == "S" else n for axis, n in sizes])
    return None


def _native(file: Any, series: Any, index: int, axes: str) -> Native:
    page = series.keyframe
    decoded_as_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEGS
    layout = {
        "photometric": PHOTOMETRIC.RGB if decoded_as_rgb else PHOTOMETRIC(page.photometric),
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples or None,
        "colormap": page.colormap,
    }
    is_lossless = getattr(page.compression, "name", None) in _LOSSLESS
    storage = {"compression": page.compression if is_lossless else COMPRESSION.ADOBE_DEFLATE}
    if is_lossless and page.predictor == PREDICTOR.HORIZONTAL:  # so its readers know that one
        storage["predictor"] = True
    if page.is_tiled and page.tilelength % 16 == page.tilewidth % 16 == 0:
        storage["tile"] = page.tilelength, page.tilewidth
    resolution = tuple(page.tags.valueof(name) for name in ("XResolution", "YResolution"))
    if all(isinstance(ratio, tuple) and len(ratio) == 2 and all(ratio) for ratio in resolution):
        storage |= {"resolution": resolution, "resolutionunit": page.resolutionunit}
    metadata = None
    if series.kind == "imagej":
        metadata = file.imagej_metadata
    elif series.kind == "ome":
        metadata = file.ome_metadata
    elif series.kind == "shaped":
        metadata = file.shaped_metadata[index]
    elif series.kind == "mmstack":
        metadata = file.micromanager_metadata["Summary"]
    elif series.kind in ("generic", "uniform", "geotiff") and page.description:
        storage["description"] = page.description.encode()
    tags = _tags(page, _COPIED_TAGS)
    return Native(series.kind, metadata, index, axes, file.byteorder, layout, storage, tags, axes)


def _described(pixels: Array, page: Any, native: Native, request: Request) -> Raster:
    axes, photometric = native.axes, native.layout["photometric"].name
    extras = enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples))
    alpha_index, alpha = next(((i, kind) for i, kind in extras if kind in _ALPHAS), (None, None))
    if page.samplesperpixel > 1 and "S" not in axes:  # the writer gave the samples another name
        position = len(axes) - len(page.axes) + page.axes.index("S")
        if axes[position] != "C" or photometric != "MINISBLACK" or alpha is not None:
            axes = f"{axes[:position]}S{axes[position + 1 :]}"
    return Raster(
        pixels,
        axes,
        _COLOURS.get(photometric, photometric.lower()),
        alpha_index,
        premultiplied=alpha == EXTRASAMPLE.ASSOCALPHA,
        spacing=_spacing(native, request.axes or axes),
        is_print_size=native.dialect not in ("imagej", "ome", "mmstack"),
        own_metadata=_own_metadata(native),
        nodata=_nodata(page.tags.valueof(NODATA_TAG), pixels.dtype),
        profile=page.iccprofile,
        orientation=int(page.tags.valueof("Orientation", 1)),
        geo_tags=_tags(page, _GEO_TAGS),
        native=native._replace(axes_as_read=axes),
    )


def _own_metadata(native: Native) -> tuple[str, ...]:
    if native.dialect == "imagej":
        return tuple(name for key, name in _IMAGEJ_NOTES.items() if key in native.metadata)
    return described_in(native.metadata) if native.dialect == "ome" else ()


def _tags(page: Any, codes: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple(_to_copy(page.tags[code]) for code in codes if code in page.tags)


def _to_copy(tag: Any) -> tuple[Any, ...]:
    # Raw bytes are exact, but tifffile miscounts those of fractions.
    if tag.dtype in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL):
        return tag.code, tag.dtype, tag.count, tag.value, True
    code, dtype, count, content, _ = tag.astuple()
    if code == _XMP_TAG:
        dtype, content = DATATYPE.BYTE, xmp_without_previews(content)
        count = len(content)
    elif dtype == DATATYPE.ASCII:  # tifffile adds the final zero
        content = content.rstrip(b"\0")
    return code, dtype, count, content, True


def _spacing(native: Native, axes: str) -> dict[str, float]:
    counts = [above / below for above, below in native.storage.get("resolution", ())]
    unit = _RESOLUTION_UNITS.get(native.storage.get("resolutionunit", 1), "")
    sizes = {axis: (size, unit) for axis, size in spacing_from(counts, 1).items()}
    notes = native.metadata
    if native.dialect == "imagej":
        if "spacing" in notes or ("Z" in axes and "unit" in notes):  # a step of 1 is not written
            sizes["Z"] = abs(notes.get("spacing", 1)), unit
        unit = notes.get("unit", unit)
        sizes = {a: (size, notes.get(f"{a.lower()}unit", unit)) for a, (size, _) in sizes.items()}
    elif native.dialect == "ome":
        sizes |= pixel_sizes(notes, native.series)
    elif native.dialect == "mmstack":
        names = {"X": "PixelSize_um", "Y": "PixelSize_um", "Z": "z-step_um"}
        given = {a: notes.get(name) for a, name in names.items() if a in native.axes}
        sizes |= {a: (abs(float(size)), "um") for a, size in given.items() if size}
    return in_micrometres(sizes)


def _nodata(text: str | None, dtype: np.dtype[Any]) -> float | None:
    """The marker as the pixels hold it, or None if no pixel could."""
    if not text:
        return None
    value = float(text.replace(",", "."))
    if dtype.kind == "f":
        with np.errstate(over="ignore"):  # the lowest float is often printed a little too low
            return float(dtype.type(value))
    return int(value) if nodata_for(value, dtype) == value else None
