"""Warn of operators that would give a wrong answer without any error."""

import math

import numpy as np

from .._core.findings import report
from .._core.vectors import inner, norm
from .._core.warnings import InputWarning, ModelWarning
from ..operators import Operator

# Projectors with a matching back-projector stay below a percent, and still reconstruct well.
_TOLERATED_MISMATCH = 0.02
_LEAST_IMAGE_SIDE = 24


def warn_of_wrong_adjoint(A: Operator) -> None:
    """The dot test, on an unknown with both shading and detail, and data that it would give."""
    rng = np.random.default_rng(0)
    for x in rng.standard_normal(A.in_shape, np.float32), rng.random(A.in_shape, np.float32):
        y = A._forward(x)
        if (size := norm(y)) == 0:
            continue
        y = y / size
        ratio = inner(x, A._adjoint(y).real) / size
        if not abs(ratio - 1) < _TOLERATED_MISMATCH:
            report(
                "operator",
                f"the adjoint of A is wrong: <x, A.H(y)> is {ratio:.3g} times <A(x), y>",
                "the result may be too",
                advice="an inverse, such as filtered back-projection, is not an adjoint; test "
                "yours with sparsesig.testing.check_operator",
                warning=ModelWarning,
            )
            return


def warn_of_flattened_image(A: Operator) -> None:
    """A system matrix has a column for each pixel, and knows nothing of their arrangement."""
    side = math.isqrt(A.in_shape[0])
    if len(A.in_shape) == 1 and side >= _LEAST_IMAGE_SIDE and side**2 == A.in_shape[0]:
        report(
            "operator",
            "A acts on vectors",
            f"the unknown is taken for a signal of {side**2} samples",
            advice=f"if it is an image, pass sparsesig.operators.Matrix(A, in_shape=({side}, "
            f"{side})); Matrix(A, in_shape={side**2}) says that it is a signal",
            warning=InputWarning,
        )
