"""The loss protocol."""

from abc import ABC, abstractmethod

from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array, read_only
from .._core.immutable import Immutable


class Loss(Immutable, ABC):
    """A smooth convex function ``f(z)`` of the prediction ``z = A x``, summed over samples.

    A subclass defines ``_value`` and ``_gradient``, which must not write to their argument. With
    ``_conjugate`` it gets duality gaps, and with `smoothness` solvers need no search for a step.

    Parameters
    ----------
    y : array
        The data. Solvers work in its precision.

    Attributes
    ----------
    smoothness : float or None
        A Lipschitz constant of the gradient.
    quadratic : bool
        Whether the gradient is affine.
    """

    smoothness: float | None = None
    quadratic: bool = False

    def __init__(self, y: ArrayLike) -> None:
        self.y = read_only(as_array(y, "y"))

    @property
    def shape(self) -> Shape:
        """The shape of a prediction."""
        return self.y.shape

    def value(self, z: ArrayLike) -> float:
        """``f(z)``."""
        return float(self._value(as_array(z, "z", shape=self.shape)))

    def gradient(self, z: ArrayLike) -> Array:
        """The gradient of ``f`` at `z`."""
        return self._gradient(as_array(z, "z", shape=self.shape))

    @abstractmethod
    def _value(self, z: Array) -> float: ...

    @abstractmethod
    def _gradient(self, z: Array) -> Array: ...

    def _conjugate(self, u: Array) -> float | None:
        """``sup <u, z> - f(z)`` over z, which may be infinite; None if it is not known."""
        return None
