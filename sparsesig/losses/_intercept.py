"""An unpenalised intercept, minimised out of any loss."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array, in_precision_of
from ._base import Loss
from ._curvature import Curvature, sample_sum
from ._regression import LeastSquares

_MOST_NEWTON_STEPS = 200


class WithIntercept(Loss):
    """``min over b of loss(z + b)``, where b is the same for all samples along the first axis.

    The result is again a smooth convex loss, so it goes with every penalty and keeps its duality
    gaps. The operator is never centred, and a sparse one stays sparse.

    Parameters
    ----------
    loss : Loss or array
        Any built-in loss. An array means least squares.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> A = np.array([[0.0], [1.0], [2.0]])
    >>> loss = ss.losses.WithIntercept([10.0, 12.0, 14.0])
    >>> x = ss.solve(A, loss, ss.penalties.L1(1.0)).x
    >>> x.round(3), loss.intercept(A @ x).round(3)
    (array([1.5]), np.float64(10.5))
    """

    def __init__(self, loss: Loss | ArrayLike) -> None:
        self._loss = loss if isinstance(loss, Loss) else LeastSquares(loss)
        self.y, self.smoothness = self._loss.y, self._loss.smoothness
        self._quadratic, self.real = self._loss._quadratic, self._loss.real
        self._likelihood = self._loss._likelihood
        # A large mean in the data would drown the duality gap in rounding error.
        self._offset = np.median(self.y, axis=0) if self._loss._of_residuals else 0
        shifted = self._loss._of_residuals
        self._centred = self._loss._with_data(self.y - self._offset) if shifted else self._loss
        self._latest = [(np.zeros(0), np.zeros(0))]
        curvature = self._loss._curvature(self._loss._neutral())
        if curvature is None or curvature.centred:
            raise TypeError(f"loss must be built in and have no intercept yet, unlike {self._loss}")

    def intercept(self, z: ArrayLike) -> Array:
        """The best intercept for the prediction ``z = A x``: one for each column of z.

        Parameters
        ----------
        z : array
            A prediction ``A x``.

        Returns
        -------
        ndarray
        """
        return self._intercept(as_array(z, "z", shape=self.shape, real=self.real)) + self._offset

    def _value(self, z: Array) -> float:
        return self._centred._value(z + self._intercept(z))

    def _gradient(self, z: Array) -> Array:
        gradient = self._centred._gradient(z + self._intercept(z))
        if not self._quadratic:
            return gradient
        curvature = self._inner_curvature(z)  # a second step removes the first one's rounding
        step = in_precision_of(z, curvature.intercept_step(sample_sum(gradient)))
        return gradient - curvature.uncentred_times(step)

    def _curvature(self, z: Array) -> Curvature:
        return replace(self._inner_curvature(z + self._intercept(z)), centred=True)

    def _conjugate(self, u: Array) -> float | None:
        rounding = np.sqrt(np.finfo(u.dtype).eps) * (np.abs(u).sum() + self._floor())
        return np.inf if np.abs(sample_sum(u)).max() > rounding else self._centred._conjugate(u)

    def _weighted(self, factors: Array) -> Loss | None:
        weighted = self._loss._weighted(factors)
        return weighted and WithIntercept(weighted)

    def _sample_weights(self) -> Array | None:
        return self._loss._sample_weights()

    def _with_data(self, y: Array) -> Loss:
        return WithIntercept(self._loss._with_data(y))

    def _held_out_value(self, z: Array, trained: Loss) -> float:
        assert isinstance(trained, WithIntercept)
        return self._loss._value(z + trained._intercept(z) + trained._offset)

    def _floor(self) -> float:
        """A size below which a gradient is rounding error."""
        gradient = self._centred._gradient(self._centred._neutral())
        return float(np.sqrt(np.finfo(gradient.dtype).eps) * np.abs(gradient).sum())

    def _inner_curvature(self, z: Array) -> Curvature:
        curvature = self._centred._curvature(z)
        assert curvature is not None
        return curvature

    def _intercept(self, z: Array) -> Array:
        """The best intercept. The last is cached, as solvers ask several things about one z."""
        known, shift = self._latest[0]
        if known.dtype != z.dtype or not np.array_equal(known, z):
            shift = self._minimiser(z)
            self._latest[0] = z.copy(), shift
        return shift

    def _minimiser(self, z: Array) -> Array:
        """Newton's method, damped whenever a step fails to lower the loss."""
        loss = self._centred
        if self._quadratic:
            step = self._inner_curvature(z).intercept_step(sample_sum(loss._gradient(z)))
            return in_precision_of(z, -step)
        if loss.smoothness is None:  # the domain is bounded below
            shift = loss.y.mean(axis=0) - z.min(axis=0)
        else:
            shift = np.mean(loss.y - z, axis=0)
        value: float | None = None
        damping, eps = 0.0, np.finfo(z.dtype).eps
        for _ in range(_MOST_NEWTON_STEPS):
            gradient = loss._gradient(z + shift)
            total = sample_sum(gradient)
            if np.abs(total).max() <= 4 * eps * np.abs(gradient).sum():
                break
            curvature = self._inner_curvature(z + shift)
            if not sample_sum(curvature.diagonal).all():
                damping = damping or 1e-6
            extra = damping * (loss.smoothness or curvature.diagonal.mean())
            if extra:
                curvature = replace(
                    curvature, diagonal=curvature.diagonal + extra * (gradient != 0)
                )
            trial = in_precision_of(z, shift - curvature.intercept_step(total))
            if (length := np.abs(trial - shift).max()) <= eps * np.abs(z + shift).max():
                break
            if loss._of_log_odds and not damping and length < 0.5:
                # The Hessian changes by a factor of exp(2 length) at most, so the step is safe.
                if length < eps**0.5:
                    return np.asarray(trial)
                shift, value = trial, None
                continue
            value = loss._value(z + shift) if value is None else value
            if (found := loss._value(z + trial)) <= value * (1 + 8 * eps):
                shift, value, damping = trial, found, damping / 4
            else:
                damping = max(10 * damping, 1e-4)
        return np.asarray(shift)
