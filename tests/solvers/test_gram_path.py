"""The route that a long lasso path takes, against the solver's own certificate."""

import numpy as np
import pytest
from scipy import sparse

import sparsesig as ss
from sparsesig import losses as L
from sparsesig import penalties as P
from sparsesig.solvers import choose_lam, grid_path, lam_max
from sparsesig.solvers._framework.problem import Problem
from sparsesig.solvers._working_sets import gram_path


def awkward(rng, shape):
    """Correlated columns far from zero, with a duplicate and a constant, and some idle samples."""
    X = np.cumsum(rng.standard_normal(shape), axis=1) / 10 + rng.standard_normal(shape) + 5
    X[:, 1], X[:, 2] = X[:, 0], 0.1
    y = X[:, :9] @ rng.standard_normal(9) + rng.standard_normal(len(X))
    return X, L.WithIntercept(L.LeastSquares(y, weights=rng.integers(0, 3, len(X))))


@pytest.mark.parametrize("shape", [(80, 20), (40, 400)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    "make",
    [
        lambda lam, size: P.L1(lam, weights=np.linspace(0.5, 2, size)),
        lambda lam, size: P.ElasticNet(lam, 3.0, nonnegative=True),
    ],
)
def test_every_answer_has_the_gap_that_it_claims(make, container, shape, rng):
    X, loss = awkward(rng, shape)
    unit = make(1, shape[1])
    path = gram_path.GramPath.of(Problem(container(X), loss, unit))
    for lam in lam_max(X, loss, unit) * np.geomspace(1.2, 0.01, 20):
        x = path.solve(lam, 1e-7)
        assert ss.solve(X, loss, make(lam, shape[1]), x0=x, max_iter=0, tol=1.1e-7).converged


def test_a_path_that_outgrows_the_gram_matrix_carries_on(rng, monkeypatch):
    X, loss = awkward(rng, (40, 400))
    whole = grid_path(X, loss, P.L1(1), n_lams=8, tol=1e-10)
    monkeypatch.setattr(gram_path, "_LARGEST_GRAM", 15)
    cut = grid_path(X, loss, P.L1(1), n_lams=8, tol=1e-10)
    np.testing.assert_allclose(cut.coefs @ X.T, whole.coefs @ X.T, atol=1e-4)


def test_folds_do_not_depend_on_the_workers(rng):
    X, loss = awkward(rng, (200, 1000))
    grid = {"n_lams": 6, "lam_min": 0.2 * lam_max(X, loss, P.L1(1))}
    one, two = (choose_lam(X, loss, P.L1(1), workers=n, **grid) for n in (1, 2))
    np.testing.assert_array_equal(one.scores, two.scores)


@pytest.mark.parametrize("outlier", [0, 1e7])
def test_folds_that_share_a_gram_matrix_score_as_if_alone(outlier, rng):
    X, loss = awkward(rng, (80, 20))
    X[np.flatnonzero(loss._sample_weights())[0], 5] += outlier
    options = {"lams": np.geomspace(30, 1, 6), "cv": 3, "tol": 1e-5 if outlier else 1e-8}
    shared = choose_lam(X, loss, P.L1(1), **options)
    alone = choose_lam(X, loss, P.L1(1), max_iter=500, **options)
    np.testing.assert_allclose(shared.scores, alone.scores, rtol=1e-2 if outlier else 1e-4)
