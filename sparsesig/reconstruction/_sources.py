"""The prior for points: a reweighted non-negative lasso, in turns with a smooth background.

The constants are judgements, tried on simulations and on crops of the public test sets.
"""

import math
from collections.abc import Iterator

import numpy as np

from .._background import Splines, estimate_background
from .._core.arrays import Array
from .._core.vectors import inner, norm
from ..operators import Blur, Diagonal, Identity, Operator
from ..penalties import L1
from ..priors import Points
from ..priors._internal import THRESHOLD
from ..solvers._internal import FISTA, Problem, run
from ._data_term import DataTerm
from ._rounds import Round, bounded

_ITERATIONS = 110, 50, 50, 50  # the first pass must converge, as later ones trust its sources
_SPARED = 10.0  # the significance at which a source's penalty is halved
_PSF_ERROR = 0.3  # in its wings
_SKY, _LIGHT_STEPS = 1.5, 15  # in noise levels: fainter samples count as in least squares
_LEAST_NOISE = 1e-4  # of exact data, relative to its spread


def source_rounds(term: DataTerm, prior: Points) -> Iterator[Round]:
    """Each pass spares the sources that the one before found, and corrects the background."""
    if term.layout.is_complex:
        raise TypeError("the prior for points needs a real unknown: pass real=True")
    shape = _source_shape(term, prior.std)
    A, noise = term.A @ shape if prior.std else term.A, max(term.sigma, _LEAST_NOISE)
    term.weigh_by_data()
    sources = estimate = np.zeros(A.in_shape, np.float32)
    background = _corrected(term, estimate, term.y, prior._width)
    for count, iterations in enumerate(_ITERATIONS, 1):
        rest = term.y - term.A._forward(background)
        sources = _fitted(term, A, rest, noise, sources, iterations)
        light = A._forward(sources)
        background = _corrected(term, background, term.y - light, prior._width, light)
        if count == len(_ITERATIONS) and term.sees_light:
            sources = _with_all_light(term, A, term.y - term.A._forward(background), noise, sources)
        previous, estimate = estimate, bounded(background + shape._forward(sources), term)
        term.reweight(estimate)
        yield Round(
            estimate, norm(estimate - previous) / (norm(estimate) or 1), count / len(_ITERATIONS)
        )


def _source_shape(term: DataTerm, std: float) -> Operator:
    shape = term.A.in_shape
    if not std:
        return Identity(shape)
    axes = [axis for axis in range(len(shape)) if axis != term.layout.channel_axis]
    reach = math.ceil(3.5 * std)
    psf = np.exp(-np.sum((np.indices([2 * reach + 1] * len(axes)) - reach) ** 2, 0) / (2 * std**2))
    return Blur(shape, psf / psf.sum(), boundary="zero", axes=axes)


def _weights(term: DataTerm) -> Array:
    return np.ones(term.y.shape, np.float32) if term.weights is None else term.weights


def _fitted(
    term: DataTerm, A: Operator, y: Array, noise: float, sources: Array, iterations: int
) -> Array:
    """In units of each source's standard error, which evens out the curvature under shot noise."""
    from scipy.ndimage import convolve

    weights, probe = _weights(term), term.solver.probe()
    if term.sees_light:
        curvatures = np.maximum(A._adjoint(weights).real, 0)
        curvatures += 1e-3 * curvatures.mean()
    else:
        curvatures = np.ones(A.in_shape, np.float32)
    response = A._forward(probe)
    curvatures *= inner(response, weights * response) / curvatures.sum(dtype=float)
    errors = noise / np.sqrt(curvatures)
    roots = np.sqrt(weights) / np.float32(noise)
    B = Diagonal(roots) @ A @ Diagonal(errors)
    # A source between pixels is as significant as one on a pixel.
    stack = term.layout.to_channels(sources / errors)
    significance = term.layout.from_channels(convolve(stack, np.ones((1, *[3] * (stack.ndim - 1)))))
    penalty = L1(THRESHOLD, weights=1 / (1 + significance / _SPARED), nonnegative=True)
    problem = Problem(B, roots * y, penalty, real=True)
    return errors * run(FISTA, problem, x0=sources / errors, max_iter=iterations, quiet=True).x


def _with_all_light(term: DataTerm, A: Operator, y: Array, noise: float, sources: Array) -> Array:
    """Least squares takes a source's flux from its core, and so errs by as much as the PSF does.

    Richardson and Lucy's steps make it the sum of the light around it, whatever the shape of that.
    """
    known, sky = term.known.astype(np.float32), _SKY * noise
    exposure = A._adjoint(known)
    for _ in range(_LIGHT_STEPS):
        ratios = np.maximum(y + sky, 0) / np.maximum(A._forward(sources) + sky, sky)
        if term.saturated is not None:
            ratios = np.where(term.saturated, np.maximum(ratios, 1), ratios)
        gains = A._adjoint(known * (ratios - 1)) / np.maximum(exposure, 0.1 * exposure.max())
        sources = sources * np.maximum(1 + gains, 0)
    return sources


def _corrected(
    term: DataTerm, background: Array, y: Array, width: float, light: Array | None = None
) -> Array:
    """By a smooth fit of what it leaves of `y`, carried back through the operator.

    `light` is what the sources were found to add. Without it, they are still in `y`.
    """
    A, layout, weights = term.A, term.layout, _weights(term)
    residual, flat = y - A._forward(background), A._forward(np.ones_like(background))
    if not term.sees_light:  # nothing says where a change of the background would belong
        level = inner(flat, weights * residual) / (inner(flat, weights * flat) or math.inf)
        return background + level

    if light is not None:  # what an inexact PSF leaves of a bright source says nothing of the sky
        weights = weights / (
            1 + weights * (_PSF_ERROR * light / max(term.sigma, _LEAST_NOISE)) ** 2
        )

    def fit(correlation: Array, curvature: Array) -> Array:
        is_seen = curvature > 1e-6 * curvature.max()
        means = np.where(is_seen, correlation, 0) / np.where(is_seen, curvature, 1)
        if light is None:
            return np.nan_to_num(estimate_background(means, width, weights=1.0 * is_seen))
        return Splines(means.shape, width).fitter(curvature * is_seen)(means)

    stacks = (layout.to_channels(A._adjoint(weights * r).real) for r in (residual, flat))
    change = np.array(list(map(fit, *stacks)), background.dtype)
    return bounded(background + layout.from_channels(change), term)
