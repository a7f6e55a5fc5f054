"""The squared error."""

from .._core.arrays import Array
from .._core.vectors import inner, inner_of_differences, squared_norm
from ._base import Loss


class LeastSquares(Loss):
    """``0.5 * ||z - y||**2``, real or complex. Solvers use it when given a plain array.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.losses.LeastSquares([1.0, 2.0]).value([1.0, 0.0])
    2.0
    """

    smoothness = 1.0
    quadratic = True

    def _value(self, z: Array) -> float:
        return 0.5 * inner_of_differences(z, self.y, z, self.y)

    def _gradient(self, z: Array) -> Array:
        return z - self.y

    def _conjugate(self, u: Array) -> float:
        return inner(u, self.y) + 0.5 * squared_norm(u)
