"""Total variation and the fused lasso."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array
from .._core.checks import Axes, as_axes, as_axis, as_nonnegative, as_positive, as_tolerance, is_on
from .._core.warnings import ConvergenceWarning, warn
from ..operators import Gradient
from ._analysis import sign_terms
from ._base import Approximation, Penalty, Reweighting, Term, as_weights, require_broadcast
from ._groups import MixedNorm
from ._l1 import L1
from ._tv_sweeps import TVDenoiser

_MOST_PROX_ITERATIONS = 100_000


class TV(Penalty):
    """Total variation: ``lam * sum(weights * norm(forward differences at each pixel))``.

    Differences vanish at the far edges. The prox is exact, in linear time, for real signals along
    one axis; otherwise it iterates until a duality gap is met.

    Parameters
    ----------
    lam : float
        The strength.
    isotropic : bool
        Take the Euclidean norm of the differences along all axes. If false, add their magnitudes.
    axes : int or tuple of int, optional
        The axes to difference; by default all but `channel_axis`. Others hold separate signals.
    weights : array, optional
        Non-negative factors that broadcast to the shape of x without its channel axis.
    nonnegative : bool
        Also require ``x >= 0``.
    channel_axis : int, optional
        An axis whose entries share each norm, so that channels have their edges in common.

    References
    ----------
    Rudin, Osher and Fatemi, "Nonlinear total variation based noise removal algorithms", Physica D
    60, 1992.

    Chambolle and Pock, "A first-order primal-dual algorithm for convex problems with applications
    to imaging", Journal of Mathematical Imaging and Vision 40(1), 2011.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.TV(1.0).prox([0.0, 1.0, 5.0, 6.0])
    array([1., 1., 5., 5.])
    """

    def __init__(
        self,
        lam: float,
        *,
        isotropic: bool = True,
        axes: Axes = None,
        weights: ArrayLike | None = None,
        nonnegative: bool = False,
        channel_axis: int | None = None,
    ) -> None:
        self.lam = as_nonnegative(lam, "lam")
        self._isotropic = is_on(isotropic, "isotropic")
        self._axes, self._channel_axis = axes, channel_axis
        self._weights = as_weights(weights)
        self._nonnegative = self.real = is_on(nonnegative, "nonnegative")

    def prox(self, v: ArrayLike, step: float = 1.0, *, tol: float | None = None) -> Array:
        """The minimiser of ``0.5 * ||x - v||**2 + step * P(x)``.

        Parameters
        ----------
        v : array
            The signal or image to denoise.
        step : float
            A positive factor of the penalty.
        tol : float, optional
            The relative duality gap: by default 1e-6 in double precision and 1e-4 in single. Zero
            asks for all the digits that rounding allows.

        Returns
        -------
        ndarray
            Of the shape and precision of `v`.
        """
        v = as_array(v, "v", real=self.real)
        self._check_shape(v.shape)
        return self._prox(v, as_positive(step, "step"), tol)

    def _check_shape(self, shape: Shape) -> None:
        channel = self._geometry(len(shape))[1]
        pixels = tuple(n for axis, n in enumerate(shape) if axis != channel)
        require_broadcast(self._weights, "weights", pixels, "pixels")

    def _value(self, x: Array) -> float:
        terms = self._terms(x.shape)
        return sum(P._value(x if E is None else E._forward(x)) for E, P in terms)

    def _prox(self, v: Array, step: float, tol: float | None = None) -> Array:
        eps = float(np.finfo(v.dtype).eps)
        tol = as_tolerance(tol, v)
        iterates, next_check = self._denoising(v, step), 0
        for count, measure in enumerate(iterates):
            if count == _MOST_PROX_ITERATIONS:
                warn(f"the prox of TV did not reach tol={tol:g}: raise tol", ConvergenceWarning)
                break
            if count == next_check:
                next_check += min(1 + count // 4, 50)
                if (found := measure()).gap <= tol * found.objective and tol:
                    return found.x
                if found.gap <= 10 * eps * found.objective:
                    # The gap is the square of the error, so x goes on improving after it vanishes.
                    collections.deque(itertools.islice(iterates, 2 * count), maxlen=0)
                    break
        return measure().x

    def _approximations(
        self, v: Array, step: float
    ) -> Iterator[Callable[[], Approximation]] | None:
        return self._denoising(v, step)

    def _denoising(self, v: Array, step: float) -> Iterator[Callable[[], Approximation]]:
        axes, channel = self._geometry(v.ndim)
        radii = step * self.lam * (np.ones(()) if self._weights is None else self._weights)
        return TVDenoiser(v, radii, axes, channel, self._isotropic, self._nonnegative).iterates()

    def _terms(self, shape: Shape) -> list[Term]:
        axes, channel = self._geometry(len(shape))
        joint = [0] * self._isotropic + ([] if channel is None else [channel + 1])
        norm = (
            MixedNorm(self.lam, axis=joint, weights=self._weights)
            if joint
            else L1(self.lam, weights=self._weights)
        )
        return [Term(Gradient(shape, axes=axes), norm), *sign_terms(self._nonnegative)]

    def _reweighted(self, x: Array, rule: Reweighting) -> Penalty:
        axes, channel = self._geometry(x.ndim)
        squares = np.abs(Gradient(x.shape, axes=axes)._forward(x)) ** 2
        sizes = np.sqrt(squares.sum(axis=0 if channel is None else (0, channel + 1)))
        return self._with(_weights=rule(sizes) * (1 if self._weights is None else self._weights))

    def _geometry(self, ndim: int) -> tuple[tuple[int, ...], int | None]:
        """The axes to difference, and the channel axis."""
        channel = (
            None
            if self._channel_axis is None
            else as_axis(self._channel_axis, ndim, "channel_axis")
        )
        axes = tuple(sorted(set(as_axes(self._axes, ndim)) - {channel}))
        if not axes or (self._axes is not None and len(axes) < np.size(self._axes)):
            raise ValueError("TV needs axes to difference, and channel_axis must not be among them")
        return axes, channel


class FusedLasso(TV):
    """``lam * TV(x) + lam_l1 * sum(abs(x))``: a few constant runs on a floor of zero.

    Parameters
    ----------
    lam : float
        The strength of the anisotropic total variation. A path varies this alone.
    lam_l1 : float
        The strength of the L1 term.
    axes : int or tuple of int, optional
        The axes to difference; all by default.
    nonnegative : bool
        Also require ``x >= 0``.

    References
    ----------
    Tibshirani, Saunders, Rosset, Zhu and Knight, "Sparsity and smoothness via the fused lasso",
    Journal of the Royal Statistical Society B 67(1), 2005.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.penalties.FusedLasso(1.0, 2.0).prox([0.0, 1.0, 5.0, 6.0])
    array([0., 0., 3., 3.])
    """

    def __init__(
        self, lam: float, lam_l1: float, *, axes: Axes = None, nonnegative: bool = False
    ) -> None:
        super().__init__(lam, isotropic=False, axes=axes, nonnegative=nonnegative)
        self._lam_l1 = as_nonnegative(lam_l1, "lam_l1")
        vars(self).update(real=True)  # shrinking after the prox of TV is wrong for complex x

    def _denoising(self, v: Array, step: float) -> Iterator[Callable[[], Approximation]]:
        """Shrinking the prox of TV gives the prox of the sum, and does not widen its gap."""

        def shrunk(found: Approximation) -> Approximation:
            x = L1(self._lam_l1)._prox(found.x, step)
            distance = float(np.sum((x - v) ** 2, dtype=float))
            return Approximation(x, distance / 2 + step * self._value(x), found.gap)

        for measure in super()._denoising(v, step):
            yield lambda measure=measure: shrunk(measure())  # type: ignore[misc]

    def _terms(self, shape: Shape) -> list[Term]:
        return [
            super()._terms(shape)[0],
            Term(None, L1(self._lam_l1, nonnegative=self._nonnegative)),
        ]
