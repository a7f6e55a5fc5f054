"""`find_spikes`: check the input, solve each frame, and gather one table."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._chunks import LazyStack, checked_lazy, in_memory, is_lazy
from .._core.arrays import Array, as_array, in_precision_of, working_dtype
from .._core.checks import as_integer, as_nonnegative, as_positive
from .._core.progress import progress_bar
from .._core.threads import map_threads, single_threaded_blas, using_workers
from .._core.warnings import ConvergenceWarning, warn
from ._debias import debias_fit, standard_errors
from ._fit import Fit
from ._frank_wolfe import frank_wolfe_passes
from ._model import Model
from ._noise import (
    assumed_noise,
    correlation_noise,
    degrees_of_freedom,
    detection_score,
    noise_floor,
    noise_level,
)
from ._problem import Problem
from ._psf import GaussianPSF, MeasuredPSF
from ._result import Spikes
from ._start import prepare

logger = logging.getLogger(__name__)

_WORK_FOR_THREADS = 20_000  # samples of atoms in a frame


@dataclass(frozen=True)
class _Settings:
    lam: float | None
    sigma: float | None
    debias: bool
    background: bool
    tol: float
    max_iter: int


def find_spikes(
    data: ArrayLike,
    model: Model,
    *,
    lam: float | None = None,
    sigma: float | None = None,
    debias: bool = True,
    background: bool = True,
    tol: float | None = None,
    max_iter: int = 100,
    workers: int | None = None,
    progress: bool = False,
) -> Spikes:
    """Recover point sources at continuous positions, with a certificate of optimality.

    Solves the Beurling lasso, ``0.5 * ||sum(a * atom(x)) + background - data||^2 + lam * sum|a|``,
    over the number of spikes, their positions x and their amplitudes a. For Poisson noise the
    negative log-likelihood replaces the squares.

    Parameters
    ----------
    data : array_like
        One frame of the model's shape, or a stack of them along a first axis. NaN and masked
        entries are missing. A stack that is a Dask array is searched chunk by chunk, at once;
        the result's `background` and `dual` are then lazy, and fitted again if they are used.
    model : spikes.Model
        `GaussianPSF`, `MeasuredPSF`, `LowPass`, `Sinusoids` or your own.
    lam : float, optional
        The penalty. By default, what pure noise overcomes in about one frame of a thousand.
    sigma : float, optional
        The noise level, which sets the default `lam` and the standard errors. By default it is
        estimated for each frame; 0 means noiseless. For complex data it is the root of the mean
        squared modulus, and for Poisson noise the ratio to the root of the counts.
    debias : bool
        End with a slide without the penalty, dropping spikes that it shows to be needless.
        False returns the lasso's own solution, whose amplitudes are too small.
    background : bool
        Fit a smooth background, or a trend, without penalty.
    tol : float, optional
        Bound on the relative duality gap, and on the certificate's excess over 1. By default
        1e-6 in double precision and 1e-4 in single.
    max_iter : int
        The most passes of insertion and sliding for a frame.
    workers : int, optional
        Threads to use; by default, all CPUs. The result does not depend on it.
    progress : bool
        Show a bar that counts frames, or the passes of a single frame.

    Returns
    -------
    spikes.Spikes

    Warns
    -----
    ConvergenceWarning
        If a frame does not meet `tol` within `max_iter` passes.

    Examples
    --------
    Two molecules that blur into one spot:

    >>> import numpy as np, sparsesig as ss
    >>> model = ss.spikes.GaussianPSF((32, 32), std=1.2)
    >>> frame = model([[15.2, 14.7], [16.1, 16.4]], [4000, 3000]) + 100
    >>> frame += np.random.default_rng(0).normal(0, 2, frame.shape)
    >>> found = ss.find_spikes(frame, model)
    >>> found.positions.round(1).tolist(), found.converged
    ([[15.2, 14.7], [16.1, 16.4]], True)
    """
    array = _as_data(data, model)
    model = model._suited_to(array)
    default_tol = 1e-4 if np.finfo(working_dtype(array.dtype)).bits == 32 else 1e-6
    settings = _Settings(
        None if lam is None else as_positive(lam, "lam"),
        None if sigma is None else as_nonnegative(sigma, "sigma"),
        bool(debias),
        bool(background),
        default_tol if tol is None else as_positive(tol, "tol"),
        as_integer(max_iter, "max_iter"),
    )
    with using_workers(workers), single_threaded_blas():
        if array.shape == model.shape:
            found = _solve_frame(array, model, settings, progress)
        elif is_lazy(array):
            found = _solve_lazy_stack(array, model, settings, progress)
        else:
            found = _solve_stack(array, model, settings, progress, workers)
    logger.info(
        "find_spikes: %d spikes in %d frames with sigma %.4g and lam %.4g (medians)",
        *(len(found), found.n_frames, np.median(found.sigma), np.median(found.lam)),
    )
    if not found.converged:
        warn(
            f"find_spikes stopped after {found.n_iter} passes with a certificate maximum of "
            f"{found.certificate_max:.7g} and a relative duality gap of {found.optimality:.2g}, "
            f"short of tol={settings.tol:g}: raise max_iter or lam, or check the model",
            ConvergenceWarning,
        )
    return found


def _as_data(data: ArrayLike, model: Model) -> Array:
    if not isinstance(model, Model):
        raise TypeError(f"model must be a sparsesig.spikes.Model, not {type(model).__name__}")
    array = checked_lazy(data, "data") if is_lazy(data) else as_array(data, "data", allow_nan=True)
    if model.shape not in (array.shape, array.shape[1:]):
        raise ValueError(
            f"model {type(model).__name__} describes frames of shape {model.shape}, but data has "
            f"shape {array.shape}, which is neither one such frame nor a stack of them"
        )
    if not is_lazy(array):
        return _checked_frames(array, model, 0)
    return _as_data(in_memory(array), model) if array.shape == model.shape else array


def _checked_frames(array: Array, model: Model, first: int) -> Array:
    blank = np.isnan(array).reshape(-1, math.prod(model.shape)).all(axis=1)
    if blank.any():
        raise ValueError(f"data is all NaN or masked in frame {first + blank.argmax()}")
    if model.noise == "poisson" and (array.real < 0).any():
        raise ValueError(
            f"data must be counts for Poisson noise, but its least entry is {np.nanmin(array):g}"
        )
    return array


def _solve_chunk(model: Model, settings: _Settings, block: Array, first: int) -> Spikes:
    stack = _checked_frames(as_array(block, "data", allow_nan=True), model, first)
    return _solve_stack(stack, model, settings, False, 1)


def _solve_stack(
    stack: Array, model: Model, settings: _Settings, progress: bool, workers: int | None
) -> Spikes:
    def solve(index: int) -> Spikes:
        return _solve_frame(stack[index], model, settings, False)

    with progress_bar(progress, "find_spikes", len(stack), "frame") as bar:
        middle = len(stack) // 2
        probe = solve(middle)
        bar.update()
        # Light frames spend their time in the interpreter, where threads only wait for each other.
        work = len(probe) * math.prod(model._window()) + math.prod(model.shape) / 2
        with using_workers(1 if workers is None and work < _WORK_FOR_THREADS else None):
            tables = map_threads(solve, [i for i in range(len(stack)) if i != middle], bar.update)
    return _stacked([*tables[:middle], probe, *tables[middle:]])


def _solve_frame(frame: Array, model: Model, settings: _Settings, progress: bool) -> Spikes:
    problem = Problem(frame, model, settings.background, model.noise == "poisson")
    fit, unit = Fit(problem), correlation_noise(problem)
    # Inside, the noise level is that of one real number.
    parts = math.sqrt(1 + problem.is_complex)
    sigma = None if settings.sigma is None else settings.sigma / parts
    lam, score = settings.lam, detection_score(problem)
    if lam is None:
        floor = noise_floor(fit)
        sigma = noise_level(problem, floor) if sigma is None else sigma
        lam = score * unit * assumed_noise(problem, sigma, floor)
    prepare(fit, frame, lam / (score * unit))

    with progress_bar(progress, "find_spikes", None, "pass") as bar:
        for n_iter, proof in enumerate(frank_wolfe_passes(fit, lam, settings.tol)):
            if proof.meets(settings.tol) or n_iter == settings.max_iter:
                break
            bar.update()
    if settings.debias and len(fit):
        debias_fit(fit, lam, unit)
    if sigma is None:
        sigma = math.sqrt(fit.residual**2 @ fit.weights / max(degrees_of_freedom(fit), 1))

    position_errors, amplitude_errors, unresolved = standard_errors(fit, sigma)
    positions, order = problem.positions(fit.coordinates), np.argsort(-fit.amplitudes, stable=True)
    amplitudes = fit.signed_amplitudes() * model._phase(positions)
    return Spikes(
        positions=positions[order],
        amplitudes=in_precision_of(frame, amplitudes[order]),
        position_errors=position_errors[order],
        amplitude_errors=in_precision_of(frame, amplitude_errors[order]),
        unresolved=unresolved[order],
        frames=np.zeros(len(fit), np.int64),
        background=in_precision_of(frame, problem.as_frame(fit.background())),
        dual=in_precision_of(frame, problem.as_frame(proof.pull / lam)),
        lam=lam,
        sigma=sigma * parts,
        converged=proof.meets(settings.tol),
        n_iter=n_iter,
        objective=proof.objective,
        optimality=proof.gap,
        certificate_max=proof.maximum,
        model=model,
    )


def _stacked(tables: list[Spikes]) -> Spikes:
    """Join the tables of single frames, or of stacks."""
    rows = ("positions", "amplitudes", "position_errors", "amplitude_errors", "unresolved")
    worst = ("n_iter", "optimality", "certificate_max")
    join = np.concatenate if np.ndim(tables[0].lam) else np.stack
    per_frame = ("background", "dual", "lam", "sigma")
    fields: dict[str, Any] = {
        **{name: np.concatenate([getattr(t, name) for t in tables]) for name in rows},
        **{name: join([getattr(t, name) for t in tables]) for name in per_frame},
        **{name: max(getattr(t, name) for t in tables) for name in worst},
    }
    firsts = np.cumsum([0, *(t.n_frames for t in tables[:-1])])
    return replace(
        tables[0],
        frames=np.concatenate([t.frames + i for t, i in zip(tables, firsts, strict=True)]),
        converged=all(t.converged for t in tables),
        objective=sum(t.objective for t in tables),
        **fields,
    )


@dataclass(frozen=True, eq=False, repr=False)
class _ChunkedSpikes(Spikes):
    """`background` and `dual` are lazy, as they are as large as the data."""

    _offsets: Any = None  # the background under each spike

    def _dual_of(self, frame: int) -> Array:
        return np.asarray(super()._dual_of(frame))

    def _image_columns(self, pixel_size: ArrayLike | None) -> dict[str, Array]:
        picked: Any = _Picked(self._offsets)
        return Spikes._image_columns(replace(self, background=picked), pixel_size)


class _Picked:
    """Stands for a background of which only the values under the spikes are asked for."""

    def __init__(self, values: Array) -> None:
        self._values = values

    def reshape(self, *shape: int) -> "_Picked":
        return self

    def __getitem__(self, places: object) -> Array:
        return self._values


def _solve_lazy_stack(stack: Any, model: Model, settings: _Settings, progress: bool) -> Spikes:
    frames, solve = LazyStack(stack), partial(_solve_chunk, model, settings)
    tables, offsets = zip(
        *frames.gather(partial(_rows, solve), "find_spikes", progress), strict=True
    )
    lazy = {
        name: frames.map(partial(_field, solve, name), name, getattr(tables[0], name).dtype)
        for name in ("background", "dual")
    }
    return _ChunkedSpikes(**vars(_stacked(list(tables))) | lazy, _offsets=np.concatenate(offsets))


def _rows(solve: Callable[[Array, int], Spikes], block: Array, first: int) -> tuple[Spikes, Array]:
    """A chunk's table without the fields of its size, and the background under each spike."""
    found, offsets = solve(block, first), np.empty(0)
    if isinstance(found.model, GaussianPSF | MeasuredPSF):
        offsets = found._image_columns(None)["offset [photon]"]
    return replace(
        found, background=found.background[:0].copy(), dual=found.dual[:0].copy()
    ), offsets


def _field(solve: Callable[[Array, int], Spikes], name: str, block: Array, first: int) -> Array:
    return getattr(solve(block, first), name)
