"""The nuclear norm."""

import numpy as np

from .._core.arrays import Array, Shape
from .._core.checks import as_nonnegative
from ._base import Penalty


class NuclearNorm(Penalty):
    """`lam` times the sum of a matrix's singular values, which favours low rank.

    Parameters
    ----------
    lam : float
        The strength.

    References
    ----------
    Cai, Candès and Shen, "A singular value thresholding algorithm for matrix completion", SIAM
    Journal on Optimization 20(4), 2010.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.NuclearNorm(1.0).prox([[3.0, 0.0], [0.0, 0.5]])
    array([[2., 0.],
           [0., 0.]])
    """

    def __init__(self, lam: float) -> None:
        self.lam = as_nonnegative(lam, "lam")

    def _check_shape(self, shape: Shape) -> None:
        if len(shape) != 2:
            raise ValueError(f"the nuclear norm takes a matrix, but x has shape {shape}")

    def _value(self, x: Array) -> float:
        return self.lam * float(np.linalg.norm(x, "nuc"))

    def _prox(self, v: Array, step: float) -> Array:
        left, values, right = np.linalg.svd(v, full_matrices=False)
        rank = np.count_nonzero(values > step * self.lam)
        return left[:, :rank] * (values[:rank] - float(step * self.lam)) @ right[:rank]

    def _dual_norm(self, correlation: Array) -> float:
        return float(np.linalg.norm(correlation, 2)) / self.lam if self.lam else 0.0

    def _unpenalised(self, shape: Shape) -> Array | None:
        return None if self.lam else np.broadcast_to(True, shape)
