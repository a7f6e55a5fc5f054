"""The one description of a user's data: its axes of space, time and channels, and what is missing.

It offers a bounded sample to decide from, and maps work over all of it.
"""

import copy
import itertools
import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import (
    Array,
    Shape,
    as_mask,
    as_numbers,
    with_numpy_mask,
    working_dtype,
)
from .._core.channels import Layout, layout_of, like_input
from .._core.checks import as_axis
from .._core.findings import listening, report
from .._core.progress import progress_bar
from .._core.tiling import Tile
from .._core.warnings import InputWarning
from ._arrays import checked_lazy, chunked_like, is_lazy, rechunked
from ._cutter import Cutter, as_stack
from ._loop import assembled, gather_tiles
from ._sampling import (
    as_planes,
    is_informative,
    mosaic,
    spread_frames,
    spread_windows,
    window_shape,
)
from ._tiling import Block, Box, Tiling, Work

Found = TypeVar("Found")

_SMALL = 1 << 21  # pixels; an image or a frame of this size is read whole
_FEW_WINDOWS, _SAMPLED_WINDOWS = 8, 32
_MOST_TRIED = 16  # frames, or runs of them
_CLIP_FRAMES, _FEWEST_CLIPS, _MOST_CLIPS = 8, 2, 4
_CLIP_PIXELS = 1 << 18  # of a frame that is not small, a clip takes a part this large
_PIXELS_IN_CLIPS = 1 << 20


