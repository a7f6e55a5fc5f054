"""Losses for class labels. Labels have no precision, so these always work in double."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._core.arrays import Array, read_only, require_finite
from ._curvature import Curvature
from ._samples import SampleLoss, within


class _Binary(SampleLoss):
    real = True

    def __init__(self, y: ArrayLike, *, weights: ArrayLike | None = None) -> None:
        classes, codes = encoded(y)
        if len(classes) == 1 and classes[0] in (-1, 0, 1):
            codes = codes + (classes[0] == 1)
        elif len(classes) != 2:
            raise ValueError(
                f"y must hold two classes, not {len(classes)}: Multinomial takes any number"
            )
        super().__init__(2.0 * codes - 1, weights=weights)


class Logistic(_Binary):
    """``sum(log(1 + exp(-y z)))``, with y as -1 or 1.

    Parameters
    ----------
    y : array
        Two labels of any type. The greater is the positive class.
    weights : array, optional
        A non-negative factor for each sample.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.losses.Logistic([True, False]).gradient([0.0, 0.0])
    array([-0.5,  0.5])
    """

    _steepest = 0.25
    _likelihood = _of_log_odds = True

    def _terms(self, z: Array) -> Array:
        return -special.log_expit(self.y * z)

    def _slopes(self, z: Array) -> Array:
        return -self.y * special.expit(-self.y * z)

    def _bends(self, z: Array) -> Array:
        unlikely = special.expit(-np.abs(z))
        return unlikely * (1 - unlikely)

    def _conjugate_terms(self, u: Array) -> Array:
        return _negative_entropy(-self.y * u) + _negative_entropy(1 + self.y * u)


class SquaredHinge(_Binary):
    """``sum(max(1 - y z, 0)**2)``, the loss of a linear support vector machine.

    Parameters
    ----------
    y : array
        Two labels of any type. The greater is the positive class.
    weights : array, optional
        A non-negative factor for each sample.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.losses.SquaredHinge([1, -1]).value([2.0, 1.0])
    4.0
    """

    _steepest = 2.0

    def _terms(self, z: Array) -> Array:
        return np.maximum(1 - self.y * z, 0) ** 2

    def _slopes(self, z: Array) -> Array:
        return -2 * self.y * np.maximum(1 - self.y * z, 0)

    def _bends(self, z: Array) -> Array:
        return 2.0 * (self.y * z < 1)

    def _conjugate_terms(self, u: Array) -> Array:
        multiplier = -self.y * u
        return np.where(within(multiplier, 0, np.inf), multiplier * (multiplier / 4 - 1), np.inf)

    def _proxes(self, v: Array, steps: Array | float) -> Array:
        return v - steps / (1 + 2 * steps) * self._slopes(v)


class Multinomial(SampleLoss):
    """The cross-entropy of ``softmax(z)``, where z has one column for each class.

    Use it with ``Matrix(X, n_tasks=len(loss.classes))``.

    Parameters
    ----------
    y : 1-D array
        Labels of any type.
    weights : 1-D array, optional
        A non-negative factor for each sample.

    Attributes
    ----------
    classes : ndarray
        The sorted labels, in the order of z's columns.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> loss = ss.losses.Multinomial(["ash", "oak", "elm", "oak"])
    >>> loss.shape, round(loss.value(np.zeros((4, 3))) / 4, 3)
    ((4, 3), 1.099)
    """

    real = True
    _steepest = 0.5
    _likelihood = _of_log_odds = True

    def __init__(self, y: ArrayLike, *, weights: ArrayLike | None = None) -> None:
        classes, codes = encoded(y)
        if codes.ndim != 1 or len(classes) < 2:
            raise ValueError("y must be a 1-D array of labels from at least two classes")
        if weights is not None and np.ndim(weights) != 1:
            raise ValueError("weights must be a 1-D array, with one entry for each sample")
        self.classes = read_only(classes)
        super().__init__(1.0 * (codes[:, None] == np.arange(len(classes))), weights=weights)

    def _terms(self, z: Array) -> Array:
        return -self.y * _log_softmax(z)

    def _slopes(self, z: Array) -> Array:
        return _softmax(z) - self.y

    def _bends(self, z: Array) -> Array:
        return _softmax(z)

    def _curvature(self, z: Array) -> Curvature:
        shares = self._bends(z)
        roots = 1 if self._weights is None else np.sqrt(self._weights)
        return Curvature(self._weigh(shares), roots * shares)

    def _conjugate_terms(self, u: Array) -> Array:
        on_simplex = np.abs(u.sum(axis=1, keepdims=True)) < 1e-9
        return np.where(on_simplex, _negative_entropy(self.y + u), np.inf)


def _log_softmax(z: Array) -> Array:
    shifted = _below_largest(z)
    # The largest power is exactly 1, and adding it would round away a confident sample's loss.
    others = (np.exp(shifted) - (shifted == 0)).sum(axis=0) + ((shifted == 0).sum(axis=0) - 1)
    return np.ascontiguousarray((shifted - np.log1p(others)).T)


def _softmax(z: Array) -> Array:
    powers = np.exp(_below_largest(z))
    return np.ascontiguousarray((powers / powers.sum(axis=0)).T)


def _below_largest(z: Array) -> Array:
    """With classes as rows, since NumPy is slow to reduce along a short last axis."""
    by_class = np.ascontiguousarray(z.T)
    return by_class - by_class.max(axis=0)


def _negative_entropy(shares: Array) -> Array:
    return np.where(within(shares, 0, np.inf), -special.entr(np.maximum(shares, 0)), np.inf)


def encoded(y: ArrayLike) -> tuple[Array, Array]:
    """The sorted classes, and each label's place among them."""
    labels = np.asarray(y)
    if labels.size == 0 or np.ma.is_masked(y):
        raise ValueError("y must hold labels, but it is empty or has masked entries")
    if labels.dtype.kind in "fc":
        require_finite(labels, "y")
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, codes.reshape(labels.shape)
