"""An operator from a user's pair of functions."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, Shape, as_array, in_precision_of
from .._core.checks import ShapeLike, as_nonnegative, as_shape
from ._base import Operator


class Custom(Operator):
    """A linear operator given by two functions.

    Parameters
    ----------
    forward, adjoint : callable
        ``A x`` and ``A^H y``. The adjoint is not the inverse: test the pair with
        `sparsesig.testing.check_operator`. Each gets a copy of its argument, which it may change.
        The operator can be pickled if they can.
    in_shape, out_shape : int or tuple of int
        The shapes of ``x`` and of ``A x``.
    norm_bound : float, optional
        An upper bound on the spectral norm. Without one, solvers search for their step.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> A = ss.operators.Custom(
    ...     np.cumsum, lambda y: np.cumsum(y[::-1])[::-1], in_shape=3, out_shape=3
    ... )
    >>> A.H([1.0, 1.0, 1.0])
    array([3., 2., 1.])
    """

    def __init__(
        self,
        forward: Callable[[Array], ArrayLike],
        adjoint: Callable[[Array], ArrayLike],
        *,
        in_shape: ShapeLike,
        out_shape: ShapeLike,
        norm_bound: float | None = None,
    ) -> None:
        for name, function in ("forward", forward), ("adjoint", adjoint):
            if not callable(function):
                raise TypeError(f"{name} must be a function, not {type(function).__name__}")
        self._forward_function, self._adjoint_function = forward, adjoint
        self.in_shape = as_shape(in_shape, "in_shape")
        self.out_shape = as_shape(out_shape, "out_shape")
        self._bound = None if norm_bound is None else as_nonnegative(norm_bound, "norm_bound")

    def _forward(self, x: Array) -> Array:
        return _call(self._forward_function, "forward", x, self.out_shape)

    def _adjoint(self, y: Array) -> Array:
        return _call(self._adjoint_function, "adjoint", y, self.in_shape)

    def _norm_bound(self) -> float | None:
        return self._bound


def _call(function: Callable[[Array], ArrayLike], name: str, x: Array, shape: Shape) -> Array:
    # Both copies are for functions that work in place or reuse an output buffer.
    result = as_array(function(x.copy()), f"the result of {name}", shape=shape)
    return np.array(in_precision_of(x, result))
