"""A user's signals, read a tile at a time so that they need not fit in memory."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._background import estimate_background
from .._core.arrays import Array, Shape, as_array, as_mask, as_numbers
from .._core.channels import Layout
from .._core.checks import as_axis
from .._core.imaging.samples import known_medians
from .._core.tiling import tiles

Window = tuple[slice, ...]

_TILE, _LARGEST_BATCH = 2**15, 2**22  # samples of each channel
_TILES_IN_A_BATCH = 8
_ATOMS_IN_A_BATCH = 2000  # side by side
_BACKGROUND_SHARE = 0.1  # of the energy
_OTHER_UNIT = 0.2  # of the largest channel


class Signals:
    """One signal, a sequence of them or an iterator, as stacks (channels, *spatial) with NaN."""

    def __init__(
        self,
        signals: Any,
        missing: Any,
        size: Shape,
        channel_axis: int | None,
        name: str,
        tile: int = _TILE,
    ) -> None:
        self.size, self._name, self._ndim = size, name, len(size) + (channel_axis is not None)
        if channel_axis is not None:
            channel_axis = as_axis(channel_axis, self._ndim, "channel_axis")
        self.layout, self._n_channels = Layout(channel_axis, False), 0
        if isinstance(signals, str) or not (np.iterable(signals) or hasattr(signals, "shape")):
            as_numbers(signals, name)
            raise TypeError(f"{name} must be an array or a sequence of arrays")
        self._is_single = not isinstance(signals, Iterator) and _depth(signals) <= self._ndim
        if self._is_single:
            signals, missing = [signals], [missing]
        self._signals, self._missing = signals, missing
        self._is_indexed = hasattr(signals, "__getitem__")
        if self._is_indexed and missing is not None and _count(missing) != _count(signals):
            raise ValueError(
                f"missing needs a mask for each of the {_count(signals)} {name}, "
                f"but has {_count(missing)}"
            )
        self._tile = max(tile, 4 ** len(size) * math.prod(size))
        self._batch = min(
            max(_TILES_IN_A_BATCH * tile, _ATOMS_IN_A_BATCH * math.prod(size)), _LARGEST_BATCH
        )

    def batches(self, rng: np.random.Generator) -> Iterator[list[Array]]:
        """All the tiles that show something. If they are many, a fair sample of them goes first."""
        if not self._is_indexed:
            masks = itertools.repeat(None) if self._missing is None else self._missing
            pairs = zip(self._signals, masks, strict=self._missing is not None)
            yield from self._batched(
                piece for i, pair in enumerate(pairs) for piece in self._pieces(i, *pair, rng)
            )
            return
        count = _count(self._signals)
        shapes = [self._opened(i, self._signals[i]).shape for i in range(count)]
        windows = [(i, w) for i, shape in enumerate(shapes) for w in self._windows(shape)]
        order = iter(rng.permutation(len(windows)))
        drawn = (self._read(i, *self._pair(i), w) for i, w in (windows[n] for n in order))
        yield from itertools.islice(self._batched(drawn), 1)
        if next(order, None) is not None:
            yield from self._batched(
                piece
                for i in rng.permutation(count)
                for piece in self._pieces(i, *self._pair(i), rng)
            )

    def _batched(self, pieces: Iterable[Array]) -> Iterator[list[Array]]:
        batch, samples = [], 0
        for piece in pieces:
            if np.any(np.fmax.reduce(flat := piece.reshape(len(piece), -1), 1)[:, None] > flat):
                batch.append(piece)
                samples += piece[0].size
            if samples >= self._batch:
                yield batch
                batch, samples = [], 0
        if batch:
            yield batch

    def _pair(self, index: int) -> tuple[Any, Any]:
        return self._signals[index], None if self._missing is None else self._missing[index]

    def _pieces(
        self, index: int, signal: Any, mask: Any, rng: np.random.Generator
    ) -> Iterator[Array]:
        windows = self._windows((signal := self._opened(index, signal)).shape)
        return (self._read(index, signal, mask, windows[n]) for n in rng.permutation(len(windows)))

    def _space(self, shape: Shape) -> Shape:
        return tuple(n for axis, n in enumerate(shape) if axis != self.layout.channel_axis)

    def _windows(self, shape: Shape) -> list[Window]:
        return [tile.inner for tile in tiles(self._space(shape), self._tile, 0)]

    def _label(self, index: int) -> str:
        return self._name if self._is_single else f"{self._name}[{index}]"

    def _opened(self, index: int, signal: Any) -> Any:
        """Something that can be sliced, and whose shape suits the atoms and the other signals."""
        name, axis = self._label(index), self.layout.channel_axis
        signal = _sliceable(signal, name)
        if len(shape := signal.shape) != self._ndim:
            raise ValueError(
                f"{name} has shape {shape}, but atoms of shape {self.size} need {self._ndim} axes"
                + (": is channel_axis= needed?" if axis is None else ", with that of channels")
            )
        if any(n > length for n, length in zip(self.size, self._space(shape), strict=True)):
            hint = ": is channel_axis= needed?" if axis is None and min(shape) <= 4 else ""
            raise ValueError(
                f"atoms of shape {self.size} are larger than {name}, of shape {shape}{hint}"
            )
        channels = 1 if axis is None else shape[axis]
        if channels != (self._n_channels or channels):
            raise ValueError(f"{name} has {channels} channels, but others have {self._n_channels}")
        self._n_channels = channels
        return signal

    def _read(self, index: int, signal: Any, mask: Any, window: Window) -> Array:
        signal, name = self._opened(index, signal), self._label(index)
        whole, axis = list(window), self.layout.channel_axis
        if axis is not None:
            whole.insert(axis, slice(None))
        part = np.ma.masked_array(np.asanyarray(signal[*whole]))
        if mask is not None:
            shape = (mask := _sliceable(mask, "missing")).shape
            if shape not in (signal.shape, self._space(signal.shape)):
                raise ValueError(f"missing has shape {shape}, but {name} has {signal.shape}")
            lost = as_mask(mask[*whole] if shape == signal.shape else mask[window], "missing")
            lost = lost if axis is None or shape == signal.shape else np.expand_dims(lost, axis)
            part = np.ma.masked_array(part, np.broadcast_to(lost, part.shape))
        return self.layout.to_channels(as_array(part, name, real=True, allow_nan=True))


def _sliceable(value: Any, name: str) -> Any:
    """Arrays on disk stay there. Tables and labelled arrays, which slice otherwise, do not."""
    is_array = hasattr(value, "shape") and hasattr(value, "dtype") and not hasattr(value, "iloc")
    return value if is_array else as_numbers(value, name)


def _count(sequence: Any) -> int:
    return sequence.shape[0] if hasattr(sequence, "shape") else len(sequence)


def _depth(value: Any) -> int:
    """The number of axes, without reading more than the first of several signals."""
    if hasattr(value, "shape"):
        return len(value.shape)
    if isinstance(value, str) or not np.iterable(value):
        return 0
    return 1 + _depth(next(iter(value), np.empty((0,) * 4)))


def channel_gains(pieces: list[Array]) -> Array:
    """Factors (channels, 1, ...) that raise channels in a far smaller unit to the largest one.

    Such a channel is smaller in both its noise and its signal.
    """
    rows = np.hstack([piece.reshape(len(piece), -1) for piece in pieces]).astype(float)
    sizes = np.nanstd(rows, axis=1)
    noises = np.nan_to_num(known_medians(np.abs(np.diff(rows[:, : 4 * _TILE]))))
    largest = sizes.argmax()
    shares = np.maximum(sizes / (sizes[largest] or 1), noises / (noises[largest] or np.inf))
    gains = 1 / np.where((shares > 0) & (shares < _OTHER_UNIT), shares, 1)
    return gains.reshape(-1, *[1] * (pieces[0].ndim - 1)).astype(pieces[0].dtype)


def has_background(piece: Array, size: Shape) -> bool:
    """Whether the medians of blocks, each wider than an atom, hold much of the energy."""
    sides = np.minimum(np.multiply(size, 4), piece.shape[1:])
    counts = piece.shape[1:] // sides
    blocks = piece[:, *map(slice, counts * sides)].reshape(-1, *np.ravel([counts, sides], "F"))
    blocks = blocks.transpose(0, *range(1, blocks.ndim, 2), *range(2, blocks.ndim, 2))
    blocks = np.sort(blocks.reshape(-1, math.prod(sides)).astype(float))  # NaN goes last
    blocks /= np.fmax.reduce(np.abs(blocks), None) or 1
    known = np.count_nonzero(blocks == blocks, axis=1)
    medians = np.nan_to_num(blocks[np.arange(len(blocks)), known // 2])
    return bool(known @ medians**2 > _BACKGROUND_SHARE * np.nansum(blocks**2))


def without_background(piece: Array, size: Shape) -> Array:
    """`piece` less what is too wide for an atom of `size`."""
    return piece - np.stack([estimate_background(channel, size, sign=0) for channel in piece])