class Data:
    """A NumPy or Dask array: a signal, an image or a volume, or a film of any of them.

    Its parts are stacks of (channels, *shape) in floating point, with NaN for what is missing. The
    two parts of a complex channel are two channels. A film is never converted whole, and nothing of
    a Dask array is computed until it is asked for.
    """

    def __init__(
        self,
        array: Any,
        channel_axis: int | None = None,
        time_axis: int | None = None,
        name: str = "data",
    ) -> None:
        array = with_numpy_mask(array)
        self.name, self.is_lazy = name, is_lazy(array)
        values = checked_lazy(array, name) if self.is_lazy else as_numbers(array, name)
        self._given = values = array if np.ma.isMaskedArray(array) else values
        self._masks_results = np.ma.isMaskedArray(getattr(values, "_meta", values))
        # As the user counts them. A signal whose one axis is time has no frames.
        self.channel_axis, self.time_axis = _axes(values.ndim, channel_axis, time_axis)
        self.space_axes = [
            axis for axis in range(values.ndim) if axis not in (self.channel_axis, self.time_axis)
        ]
        self.frame_shape: Shape = tuple(values.shape[axis] for axis in self.space_axes)
        self.is_film = self.time_axis is not None
        axis = self.channel_axis
        if self.time_axis is None:
            self.array: Any = values
            self.shape = self.frame_shape
            self.layout = self.frame_layout = layout_of(values, axis, name)
        else:
            self.array = np.moveaxis(values, self.time_axis, 0)
            self.shape = (len(self.array), *self.frame_shape)
            axis = axis and axis - (axis > self.time_axis)
            frame = np.broadcast_to(np.zeros((), values.dtype), self.array.shape[1:])
            self.frame_layout = layout_of(frame, axis, f"each frame of {name}")
            self.layout = Layout(None if axis is None else axis + 1, self.frame_layout.is_complex)
        channels = 1 if self.channel_axis is None else values.shape[self.channel_axis]
        self.n_channels: int = channels * (1 + self.layout.is_complex)

    @property
    def blank(self) -> Array:
        """A stack of the data's shape and working type, for checks. Its values mean nothing."""
        zero = np.zeros((), working_dtype(self.array.dtype)).real
        return np.broadcast_to(zero, (self.n_channels, *self.shape))

    def without(self, missing: Any = None) -> "Data":
        """A copy in which `missing` is missing too, and whose results are plain arrays.

        The mask may lack the axis of channels, that of time, or both.
        """
        data = copy.copy(self)
        data.__dict__.pop("windows", None)
        data._masks_results = False
        if missing is not None:
            mask = checked_lazy(missing, "missing") != 0 if is_lazy(missing) else missing
            mask = self.laid_over(mask if is_lazy(mask) else as_mask(mask, "missing"), "missing")
            if self.is_lazy:
                meta = np.ma.masked_array(self.array._meta)
                data.array = self.array.map_blocks(
                    _masked, chunked_like(mask, self.array), meta=meta
                )
            else:
                data.array = _masked(self.array, np.asarray(mask))
        return data

    def laid_over(self, other: Any, name: str) -> Any:
        """A mask or a map with the axes of `array`, to which it broadcasts."""
        laid, axis = self.time_first(other) if self.is_film else other, self.layout.channel_axis
        if axis is not None and laid.ndim == self.array.ndim - 1:
            laid = np.expand_dims(laid, axis)
        free = (axis, 0 if self.is_film else None)
        spans = enumerate(zip(laid.shape, self.array.shape, strict=False))
        if laid.ndim != self.array.ndim or any(
            n != m and not (n == 1 and a in free) for a, (n, m) in spans
        ):
            hint = ": is channel_axis= needed?" * (axis is None and laid.ndim < self.array.ndim)
            raise ValueError(
                f"{name} has shape {other.shape}, but {self.name} has {self._given.shape}"
                + (f", and each of its frames {self.frame_shape}" if self.is_film else hint)
            )
        return laid

    def time_first(self, other: Any) -> Any:
        """A map or a mask of the film or of any frame, with time first as in `array`.

        It may lack the channels. What fits in no such way is left for its own check to refuse.
        """
        if np.ndim(other) < 2 or self.time_axis is None:
            return other
        other, shape = other if hasattr(other, "shape") else np.asarray(other), self._given.shape
        for absent in (), (self.channel_axis,), (self.time_axis,):
            axes = [axis for axis in range(len(shape)) if axis not in absent]
            spans = zip(other.shape, axes, strict=False)
            if other.ndim == len(axes) and all(n in (1, shape[axis]) for n, axis in spans):
                if self.time_axis in absent:
                    return other[None]
                return np.moveaxis(other, axes.index(self.time_axis), 0)
        return other[None] if other.shape == self.frame_shape else other

    # Parts and samples

    def part(self, box: Box) -> Array:
        """The stack within a box, in memory."""
        if self.samples_all and not self.is_film and (self.is_lazy or "windows" in vars(self)):
            return self.sample[:, *box]
        return next(self._parts([box])).stack

    def typical(self) -> tuple["Data", int | None]:
        """A typical frame and its index: the middle one unless it is blank, or the image itself."""
        return self._typical_frame if self.is_film else (self, None)

    @cached_property
    def _typical_frame(self) -> tuple["Data", int]:
        length, axis = self.shape[0], self.frame_layout.channel_axis
        for index in length // 2, *spread_frames(length, _MOST_TRIED), 0:
            with listening(lambda _: None):  # its findings were reported for the whole film
                if is_informative((frame := Data(self.array[index], axis, name=self.name)).sample):
                    break
        return frame, index

    @property
    def samples_all(self) -> bool:
        """Whether the sample is the whole image, or holds whole frames, and so keeps positions."""
        return math.prod(self.frame_shape) <= _SMALL or not (self.is_lazy or self.is_film)

    @property
    def sample(self) -> Array:
        """The `windows` as one stack of at most three axes besides its channels."""
        stacks = [window.stack for window in self.windows]
        if self.is_film:
            return as_planes(stacks)
        return stacks[0] if len(stacks) == 1 else mosaic(stacks, self.shape)

    @cached_property
    def windows(self) -> list[Block]:
        """What estimates read: the image whole, if it is small or in memory, or else parts of it.

        Those of a film are short runs of frames.
        """
        if self.is_film:
            space = self.frame_shape
            space = space if self.samples_all else window_shape(space, _CLIP_PIXELS)
            sides = (min(_CLIP_FRAMES, self.shape[0]), *space)
            count = np.clip(_PIXELS_IN_CLIPS // math.prod(sides), _FEWEST_CLIPS, _MOST_CLIPS)
            boxes = spread_windows(self.shape, sides)[:_MOST_TRIED]
            return self._informative(boxes, int(count)) or list(self._parts(boxes[:1]))
        if self.samples_all:
            return list(self._parts([tuple(slice(0, n) for n in self.shape)]))
        if not (found := self._informative(boxes := spread_windows(self.shape), _SAMPLED_WINDOWS)):
            seen = f"{self.name} is flat or missing in all {len(boxes)} windows that were sampled"
            report("data", seen, "nothing can be estimated from it", warning=InputWarning)
        return found or list(self._parts(boxes[:1]))

    @property
    def few_windows(self) -> list[Block]:
        """Parts of one image that are not flat or missing, and small enough to restore at once."""
        if self.is_film:
            frame, index = self.typical()
            return [window._replace(frame=index) for window in frame.few_windows]
        windows: Any = self.windows
        if self.samples_all:
            boxes, whole = spread_windows(self.shape), (slice(None),) * len(self.shape)
            windows = (self.windows[0].part(Tile(box, box, whole)) for box in boxes)
        return list(itertools.islice((w for w in windows if is_informative(w.stack)), _FEW_WINDOWS))

    def most_detailed_part(self, sides: ArrayLike) -> Block:
        """A part with at most these `sides`, around the one of a few windows with most detail."""
        if self.is_film:
            frame, index = self.typical()
            return frame.most_detailed_part(sides)._replace(frame=index)
        sides = np.minimum(sides, self.shape)
        corner = np.zeros(len(sides), int)
        if windows := self.few_windows:
            best = max(windows, key=lambda window: _detail(window.stack))
            middle = np.add(best.corner, np.array(best.stack.shape[1:]) // 2)
            corner = np.clip(middle - sides // 2, 0, self.shape - sides)
        box = tuple(map(slice, corner.tolist(), (corner + sides).tolist()))
        return _block(self.part(box), box, self.shape)

    def _informative(self, boxes: list[Box], most: int) -> list[Block]:
        """Up to `most` boxes that are not flat. Reading stops once half as many are found."""
        found: list[Block] = []
        for start in range(0, len(boxes), most):
            found += [w for w in self._parts(boxes[start:][:most]) if is_informative(w.stack)]
            if 2 * len(found) > most:
                break
        return found[:most]

    def _parts(self, boxes: list[Box]) -> Iterator[Block]:
        parts = [self.array[self.layout.with_channels(box)] for box in boxes]
        if self.is_lazy:
            import dask

            parts = dask.compute(*(part.map_blocks(_copied, meta=part._meta) for part in parts))
        for part, box in zip(parts, boxes, strict=True):
            yield _block(as_stack(part, self.layout, self.name), box, self.shape)

    # Work on all of it

    def each(self, search: Callable[[Any, int], Found], label: str, progress: bool) -> list[Found]:
        """What `search` finds in each frame, which it gets in the user's layout with its index."""
        if (pixels := math.prod(self.frame_shape)) > _SMALL:  # each is cut up by `search` itself
            found = []
            with progress_bar(progress, label, self.shape[0], "frame") as bar:
                for t in range(self.shape[0]):
                    found.append(search(self.array[t], t))
                    bar.update()
            return found
        runs = Tiling(None, 0, frames=max(_PIXELS_IN_CLIPS // pixels, 1) * self.is_lazy)
        tiles, work = runs.windows(self.shape[0]), partial(_in_each_frame, search)
        return list(
            itertools.chain(*gather_tiles(work, [self.array[None]], tiles, label, progress))
        )

    def is_one_block(self, tiling: Tiling) -> bool:
        return len(self._tiles(tiling)) == 1

    def cuts_space(self, tiling: Tiling) -> bool:
        return self._tiles(tiling)[0].inner[-len(self.frame_shape) :] != tuple(
            slice(0, n) for n in self.frame_shape
        )

    def map(self, work: Work, tiling: Tiling, label: str, progress: bool = False) -> Array:
        """The results for all blocks, as an array like the user's."""
        pads = [0] * self.is_film + [min(tiling.margin, n) * tiling.wrap for n in self.frame_shape]
        cutter = Cutter(self.layout, self.name, self.shape, self.is_film and not tiling.frames)
        values, pieces = cutter.pieces(self.array, work, self._tiles(tiling), pads)
        if self.is_lazy:
            result = rechunked(assembled(values, pieces, label, progress), self.array.chunks)
            return self._like_given(np.moveaxis(result, 0, self.time_axis or 0))
        result = np.empty(self._given.shape, working_dtype(values.dtype))
        out = np.moveaxis(result, self.time_axis or 0, 0)
        assembled(values, pieces, label, progress, side_by_side=tiling.side_by_side, out=out)
        return self._like_given(result)

    def _tiles(self, tiling: Tiling) -> list[Tile]:
        """The tiles of an image follow its Dask chunks. Those of a film do not."""
        if not self.is_film:
            chunks = [self.array.chunks[axis] for axis in self.space_axes] if self.is_lazy else None
            return tiling.tiles(self.shape, self.n_channels, chunks=chunks)
        runs = tiling.windows(self.shape[0])
        parts = tiling.tiles(self.frame_shape, self.n_channels, -(-self.shape[0] // len(runs)))
        return [
            Tile(*(first + rest for first, rest in zip(run, part, strict=True)))
            for run, part in itertools.product(runs, parts)
        ]

    def _like_given(self, result: Any) -> Array:
        if not self._masks_results:
            return result
        if not self.is_lazy:
            return like_input(result, self._given)
        import dask.array as da

        return da.ma.masked_array(result, da.ma.getmaskarray(self._given))


def _axes(ndim: int, channel_axis: int | None, time_axis: int | None) -> tuple[int | None, ...]:
    if channel_axis is not None:
        channel_axis = as_axis(channel_axis, ndim, "channel_axis")
    if time_axis is None:
        return channel_axis, None
    if (time_axis := as_axis(time_axis, ndim, "time_axis")) == channel_axis:
        raise ValueError(f"time_axis and channel_axis must differ, but both are axis {time_axis}")
    return channel_axis, time_axis if ndim > 1 + (channel_axis is not None) else None


def _in_each_frame(search: Callable[[Any, int], Found], run: Tile, frames: Array) -> list[Found]:
    return [search(frame, t) for t, frame in enumerate(frames[0], run.inner[0].start)]


def _block(stack: Array, box: Box, shape: Shape) -> Block:
    return Block.whole(stack)._replace(corner=tuple(s.start or 0 for s in box), image_shape=shape)


def _masked(values: Array, mask: Array) -> Array:
    return np.ma.masked_array(values, np.broadcast_to(mask, values.shape))


def _copied(view: Array) -> Array:
    """A view would keep its whole chunk in memory."""
    return view.copy()


def _detail(stack: Array) -> float:
    """The summed differences over four pixels, in which edges count for more than noise."""
    lines = np.moveaxis(stack, 1 + int(np.argmax(stack.shape[1:])), 0)
    return float(np.nansum(np.abs(lines[4:] - lines[:-4]), dtype=float))
