"""What the attributes of an OME-Zarr group say about its image at full resolution."""

import copy
from typing import Any

_MICROMETRES = {"nanometer": 1e-3, "micrometer": 1.0, "millimeter": 1e3, "meter": 1e6}


def first_level(attributes: dict[str, Any]) -> str | None:
    """The path of the array, or None for another kind of group."""
    pyramids = _pyramids(attributes)
    return pyramids[0]["datasets"][0]["path"] if pyramids else None


def axis_names(attributes: dict[str, Any]) -> list[str]:
    """Early versions name their axes by strings alone, or always have the same five."""
    axes = _pyramids(attributes)[0].get("axes", "tczyx")
    return [axis if isinstance(axis, str) else axis["name"] for axis in axes]


def spacing_of(attributes: dict[str, Any]) -> dict[str, float]:
    """In micrometres."""
    pyramid = _pyramids(attributes)[0]
    steps = [
        step["scale"]
        for owner in (pyramid["datasets"][0], pyramid)
        for step in owner.get("coordinateTransformations", ())
        if "scale" in step
    ]
    spacing = {}
    for index, axis in enumerate(pyramid.get("axes", ()) if steps else ()):
        if isinstance(axis, dict) and (size := _MICROMETRES.get(axis.get("unit", ""))):
            for scale in steps:
                size *= scale[index]
            spacing[axis["name"].upper()] = size
    return spacing


def only_first_level(attributes: dict[str, Any]) -> dict[str, Any]:
    reduced = copy.deepcopy(attributes)
    del _pyramids(reduced)[1:], _pyramids(reduced)[0]["datasets"][1:]
    return reduced


def _pyramids(attributes: dict[str, Any]) -> list[Any]:
    return attributes.get("ome", attributes).get("multiscales", [])
