"""The penalty protocol."""

from abc import ABC, abstractmethod

from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array
from .._core.checks import as_positive
from .._core.immutable import Immutable


class Penalty(Immutable, ABC):
    """A function ``P(x)`` that is simple to minimise on its own.

    A subclass defines ``_value`` and ``_prox``, which must not write to their argument. A norm or
    seminorm that also defines ``_dual_norm`` gets duality gaps.

    Attributes
    ----------
    real : bool
        Whether the penalty admits real arrays only, as non-negativity does.
    """

    real: bool = False

    def value(self, x: ArrayLike) -> float:
        """``P(x)``, which is infinite where a constraint is broken."""
        x = as_array(x, "x", real=self.real)
        self._check_shape(x.shape)
        return float(self._value(x))

    def prox(self, v: ArrayLike, step: float = 1.0) -> Array:
        """The minimiser of ``0.5 * ||x - v||**2 + step * P(x)``."""
        v = as_array(v, "v", real=self.real)
        self._check_shape(v.shape)
        return self._prox(v, as_positive(step, "step"))

    @abstractmethod
    def _value(self, x: Array) -> float: ...

    @abstractmethod
    def _prox(self, v: Array, step: float) -> Array: ...

    def _check_shape(self, shape: Shape) -> None:
        """Raise a ValueError if the penalty does not fit arrays of `shape`."""

    def _dual_norm(self, correlation: Array) -> float | None:
        """``sup <correlation, x>`` over ``P(x) <= 1``, leaving out the unpenalised entries."""
        return None

    def _unpenalised(self, shape: Shape) -> Array | None:
        """A mask of the entries that cost nothing, if there are any.

        Under non-negativity, they cost nothing to increase.
        """
        return None
