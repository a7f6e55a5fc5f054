"""`separate`: its arguments and its decisions."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._background import background_width
from .._blocks import Block, Data, Piece, Tiling, assembled
from .._core.arrays import Array, Shape, as_array
from .._core.channels import Layout
from .._core.checks import as_choice, as_integer, as_positive
from .._core.findings import report
from .._core.imaging.samples import spread
from .._core.methods import Step, papers_of
from .._core.tasks import Deferred, estimate, settle, task
from .._core.threads import single_threaded_blas
from .._core.tiling import Tile
from .._defects import without_filler
from ..noise import NoiseModel
from ..noise._internal import noise_at, noise_in, noise_steps, planned_noise, variance_of
from ..operators._internal import OperatorLike
from ..penalties import Penalty
from ._clicks import REACH
from ._own import OwnParts, Pair, are_alike, as_pair
from ._parts import SIGNS, Scene, amplitude_of
from ._rounds import separated

PartLike: TypeAlias = str | Penalty | tuple[OperatorLike, Penalty]

# What each is, with the author of a paper behind it.
NAMES = {
    "smooth": ("a background of penalised splines", ""),
    "peaks": ("peaks above the rest", ""),
    "lowrank": ("a part of low rank, by robust alternating least squares", "Huber"),
    "sparse": ("a few samples that stand out", ""),
    "cartoon": ("flat shapes, by reweighted total variation", "Rudin"),
    "texture": ("a texture that is sparse in local spectra", ""),
    "tones": ("tones that are sparse in a spectrogram", "Kowalski"),
}
_PARTNERS = {
    "smooth": ("peaks", "sparse", "texture", "tones"),
    "lowrank": ("peaks", "sparse"),
    "cartoon": ("sparse", "texture", "tones"),
    "sparse": ("texture", "tones"),
}
_WAVES = {"texture", "tones"}
_FEWEST_ROWS = 4
_MOST_JUDGED = 5  # channels or frames, whose median width is taken
_FILM = Tiling(1 << 23, 0, side_by_side=True, frames=96, frame_margin=16)
_TILE_SAMPLES = 1 << 19
_WIDEST_MARGINS = 1 << 18, 512, 64  # of a background's tiles, by the number of axes


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    yield from noise_steps(settings)
    own = "a part with a penalty of the user's", ""
    kinds, authors = zip(
        *[NAMES[p] if isinstance(p, str) else own for p in settings["parts"]], strict=True
    )
    sentence = f"It was split into {'; '.join(kinds)}; and noise"
    yield Step(sentence, papers_of(separate, *filter(None, authors)) if any(authors) else ())


@task(_steps)
def separate(
    data: ArrayLike,
    *parts: PartLike,
    sigma: ArrayLike | NoiseModel | None = None,
    strength: float = 1.0,
    width: float | None = None,
    rank: int | None = None,
    channel_axis: int | None = None,
    time_axis: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[tuple[Array, ...]]:
    """Split data into parts that are each sparse in their own way. What none takes is the noise.

    ========================  ==============================================================
    Parts                     For
    ========================  ==============================================================
    "smooth", "peaks"         the baseline of a spectrum, or the background of a picture
    "lowrank", "sparse"       robust PCA of a matrix, or what moves before a fixed camera
    "cartoon", "texture"      flat shapes under a pattern
    "tones", "sparse"         sound, and its clicks
    ========================  ==============================================================

    Parameters
    ----------
    data : array
        A signal, an image, a volume, a matrix or a film. NaN and masked entries are missing. A Dask
        array gives lazy parts.
    *parts : str, Penalty or (operator, Penalty)
        The names above, which also combine otherwise. "peaks" point up, and "sparse" either way. A
        penalty of your own is charged for its part, or with an operator for the ``x`` of which the
        part is ``operator(x)``. Its ``lam`` is used as given, against half the squared noise.
    sigma : float, one float per channel, a map, or NoiseModel, optional
        The noise. By default it is measured.
    strength : float
        A factor on the noise level, and on how flat a cartoon is.
    width : float, optional
        For "smooth": the full width at half maximum, in samples, of the widest thing that is not
        background. By default, that at which the split is least in doubt.
    rank : int, optional
        For "lowrank": the most components. By default, all that stand above the noise.
    channel_axis : int, optional
        The axis of colours or other channels. Without `time_axis`, "lowrank" compares the channels.
    time_axis : int, optional
        The axis of a film's frames, or of a series of spectra. "lowrank" compares the frames, in
        windows of about a hundred. The other names treat each frame alone.
    workers, progress
        As for `sparsesig.denoise`.

    Returns
    -------
    tuple of ndarray
        One for each part, of the shape and in the units of `data`. Where that is missing, "peaks"
        and "sparse" are zero and the other parts go on.

    Raises
    ------
    ValueError
        If two parts cannot be told apart, such as "smooth" and "lowrank".

    References
    ----------
    Huber, "Robust estimation of a location parameter", Annals of Mathematical Statistics 35(1),
    1964.

    Rudin, Osher and Fatemi, "Nonlinear total variation based noise removal algorithms", Physica D
    60, 1992.

    Kowalski, Siedenburg and Dörfler, "Social sparsity! Neighborhood systems enrich structured
    shrinkage operators", IEEE Transactions on Signal Processing, 2013.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> x = np.arange(1000)
    >>> slope, line = 50 + 20 * np.sin(x / 300), 30 * np.exp(-(((x - 400) / 8) ** 2))
    >>> spectrum = np.random.default_rng(0).normal(slope + line, 0.3)
    >>> baseline, peaks = ss.separate(spectrum, "smooth", "peaks")
    >>> bool(abs(baseline - slope).max() < 0.3), round(float(peaks.sum() / line.sum()), 1)
    (True, 1.0)
    """
    opened = Data(data, channel_axis, time_axis)
    shape = np.moveaxis(np.broadcast_to(0, opened.array.shape), 0, opened.time_axis or 0).shape
    names, pairs = _checked(parts, opened, shape)
    for argument, value, name in ("width", width, "smooth"), ("rank", rank, "lowrank"):
        if value is not None and name not in names:
            raise ValueError(f"{argument} is for the part {name!r}, which is not among the parts")
    rank = None if rank is None else as_integer(rank, "rank")
    if "smooth" in names:
        width = None if width is None else as_positive(width, "width")
        width = estimate(
            "width", width, partial(_width_of, opened, int("peaks" in names)), ["parts"]
        )
    # These parts could take the noise too, so what they leave says nothing of it.
    needs_noise = sigma is not None or {"cartoon", *_WAVES} & set(names)
    model = (
        planned_noise(opened, sigma, partial(noise_in, opened, white=True)) if needs_noise else None
    )
    amplitude = 0.0
    if _WAVES & set(names):
        amplitude = settle("amplitude", lambda: amplitude_of(w.stack for w in opened.few_windows))
    numbers = itertools.count()
    order = [part if isinstance(part, str) else next(numbers) for part in parts]
    job = _Separation(
        order,
        names,
        pairs,
        opened.layout,
        opened.time_axis,
        opened.shape,
        model,
        strength,
        width,
        rank,
        strength * amplitude,
    )
    pieces = [job.piece(tile, opened.array.shape) for tile in job.tiles(opened)]

    def work() -> tuple[Array, ...]:
        with single_threaded_blas():
            found = assembled(opened.array[None], pieces, "separate", progress, side_by_side=True)
        return tuple(np.moveaxis(found[i], 0, opened.time_axis or 0) for i in range(len(parts)))

    return work


def checked_names(parts: Sequence[Any]) -> list[str]:
    names = [as_choice(part, "part", NAMES) for part in parts if isinstance(part, str)]
    for first, second in itertools.combinations(names, 2):
        if second not in _PARTNERS.get(first, ()) and first not in _PARTNERS.get(second, ()):
            raise ValueError(
                f"the parts {first!r} and {second!r} cannot be told apart: one can hold both"
            )
    return names


def _checked(parts: Sequence[Any], data: Data, shape: Shape) -> tuple[list[str], list[Pair]]:
    if not parts:
        raise TypeError(
            f"separate needs at least one part: choose from {', '.join(map(repr, NAMES))}"
        )
    names = checked_names(parts)
    own = {
        f"parts[{i}]": as_pair(part, shape, f"parts[{i}]")
        for i, part in enumerate(parts)
        if not isinstance(part, str)
    }
    for first, second in itertools.combinations(own, 2):
        if are_alike(own[first], own[second]):
            raise ValueError(
                f"{first} and {second} cannot be told apart: both are "
                f"{type(own[first][1]).__name__} on the same operator"
            )
    if "tones" in names and len(data.frame_shape) > 1:
        raise ValueError(
            f"the part 'tones' is for signals, but data has shape {shape}: "
            "pass channel_axis= if one axis holds channels, or use 'texture'"
        )
    if "peaks" in names and data.layout.is_complex:
        raise TypeError("the part 'peaks' needs real data: use 'sparse' for complex data")
    if "lowrank" in names:
        has_rows = data.is_film or data.channel_axis is not None
        rows = shape[(data.time_axis if data.is_film else data.channel_axis) or 0]
        if not (has_rows or len(shape) == 2) or min(rows, data.array.size // rows) < _FEWEST_ROWS:
            raise ValueError(
                f"the part 'lowrank' needs a matrix, frames or channels, at least {_FEWEST_ROWS} "
                f"each way, but data has shape {shape}: pass time_axis= if it is a film"
            )
    if own and data.is_film and set(names) - {"lowrank", *SIGNS}:
        raise ValueError(
            "in a film, your own parts can be joined only by 'lowrank', 'peaks' or 'sparse'"
        )
    return names, list(own.values())


def _width_of(data: Data, sign: int) -> float:
    stacks = [w.stack[:, w.stack.shape[1] // 2] if data.is_film else w.stack for w in data.windows]
    channels = [channel for stack in stacks for channel in stack]
    with single_threaded_blas():
        widths = [
            background_width(without_filler(channels[i][None])[0], sign=sign)
            for i in spread(len(channels), _MOST_JUDGED)
        ]
    width = float(np.sort(widths)[len(widths) // 2])
    seen = f"background and peaks part most clearly at a width of {width:.3g} samples"
    report(
        "background",
        seen,
        "what is narrower is no background",
        advice="pass width= to set another",
        width=width,
    )
    return width


@dataclass(frozen=True)
class _Separation:
    order: list[str | int]
    names: list[str]
    pairs: list[Pair]
    layout: Layout
    time_axis: int | None
    shape: Shape
    model: NoiseModel | None
    strength: float
    width: float | None
    rank: int | None
    amplitude: float

    @property
    def is_by_frame(self) -> bool:
        return self.time_axis is not None and not self.pairs and "lowrank" not in self.names

    def tiles(self, data: Data) -> list[Tile]:
        is_film = self.time_axis is not None
        if self.pairs or ("lowrank" in self.names and not is_film):
            return Tiling(None, 0).tiles(self.shape, 1)
        tiling = Tiling(_TILE_SAMPLES, REACH if len(data.frame_shape) == 1 else 48)
        if self.width is not None:  # a background alone is cheap, and is best fitted whole
            most = _TILE_SAMPLES if set(self.names) - {"smooth", *SIGNS} else None
            margin = min(6 * self.width, _WIDEST_MARGINS[len(data.frame_shape) - 1])
            tiling = Tiling(most, max(tiling.margin, round(margin)))
        return data._tiles(_FILM if "lowrank" in self.names else tiling)

    def piece(self, tile: Tile, shape: Shape) -> Piece:
        """From the array with a new first axis, along which the result holds the parts."""
        source, target = list(tile.outer), list(tile.inner)
        if (axis := self.layout.channel_axis) is not None:
            for box in source, target:
                box.insert(axis, slice(0, shape[axis]))
        return Piece(
            (slice(0, 1), *source), (slice(0, len(self.order)), *target), partial(self._parts, tile)
        )

    def _parts(self, tile: Tile, values: Array) -> Array:
        stack = self.layout.to_channels(as_array(values[0], "data", allow_nan=True))
        block = Block(stack, tile.kept, tuple(span.start for span in tile.outer), self.shape)
        if self.is_by_frame:
            block = Block(
                stack[:, 0], tile.kept[1:], block.corner[1:], self.shape[1:], block.corner[0]
            )
        own = partial(self._own_fits, OwnParts(self.pairs)) if self.pairs else None
        found = separated(self._scene(block), self.names, own)
        fits = (found[key].reshape(stack.shape)[:, *tile.kept] for key in self.order)
        return np.array([self.layout.from_channels(fit.astype(stack.dtype)) for fit in fits])

    def _scene(self, block: Block) -> Scene:
        model = self.model and noise_at(self.model, block)
        is_film = self.time_axis is not None and not self.is_by_frame
        return Scene(
            without_filler(block.stack) if "smooth" in self.names else block.stack,
            next((SIGNS[name] for name in self.names if name in SIGNS), None),
            None if model is None else lambda x: self.strength * np.sqrt(variance_of(model, x)),
            self.strength,
            self.width,
            self.rank,
            is_film,
            is_matrix="lowrank" in self.names and not is_film,
            has_channels=self.layout.channel_axis is not None,
            has_waves=bool(_WAVES & set(self.names)),
            amplitude=self.amplitude,
        )

    def _own_fits(self, own: OwnParts, rest: Array) -> list[Array]:
        axis = self.time_axis or 0
        fits = own.fits(np.moveaxis(self.layout.from_channels(rest), 0, axis))
        return [self.layout.to_channels(np.moveaxis(fit, axis, 0)) for fit in fits]
