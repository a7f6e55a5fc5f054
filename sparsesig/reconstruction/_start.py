"""A first estimate whose low frequencies are right. The rounds would need long to find them.

The constants are judgements, tried on the scenes of ``examples/benchmarks/engine_tuning.py``.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft

from .._core.arrays import Array, Shape
from .._core.channels import in_any_channel
from .._core.gaps import halved, has_hole, interpolated
from .._core.threads import worker_count
from ..solvers._internal import conjugate_gradients
from ._data_term import DataTerm

_STIFFNESS = 0.01
# Coarse to fine: a factor on the stiffness, and the most steps.
_STAGES = [(8000, 4), (400, 4), (20, 6), (1, 20)]
_TOLERANCE = 0.02
_FREQUENCIES_PER_RING = 200
_WIDEST_GAP = {1: 80, 2: 6, 3: 6}  # that a prior bridges, by the number of spatial axes
_SMALLEST_HALVED = 40


def smooth_fit(term: DataTerm) -> Array:
    """Least squares with a penalty on slope and curvature: a spline in tension."""
    shape, solver = term.A.in_shape, term.solver
    axes = [axis for axis in range(len(shape)) if axis != term.layout.channel_axis]
    options = {"axes": axes, "norm": "ortho", "workers": worker_count()}
    weights = None if term.weights is None else np.minimum(term.weights, 1)

    def normal(spectrum: Array) -> Array:
        return fft.dctn(solver.normal(fft.idctn(spectrum, **options), weights), **options)

    laplacian = _laplacian(shape, axes)
    roughness = (_STIFFNESS + term.sigma**2) * term.gain**2 * laplacian * (1 + laplacian)
    probe = solver.probe()
    diagonal = _by_ring((probe * normal(probe)).real, laplacian)
    diagonal = np.maximum(diagonal, 1e-3 * diagonal.max())
    target = fft.dctn(solver.adjoint(term.y if weights is None else weights * term.y), **options)

    def fit(stiff: Array, start: Array | None, steps: int) -> Array:
        inverse = 1 / (diagonal + stiff)
        return conjugate_gradients(
            lambda s: normal(s) + stiff * s,
            target,
            tol=_TOLERANCE,
            max_iter=steps,
            x0=start,
            preconditioner=lambda s: inverse * s,
        )

    # Coarse to fine: a stiff spline is found in a few steps, and settles what the data leaves open.
    spectrum, stages = None, _STAGES
    if term.gaps:  # samples allow a better way, which also reaches into wide holes
        filled = interpolated(term.layout.to_channels(term.y), term.gaps.missing)
        spectrum, stages = fft.dctn(term.layout.from_channels(filled), **options), _STAGES[-1:]
    for factor, steps in stages:
        spectrum = fit(factor * roughness, spectrum, steps)
    return fft.idctn(spectrum, **options)


def has_wide_hole(missing: Array) -> bool:
    """For a mask of shape (channels, *spatial)."""
    return has_hole(~in_any_channel(~missing), _WIDEST_GAP[missing.ndim - 1])


def from_half_size(stack: Array, fill: Callable[[Array], Array]) -> Array:
    """A start for wide holes of NaN. At half the size, `fill` finds them half as wide."""
    from scipy.ndimage import zoom

    missing = np.isnan(stack)
    rough = interpolated(stack, missing)  # a mean of part of a block would be off its centre
    if min(stack.shape[1:][-2:]) < _SMALLEST_HALVED:
        return rough
    means = np.array([halved(channel) for channel in rough]) / halved(np.ones_like(rough[0]))
    small = fill(np.where([halved(~gaps) for gaps in missing], means, np.nan))
    large = [zoom(channel, 2, order=1, mode="nearest", grid_mode=True) for channel in small]
    return np.where(missing, np.array(large)[tuple(map(slice, stack.shape))], stack)


def _laplacian(shape: Shape, axes: list[int]) -> Array:
    """Its eigenvalues, in the cosine transform."""
    indices = np.indices(shape, np.float32, sparse=True)
    return np.asarray(sum(4 * np.sin(np.pi / 2 * indices[a] / shape[a]) ** 2 for a in axes))


def _by_ring(values: Array, laplacian: Array) -> Array:
    """The means over rings of frequency, which double in area."""
    first = np.quantile(laplacian, min(_FREQUENCIES_PER_RING / laplacian.size, 1)) or 1
    rings = np.log2(np.maximum(laplacian / first, 0.5) * 2).astype(int)
    flat = np.broadcast_to(rings, values.shape).ravel()
    means = np.bincount(flat, values.ravel()) / np.maximum(np.bincount(flat), 1)
    return means.astype(np.float32)[rings]
