"""DICOM, through pydicom: one file, or the folder of a series. Nothing of the patient is kept."""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np

from .._core.arrays import Array
from ._libraries import import_library, without_remarks
from ._logs import warn
from ._raster import Raster, Request, in_this_byte_order
from ._units import in_micrometres

DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_SAME_PLACE = 1e-3  # millimetres
_EVEN = 0.05  # of a step; positions are often rounded to a hundredth of a millimetre
_LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
# By transfer syntax. For these, pydicom's plug-ins are large or under the GPL.
_DECODERS: dict[str, Any] = {
    **{f"1.2.840.10008.1.2.4.{n}": imagecodecs.jpeg8_decode for n in (51, 57, 70)},
    **{f"1.2.840.10008.1.2.4.{n}": imagecodecs.jpegls_decode for n in (80, 81)},
}
_IN_TURN = ("TemporalPositionIdentifier", "EchoNumbers", "AcquisitionNumber", "InstanceNumber")


class _Plane(NamedTuple):
    path: Path
    header: Any
    frame: int

    def group(self, name: str) -> Any:
        """The functional group `name`: this frame's, or the shared one, or else the header."""
        each = self.header.get("PerFrameFunctionalGroupsSequence") or ()
        shared = self.header.get("SharedFunctionalGroupsSequence") or ()
        owners = [*each[self.frame : self.frame + 1], *shared]
        return next((o.get(name)[0] for o in owners if o.get(name)), self.header)

    def numbers(self, group: str, name: str, count: int) -> Array | None:
        value = self.group(group).get(name)
        values = np.array([] if value in (None, "") else value, float).ravel()
        return values if len(values) == count else None

    @property
    def directions(self) -> Array | None:
        """The unit vectors along which the column, the row and the slice index grow."""
        cosines = self.numbers("PlaneOrientationSequence", "ImageOrientationPatient", 6)
        if cosines is None or not np.any(normal := np.cross(cosines[:3], cosines[3:])):
            return None
        return np.array([cosines[:3], cosines[3:], normal / np.linalg.norm(normal)])

    @property
    def position(self) -> Array | None:
        place = self.numbers("PlanePositionSequence", "ImagePositionPatient", 3)
        if place is None or (directions := self.directions) is None:
            return None
        offsets = np.array(self.header.get("GridFrameOffsetVector") or (), float, ndmin=1)
        if len(offsets) > self.frame:  # a dose gives its frames' heights
            return place + (offsets[self.frame] - offsets[0]) * directions[2]
        is_own = self.group("PlanePositionSequence") is not self.header
        return place if is_own or _n_frames(self.header) == 1 else None


def is_dicom(path: Path) -> bool:
    """Whether the file has DICOM's signature or, as old ones lack that, one of its suffixes."""
    if path.name.startswith(".") or path.name == "DICOMDIR" or not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM" or path.suffix.lower() in DICOM_SUFFIXES
    except OSError:
        return path.suffix.lower() in DICOM_SUFFIXES


def read_dicom(path: Path, request: Request) -> Raster:
    import_library("pydicom", "DICOM")
    with without_remarks(UserWarning):  # about values that bend the standard
        every = _series(sorted(filter(is_dicom, path.iterdir())) if path.is_dir() else [path])
        if len(every) > 1 and request.series is None:
            choices = "; ".join(f"{index}: {_title(planes)}" for index, planes in enumerate(every))
            raise ValueError(f"it holds {len(every)} series, so set series to one of {choices}")
        planes, sizes = _in_order(every[min(request.series or 0, len(every) - 1)])
        header = planes[0].header
        is_rgb = header.SamplesPerPixel == 3 or header.PhotometricInterpretation == "PALETTE COLOR"
        sizes |= {"Y": header.Rows, "X": header.Columns} | ({"S": 3} if is_rgb else {})
        request.admit(shape := tuple(sizes.values()))
        pixels, nodata = _values(planes)
    grey = "miniswhite" if header.PhotometricInterpretation == "MONOCHROME1" else "grey"
    if any(plane.header.get("BurnedInAnnotation") == "YES" for plane in planes):
        warn(f"{path} says that its pixels show text that identifies the patient")
    raster = Raster(pixels.reshape(shape), "".join(sizes), "rgb" if is_rgb else grey, nodata=nodata)
    raster = _placed(raster, planes[: sizes.get("Z", 1)], path)
    files = tuple(dict.fromkeys(plane.path.resolve() for plane in planes))
    return replace(raster, n_series=len(every), files=files, left_behind="its DICOM header")


def _n_frames(header: Any) -> int:
    return int(header.get("NumberOfFrames") or 1)


def _series(files: list[Path]) -> list[list[_Plane]]:
    """The planes of each series. A scout view with the same identifier is told by its grid."""
    import pydicom

    found = defaultdict(list)
    for file in files:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        if "Rows" not in header or "BitsAllocated" not in header:
            kind = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
            if not kind or "Image Storage" in kind.name or "SOPInstanceUID" not in header:
                raise ValueError(f"{file.name} is cut off or damaged")
            continue  # a report or a plan
        for frame in range(_n_frames(header)):
            directions = (plane := _Plane(file, header, frame)).directions
            tilt = () if directions is None else (directions.round(2) + 0.0).ravel().tolist()
            key = header.get("SeriesNumber") or 0, header.get("SeriesInstanceUID") or ""
            found[*key, header.Rows, header.Columns, *tilt].append(plane)
    if not found:
        raise ValueError("it holds no image")
    return [found[key] for key in sorted(found)]


def _title(planes: list[_Plane]) -> str:
    header = planes[0].header
    names = [str(header.get(name) or "") for name in ("Modality", "SeriesDescription")]
    return " ".join(filter(None, [*names, f"{len(planes)}x{header.Rows}x{header.Columns}"]))


