"""WAV and FLAC. soundfile codes the samples, and the chunks that describe a WAV are copied."""

import errno
import io
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .._blocks import unique_name
from .._core.arrays import Array, Shape
from .._core.extras import import_extra
from ._libraries import without_remarks
from ._logs import warn
from ._raster import Raster, Request

_USUAL_RATE = 44_100
_MOST_UNNAMED_CHANNELS = 32  # an array that is longer both ways is a picture
_LARGEST_CLASSIC = 2**32 - 2**24  # bytes of samples, leaving room for tags
_CHUNK = 1 << 20  # frames, of a sound that is read lazily
_ABOUT_STORAGE = (b"data", b"ds64", b"fact", b"JUNK", b"PEAK", b"levl", b"MD5 ")
_SUBTYPES = {"uint8": "PCM_U8", "int16": "PCM_16", "int32": "PCM_32"}
_SUBTYPES |= {"float32": "FLOAT", "float64": "DOUBLE"}
_DTYPES = {subtype: dtype for dtype, subtype in _SUBTYPES.items()} | {"PCM_24": "int32"}
_PCM, _EXTENSIBLE = b"\1\0", b"\xfe\xff"


class _Native(NamedTuple):
    dtype: np.dtype[Any]
    subtype: str
    chunks: list[tuple[bytes, bytes]]  # of a WAV file
    tags: dict[str, str]  # of a FLAC file


