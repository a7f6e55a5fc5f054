"""A certificate is never false, however far from zero the data lies."""

import warnings

import numpy as np
import pytest
from skimage.data import camera

import sparsesig as ss
from sparsesig.penalties import L1, TV

IMAGE = camera()[100:124, 200:224]


def solved(*problem):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = ss.solve(*problem)
    assert result.converged == (not caught)
    assert all("rounding in float" in str(warning.message) for warning in caught)
    return result


@pytest.mark.parametrize("psf", [np.ones((1, 1)), np.ones((2, 2)) / 4])
@pytest.mark.parametrize(
    ("dtype", "offset", "provable"),
    [("f4", 1e3, True), ("f4", 1e6, False), ("f8", 1e8, True)],
)
def test_total_variation_under_an_offset(psf, dtype, offset, provable, rng):
    A = ss.operators.Blur(IMAGE.shape, psf) if psf.size > 1 else ss.operators.Identity(IMAGE.shape)
    y = (rng.normal(IMAGE, 10) + offset).astype(dtype)
    centred, result = y - np.float64(offset), solved(A, y, TV(10))
    x = result.x - np.float64(offset)
    objective = 0.5 * np.sum((A(x) - centred) ** 2) + TV(10).value(x)
    excess = 1 - ss.solve(A, centred, TV(10), tol=1e-7).objective / objective
    assert excess <= 1.05 * result.optimality
    assert excess < 0.1
    assert (result.converged, result.n_iter < 3000) == (provable, True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("in_columns", "in_data"), [(0, 1e6), (1e3, 0), (1e6, 0)])
@pytest.mark.parametrize("by_column", [False, True])
def test_a_lasso_with_an_intercept_under_an_offset(dtype, in_columns, in_data, by_column, rng):
    X = rng.normal(size=(40, 60))
    X, y = (
        (X + in_columns).astype(dtype),
        (rng.normal(X[:, :4].sum(1), 0.3) + in_data).astype(dtype),
    )
    centred = X - X.mean(axis=0, dtype=float), y - y.mean(dtype=float)
    if by_column:
        X = np.column_stack([X, np.ones(40, dtype)])
        result = solved(X, y, L1(3, weights=np.arange(61) < 60))
        residual = X.astype(float) @ result.x - y
    else:
        result = solved(X, ss.losses.WithIntercept(y), L1(3))
        residual = centred[0] @ result.x - centred[1]
    objective = 0.5 * np.sum(residual**2) + 3 * np.abs(result.x[:60]).sum(dtype=float)
    excess = 1 - ss.solve(*centred, L1(3), tol=1e-10).objective / objective
    assert excess <= 1.05 * result.optimality + 1e-9
    assert result.n_iter < 500 or dtype == "f8"
