"""From one record, with its channels, to its table."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._core.arrays import Array, in_precision_of
from ..._core.progress import progress_bar
from ...noise import NoiseModel
from .._models import PSF, DampedSinusoids, Lines, Model, Sinusoids
from .._models._profile import profile_areas
from .._result import Certificate, Spikes
from .._samples import has_smooth_atoms, variances, without_defects
from .._settings import Settings
from ._jumps import without_jumps
from ._lasso import lasso_passes
from ._lines import LineShapes
from ._pursuit import Pursuit, Round
from ._shapes import Shapes

_UNRESOLVED = 3.0  # standard errors


def pursued(
    channels: Array, model: Model, settings: Settings, progress: bool = False
) -> tuple[Pursuit, Round, int, Array]:
    """The pursuit of (channels, *shape), its last round, their number, and the baseline's jumps."""
    if isinstance(model, Lines):
        assert settings.shape is not None
        shapes: Shapes = LineShapes(model, settings.shape, settings.background)
    else:
        shapes = Shapes(model, channels.dtype.kind == "c", settings.background)
    shapes.misfit = settings.misfit
    data, jumps = shapes.as_reals(without_defects(channels, model, settings)), np.zeros(1)
    if isinstance(model, Lines) and settings.background:
        data, jumps = without_jumps(data)
    pursuit = Pursuit(
        shapes,
        data,
        None if settings.noise is None else partial(_variances, shapes, settings.noise, jumps),
        settings.lam if settings.debias else None,
        # Where atoms are not smooth, only a fit can tell what is an outlier.
        is_robust=settings.outliers is not False and not has_smooth_atoms(model),
    )
    with progress_bar(progress, "find_spikes", None, "pass") as bar:
        for count, last in enumerate(pursuit.rounds()):
            if last.is_settled or count == settings.max_iter:
                break
            bar.update()
    pursuit.drop_guesses()
    return pursuit, last, count, jumps


def _variances(shapes: Shapes, noise: NoiseModel, jumps: Array, means: Array) -> Array:
    """Of each real sample. Channels that are alike share a row."""
    found = variances(noise, shapes.as_frames(means + jumps).real, shapes.typical_atom)
    if found[0].size > 1:
        found = np.broadcast_to(found, (len(found), *shapes.model.shape))
        found = shapes.as_reals(found * (1 + 1j) if shapes.is_complex else found)
    return found.reshape(len(found), -1) / (1 + shapes.is_complex)


def solve_record(frame: Array, model: Model, settings: Settings, progress: bool) -> Spikes:
    """A frame with channels has them first."""
    channels = frame.reshape(-1, *model.shape)
    pursuit, last, n_iter, jumps = pursued(channels, model, settings, progress)
    shapes, peaks, variance = pursuit.shapes, pursuit.peaks, float(np.median(pursuit.variance))
    lam = settings.lam or math.sqrt(pursuit.price * shapes.energy * variance)
    if settings.debias:
        background, dual = pursuit.background, pursuit.residual * pursuit.weights * variance
        objective = (
            float(np.vdot(dual, pursuit.residual) + len(peaks) * pursuit.price * variance) / 2
        )
        dual = dual + lam * _precertificate(pursuit)
        if settings.background:
            is_trend = _is_trend(shapes, peaks["coordinates"])
            pursuit.render(peaks[is_trend], 1, background)
            peaks = peaks[~is_trend]
        proof = Certificate(dual, math.sqrt(last.highest), objective, float(not last.is_settled))
        converged = last.is_settled
    else:
        if settings.lam is None and not model.nonnegative:
            # Under a tiny penalty, close spikes that can cancel dissolve into hosts of small ones.
            lam *= max(100 * pursuit.floor / math.sqrt(variance), 1)
        passes = enumerate(lasso_passes(pursuit, lam, settings.tol))
        n_iter, (fit, proof) = next(
            (n, each) for n, each in passes if each[1].meets(settings.tol) or n == settings.max_iter
        )
        converged = proof.meets(settings.tol)
        background, peaks = fit.background, np.zeros(len(fit), peaks.dtype)
        pursuit.describe(peaks, fit.unpenalised())
        peaks["amplitudes"] = fit.amplitudes.swapaxes(0, 1)

    def like_data(reals: Array) -> Array:
        return in_precision_of(frame, shapes.as_frames(reals).reshape(frame.shape))

    columns = _columns(shapes, peaks)
    if isinstance(model, PSF):
        pixels = np.clip(np.rint(columns["positions"]).astype(int), 0, np.array(model.shape) - 1)
        columns["_offsets"] = shapes.as_frames(background).sum(axis=0)[*pixels.T]
    sizes = np.linalg.norm(columns["amplitudes"], axis=1)
    for name in "amplitudes", "amplitude_errors", "areas", "area_errors":
        if name in columns:
            values = columns[name] if frame.ndim > len(model.shape) else columns[name][:, 0]
            columns[name] = in_precision_of(frame, values)
    level = float(np.median(pursuit.noise)) * (1 + shapes.is_complex)
    order = np.argsort(-sizes, stable=True)
    rows: dict[str, Any] = {name: column[order] for name, column in columns.items()}
    return Spikes(
        **rows,
        frames=np.zeros(len(peaks), np.int64),
        background=like_data(background + jumps),
        lam=lam,
        sigma=settings.quoted(level, float(np.median(pursuit.data))),
        converged=converged,
        n_iter=n_iter,
        objective=proof.objective,
        optimality=proof.gap,
        certificate_max=proof.maximum,
        model=model,
        _dual=like_data(proof.dual / lam),
        _probe=shapes.typical_model,
    )


