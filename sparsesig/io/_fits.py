"""FITS, through astropy. The other header and data units of the file are copied byte for byte."""

import io
import re
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array
from ._libraries import import_library, unzipped, without_remarks, zipped_by_name
from ._logs import warn
from ._packing import Packing
from ._raster import Raster, Request, TooLargeError, in_order, in_this_byte_order

_BLOCK = 2880
_DISTORTION_TABLES = ("WCSDVARR", "D2IMARR")  # stored as images, but part of the WCS
_ABOUT_STORAGE = ("BSCALE", "BZERO", "BLANK", "CHECKSUM", "DATASUM")
# Cards that count pixels, and that no rule carries to a finer grid.
_BOUND_TO_PIXELS = re.compile(
    r"(DATA|TRIM|BIAS|CCD)SEC|LT[VM][\d_]+|BAYERPAT|(C[PQ]|D2IM)(DIS|ERR)\d|(D[PQ]|D2IM)\d.*|AMD[XY]\d+|CNPIX\d"
)


class _Native(NamedTuple):
    header: Any
    before: bytes
    after: bytes


def read_fits(path: Path, request: Request) -> Raster:
    fits = import_library("astropy.io.fits", "FITS")
    options = {"memmap": False, "do_not_scale_image_data": True, "uint": False}
    with without_remarks(UserWarning), unzipped(path) as file, fits.open(path, **options) as units:
        images = [u for u in units if u.is_image and u.size and u.name not in _DISTORTION_TABLES]
        if not images:
            raise ValueError("it holds no image")
        unit = images[min(request.series or 0, len(images) - 1)]
        request.admit(unit.shape)
        before, after = _around(unit, units, file, request)
        header = unit.header.copy()
        for card in header.cards:  # old archives have some that could not be written again
            card.verify("silentfix+ignore")
        raster = _physical(in_this_byte_order(unit.data), header)
    return replace(
        raster,
        n_series=len(images),
        n_alternatives=len(images) - 1,
        left_behind="its other extensions" if before or after else "",
        own_metadata=("FITS header",),
        native=_Native(header, before, after),
    )


def _around(unit: Any, units: Any, file: Any, request: Request) -> tuple[bytes, bytes]:
    """The bytes of the file before and after this header and data unit."""
    if sum(u.fileinfo()["datSpan"] for u in units if u is not unit) > 8 * request.max_samples:
        raise TooLargeError(
            f"has extensions past the limit of {request.max_samples:,} samples: "
            "raise max_samples to read it"
        )
    place, last = unit.fileinfo(), units[-1].fileinfo()
    before = file.read(place["hdrLoc"])
    end, length = last["datLoc"] + last["datSpan"], file.seek(0, io.SEEK_END)
    # Some writers leave out the last padding.
    needed = end if hasattr(units[-1], "compression_type") else last["datLoc"] + units[-1].size
    file.seek(end)
    if length < needed or b"XTENSION".startswith(file.read(8) or b"none"):
        raise ValueError("it is cut off")
    size = end - file.seek(place["datLoc"] + place["datSpan"])
    return before, file.read(size).ljust(size, b"\0") if unit is not units[-1] else b""


def _physical(stored: Array, header: Any) -> Raster:
    axes = "YX"[-stored.ndim :].rjust(stored.ndim, "Q")
    slope, offset = header.get("BSCALE", 1), header.get("BZERO", 0)
    is_integer = stored.dtype.kind in "iu"
    blank = header.get("BLANK") if is_integer and isinstance(header.get("BLANK"), int) else None
    if (slope, offset) == (1, 0):
        return Raster(stored, axes, nodata=blank)
    if is_integer and (slope, offset) == (1, -_offset_of(stored.dtype)):
        nodata = None if blank is None else blank + int(offset)
        return Raster(_with_other_sign(stored), axes, nodata=nodata)
    packing = Packing(stored.dtype, slope, offset, blank)
    return Raster(packing.unpacked(stored), axes, packing=packing if is_integer else None)


def _offset_of(dtype: np.dtype[Any]) -> int:
    """FITS has unsigned bytes and signed longer integers. The others are these, shifted by this."""
    return (1 if dtype.kind == "u" else -1) << (8 * dtype.itemsize - 1)


def _with_other_sign(values: Array) -> Array:
    other = np.dtype(f"{'i' if values.dtype.kind == 'u' else 'u'}{values.itemsize}")
    return values.view(other) ^ other.type(_offset_of(other))


