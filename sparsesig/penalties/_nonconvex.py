"""Penalties that level off, and so leave large entries almost unbiased."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array
from .._core.checks import as_nonnegative, as_number, as_positive
from . import _kernels
from ._base import Penalty
from ._elastic_net import ElasticNet
from ._separable import Separable


class _Concave(Separable):
    convex = False

    def _majorant(self, x: Array) -> Penalty | None:
        slopes = self._slope(np.abs(x).astype(float), self._strengths(x.shape).reshape(x.shape))
        # Unlike L1, the elastic net takes infinite weights.
        return ElasticNet(1.0, 0.0, nonnegative=self._nonnegative)._with(_weights=slopes)


class MCP(_Concave):
    """The minimax concave penalty: its slope falls from `lam` at zero to nothing at ``a * lam``.

    Parameters
    ----------
    lam : float
        The strength.
    a : float
        Above 1. The usual values suit columns of unit length.
    weights : array, optional
        Non-negative factors of `lam`, which broadcast to x.
    nonnegative : bool
        Also require ``x >= 0``.

    References
    ----------
    Zhang, "Nearly unbiased variable selection under minimax concave penalty", Annals of Statistics
    38(2), 2010.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.MCP(1.0).prox([5.0, 2.0, 0.5])
    array([5. , 1.5, 0. ])
    """

    _code = _kernels.MCP

    def __init__(
        self,
        lam: float,
        *,
        a: float = 3.0,
        weights: ArrayLike | None = None,
        nonnegative: bool = False,
    ) -> None:
        super().__init__(lam, weights=weights, nonnegative=nonnegative)
        self._a = _above(a, 1)

    def _shape_parameters(self) -> tuple[float, float]:
        return self._a, 0.0

    def _rho(self, s: Array, lam: Array) -> Array:
        s = np.minimum(s, self._a * lam)
        return s * (lam - s / (2 * self._a))

    def _slope(self, s: Array, lam: Array) -> Array:
        return np.maximum(lam - s / self._a, 0)

    def _bend(self, s: Array, lam: Array) -> Array:
        return (s < self._a * lam) / -self._a


class SCAD(_Concave):
    """Smoothly clipped absolute deviation: L1 up to `lam`, and flat beyond ``a * lam``.

    Parameters
    ----------
    lam : float
        The strength.
    a : float
        Above 2. The usual values suit columns of unit length.
    weights : array, optional
        Non-negative factors of `lam`, which broadcast to x.
    nonnegative : bool
        Also require ``x >= 0``.

    References
    ----------
    Fan and Li, "Variable selection via nonconcave penalized likelihood and its oracle properties",
    Journal of the American Statistical Association 96(456), 2001.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.SCAD(1.0).prox([5.0, 3.0, 1.5]).round(3)
    array([5.   , 2.588, 0.5  ])
    """

    _code = _kernels.SCAD

    def __init__(
        self,
        lam: float,
        *,
        a: float = 3.7,
        weights: ArrayLike | None = None,
        nonnegative: bool = False,
    ) -> None:
        super().__init__(lam, weights=weights, nonnegative=nonnegative)
        self._a = _above(a, 2)

    def _shape_parameters(self) -> tuple[float, float]:
        return self._a, 0.0

    def _rho(self, s: Array, lam: Array) -> Array:
        s = np.minimum(s, self._a * lam)
        return lam * s - np.maximum(s - lam, 0) ** 2 / (2 * (self._a - 1))

    def _slope(self, s: Array, lam: Array) -> Array:
        return np.clip((self._a * lam - s) / (self._a - 1), 0, lam)

    def _bend(self, s: Array, lam: Array) -> Array:
        return ((lam < s) & (s < self._a * lam)) / (1 - self._a)


class Lp(_Concave):
    """``lam * sum(weights * ((abs(x) + eps)**p - eps**p))``, for p between 0 and 1.

    Parameters
    ----------
    lam : float
        The strength.
    p : float
        The exponent. The smaller it is, the closer the penalty is to `L0`.
    eps : float
        In the units of x. Above zero it makes the slope at zero finite, so that `reweighted_l1`
        can bring back an entry that it has dropped.
    weights : array, optional
        Non-negative factors that broadcast to x.
    nonnegative : bool
        Also require ``x >= 0``.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.Lp(1.0, p=0.5).prox([3.0, 1.3]).round(3)
    array([2.695, 0.   ])
    """

    _code = _kernels.POWER
    _jumps = True

    def __init__(
        self,
        lam: float,
        *,
        p: float = 0.5,
        eps: float = 0.0,
        weights: ArrayLike | None = None,
        nonnegative: bool = False,
    ) -> None:
        super().__init__(lam, weights=weights, nonnegative=nonnegative)
        self._p, self._eps = as_number(p, "p"), as_nonnegative(eps, "eps")
        if not 0 < self._p < 1:
            raise ValueError(f"p must lie strictly between 0 and 1, not {p:g}: see L0 and L1")

    def _shape_parameters(self) -> tuple[float, float]:
        return self._p, self._eps

    def _slope_at_zero(self) -> float:
        return self._p * self._eps ** (self._p - 1) if self._eps else np.inf

    def _rho(self, s: Array, lam: Array) -> Array:
        return lam * ((s + self._eps) ** self._p - self._eps**self._p)

    def _slope(self, s: Array, lam: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(lam > 0, lam * self._p * (s + self._eps) ** (self._p - 1), 0)

    def _bend(self, s: Array, lam: Array) -> Array:
        return self._slope(s, lam) * (self._p - 1) / (s + self._eps)


class LogSum(_Concave):
    """``lam * sum(weights * log(1 + abs(x) / eps))``, which classic reweighting minimises.

    Parameters
    ----------
    lam : float
        The strength.
    eps : float
        In the units of x: somewhat below the smallest entry that matters.
    weights : array, optional
        Non-negative factors that broadcast to x.
    nonnegative : bool
        Also require ``x >= 0``.

    References
    ----------
    Candès, Wakin and Boyd, "Enhancing sparsity by reweighted l1 minimization", Journal of Fourier
    Analysis and Applications 14(5), 2008.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.LogSum(1.0, eps=0.1).prox([3.0, 2.0]).round(3)
    array([2.634, 0.   ])
    """

    _code = _kernels.LOG_SUM

    def __init__(
        self, lam: float, *, eps: float, weights: ArrayLike | None = None, nonnegative: bool = False
    ) -> None:
        super().__init__(lam, weights=weights, nonnegative=nonnegative)
        self._eps = as_positive(eps, "eps")

    def _shape_parameters(self) -> tuple[float, float]:
        return self._eps, 0.0

    def _slope_at_zero(self) -> float:
        return 1 / self._eps

    def _rho(self, s: Array, lam: Array) -> Array:
        return lam * np.log1p(s / self._eps)

    def _slope(self, s: Array, lam: Array) -> Array:
        return lam / (self._eps + s)

    def _bend(self, s: Array, lam: Array) -> Array:
        return -lam / (self._eps + s) ** 2


class L0(Separable):
    """``lam * sum(weights * (x != 0))``, whose prox is hard thresholding.

    Parameters
    ----------
    lam : float
        The strength.
    weights : array, optional
        Non-negative factors that broadcast to x.
    nonnegative : bool
        Also require ``x >= 0``.

    References
    ----------
    Blumensath and Davies, "Iterative thresholding for sparse approximations", Journal of Fourier
    Analysis and Applications 14(5-6), 2008.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.L0(2.0).prox([3.0, 2.0])
    array([3., 0.])
    """

    convex = False
    _code = _kernels.COUNT
    _jumps = True

    def _slope_at_zero(self) -> float:
        return np.inf

    def _rho(self, s: Array, lam: Array) -> Array:
        return lam

    def _slope(self, s: Array, lam: Array) -> Array:
        return np.zeros_like(s)


def _above(a: float, least: float) -> float:
    if as_number(a, "a") <= least:
        raise ValueError(f"a must be above {least}, but it is {a:g}")
    return float(a)
