"""Losses for measured values."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._core.arrays import Array, as_array, in_precision_of, read_only, real_dtype
from .._core.checks import as_positive
from .._core.vectors import inner, inner_of_differences, squared_norm
from ._samples import SampleLoss, within


class LeastSquares(SampleLoss):
    """``0.5 * sum(weights * abs(z - y)**2)``. Solvers use it when given a plain array.

    Parameters
    ----------
    y : array
        Real or complex data.
    weights : array, optional
        A non-negative factor for each sample, shaped like `y` or like its leading axes.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.losses.LeastSquares([1.0, 2.0]).value([1.0, 0.0])
    2.0
    """

    _quadratic = _of_residuals = True
    _steepest = 1.0

    @property
    def _plain(self) -> bool:  # type: ignore[override]
        return self._weights is None

    def _value(self, z: Array) -> float:
        if self._plain:
            return 0.5 * inner_of_differences(z, self.y, z, self.y)
        return super()._value(z)

    def _conjugate(self, u: Array) -> float:
        return inner(u, self.y) + 0.5 * squared_norm(u) if self._plain else super()._conjugate(u)

    def _terms(self, z: Array) -> Array:
        return 0.5 * np.abs(z - self.y) ** 2

    def _slopes(self, z: Array) -> Array:
        return z - self.y

    def _bends(self, z: Array) -> Array:
        return np.ones(z.shape, real_dtype(z))

    def _conjugate_terms(self, u: Array) -> Array:
        return (u.conj() * (self.y + 0.5 * u)).real

    def _proxes(self, v: Array, steps: Array | float) -> Array:
        return v + steps / (1 + steps) * (self.y - v)


class Huber(SampleLoss):
    """Least squares for residuals up to `delta`, and linear beyond, so that outliers count less.

    Parameters
    ----------
    y : array
        Real or complex data.
    delta : float
        Where the loss turns linear, in the units of `y`. About 1.35 noise levels is usual.
    weights : array, optional
        A non-negative factor for each sample.

    References
    ----------
    Huber, "Robust estimation of a location parameter", Annals of Mathematical Statistics 35(1),
    1964.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.losses.Huber([0.0, 0.0], 1.0).value([1.0, 10.0])
    10.0
    """

    _steepest = 1.0
    _of_residuals = True

    def __init__(self, y: ArrayLike, delta: float, *, weights: ArrayLike | None = None) -> None:
        super().__init__(y, weights=weights)
        self._delta = as_positive(delta, "delta")

    def _terms(self, z: Array) -> Array:
        size = np.abs(z - self.y)
        clipped = np.minimum(size, self._delta)
        return clipped * (size - 0.5 * clipped)

    def _slopes(self, z: Array) -> Array:
        return self._clipped(z - self.y)

    def _bends(self, z: Array) -> Array:
        return (np.abs(z - self.y) <= self._delta).astype(real_dtype(z))

    def _conjugate_terms(self, u: Array) -> Array:
        terms = (u.conj() * (self.y + 0.5 * u)).real
        return np.where(within(np.abs(u) / self._delta, 0, 1), terms, np.inf)

    def _proxes(self, v: Array, steps: Array | float) -> Array:
        return v - steps * self._clipped((v - self.y) / (1 + steps))

    def _clipped(self, residual: Array) -> Array:
        return residual * (self._delta / np.maximum(np.abs(residual), self._delta))


class Poisson(SampleLoss):
    """Half the deviance of counts with mean ``m = z + background``: ``sum(m - y + y log(y / m))``.

    It is zero at a perfect fit and infinite where a mean is negative, so pair it with a
    non-negative operator and a penalty that has ``nonnegative=True``.

    Parameters
    ----------
    y : array
        Non-negative counts, which need not be whole.
    background : float or array
        The expected counts that do not come from x.
    weights : array, optional
        A non-negative factor for each sample.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.losses.Poisson([3.0, 0.0]).value([3.0, 0.5])
    0.5
    """

    real = True
    _likelihood = True
    _per_sample = ("y", "_weights", "_background")

    def __init__(
        self, y: ArrayLike, *, background: ArrayLike = 0.0, weights: ArrayLike | None = None
    ) -> None:
        super().__init__(y, weights=weights)
        level = in_precision_of(self.y, as_array(background, "background", real=True))
        if level.shape not in ((), (1,), self.shape):
            raise ValueError(f"background must be a number or have shape {self.shape}")
        for name, values in ("y", self.y), ("background", level):
            if values.min() < 0:
                raise ValueError(f"{name} must not be negative, but one entry is {values.min():g}")
        self._background = read_only(np.broadcast_to(level, self.shape))

    def _neutral(self) -> Array:
        possible = np.all((self._background > 0) | (self.y == 0))
        return np.full_like(self.y, 0 if possible else self.y.mean())

    def _differentiable_at(self, z: Array) -> bool:
        return bool(np.all((z + self._background > 0) | (self.y == 0)))

    def _terms(self, z: Array) -> Array:
        mean = z + self._background
        # A convolution by FFT leaves a mean of zero slightly negative.
        rounding = 32 * np.finfo(mean.dtype).eps * abs(mean.max())
        terms = special.kl_div(self.y, np.maximum(mean, 0), dtype=float)
        return np.where(mean < -rounding, np.inf, terms)

    def _slopes(self, z: Array) -> Array:
        return 1 - self.y / self._positive_mean(z)

    def _bends(self, z: Array) -> Array:
        mean = self._positive_mean(z)
        return self.y / mean / mean

    def _conjugate_terms(self, u: Array) -> Array:
        terms = -special.xlog1py(self.y, -np.minimum(u, 1)) - u * self._background
        return np.where(within(u, -np.inf, 1), terms, np.inf)

    def _proxes(self, v: Array, steps: Array | float) -> Array:
        half, product = (v + self._background - steps) / 2, steps * self.y
        larger = np.abs(half) + np.sqrt(half**2 + product)
        # The two roots multiply to -product, which avoids a cancellation.
        return np.divide(product, larger, out=larger, where=half < 0) - self._background

    def _positive_mean(self, z: Array) -> Array:
        floor = np.finfo(z.dtype).eps * self.y + np.finfo(z.dtype).tiny
        return np.maximum(z + self._background, floor)
