"""Real values that a file stores as integers, with a slope and an offset."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array
from ._libraries import import_library, without_remarks
from ._quantise import limits_of

_EXACT_IN_SINGLE = 1 << 21  # steps from zero within which float32 tells neighbours well apart
_CF_PACKING = frozenset({"scale_factor", "add_offset", "_Unsigned"})
_IN_STORED_UNITS = {"_FillValue", "missing_value", "valid_min", "valid_max", "valid_range"}


class Packing(NamedTuple):
    """A stored number n stands for ``slope * n + offset``, unless it is `blank`."""

    dtype: np.dtype[Any]
    slope: float
    offset: float
    blank: float | None = None

    def unpacked(self, stored: Array) -> Array:
        reach = max(map(abs, limits_of(self.dtype))) + abs(self.offset / self.slope)
        precision = np.float32 if reach < _EXACT_IN_SINGLE else np.float64
        values = stored.astype(precision if self.dtype.kind in "iu" else self.dtype)
        values *= self.slope
        values += self.offset
        if self.blank is not None:
            values[stored == self.blank] = np.nan
        return values

    def steps(self, values: Array) -> Array:
        """The numbers to store, before rounding."""
        return (values.astype(np.float64) - self.offset) / self.slope


def unpacked_by_cf(
    stored: Any, attributes: Mapping[str, Any], nodata: float | None
) -> dict[str, Any]:
    """The fields of a raster that change if its attributes say how netCDF packed it."""
    if _CF_PACKING.isdisjoint(attributes):
        return {}
    xarray = import_library("xarray", "Packed data")
    given = {name: np.ravel(attributes[name]) for name in _CF_PACKING & {*attributes}}
    scale = {
        name: value[0] if value.dtype.kind == "f" else float(value[0])
        for name, value in given.items()
        if name != "_Unsigned"
    }
    notes = {"_FillValue": nodata, "missing_value": attributes.get("missing_value")}
    notes = {name: value for name, value in notes.items() if value is not None} | scale
    if "_Unsigned" in given:
        notes["_Unsigned"] = given["_Unsigned"].astype(str)[0].lower()
    dimensions = [f"d{axis}" for axis in range(stored.ndim)]
    with without_remarks(xarray.SerializationWarning):
        values = xarray.decode_cf(xarray.Dataset({"v": (dimensions, stored, notes)}))["v"].data
    slope, offset = float(scale.get("scale_factor", 1)), float(scale.get("add_offset", 0))
    is_plain = stored.dtype.kind in "iu" and "_Unsigned" not in given
    packing = Packing(stored.dtype, slope, offset, nodata) if is_plain else None
    return {"pixels": values, "nodata": None, "packing": packing}


def still_valid(attributes: Mapping[str, Any], packing: Packing | None) -> dict[str, Any]:
    """The input's attributes, less those of a packing that the output does not have."""
    is_stale = packing is None and not _CF_PACKING.isdisjoint(attributes)
    stale = _CF_PACKING | _IN_STORED_UNITS if is_stale else ()
    return {name: value for name, value in attributes.items() if name not in stale}