class _Samples:
    """A file's samples, as an array that reads what is asked of it."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()  # workers have working folders of their own
        with _opened(path) as sound:
            self.rate, self.subtype, self.tags = (
                sound.samplerate,
                sound.subtype,
                sound.copy_metadata(),
            )
            self.shape: Shape = (sound.frames, sound.channels)[: 1 + (sound.channels > 1)]
        self.dtype, self.ndim = np.dtype(_DTYPES.get(self.subtype, "int16")), len(self.shape)

    def __getitem__(self, index: tuple[slice, ...]) -> Array:
        start, stop, step = index[0].indices(self.shape[0])
        with _opened(self._path) as sound:
            if start:
                sound.seek(start)
            is_bytes = self.dtype == np.uint8
            values = sound.read(stop - start, "int16" if is_bytes else self.dtype.name)
        if len(values) < stop - start:
            raise ValueError("it is cut off")
        return (((values >> 8) + 128).astype(np.uint8) if is_bytes else values)[::step, *index[1:]]


@contextmanager
def _opened(path: Path, mode: str = "r", *settings: Any, **more: Any) -> Iterator[Any]:
    import soundfile

    name = str(path) if os.name == "nt" else os.fsencode(path)
    try:
        with soundfile.SoundFile(name, mode, *settings, **more) as sound:
            yield sound
    except soundfile.LibsndfileError as error:
        if mode == "w":
            raise OSError(f"the disk may be full: {error.error_string}") from error
        raise ValueError(error.error_string) from error


def read_flac(path: Path, request: Request) -> Raster:
    samples = _Samples(path)
    if samples.shape[0] > 2**36:  # the format's largest count, or none
        raise ValueError("it does not state its length: encode it again, to a file")
    native = _Native(samples.dtype, samples.subtype, [], samples.tags)
    return _raster(samples, request, native, bool(samples.tags.keys() - {"software", "comment"}))


def read_wav(path: Path, request: Request) -> Raster:
    with path.open("rb") as file:
        order = ">" if file.read(4) == b"RIFX" else "<"
        sizes, chunks = {}, []
        for name, size in _chunks(file, order):
            sizes[name] = size
            if name not in _ABOUT_STORAGE:
                chunks.append((name, file.read(size)))
    if not {b"fmt ", b"data"} <= sizes.keys():
        raise ValueError("it is cut off or holds no samples")
    if dict(chunks)[b"fmt "][:2] == _PCM and dict(chunks)[b"fmt "][14] == 64:
        from scipy.io import wavfile  # soundfile has no integers of 64 bits

        request.admit((sizes[b"data"] // 8,))
        with without_remarks(wavfile.WavFileWarning):
            rate, values = wavfile.read(path)
        return Raster(values, "XC"[: values.ndim], sample_rate=rate)
    samples = _Samples(path)
    native = _Native(samples.dtype, samples.subtype, chunks if order == "<" else [], {})
    has_tags = bool(
        samples.tags.keys() - {"software"} or sizes.keys() & {b"bext", b"iXML", b"cue "}
    )
    return _raster(samples, request, native, has_tags)


def _raster(samples: _Samples, request: Request, native: _Native, has_tags: bool) -> Raster:
    """A sound past the limit is read lazily, and the limit then holds for a chunk."""
    if np.prod(samples.shape) <= request.max_samples:
        pixels = samples[(slice(None),)]
    else:
        request.admit(chunks := (min(_CHUNK, samples.shape[0]), *samples.shape[1:]))
        samples[(slice(-1, None),)]  # so that a cut-off file is refused now
        da = import_extra(
            "dask.array", f"A sound past the limit of {request.max_samples:,} samples"
        )
        meta = np.empty((0,) * samples.ndim, samples.dtype)
        pixels = da.from_array(samples, chunks, name=unique_name("sound"), meta=meta, fancy=False)
    axes, own = "XC"[: samples.ndim], ("tags",) * has_tags
    return Raster(pixels, axes, sample_rate=samples.rate, own_metadata=own, native=native)


def _chunks(file: BinaryIO, order: str = "<") -> Iterator[tuple[bytes, int]]:
    """The name and size of each RIFF chunk, with the file positioned at its content."""
    length, start, long_size = file.seek(0, io.SEEK_END), 12, None
    file.seek(4)
    end = min(8 + struct.unpack(f"{order}I", file.read(4))[0], length)
    while start + 8 <= (length if long_size else end):
        file.seek(start)
        name, size = struct.unpack(f"{order}4sI", file.read(8))
        left = length - start - 8
        if name == b"ds64":
            long_size = struct.unpack("<8xQ", file.read(16))[0]
        elif name == b"data" and long_size:
            size = long_size
        elif name == b"data" and (size == 2**32 - 1 or abs(size - 2**31) < 2**13):
            size = min(size, left)  # a program that writes to a pipe does not know the size
        if size > left:
            raise ValueError("it is cut off")
        yield name, size
        start += 8 + size + size % 2


def as_wav(raster: Raster, dtype: np.dtype[Any]) -> Raster:
    """The raster with the axes (samples, channels)."""
    shape = raster.pixels.shape
    long = sorted((axis for axis, n in enumerate(shape) if n > 1), key=lambda axis: -shape[axis])
    named = [axis for axis in long if raster.axes[axis] in "CS"]
    channels = named or [axis for axis in long[1:] if shape[axis] <= _MOST_UNNAMED_CHANNELS]
    if len(channels) > 1 or len(long) - len(channels) > 1:
        raise ValueError(
            f"holds a signal and its channels, not axes {raster.axes} of shape {shape}"
        )
    pixels = np.moveaxis(raster.pixels, channels, [-1] * len(channels))
    count = shape[channels[0]] if channels else 1
    return replace(raster, pixels=pixels.reshape(-1, count), axes="XC")


def as_flac(raster: Raster, dtype: np.dtype[Any]) -> Raster:
    if dtype == np.int32 and getattr(raster.native, "subtype", "") != "PCM_24":
        raise ValueError("holds at most 24 bits, not int32: set dtype, or use WAV")
    if (raster := as_wav(raster, dtype)).pixels.shape[1] > 8:
        raise ValueError(f"holds at most 8 channels, not {raster.pixels.shape[1]}: use WAV")
    return raster


def write_sound(path: Path, raster: Raster, blocks: Iterable[Array] | None = None) -> None:
    """`blocks` give the samples one stretch after another, in place of the raster's own."""
    samples, is_flac = as_wav(raster, raster.pixels.dtype).pixels, path.suffix.lower() == ".flac"
    if raster.sample_rate is None:
        warn(f"the sample rate is not known, so the file says {_USUAL_RATE} Hz")
    rate, dtype, native = raster.sample_rate or _USUAL_RATE, samples.dtype, raster.native
    if not isinstance(native, _Native):
        native = _Native(dtype, "", [], {})
    if dtype != native.dtype:
        warn(f"values are not rescaled, so as {dtype} they play at another loudness")
    blocks = [samples] if blocks is None else blocks
    if dtype == np.int64:
        from scipy.io import wavfile

        wavfile.write(path, rate, np.concatenate(list(blocks)))
    else:
        is_narrow = native.subtype == "PCM_24" and dtype == np.int32
        layout = dict(native.chunks).get(b"fmt ", b"")
        kind = "WAVEX" if layout.startswith(_EXTENSIBLE) else "WAV"
        kind = "FLAC" if is_flac else "RF64" if samples.nbytes > _LARGEST_CLASSIC else kind
        subtype = "PCM_24" if is_narrow else _SUBTYPES[dtype.name]
        comment = "\n".join(filter(None, [native.tags.get("comment"), raster.history]))
        tags = native.tags | {"comment": comment} if is_flac else {}
        _encode(path, blocks, samples.shape, rate, kind, subtype, tags)
    if not is_flac:
        _describe(path, native.chunks, raster.history)


