"""The conformance check of operators."""

import math

import numpy as np
from scipy import sparse

from .._core.arrays import Array, real_dtype
from .._core.checks import RandomSource
from .._core.vectors import inner
from ..operators import Operator, as_operator
from ..operators._internal import Entries, OperatorLike
from ._checks import call_untouched, random_array, require, require_close, unpickled

_DOUBLE_TOLERANCE = 1e-9
_SINGLE_TOLERANCE = 1e-4


def check_operator(
    A: OperatorLike, *, real: bool = False, pickling: bool = True, rng: RandomSource = 0
) -> None:
    """Check that an operator keeps the promises that solvers rely on.

    It must be linear with a true adjoint, return the declared shapes, keep single and double
    precision, leave its argument alone, and survive pickling. Its norm bound, normal operator,
    spectra, columns, column norms, Gram entries and restrictions must be right where it claims
    them.

    Parameters
    ----------
    A : Operator or matrix
        The operator to check.
    real : bool
        The operator is meant for real input only, so do not try complex arrays.
    pickling : bool
        Whether to check pickling, which lambdas and local functions prevent.
    rng : int or numpy.random.Generator
        The source of test arrays.

    Raises
    ------
    AssertionError
        At the first broken promise.

    Examples
    --------
    >>> import sparsesig as ss
    >>> ss.testing.check_operator(ss.operators.Wavelet((13, 9), "bior2.2", level=2))
    """
    A, rng = as_operator(A), np.random.default_rng(rng)
    for dtype in (np.float64, np.float32) + (() if real else (np.complex128, np.complex64)):
        x = random_array(rng, A.in_shape, dtype)
        tolerance = _DOUBLE_TOLERANCE if real_dtype(x) == np.float64 else _SINGLE_TOLERANCE
        image = _checked_call(A, x, "the forward map")
        _check_adjoint(A, x, random_array(rng, A.out_shape, image.dtype), tolerance)
        _check_linearity(A, x, random_array(rng, A.in_shape, dtype), tolerance)
        _check_structure(A, x, "A^H A", tolerance)
        _check_structure(A.H, random_array(rng, A.out_shape, image.dtype), "A A^H", tolerance)
    x = random_array(rng, A.in_shape, np.float64)
    _check_norm_bound(A, x)
    _check_columns(A, rng, "A")
    _check_columns(A.H, rng, "A^H")
    if pickling:
        require_close(unpickled(A)(x), A(x), _DOUBLE_TOLERANCE, "pickling changes the operator")


def _checked_call(A: Operator, x: Array, name: str) -> Array:
    result = call_untouched(A._forward, x, name)
    require(result.shape == A.out_shape, f"{name} gives shape {result.shape}, not {A.out_shape}")
    keeps_precision = result.dtype.kind in "fc" and real_dtype(result) == real_dtype(x)
    require(keeps_precision, f"{name} turns {x.dtype} into {result.dtype}")
    return result


def _check_adjoint(A: Operator, x: Array, y: Array, tolerance: float) -> None:
    image, back = A(x), _checked_call(A.H, y, "the adjoint")
    left, right = inner(image, y), inner(x, back)
    # A typical inner product, which is far below the Cauchy-Schwarz bound in many dimensions.
    scale = np.linalg.norm(image.ravel()) + np.linalg.norm(back.ravel())
    require(
        abs(left - right) <= tolerance * scale,
        f"the adjoint is wrong for {x.dtype}: <A x, y> is {left:.9g} but <x, A^H y> is {right:.9g}",
    )


def _check_linearity(A: Operator, x: Array, other: Array, tolerance: float) -> None:
    factor = 0.5 - 2j if x.dtype.kind == "c" else -2.0
    expected = factor * A(x) + A(other)
    require_close(A(factor * x + other), expected, tolerance, "the operator is not linear")


def _check_structure(A: Operator, x: Array, name: str, tolerance: float) -> None:
    expected = A.H(A(x))
    normal = call_untouched(A._normal, x, "the normal operator")
    require_close(normal, expected, tolerance, f"the normal operator is not {name}")
    if (spectrum := A._normal_spectrum()) is None:
        return
    found = spectrum._multiply(x, spectrum.values)
    require_close(found, expected, tolerance, f"the claimed spectrum is not that of {name}")
    if (basis := spectrum.basis) is not None:
        require(np.prod(basis.out_shape) == x.size, f"the basis of {name} is not square")
        require_close(basis.H(basis(x)), x, tolerance, f"the basis of {name} is not unitary")


def _check_columns(A: Operator, rng: np.random.Generator, name: str) -> None:
    count = math.prod(A.in_shape) // A._n_tasks
    # Neighbours and ends are where overlaps and boundaries go wrong.
    middle = int(rng.integers(count))
    picks = [0, 1, middle, middle + 1, count - 1, *rng.integers(count, size=4)]
    indices = rng.permutation(np.unique(np.array(picks) % count))
    images = []
    for index in indices:
        unit = np.zeros(A.in_shape)
        unit.flat[index * A._n_tasks] = 1
        images.append(A(unit).ravel()[:: A._n_tasks])
    columns, norms = np.array(images).T, A._column_norms()
    part, units = A._restricted(indices), np.eye(len(indices))
    found: Entries
    for kind, found, expected in (
        (
            "restricted columns",
            None if part is None else np.array([part(unit).ravel() for unit in units]).T,
            columns,
        ),
        ("columns", A._columns(indices), columns),
        ("Gram entries", A._gram(indices), columns.conj().T @ columns),
        (
            "column norms",
            None if norms is None else norms[indices],
            np.linalg.norm(columns, axis=0),
        ),
    ):
        if found is not None:
            dense = found.toarray() if sparse.issparse(found) else found
            require(dense.shape == expected.shape, f"the {kind} of {name} have shape {dense.shape}")
            require_close(dense, expected, _SINGLE_TOLERANCE, f"the {kind} of {name} are wrong")


def _check_norm_bound(A: Operator, x: Array) -> None:
    if (bound := A.norm_bound) is None:
        return
    for _ in range(30):  # power iteration approaches the norm from below
        if (length := np.linalg.norm(x.ravel())) == 0:
            return
        image = A(x / length)
        gain = np.linalg.norm(image.ravel())
        require(gain <= bound * (1 + 1e-8), f"the norm bound is {bound:.9g}, below {gain:.9g}")
        x = A.H(image)