def _is_trend(shapes: Shapes, coordinates: Array) -> Array:
    """A slope without an apex in the record is no peak, and half a cycle is no tone."""
    if isinstance(model := shapes.model, Lines):
        return np.isin(coordinates[:, 0], model.bounds)
    if isinstance(model, Sinusoids):
        return shapes.distances(coordinates, np.zeros((1, 1))) < 1
    return np.zeros(len(coordinates), bool)


def _precertificate(pursuit: Pursuit) -> Array:
    """What a penalty of 1 would leave in the residual: the least record whose correlation with
    each peak's atom is its sign, and is stationary there."""
    shapes, peaks, dual = pursuit.shapes, pursuit.peaks, np.zeros(pursuit.data.shape)
    for index, sizes in enumerate(peaks["amplitudes"]):
        places = peaks["coordinates"][pursuit.neighbours(index)]
        terms = shapes.terms(places, rows := shapes.rows(places))[: 1 + shapes.n_places]
        terms[1:] *= shapes.scales(places).T[: shapes.n_places, :, None, None]
        columns = terms.reshape(-1, terms.shape[-1]) * pursuit.seen[:, rows].any(axis=0)
        gram = columns @ columns.T
        inverse = np.linalg.inv(gram + 1e-9 * gram.max() * np.eye(len(gram)))
        dual[:, rows] += sizes / np.linalg.norm(sizes) @ inverse[: shapes.parts] @ columns
    return dual


def _columns(shapes: Shapes, peaks: Array) -> dict[str, Array]:
    model, coordinates, d = shapes.model, peaks["coordinates"], len(shapes.model.width)
    clutter = shapes.clutter_at(coordinates)[:, None]
    own, crossed = peaks["covariance"] * clutter[..., None], peaks["crossed"] * clutter[..., None]
    scales, sizes = shapes.scales(coordinates), peaks["amplitudes"] @ [1, 1j][: shapes.parts]
    # Where the misfit is not in the weights, it is an error in proportion to the peak.
    misfit = 0.0 if isinstance(shapes, LineShapes) else shapes.misfit / 2
    errors = np.hypot(np.sqrt(np.abs(np.diagonal(own, axis1=1, axis2=2))), misfit * scales)

    def measured(factor: Callable[[Array], Array]) -> tuple[Array, Array]:
        """The amplitudes times a function of the coordinates, and the errors of their moduli."""
        factors, steps = factor(coordinates)[:, None], 1e-4 * scales
        moved = [np.abs(factor(coordinates + e * steps)) for e in np.eye(scales.shape[1])]
        slopes = (np.log(np.transpose(moved)) - np.log(np.abs(factors))) / steps
        moduli = np.abs(sizes)
        squares = (
            peaks["variances"][:, :-1] * clutter
            + 2 * moduli * np.einsum("kcq,kq->kc", crossed, slopes)
            + moduli**2 * (np.einsum("kp,kpq,kq->k", slopes, own, slopes)[:, None] + misfit**2)
        )
        return sizes * factors, np.sqrt(np.abs(squares)) * np.abs(factors)

    positions = coordinates[:, :d]
    if model.periodic:
        low, period = model.bounds[:, 0], np.diff(model.bounds)[:, 0]
        # Twice, because the remainder of a tiny negative number rounds to the period.
        positions = low + (positions - low) % period % period
    columns = {"positions": positions, "position_errors": errors[:, :d]}
    columns["amplitudes"], columns["amplitude_errors"] = measured(shapes.factors)
    columns["unresolved"] = _unresolved(shapes, coordinates, errors)
    if isinstance(model, Lines):
        areas, area_errors = measured(lambda x: shapes.factors(x) * profile_areas(x))
        # The wings hold much of the area, and show least of the shape.
        columns |= {"areas": areas, "area_errors": np.hypot(area_errors, 2 * shapes.misfit * areas)}
        columns["widths"] = widths = 2 * np.exp(coordinates[:, 1])
        columns |= {"width_errors": widths * errors[:, 1], "tails": coordinates[:, 2]}
        columns["profiles"] = coordinates[:, 3]
    elif isinstance(model, DampedSinusoids):
        columns["areas"] = np.abs(columns["amplitudes"])
        columns["area_errors"] = columns["amplitude_errors"]
        columns |= {"widths": coordinates[:, 1] / np.pi, "width_errors": errors[:, 1] / np.pi}
    return columns


def _unresolved(shapes: Shapes, coordinates: Array, errors: Array) -> Array:
    flags, blurs = np.zeros(len(coordinates), bool), errors[:, : shapes.n_places]
    for index, place in enumerate(coordinates[:, None]):
        steps = shapes.way(coordinates, place) / np.maximum(np.hypot(blurs, blurs[index]), 1e-150)
        is_close = np.abs(steps).max(axis=1) < _UNRESOLVED
        is_close &= shapes.distances(coordinates, place) < 2
        flags[index] = np.count_nonzero(is_close) > 1
    return flags
