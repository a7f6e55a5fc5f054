"""The attributes of an OME-Zarr group, which describe its image at full resolution."""

import copy
import math
from typing import Any

from .._raster import Raster, known_letters
from .._units import in_micrometres

_AXES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}


def ome_names(axes: str) -> list[str]:
    """Colours count as channels, and an unexplained axis as the first that is free."""
    names = known_letters(axes).lower().replace("s", "c")
    for free in "tzc":
        if free not in names:
            names = names.replace("q", free, 1)
    if len(set(names)) < len(names) or "q" in names or "y" not in names:
        raise ValueError(f"holds Y and X, and one each of T, Z and C or S, not axes {axes}")
    return list(names)


def new_image(raster: Raster) -> dict[str, Any]:
    """The attributes, in version 0.5, of an image with one level."""
    names = ome_names(raster.axes)
    sizes = [raster.spacing.get(name.upper()) for name in names]
    axes = [
        {"name": name, "type": _AXES[name]} | ({"unit": "micrometer"} if size else {})
        for name, size in zip(names, sizes, strict=True)
    ]
    scale = {"type": "scale", "scale": [float(size or 1) for size in sizes]}
    pyramid = {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": [scale]}]}
    return {"ome": {"version": "0.5", "multiscales": [pyramid]}}


def levels_of(attributes: dict[str, Any]) -> list[str]:
    """The paths of the first image's arrays, from the finest."""
    return [level["path"] for pyramid in _pyramids(attributes)[:1] for level in pyramid["datasets"]]


def axis_names(attributes: dict[str, Any]) -> list[str]:
    """Early versions name their axes by strings alone, or always have the same five."""
    axes = _pyramids(attributes)[0].get("axes", "tczyx")
    return [axis if isinstance(axis, str) else axis["name"] for axis in axes]


def spacing_of(attributes: dict[str, Any]) -> dict[str, float]:
    """The spacing of the finest level, in micrometres."""
    pyramid = _pyramids(attributes)[0]
    steps = [
        step["scale"]
        for owner in (pyramid["datasets"][0], pyramid)
        for step in owner.get("coordinateTransformations", ())
        if "scale" in step
    ]
    return in_micrometres(
        {
            axis["name"].upper(): (math.prod(scale[index] for scale in steps), axis.get("unit"))
            for index, axis in enumerate(pyramid.get("axes", ()) if steps else ())
            if isinstance(axis, dict)
        }
    )


def only_first_level(attributes: dict[str, Any], factors: list[int]) -> dict[str, Any]:
    """The attributes without the reduced levels, for an image enlarged by these factors."""
    reduced = copy.deepcopy(attributes)
    levels = _pyramids(reduced)[0]["datasets"]
    del _pyramids(reduced)[1:], levels[1:]
    steps = levels[0].get("coordinateTransformations", ()) if max(factors) > 1 else ()
    shifts = [0.0] * len(factors)
    for step in steps:  # a scale, and perhaps then the place of the first pixel's centre
        if "scale" in step:
            step["scale"] = [size / n for size, n in zip(step["scale"], factors, strict=True)]
            shifts = [size * (1 - n) / 2 for size, n in zip(step["scale"], factors, strict=True)]
        elif "translation" in step:
            step["translation"] = [a + b for a, b in zip(step["translation"], shifts, strict=True)]
    return reduced


def _pyramids(attributes: dict[str, Any]) -> list[Any]:
    return attributes.get("ome", attributes).get("multiscales", [])