def _encode(
    path: Path,
    blocks: Iterable[Array],
    shape: Shape,
    rate: int,
    kind: str,
    subtype: str,
    tags: dict[str, str],
) -> None:
    """Write the samples and read the last back, since soundfile can miss a full disk."""
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    try:
        with _opened(path, "w", rate, shape[1], subtype, format=kind) as sound:
            for name in filter(tags.get, tags):
                setattr(sound, name, tags[name])
            for block in blocks:
                if subtype == "PCM_U8":
                    block = (block.astype(np.int16) - 128) << 8
                elif subtype == "PCM_24":  # the low byte is cut, so half of it rounds
                    block = np.minimum(block, 2**31 - 129) + 128
                sound.write(block)
    except AssertionError as error:
        raise full from error
    with suppress(ValueError):
        if len(_Samples(path)[(slice(shape[0] - 1, None),)]):
            return
    raise full


def _describe(path: Path, chunks: list[tuple[bytes, bytes]], history: str) -> None:
    """Add the input's speaker layout and tags, of which soundfile knows only a few."""
    layout, rest = dict(chunks).get(b"fmt ", b""), [c for c in chunks if c[0] != b"fmt "]
    if history:
        info = next((c for c in rest if c[0] == b"LIST" and c[1][:4] == b"INFO"), (b"", b"INFO"))
        entries = info[1] + bytes(len(info[1]) % 2) + _chunk(b"ISFT", history.encode() + b"\0")
        rest = [*(c for c in rest if c is not info), (b"LIST", entries)]
    with path.open("r+b") as file:
        for name, size in _chunks(file):
            start = file.tell()
            if name == b"PEAK":  # it holds the time of day
                file.seek(start - 8)
                file.write(_chunk(b"JUNK", bytes(size)))
            elif name == b"fmt " and size >= 40 and layout.startswith(_EXTENSIBLE):
                own = file.read(40)
                file.seek(start)
                file.write(own[:20] + layout[20:24] + own[24:26] + layout[26:40])
        file.write(bytes(file.seek(0, io.SEEK_END) % 2))
        file.writelines(_chunk(*chunk) for chunk in rest)
        size, _ = file.tell() - 8, file.seek(0)
        place, code = (20, "<Q") if file.read(4) == b"RF64" else (4, "<I")
        file.seek(place)
        file.write(struct.pack(code, size))


def _chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack("<4sI", name, len(body)) + body + bytes(len(body) % 2)