def write_fits(path: Path, raster: Raster) -> None:
    fits = import_library("astropy.io.fits", "FITS")
    if not isinstance(native := raster.native, _Native):
        native = _Native(fits.Header(), b"", b"")
    if native.header.get("NAXIS") != raster.pixels.ndim:
        raster = in_order(raster, "TQCSZYX")
    stored, cards = _stored(raster)
    header, is_compressed = native.header.copy(), path.suffix.lower() == ".fz"
    if raster.enlargement > 1 and header:
        _refine(header, raster.factors)
    with without_remarks(UserWarning):
        for name in _ABOUT_STORAGE:
            header.remove(name, ignore_missing=True, remove_all=True)
        if is_compressed:  # without loss, which for floats is not the default
            kind = "RICE_1" if stored.dtype.kind in "iu" and stored.itemsize < 8 else "GZIP_2"
            unit = fits.CompImageHDU(stored, header, compression_type=kind, quantize_level=0)
        else:
            unit = (fits.ImageHDU if native.before else fits.PrimaryHDU)(stored, header)
        is_primary = isinstance(unit, fits.PrimaryHDU)
        if is_primary and (native.after or "EXTEND" in header):
            unit.header.set("EXTEND", True, after=f"NAXIS{stored.ndim}")
        unit.header.update(cards | _extremes(raster, header))
        for line in textwrap.wrap(raster.history, 72):  # astropy would cut through words
            unit.header.add_history(line)
        # In memory, since NumPy can miss a short write to a file.
        units = fits.HDUList([unit] if is_primary else [fits.PrimaryHDU(), unit])
        units.writeto(content := io.BytesIO(), output_verify="silentfix+ignore")
        if "CHECKSUM" in native.header or "DATASUM" in native.header:
            content = _with_checksums(content)
    with zipped_by_name(path) as file:
        file.write(native.before)
        file.write(memoryview(content.getvalue())[_BLOCK if native.before else 0 :])
        file.write(native.after)


def _with_checksums(content: io.BytesIO) -> io.BytesIO:
    """Add the checksums, with a fixed comment in place of astropy's time of day."""
    fits = import_library("astropy.io.fits", "FITS")

    as_stored = {"do_not_scale_image_data": True, "disable_image_compression": True, "uint": False}
    with fits.open(io.BytesIO(content.getvalue()), **as_stored) as units:
        for unit in units:
            unit.add_checksum(when="checksum")
        units.writeto(summed := io.BytesIO(), output_verify="ignore")
    return summed


def _refine(header: Any, factors: list[int]) -> None:
    """Update each WCS for pixels that are finer by these factors."""
    systems = {
        m[1] for key in header if (m := re.fullmatch(r"(?:CRVAL|CRPIX|CDELT)\d([A-Z]?)", key))
    }
    for system in sorted(systems):
        matrix = [key for key in header if re.fullmatch(rf"CD\d_\d{system}", key)]
        for axis, factor in enumerate(factors, 1):
            if factor == 1:
                continue
            centre, step = f"CRPIX{axis}{system}", f"CDELT{axis}{system}"
            header[centre] = factor * (header.get(centre, 0) - 0.5) + 0.5
            if step in header or not matrix:
                header[step] = header.get(step, 1) / factor
            for key in matrix:
                header[key] /= factor if key[4] == str(axis) else 1
    for key in list(header):
        if powers := re.fullmatch(r"[AB]P?_(\d)_(\d)", key):  # SIP's polynomials of distortion
            header[key] *= float(factors[0]) ** (1 - int(powers[1]) - int(powers[2]))
    if stale := list(dict.fromkeys(filter(_BOUND_TO_PIXELS.fullmatch, header))):
        warn(f"the FITS cards {', '.join(stale)} describe the coarse pixels, and are left out")
        for key in stale:
            header.remove(key, remove_all=True)


def _stored(raster: Raster) -> tuple[Array, dict[str, float]]:
    """The numbers in the file, and the cards that give them their meaning."""
    pixels, blank = raster.pixels, raster.nodata
    cards: dict[str, float] = {}
    if (packing := raster.packing) is not None:
        cards = {"BSCALE": packing.slope, "BZERO": packing.offset}
    elif pixels.dtype.kind == "f":
        return pixels if blank is None else np.where(pixels == blank, np.nan, pixels), cards
    elif (pixels.dtype.kind == "u") != (pixels.itemsize == 1):
        cards = {"BSCALE": 1, "BZERO": _offset_of(pixels.dtype)}
        pixels, blank = _with_other_sign(pixels), None if blank is None else blank - cards["BZERO"]
    return pixels, cards if blank is None else cards | {"BLANK": int(blank)}


def _extremes(raster: Raster, header: Any) -> dict[str, float]:
    """New values for DATAMIN and DATAMAX, if the header has them, since viewers scale by them."""
    wanted = {name: f for name, f in (("DATAMIN", np.min), ("DATAMAX", np.max)) if name in header}
    if not wanted:
        return {}
    known = raster.pixels[np.isfinite(raster.pixels) & (raster.pixels != raster.nodata)]
    known = raster.packing.unpacked(known) if raster.packing else known
    return {name: extreme(known).item() for name, extreme in wanted.items() if known.size}
