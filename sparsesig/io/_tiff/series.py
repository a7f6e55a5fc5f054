"""Which pages of a TIFF make up an image, in its own file and in those that it links to."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..._core.arrays import Array
from .._logs import diverted_log
from .damage import require_directories
from .ome import file_names


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Micro-Manager's files are read as OME-TIFF, unless that description is missing or wrong."""
    with diverted_log("tifffile"):
        with tifffile.TiffFile(path, is_mmstack=False) as file:
            require_directories(file)
            if not file.is_micromanager or (file.series and file.series[0].kind == "ome"):
                yield file
                return
        with tifffile.TiffFile(path) as file:
            yield file


def images_of(file: Any) -> list[Any]:
    """The series that are neither reduced copies nor masks."""
    images = [s for s in file.series if not (s.keyframe.is_reduced or s.keyframe.is_mask)]
    if not (images := images or list(file.series)):
        raise ValueError("it is cut off or holds no image")
    return images


def own_images(file: Any, images: list[Any]) -> list[int]:
    """The indices of the images with a plane in this file, which lists those of its whole set."""
    if images[0].kind != "ome":
        return list(range(len(images)))
    own = Path(file.filehandle.path)
    return [i for i, series in enumerate(images) if own in files_of(series)] or [0]


def files_of(series: Any) -> tuple[Path, ...]:
    pages = series if series.kind in ("ome", "mmstack") else [series.keyframe]
    names = dict.fromkeys(page.parent.filehandle.path for page in pages if page is not None)
    return tuple(map(Path, names))


def linked_files(path: Path) -> tuple[Path, ...]:
    """All the files of the image that `path` stands for, if it is one of a set."""
    with suppress(Exception):  # whoever reads it will report what is wrong
        if path.is_file():
            with opened(path) as file:
                if file.is_ome or file.is_micromanager:
                    images = images_of(file)
                    return files_of(images[own_images(file, images)[0]])
    return ()


def as_acquired(file: Any, series: Any, ome_index: int) -> Any:
    """The series without the end that an acquisition planned, and did not reach or complete."""
    if series.kind not in ("ome", "mmstack"):
        return series
    pages, seen = list(series), set()
    counts = series.shape[: len(series.shape) - len(series.keyframe.shape)]
    if math.prod(counts) != len(pages) or not counts:
        return series
    present, fresh = np.zeros((2, len(pages)), bool)
    for index, page in enumerate(pages):
        if page is not None and any(page.dataoffsets):
            # Micro-Manager lets earlier planes stand in for those that never came.
            place = page.parent.filehandle.path, page.dataoffsets[0]
            present[index], fresh[index] = True, place not in seen or not file.is_micromanager
            seen.add(place)
    if series.kind == "ome" and not present.all():
        found = {path.name for path in files_of(series)}
        if absent := sorted(file_names(file.ome_metadata, ome_index) - found):
            raise ValueError(f"it is one of a set of files, and {absent[0]} is missing or damaged")
    if fresh.all():
        return series
    kept = np.arange(len(pages)).reshape(counts)[_complete_part(present, fresh, counts)]
    if not kept.size or not present[kept].all():
        raise ValueError(f"it lacks {np.count_nonzero(~present)} planes, not only at its end")
    shape = kept.shape + series.shape[len(counts) :]
    return tifffile.TiffPageSeries(
        [pages[index] for index in kept.flat],
        shape,
        series.dtype,
        series.axes,
        parent=file,
        kind=series.kind,
    )


def _complete_part(present: Array, fresh: Array, counts: tuple[int, ...]) -> tuple[slice, ...]:
    """The box around what was acquired, less an unfinished last step of its slowest axis."""
    ends = [int(indices.max(initial=0)) + 1 for indices in np.nonzero(fresh.reshape(counts))]
    box = present.reshape(counts)[tuple(map(slice, ends))]
    if not box.all():
        slowest = next((axis for axis, end in enumerate(ends) if end > 1), 0)
        ends[slowest] -= 1
    return tuple(map(slice, ends))
