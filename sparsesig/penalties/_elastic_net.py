"""The L1 norm with a ridge term or adaptive weights."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array, read_only
from .._core.checks import as_nonnegative, as_positive
from ._base import ratio, require_broadcast
from ._kernels import ELASTIC
from ._separable import Separable


class ElasticNet(Separable):
    """``lam * sum(weights * abs(x)) + mu / 2 * ||x||**2``, which keeps correlated entries together.

    Parameters
    ----------
    lam, mu : float
        The strengths of the two terms. A path varies `lam` alone.
    weights : array, optional
        Non-negative factors of the first term, which broadcast to x.
    nonnegative : bool
        Also require ``x >= 0``.

    References
    ----------
    Zou and Hastie, "Regularization and variable selection via the elastic net", Journal of the
    Royal Statistical Society B 67(2), 2005.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.ElasticNet(1.0, 1.0).prox([3.0, 0.5])
    array([1., 0.])
    """

    _code = ELASTIC

    def __init__(
        self, lam: float, mu: float, *, weights: ArrayLike | None = None, nonnegative: bool = False
    ) -> None:
        super().__init__(lam, weights=weights, nonnegative=nonnegative)
        self._mu = as_nonnegative(mu, "mu")

    def _shape_parameters(self) -> tuple[float, float]:
        return self._mu, 0.0

    def _rho(self, s: Array, lam: Array) -> Array:
        return s * (lam + self._mu / 2 * s)

    def _slope(self, s: Array, lam: Array) -> Array:
        return lam + self._mu * s

    def _bend(self, s: Array, lam: Array) -> Array:
        return np.full_like(s, self._mu)

    def _unpenalised(self, shape: Shape) -> Array | None:
        return None if self._mu else super()._unpenalised(shape)

    def _dual_norm(self, correlation: Array) -> float | None:
        """The dual norm of the L1 term, which gives the better gap while mu is small."""
        strengths = self._strengths(correlation.shape)
        if self._mu and not strengths.all():
            return None
        return float(ratio(self._allowed_sizes(correlation).ravel(), strengths).max())

    def _conjugate(self, correlation: Array) -> float | None:
        if self._mu == 0:
            return None
        excess = np.maximum(
            self._allowed_sizes(correlation).ravel() - self._strengths(correlation.shape), 0
        )
        return float(np.sum(excess**2)) / (2 * self._mu)


class Ridge(ElasticNet):
    """``lam / 2 * ||x||**2``, which shrinks every entry and makes none zero.

    Parameters
    ----------
    lam : float
        The strength.
    nonnegative : bool
        Also require ``x >= 0``.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.Ridge(1.0).prox([3.0, 0.5])
    array([1.5 , 0.25])
    """

    def __init__(self, lam: float, *, nonnegative: bool = False) -> None:
        super().__init__(lam, lam, weights=0.0, nonnegative=nonnegative)

    def _with_lam(self, lam: float) -> "Ridge":
        return Ridge(lam, nonnegative=self._nonnegative)


class AdaptiveElasticNet(ElasticNet):
    """The elastic net with weights ``abs(pilot)**-gamma`` on its L1 term.

    Parameters
    ----------
    lam, mu : float
        The strengths of the L1 and the ridge term.
    pilot : array
        A first estimate of x, as from `sparsesig.solvers.fit_pilot`. Its zeros stay zero.
    gamma : float
        How strongly the pilot counts.
    nonnegative : bool
        Also require ``x >= 0``.

    References
    ----------
    Zou and Zhang, "On the adaptive elastic-net with a diverging number of parameters", Annals of
    Statistics 37(4), 2009.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.AdaptiveElasticNet(1.0, 1.0, [2.0, 0.0]).prox([2.0, 9.0])
    array([0.75, 0.  ])
    """

    def __init__(
        self,
        lam: float,
        mu: float,
        pilot: ArrayLike,
        *,
        gamma: float = 1.0,
        nonnegative: bool = False,
    ) -> None:
        super().__init__(lam, mu, nonnegative=nonnegative)
        self._gamma = as_positive(gamma, "gamma")
        with np.errstate(divide="ignore", over="ignore"):
            weights = np.abs(as_array(pilot, "pilot")).astype(float) ** -self._gamma
        vars(self).update(_weights=read_only(weights))

    def _check_shape(self, shape: Shape) -> None:
        require_broadcast(self._weights, "pilot", shape)


class AdaptiveLasso(AdaptiveElasticNet):
    """``lam * sum(abs(x) / abs(pilot)**gamma)``, which biases large entries less than L1 does.

    Parameters
    ----------
    lam : float
        The strength.
    pilot : array
        A first estimate of x, as from `sparsesig.solvers.fit_pilot`. Its zeros stay zero.
    gamma : float
        How strongly the pilot counts.
    nonnegative : bool
        Also require ``x >= 0``.

    References
    ----------
    Zou, "The adaptive lasso and its oracle properties", Journal of the American Statistical
    Association 101(476), 2006.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.AdaptiveLasso(1.0, [4.0, 0.5]).prox([3.0, 3.0])
    array([2.75, 1.  ])
    """

    def __init__(
        self, lam: float, pilot: ArrayLike, *, gamma: float = 1.0, nonnegative: bool = False
    ) -> None:
        super().__init__(lam, 0.0, pilot, gamma=gamma, nonnegative=nonnegative)
