"""`find_events`: sparse deconvolution of a record."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array
from .._core.checks import as_axis
from .._core.findings import report
from .._core.methods import Step, papers_of
from .._core.progress import progress_bar
from .._core.tasks import Deferred, estimate, settle, task
from .._core.threads import map_threads
from .._core.tiling import Tile, tiles
from .._core.warnings import DefectWarning
from .._defects import outlying, without_filler
from ..noise import NoiseModel
from ..noise._internal import typical_variances
from ._any_pulse import AnyPulse
from ._result import Events
from ._traces import direction, is_silent, lone_samples, noise_level, oversampling
from ._transients import Transient, fit_transient

_FEWEST_SAMPLES = 16
_LONGEST_PART = 2**16  # samples that are solved at once
_LEAST_NOISE = 1e-4  # of a trace's range


def _steps(settings: Mapping[str, Any]) -> Iterator[Step]:
    if settings["pulse"] is None:
        yield Step("Each event was modelled as a pulse that rises and decays exponentially")
    if settings["pulse"] is None and settings["nonnegative"]:
        yield Step(
            "The events and a drifting baseline were fitted jointly, by a non-negative lasso"
        )
    else:
        sentence = "The events were found above a smooth baseline, by a reweighted lasso"
        yield Step(sentence, papers_of(find_events))


@task(_steps)
def find_events(
    record: ArrayLike,
    pulse: ArrayLike | None = None,
    nonnegative: bool = True,
    *,
    rise: ArrayLike | None = None,
    decay: ArrayLike | None = None,
    sigma: ArrayLike | NoiseModel | None = None,
    lam: ArrayLike | None = None,
    strength: float = 1.0,
    outliers: bool | None = None,
    time_axis: int = -1,
    workers: int | None = None,
    progress: bool = False,
) -> Deferred[Events]:
    """Find the events in a record that is a drifting baseline, copies of one pulse, and noise.

    Parameters
    ----------
    record : array
        One real trace, or a stack of them, each of which is treated alone. NaN and masked entries
        are missing.
    pulse : 1-D array, optional
        The response to an event of 1, centred at ``size // 2``. It may sum to zero. By default it
        is ``exp(-t / decay) - exp(-t / rise)`` with a peak of 1, as in calcium imaging, or its
        negative for a trace whose events clearly point down.
    nonnegative : bool
        Whether all events have the pulse's sign. False needs `pulse` or `decay`.
    rise, decay : float, or one for each trace, optional
        In samples, in place of `pulse`. A rise of 0 is a jump. By default they are estimated.
    sigma : float, one for each trace, or NoiseModel, optional
        The noise's standard deviation. By default it is estimated.
    lam : float, or one for each trace, optional
        The weight of the amplitudes' sum, against half the squared misfit. By default, the noise
        times the pulse's norm, and more for a trace that shows nothing but noise.
    strength : float
        A factor on `lam`: higher gives fewer events.
    outliers : bool, optional
        Whether to treat lone wild samples as missing. By default, those beyond doubt, unless the
        pulse is as brief as they are.
    time_axis : int
        The axis along which each trace runs.
    workers : int, optional
        The number of threads; by default, one for each CPU that the process may use.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Events
        With `amplitudes`, `baseline` and `fit` like `record`, and the `pulse`.

    Notes
    -----
    For a pulse that rises and decays, the non-negative lasso and a baseline that wanders are solved
    together by an interior-point method. Faint events are kept, since together they trace the rate.
    The times are those with which the fewest events explain the trace. For any other pulse, the
    lasso is reweighted, which leaves only clear events. Time is in proportion to the length.

    References
    ----------
    Candès, Wakin and Boyd, "Enhancing sparsity by reweighted l1 minimization", Journal of Fourier
    Analysis and Applications 14(5), 2008.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> times = np.arange(600)
    >>> trace = sum((times >= t) * np.exp((t - times) / 20) for t in (100, 130, 400))
    >>> events = ss.find_events(np.random.default_rng(0).normal(trace + times / 900, 0.02))
    >>> np.flatnonzero(events.amplitudes > 0.5), round(events.decay / 5) * 5
    (array([100, 130, 400]), 20)
    """
    data = as_array(record, "record", real=True, allow_nan=True)
    time_axis = as_axis(time_axis, data.ndim, "time_axis")
    *stack, length = np.moveaxis(data, time_axis, -1).shape
    each = partial(_for_each, tuple(stack))
    kernel = _as_pulse(pulse, length, rise is not None or decay is not None)
    if kernel is None and decay is None and not nonnegative:
        raise ValueError("events of either sign do not show their pulse: give pulse= or decay=")
    if decay is not None:
        Transient.checked(0, each(decay, "decay").min())
        Transient.checked(0, each(decay, "decay").max())
    if not strength:
        raise ValueError("strength must be positive, but it is 0")
    if outliers is None and _is_brief(kernel, decay):
        outliers = False
    traces = _screened(np.moveaxis(data, time_axis, -1).reshape(-1, length), outliers)

    signs = np.ones(len(traces))
    if kernel is None and nonnegative:
        signs = np.ravel(settle("direction", partial(_directions, traces, stack), ["outliers"]))
        signs = np.where(each(signs > 0, "direction"), 1.0, -1.0)
        traces = [-trace if sign < 0 else trace for trace, sign in zip(traces, signs, strict=True)]

    steps = settle("oversampling", lambda: _kept(stack, map_threads(oversampling, traces)))
    steps = each(steps, "oversampling").astype(int)
    samples = [trace[::step] for trace, step in zip(traces, steps, strict=True)]

    def measure_noise() -> NoiseModel:
        levels = np.array(map_threads(partial(noise_level, is_slow=kernel is None), samples))
        done = f"it is taken to be {_summary(levels)}"
        report("noise", "the noise was measured in each trace", done, sigma=np.median(levels))
        return NoiseModel(offset=levels**2)

    model = estimate("sigma", sigma, measure_noise, ["outliers"])
    levels = np.sqrt(typical_variances(model)) if isinstance(model, NoiseModel) else model
    ranges = np.array([np.nanmax(trace) - np.nanmin(trace) or 1.0 for trace in traces])
    noises = np.maximum(each(levels, "sigma"), _LEAST_NOISE * ranges)

    pulses: Sequence[AnyPulse | Transient]
    if kernel is None:

        @cache
        def fitted() -> Array:
            given = [
                None if t is None else each(t, "rise and decay") / steps for t in (rise, decay)
            ]

            def fit(i: int) -> Transient:
                return fit_transient(
                    samples[i], noises[i], *(t if t is None else t[i] for t in given)
                )

            return np.transpose(map_threads(fit, range(len(traces)))) * steps

        def measure(name: str, index: int) -> Any:
            done = f"the {name} takes {_summary(fitted()[index])} samples"
            report(name, "this pulse needs the fewest events", done)
            return _kept(stack, fitted()[index])

        rises = estimate("rise", rise, partial(measure, "rise", 0), ["sigma", "pulse"])
        decays = estimate("decay", decay, partial(measure, "decay", 1), ["sigma", "pulse"])
        transients = list(map(Transient.checked, each(rises, "rise"), each(decays, "decay")))
        pulses = transients if nonnegative else [AnyPulse(t.pulse(), False) for t in transients]
    else:
        pulses = [AnyPulse(kernel, nonnegative)] * len(traces)

    def choose_lam() -> Any:
        # Interpolation adds samples, but does not lessen the noise that a pulse meets.
        lams = noises * np.sqrt(steps) * [pulse.norm for pulse in pulses]
        silent = [
            isinstance(pulse, Transient) and is_silent(samples[i], pulse.decay / steps[i])
            for i, pulse in enumerate(pulses)
        ]
        if any(silent):
            seen = f"{sum(silent)} of {len(traces)} traces show nothing but noise"
            report("lam", seen, "only events that noise cannot imitate are sought in them")
        return _kept(stack, lams * np.where(silent, 1 + math.sqrt(2 * math.log(length)), 1))

    lams = estimate("lam", lam, choose_lam, ["sigma", "pulse", "rise", "decay", "nonnegative"])
    if not (lams := strength * each(lams, "lam")).all():
        raise ValueError("lam must be positive, but it is 0")

    def work() -> Events:
        out = _solved(traces, pulses, lams, data.dtype, progress)
        out[1:] *= signs[:, None]
        out = out.reshape(3, *stack, length)
        amplitudes, baseline, fit = (np.moveaxis(part, -1, time_axis) for part in out)
        if kernel is not None:
            return Events(amplitudes, baseline, fit, kernel, None, None, _kept(stack, lams))
        kernels = [sign * one.pulse() for one, sign in zip(transients, signs, strict=True)]
        size = max(map(len, kernels))
        shapes = np.reshape([np.pad(k, (size - len(k)) // 2) for k in kernels], (*stack, size))
        times = (_kept(stack, values) for values in np.transpose(transients))
        return Events(
            amplitudes, baseline, fit, shapes, next(times), next(times), _kept(stack, lams)
        )

    return work


def _directions(traces: list[Array], stack: Sequence[int]) -> Any:
    signs = map_threads(direction, traces)
    if count := signs.count(-1):
        seen = f"the events point down in {count} of {len(traces)} traces"
        report("direction", seen, "their pulse is negative")
    return _kept(stack, signs)


def _solved(
    traces: list[Array],
    pulses: Sequence[AnyPulse | Transient],
    lams: Array,
    dtype: Any,
    shown: bool,
) -> Array:
    """Amplitudes, baselines and fits. Long traces are cut, which bounds the work for a sample."""
    out = np.zeros((3, len(traces), len(traces[0])), dtype)
    parts = [
        (i, tile)
        for i, pulse in enumerate(pulses)
        for tile in tiles(traces[i].shape, max(_LONGEST_PART, 8 * pulse.reach), pulse.reach)
    ]

    def solve(part: tuple[int, Tile]) -> None:
        i, tile = part
        (inner,), (kept,) = tile.inner, tile.kept
        if np.isnan(trace := traces[i][tile.outer]).all():
            out[1:, i, inner] = np.nan
        else:
            out[:, i, inner] = pulses[i].solve(trace.astype(float), lams[i])[:, kept]

    with progress_bar(shown, "find_events", len(parts)) as bar:
        map_threads(solve, parts, bar.update)
    return out


def _screened(traces: Array, outliers: bool | None) -> list[Array]:
    """With NaN in place of filler and outliers."""
    known = np.count_nonzero(traces == traces, axis=1)
    if known.min() < _FEWEST_SAMPLES:
        which = "record" if len(traces) == 1 else f"trace {known.argmin()} of record"
        raise ValueError(
            f"{which} has too little known data: {known.min()} samples along time_axis, "
            f"but needs {_FEWEST_SAMPLES}"
        )

    def screen(trace: Array) -> tuple[Array, int]:
        stack = without_filler(trace[None])
        suspects = lone_samples(stack[0]) if outliers is None else np.bool_(outliers)
        if not suspects.any():
            return stack[0], 0
        wild = suspects & outlying(stack, thorough=bool(outliers))[0]
        return np.where(wild, np.nan, stack[0]), int(wild.sum())

    screened, counts = zip(*map_threads(screen, list(traces)), strict=True)
    if count := sum(counts):
        report(
            "outliers",
            f"{count} samples stand far out from their neighbours",
            "they count as missing",
            advice="outliers=False keeps them",
            warning=None if outliers else DefectWarning,
        )
    return list(screened)


def _as_pulse(pulse: ArrayLike | None, length: int, has_times: bool) -> Array | None:
    if pulse is None:
        return None
    if has_times:
        raise ValueError("give either pulse, or rise and decay")
    kernel = as_array(pulse, "pulse", real=True).astype(float)
    if kernel.ndim != 1:
        raise ValueError(f"pulse must have one axis, but its shape is {kernel.shape}")
    if not kernel.any():
        raise ValueError("pulse is zero everywhere")
    if (size := len(np.trim_zeros(kernel))) > length:
        raise ValueError(f"pulse has {size} samples, and so is larger than the record's {length}")
    return kernel


def _is_brief(kernel: Array | None, decay: ArrayLike | None) -> bool:
    """Whether a single sample can hold much of the pulse."""
    if kernel is None:
        return decay is not None and bool(as_array(decay, "decay").min() < 4)
    return bool(np.max(kernel**2) > np.sum(kernel**2) / 4)


def _for_each(stack: Shape, value: ArrayLike, name: str) -> Array:
    """One number for each trace, from one for all or one for each."""
    values, count = as_array(value, name, real=True).astype(float), math.prod(stack)
    if values.size != 1 and values.shape not in (stack, (count,)):
        raise ValueError(f"{name} is for {values.size} traces, but record has {count}")
    if values.min() < 0:
        raise ValueError(f"{name} must not be negative, but it is {values.min():g}")
    return np.broadcast_to(values.ravel(), count)


def _kept(stack: Sequence[int], values: ArrayLike) -> Any:
    """A number for a single trace, and an array for a stack."""
    return np.reshape(values, stack) if stack else np.ravel(values).item()


def _summary(values: Array) -> str:
    low, high = (f"{value:.3g}" for value in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"
