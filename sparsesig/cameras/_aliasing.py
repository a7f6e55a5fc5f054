"""Which filter an image can have been shrunk with, judging by its finest detail."""

import numpy as np
from scipy import fft

from .._core.arrays import Array

# The most power that each filter is taken to leave in the finest detail, relative to the detail of
# twice its size. From ``examples/benchmarks/instruments_tuning.py``.
_MOST_FINE_POWER = {("cubic",): 0.165, ("box",): 0.3, ("box", "point"): 0.65}


def plausible_kernels(windows: list[Array], variance: float) -> tuple[str, ...]:
    """Undoing a smoother filter than the true one would only amplify the aliasing.

    Where two are alike in how plausible they are, the mean of their results risks the least.
    """
    whole = [window for window in windows if not np.isnan(window).any()]
    power = fine_power(np.concatenate(whole), variance) if whole else 0
    return next((names for names, most in _MOST_FINE_POWER.items() if power <= most), ("point",))


def fine_power(stack: Array, variance: float) -> float:
    """Of (channels, *spatial), without that of white noise of this `variance`."""
    axes = [axis for axis in range(1, stack.ndim) if stack.shape[axis] >= 8]
    if not axes:
        return 0.0
    unit = float(np.abs(stack).max()) or 1.0
    power = fft.dctn(stack / unit, axes=axes, norm="ortho") ** 2
    indices, highest = np.indices(stack.shape, np.float32, sparse=True), np.zeros(stack.shape, "f4")
    for axis in axes:
        np.maximum(highest, indices[axis] / stack.shape[axis], out=highest)
    fine, coarse = (
        float(power[(highest > low) & (highest < high)].mean()) - variance / unit**2
        for low, high in ((0.75, 1), (0.35, 0.6))
    )
    return fine / coarse if coarse > variance / unit**2 else 0.0
