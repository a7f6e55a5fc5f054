"""A first estimate whose low frequencies are right. The rounds would need long to find them.

The constants are judgements, tried on the scenes of ``examples/benchmarks/engine_tuning.py``.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft

from .._core.arrays import Array, Shape
from .._core.channels import in_any_channel
from .._core.imaging.gaps import halved, has_hole, interpolated
from .._core.threads import fft_workers
from ..solvers._internal import conjugate_gradients
from ._data_term import DataTerm

_STIFFNESS = 0.01
# Coarse to fine: a factor on the stiffness, and the most steps.
_STAGES = [(8000, 4), (400, 4), (20, 6), (1, 20)]
_STAGES_BEHIND_A_BLUR = [(8000, 2), (400, 2), (20, 3), (1, 3)]  # more gain nothing in the answer
_NEARLY_ALL = 0.9
_STEPS_IF_PRECONDITIONED = 6
_TOLERANCE = 0.02
_FREQUENCIES_PER_RING = 200
_WIDEST_GAP = {1: 80, 2: 6, 3: 6}  # that a prior bridges, by the number of spatial axes
_SMALLEST_HALVED = 40


def smooth_fit(term: DataTerm, *, stiff: bool = False, is_start: bool = False) -> Array:
    """Least squares with a penalty on slope and curvature: a spline in tension."""
    if term.smooth is not None and not stiff:
        return term.smooth
    unknown, solver = term.A.in_shape, term.solver
    axes = [axis for axis in range(len(unknown)) if axis != term.layout.channel_axis]
    # The spline goes on a little past the edges, since a DCT of a prime length is 8 times as slow.
    shape = tuple(
        fft.next_fast_len(n, real=True) if a in axes else n for a, n in enumerate(unknown)
    )
    options = {"s": [shape[axis] for axis in axes], "axes": axes, "norm": "ortho"}
    weights = None if term.weights is None else np.minimum(term.weights, 1)
    product = solver.normal(weights)

    def analysed(x: Array) -> Array:
        return fft.dctn(x, workers=fft_workers(x.size), **options)

    def image_of(spectrum: Array) -> Array:
        x = fft.idctn(spectrum, workers=fft_workers(spectrum.size), **options)
        return np.ascontiguousarray(x[tuple(map(slice, unknown))])

    def normal(spectrum: Array) -> Array:
        return analysed(product(image_of(spectrum)))

    laplacian = _laplacian(shape, axes)
    roughness = (_STIFFNESS + term.sigma**2) * term.gain**2 * laplacian * (1 + laplacian)
    probe = solver.probe(shape)
    diagonal = _by_ring((probe * normal(probe)).real, laplacian)
    diagonal = np.maximum(diagonal, 1e-3 * diagonal.max())
    target = analysed(solver.adjoint(term.y if weights is None else weights * term.y))

    def fit(penalty: Array, start: Array | None, steps: int) -> Array:
        inverse = 1 / (diagonal + penalty)
        return conjugate_gradients(
            lambda s: normal(s) + penalty * s,
            target,
            tol=_TOLERANCE,
            max_iter=steps,
            x0=start,
            preconditioner=lambda s: inverse * s,
        )

    # Coarse to fine: a stiff spline is found in a few steps, and settles what the data leaves open.
    spectrum, stages = None, _STAGES
    if not term.gaps and term.A._nearby_spectrum():  # the data step is the quicker way to detail
        stages = [*_STAGES[:-1], (1, _STEPS_IF_PRECONDITIONED)]
    if is_start and term.is_blur and term.known.mean() > _NEARLY_ALL:
        stages = _STAGES_BEHIND_A_BLUR
    if term.gaps:  # samples allow a better way, which also reaches into wide holes
        filled = interpolated(term.layout.to_channels(term.y), term.gaps.missing)
        extras = [(0, size - n) for size, n in zip(shape, unknown, strict=True)]
        spectrum = analysed(np.pad(term.layout.from_channels(filled), extras, "edge"))
        stages = _STAGES[-1:]
    for factor, steps in _STAGES[:2] if stiff else stages:
        spectrum = fit(factor * roughness, spectrum, steps)
    assert spectrum is not None
    if stiff:
        return image_of(spectrum)
    term.smooth = image_of(spectrum)
    return term.smooth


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