def _in_order(planes: list[_Plane]) -> tuple[list[_Plane], dict[str, int]]:
    """The planes sorted by volume and then along the normal, and the lengths of those axes."""
    planes = sorted(
        planes, key=lambda p: [int(np.ravel(p.header.get(n) or 0)[0]) for n in _IN_TURN]
    )
    header, positions, levels = planes[0].header, [p.position for p in planes], [0] * len(planes)
    if (directions := planes[0].directions) is not None and all(p is not None for p in positions):
        heights = np.array(positions) @ directions[2]
        rising = np.sort(heights)
        levels = np.searchsorted(
            rising[1:][np.diff(rising) > _SAME_PLACE], heights, "right"
        ).tolist()
    turns, keys = Counter[int](), []
    for level in levels:
        keys.append((turns[level], level))
        turns[level] += 1
    if (most := max(turns.values())) != min(turns.values()):
        raise ValueError(
            f"some of its positions have {most} slices and others {min(turns.values())}: "
            "files are missing, or are there twice"
        )
    is_timed = "FrameTime" in header or "FrameTimeVector" in header
    is_timed |= int(header.get("NumberOfTemporalPositions") or 0) == most
    sizes = {"T" if is_timed else "Q": most, "Z": len(turns)}
    order = sorted(range(len(planes)), key=keys.__getitem__)
    return [planes[i] for i in order], {axis: n for axis, n in sizes.items() if n > 1}


def _values(planes: list[_Plane]) -> tuple[Array, float | None]:
    """The pixels in real units, and the value that pads the field of view."""
    from pydicom import pixels

    places, values, markers = defaultdict(list), dict[int, Array](), set[float]()
    for index, plane in enumerate(planes):
        places[plane.path].append(index)
    for path, indices in places.items():
        stored = _decoded(path)
        header = planes[indices[0]].header
        for index in indices:
            frame = stored[planes[index].frame] if _n_frames(header) > 1 else stored
            if header.PhotometricInterpretation == "PALETTE COLOR":
                values[index] = pixels.apply_color_lut(frame, header)[..., :3]
                continue
            values[index] = _rescaled(frame, planes[index])
            if (padding := header.get("PixelPaddingValue")) is not None:
                markers.update(values[index][frame == padding][:1].tolist())
    stack = np.stack([values.pop(index) for index in range(len(planes))])
    return stack, markers.pop() if len(markers) == 1 else None


def _decoded(path: Path) -> Array:
    import pydicom

    content = pydicom.dcmread(path, force=True)
    if "TransferSyntaxUID" not in content.file_meta:  # the default of the files without a signature
        content.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    try:
        decode = _DECODERS.get(content.file_meta.TransferSyntaxUID)
        if decode is None or content.SamplesPerPixel > 1:
            return in_this_byte_order(content.pixel_array)
        count, unused = _n_frames(content), content.BitsAllocated - content.BitsStored
        frames = pydicom.encaps.generate_frames(content.PixelData, number_of_frames=count)
        dtype = f"{'ui'[content.PixelRepresentation]}{content.BitsAllocated // 8}"
        stack = np.array([decode(frame) for frame in frames]).astype(dtype) << unused >> unused
        return stack if count > 1 else stack[0]
    except Exception as error:  # among hundreds of files, the name matters
        raise ValueError(f"{path.name}: {' '.join(str(error).split())}") from error


def _rescaled(stored: Array, plane: _Plane) -> Array:
    """Apply the modality's scale. Whole numbers, such as Hounsfield units, stay integers."""
    from pydicom import pixels

    scale = plane.group("PixelValueTransformationSequence")
    values = pixels.apply_modality_lut(stored, scale)
    if "DoseGridScaling" in plane.header:
        values = values * float(plane.header.DoseGridScaling)
    if values.dtype.kind != "f" or values is stored:
        return values
    if np.array_equal(values, stored):
        return stored
    is_whole = scale.get("RescaleSlope") == 1 and float(scale.RescaleIntercept).is_integer()
    if is_whole and np.abs(values).max() < 2**15:
        return values.astype(np.int16)
    return values.astype(np.float32) if stored.itemsize <= 2 else values


def _placed(raster: Raster, planes: list[_Plane], path: Path) -> Raster:
    """With the spacing and the affine of these planes, which are those of one volume."""
    first, measures = planes[0], "PixelMeasuresSequence"
    pitch = first.numbers(measures, "PixelSpacing", 2)
    pitch = first.numbers(measures, "ImagerPixelSpacing", 2) if pitch is None else pitch
    sizes, affine = {} if pitch is None else dict(zip("YX", pitch, strict=True)), None
    if (directions := first.directions) is not None and first.position is not None:
        thickness = first.numbers(measures, "SliceThickness", 1)
        step, is_even = directions[2] * (1 if thickness is None else thickness[0] or 1), True
        if len(planes) > 1:
            steps = np.diff(np.array([plane.position for plane in planes]), axis=0)
            step, gaps = steps.mean(axis=0), steps @ directions[2]
            if is_even := np.ptp(gaps) <= _EVEN * gaps.mean():
                sizes["Z"] = gaps.mean()
            else:
                warn(
                    f"the slices of {path} lie {gaps.min():.4g} to {gaps.max():.4g} mm apart, so "
                    "the volume has no spacing along Z and no affine: are files missing?"
                )
        if is_even and pitch is not None:
            columns = [directions[0] * pitch[1], directions[1] * pitch[0], step, first.position]
            affine = _LPS_TO_RAS @ np.vstack([np.transpose(columns), [0, 0, 0, 1]])
    spacing = in_micrometres({axis: (size, "mm") for axis, size in sizes.items()})
    return replace(raster, spacing=spacing, affine=affine)
