"""The XML of an OME-TIFF, which is carried over whole so that no annotation is lost."""

import re
from pathlib import PurePosixPath
from typing import Any
from xml.dom import minidom

import numpy as np

from .._logs import warn

_NOTES = {
    "channel names": r"Channel [^>]*\bName=",
    "frame interval": r"\b(TimeIncrement|DeltaT)=",
    "OME annotations": r"<(\w+:)?(\w+Annotation|ROI|Instrument)\b",
}
OME_TYPES = {
    "bool": "bit",
    "float32": "float",
    "float64": "double",
    "complex64": "complex",
    "complex128": "double-complex",
} | {name: name for name in ("int8", "int16", "int32", "uint8", "uint16", "uint32")}


def ome_type(dtype: np.dtype[Any]) -> str:
    if dtype.name not in OME_TYPES:
        known = ", ".join(OME_TYPES)
        raise ValueError(f"OME-TIFF cannot hold {dtype}: set dtype to one of {known}")
    return OME_TYPES[dtype.name]


def image_index(xml: str, series: int, found: set[str]) -> int:
    """Which image a series is. tifffile passes over those with no plane in a file that it found."""
    images = _elements(minidom.parseString(xml), "Pixels")
    stored = [
        index
        for index, pixels in enumerate(images)
        if any(_other_files(planes) <= found for planes in _elements(pixels, "TiffData"))
    ]
    return stored[series] if series < len(stored) else series


def file_names(xml: str, series: int) -> set[str]:
    """The names of the other files that hold an image's planes."""
    return _other_files(_elements(minidom.parseString(xml), "Pixels")[series])


def _other_files(element: Any) -> set[str]:
    """The files that `element` links to. This one is told by its UUID, as it may be renamed."""
    own = element.ownerDocument.documentElement.getAttribute("UUID")
    return {
        PurePosixPath(link.getAttribute("FileName")).name
        for link in _elements(element, "UUID")
        if link.firstChild is None or link.firstChild.data.strip() != own
    } - {""}


def pixel_sizes(xml: str, series: int) -> dict[str, tuple[float, str]]:
    """The physical size and its unit, for each axis that has one."""
    pixels = _elements(minidom.parseString(xml), "Pixels")[series]
    return {
        axis: (float(size), pixels.getAttribute(f"PhysicalSize{axis}Unit") or "um")
        for axis in "XYZ"
        if (size := pixels.getAttribute(f"PhysicalSize{axis}"))
    }


def described_in(xml: str) -> tuple[str, ...]:
    """The kinds of metadata in the XML that other formats have no place for."""
    return tuple(name for name, pattern in _NOTES.items() if re.search(pattern, xml))


def rewritten(
    xml: str, series: int, dtype: np.dtype[Any], sizes: dict[str, int], enlargement: int
) -> bytes:
    """The XML of a new file that holds this series alone, with its planes in order.

    `sizes` are those of the axes that came out shorter than planned.
    """
    document = minidom.parseString(xml)
    pixels = _elements(document, "Pixels")[series]
    image = pixels.parentNode
    first, *others = _elements(pixels, "TiffData")
    for element in _elements(document, "Image") + _elements(document, "ImageRef"):
        if element.getAttribute("ID") != image.getAttribute("ID"):
            others.append(element)
    for axis, size in sizes.items():
        pixels.setAttribute(f"Size{axis}", str(size))
    others += _elements(pixels, "Channel")[sizes["C"] :] if "C" in sizes else []
    for plane in _elements(pixels, "Plane"):
        if any(int(plane.getAttribute(f"The{axis}") or 0) >= n for axis, n in sizes.items()):
            others.append(plane)
    if enlargement > 1:
        others += _refine(document, pixels, enlargement)
    for element in others:
        element.parentNode.removeChild(element)
    # A TiffData without attributes stands for all of this file's planes.
    pixels.replaceChild(document.createElement(first.tagName), first)
    if pixels.getAttribute("Type") != ome_type(dtype):
        pixels.setAttribute("Type", ome_type(dtype))
        _remove_attribute(pixels, "SignificantBits")
    _remove_attribute(document.documentElement, "UUID")
    return document.toxml("utf-8")


def _refine(document: Any, pixels: Any, factor: int) -> list[Any]:
    """Update the sizes for finer pixels, and return the elements that cannot be updated."""
    for axis in "XY":
        pixels.setAttribute(f"Size{axis}", str(int(pixels.getAttribute(f"Size{axis}")) * factor))
        if size := pixels.getAttribute(f"PhysicalSize{axis}"):
            pixels.setAttribute(f"PhysicalSize{axis}", repr(float(size) / factor))
    if regions := _elements(document, "ROI"):
        warn("the regions of interest describe the coarse pixels, and are left out")
    return regions + _elements(pixels.parentNode, "ROIRef")


def _elements(parent: Any, name: str) -> list[Any]:
    return list(parent.getElementsByTagNameNS("*", name))


def _remove_attribute(element: Any, name: str) -> None:
    if element.hasAttribute(name):
        element.removeAttribute(name)
