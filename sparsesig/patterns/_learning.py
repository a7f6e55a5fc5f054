"""`learn_conv_dictionary`: learning the patterns that recur in data."""

import itertools
import math
from collections.abc import Iterable
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array
from .._core.checks import (
    RandomSource,
    ShapeLike,
    as_integer,
    as_positive,
    as_shape,
    as_switch,
)
from .._core.findings import report
from .._core.progress import progress_bar
from .._core.threads import map_threads, using_workers
from .._defects import without_filler
from ..noise import estimate_noise
from ._canvas import Canvas
from ._code import Code, normalised, per_atom
from ._patterns import Patterns
from ._places import choose_lam, find_artefacts, first_atoms
from ._rounds import Memory, rounds
from ._signals import Signals, channel_gains, has_background, without_background

_DEFAULT_ROUNDS = 200
_MOST_NOISE_CHANNELS = 4


def learn_conv_dictionary(
    signals: ArrayLike | Iterable[ArrayLike],
    n_atoms: int,
    atom_shape: ShapeLike,
    lam: float | None = None,
    nonnegative: bool = False,
    x0: ArrayLike | None = None,
    missing: ArrayLike | Iterable[ArrayLike | None] | None = None,
    channel_axis: int | None = None,
    rng: RandomSource = None,
    *,
    background: bool | None = None,
    outliers: bool | None = None,
    max_iter: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Patterns:
    """Learn the patterns that recur, at any place, in signals, pictures or volumes.

    It seeks atoms ``d[k]`` of norm 1, and sparse activations ``x[k]`` for each signal ``y``, that
    minimise ``0.5 * ||y - sum(d[k] * x[k])||^2 + lam * ||x||_1``, where ``*`` is convolution.

    Parameters
    ----------
    signals : array, or sequence or iterator of arrays
        Real, and of any sizes. NaN, masked entries and filler are missing. They are read in tiles,
        so memory maps and Dask, Zarr or HDF5 arrays may be larger than memory.
    n_atoms : int
        How many atoms.
    atom_shape : int or tuple of int
        With one to three axes, and without the channels. Leave some room around the patterns.
    lam : float, optional
        In the signals' units. A pattern is used where its norm would be above this. By default,
        what the noise hardly reaches, or a tenth of a typical event's norm if that is more.
    nonnegative : bool
        Whether patterns always have the same sign.
    x0 : array or Patterns, optional
        The atoms to start from. By default, strong and typical windows of the signals.
    missing : array, or sequence or iterator of arrays, optional
        For each signal, true where a sample is lost, with or without the channel axis.
    channel_axis : int, optional
        The axis of each signal that holds its channels. Atoms have theirs on the same axis. A
        channel in a far smaller unit is scaled to the largest while they are learned.
    rng : int or numpy.random.Generator, optional
        For the start, for replaced atoms and for the order of batches.
    background : bool, optional
        Whether to remove what is too wide for an atom first, such as an offset or a drift. By
        default, wherever that holds a tenth of the energy.
    outliers : bool, optional
        Unless it is False, artefacts are ignored: stretches whose shape does not recur, and which
        are far stronger than most events, or far less well explained.
    max_iter : int, optional
        The most rounds on the first batch; by default 200. Later batches are each seen once.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    patterns.Patterns
        With centred atoms, whose activations are mostly positive. Without `x0`, the atom that
        explains most comes first.

    Notes
    -----
    Coordinate descent on the atoms in use alternates with Newton steps on the atoms, with momentum.
    Atoms may hang over the edges of a signal. The problem is not convex: once the rounds settle,
    dead and redundant atoms are replaced by what is left unexplained, for as long as that helps.

    References
    ----------
    Wohlberg, "Efficient algorithms for convolutional sparse representations", IEEE Transactions on
    Image Processing 25(1), 2016.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> rng, shape = np.random.default_rng(0), np.array([1.0, 3.0, -2.0, -1.0])
    >>> record = rng.normal(np.convolve(rng.random(3000) < 0.02, shape), 0.05)
    >>> atom = ss.learn_conv_dictionary(record, 1, 8, rng=0).atoms[0]
    >>> (atom * np.linalg.norm(shape)).round().astype(int)
    array([ 0,  0,  0,  1,  3, -2, -1,  0])
    """
    n_atoms, size = as_integer(n_atoms, "n_atoms"), as_shape(atom_shape, "atom_shape")
    if len(size) > 3:
        raise ValueError(f"atom_shape must have 1, 2 or 3 axes, not {len(size)}")
    lam = None if lam is None else as_positive(lam, "lam")
    signed = not as_switch(nonnegative, "nonnegative")
    background = as_switch(background, "background", optional=True)
    outliers = as_switch(outliers, "outliers", optional=True)
    max_iter = _DEFAULT_ROUNDS if max_iter is None else as_integer(max_iter, "max_iter")
    source, rng = (
        Signals(signals, missing, size, channel_axis, "signals"),
        np.random.default_rng(rng),
    )

    def levelled(piece: Array) -> Array:
        piece = without_filler(piece)
        is_there = has_background(piece, size) if background is None else background
        return without_background(piece, size) if is_there else piece

    with using_workers(workers), progress_bar(progress, "learn_conv_dictionary", None) as bar:
        batches = (map_threads(levelled, batch) for batch in source.batches(rng))
        first = next(batches, [])
        _require_enough(first, n_atoms * math.prod(size))
        gains = channel_gains(first)
        first = [gains * piece for piece in first]
        unit = max(float(np.nanmax(np.abs(piece))) for piece in first) or 1.0
        canvas = Canvas(first, size, unit)
        noise = cache(partial(_noise, canvas))

        def screen(canvas: Canvas, flat: Array) -> bool:
            return outliers is not False and _ignored(canvas, find_artefacts(canvas, flat, noise))

        screen(canvas, canvas.values)
        if lam is None:
            lam = unit * choose_lam(canvas, n_atoms, noise())
            report("lam", f"the noise is about {unit * noise():.3g}", f"lam is {lam:.3g}", lam=lam)
        if x0 is None:
            start = first_atoms(canvas, n_atoms, signed, rng)
        else:
            start = _as_start(x0, n_atoms, canvas, source, gains)

        history = []
        for code in itertools.islice(
            rounds(Code(canvas, start, lam / unit, signed), screen, rng), max_iter
        ):
            history.append(code.objective / canvas.empty_objective)
            bar.update()
        if not code.values.any():
            raise ValueError(f"lam is {lam:g}, at which no atom is used anywhere: lower it")
        memory = Memory(code)
        for batch in batches:
            memory.learn_from(Canvas([gains * piece for piece in batch], size, unit), screen, rng)
            bar.update()

    atoms = memory.atoms * per_atom(np.where(memory.sums < 0, -1, 1), start)
    if x0 is None:
        atoms = atoms[np.argsort(-memory.weights, kind="stable")]
    atoms = (atoms / gains).astype(np.result_type(*first))
    atoms = np.stack([source.layout.from_channels(a / np.linalg.norm(a)) for a in atoms])
    return Patterns(atoms, channel_axis=source.layout.channel_axis, lam=lam, history=history)


def _require_enough(pieces: list[Array], unknowns: int) -> None:
    if not pieces:
        raise ValueError("signals are empty, constant or all missing, so there is nothing to learn")
    known = sum(np.count_nonzero(piece == piece, tuple(range(1, piece.ndim))) for piece in pieces)
    if np.min(known) < unknowns:
        raise ValueError(
            f"signals have too little known data: {np.min(known)} samples in a channel, for atoms "
            f"with {unknowns} entries in all. Give more, or ask for fewer or smaller atoms"
        )


def _noise(canvas: Canvas) -> float:
    planes = np.where(canvas.planes(canvas.known), canvas.planes(canvas.values), np.nan)
    some = planes[:: -(-len(planes) // _MOST_NOISE_CHANNELS)]
    return estimate_noise(some, channel_axis=0).sigma


def _ignored(canvas: Canvas, mask: Array | None) -> bool:
    """Leave out the artefacts, unless they are all that there is."""
    if mask is None or not canvas.planes(canvas.values)[:, ~mask].any():
        return False
    share = np.average(mask, weights=canvas.planes(canvas.known).max(axis=0))
    seen = f"{share:.1%} of a batch lies in artefacts, which are strong and do not recur"
    report("outliers", seen, "they are ignored", advice="outliers=False keeps them", share=share)
    canvas.ignore(mask)
    return True


def _as_start(x0: ArrayLike, n_atoms: int, canvas: Canvas, source: Signals, gains: Array) -> Array:
    shape = n_atoms, *source.layout.from_channels(np.empty(canvas.atom_shape)).shape
    given = as_array(x0, "x0", shape=shape, real=True)
    if not (peaks := np.abs(given).reshape(n_atoms, -1).max(axis=1)).all():
        raise ValueError(f"x0[{peaks.argmin()}] is zero, and so is no start for an atom")
    stacks = [source.layout.to_channels(a / peak) for a, peak in zip(given, peaks, strict=True)]
    return normalised((gains * stacks).astype(np.float32))
