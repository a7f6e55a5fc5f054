"""What the noise of one channel says about that of the others.

The thresholds are judgements, tried on ``examples/benchmarks/robustness.py`` and on real captures.
"""

import numpy as np

from .._core.arrays import Array
from .._core.threads import single_threaded_blas

_STRONG = 0.6  # faint detail is alike in all channels too, so a weak correlation proves nothing
_IDENTICAL = 0.999


def shared_noise(details: Array) -> Array | None:
    """The correlations between the rows of (channels, samples), if any is strong."""
    correlations = _correlations(details)
    strengths = np.abs(correlations - np.eye(len(details))).max(axis=1)
    if details.shape[1] < 100 or strengths.max() < _STRONG:
        return None
    is_tied = strengths >= _STRONG
    return np.where(np.outer(is_tied, is_tied), correlations, np.eye(len(details)))


def unshared_variances(details: Array, repeats: float) -> Array:
    """Of each row of (channels, samples), the variance that the other rows cannot predict.

    The bands of a spectrum repeat the scene but not the noise, so this bounds the noise from above.
    A row that has a copy gets its whole variance. Each independent sample `repeats` so often.

    References
    ----------
    R. E. Roger and J. F. Arnold, "Reliably estimating the noise in AVIRIS hyperspectral images",
    International Journal of Remote Sensing 17(10), 1996.
    """
    channels, count = details.shape
    correlations = _correlations(details)
    with single_threaded_blas():
        shares = 1 / np.diag(np.linalg.inv(correlations + 1e-10 * np.eye(channels)))
    shares[np.sum(np.abs(correlations) > _IDENTICAL, axis=1) > 1] = 1
    return shares * np.sum(details**2, axis=1) / max(count - repeats * (channels - 1), count / 2)


def _correlations(details: Array) -> Array:
    rows = details / np.linalg.norm(details, axis=1, keepdims=True).clip(np.finfo(float).tiny)
    if len(rows) > 8:
        with single_threaded_blas():
            return rows @ rows.T
    return np.einsum("ik,jk->ij", rows, rows)
