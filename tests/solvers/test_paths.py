"""Paths, stability conditions and the choice of lam."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets, linear_model, model_selection

import sparsesig as ss
from sparsesig import losses as L
from sparsesig import penalties as P
from sparsesig.operators import Identity
from sparsesig.solvers import choose_lam, grid_path, lam_max, lasso_path, stability

X, TARGET = datasets.load_diabetes(return_X_y=True)
Y = TARGET - TARGET.mean()


@pytest.mark.parametrize(("ours", "theirs"), [("lasso", "lasso"), ("lars", "lar")])
def test_the_path_is_scikit_learns(ours, theirs):
    alphas, _, coefs = linear_model.lars_path(X, Y, method=theirs)
    path = lasso_path(X + 3, L.WithIntercept(TARGET), method=ours)
    np.testing.assert_allclose(path.lams, alphas * len(Y), atol=1e-7)
    np.testing.assert_allclose(path.coefs, coefs.T, atol=1e-6)


@given(st.integers(0, 10**6), st.booleans(), st.integers(-8, 8))
def test_the_path_is_optimal_despite_ties_and_duplicates(seed, nonnegative, exponent):
    rng = np.random.default_rng(seed)
    for _ in range(5):
        A, y = rng.integers(-1, 2, (5, 12)), 10.0**exponent * rng.integers(-2, 3, 5)
        path = lasso_path(A, y, nonnegative=nonnegative)
        assert path.lams[-1] == 0
        assert np.all(np.diff(path.lams) < 0)
        for lam in [*path.lams, *(path.lams[1:] + path.lams[:-1]) / 2]:
            report = stability(A, y, P.L1(lam, nonnegative=nonnegative), x=path.at(lam))
            assert report.violations.max() <= 1e-9 * 10.0**exponent


def test_a_grid_agrees_with_the_exact_path():
    grid, exact = grid_path(X, Y, P.L1(1), n_lams=8, tol=1e-12), lasso_path(X, Y)
    np.testing.assert_allclose(grid.coefs, [exact.at(lam) for lam in grid.lams], atol=1e-5)


@pytest.mark.parametrize("penalty", [P.L0(1), P.Lp(1), P.LogSum(1, eps=10), P.TV(1)], ids=repr)
def test_a_default_grid_starts_from_nothing(penalty):
    path = grid_path(X, Y, penalty, n_lams=4, tol=1e-5)
    assert penalty.value(path.coefs[0]) <= 0.01 * penalty.value(path.coefs[-1]) > 0


@pytest.mark.parametrize("loss", [L.LeastSquares(Y), L.WithIntercept(L.Logistic(Y > 30))], ids=repr)
@pytest.mark.parametrize(
    "make",
    [
        lambda lam: P.L1(lam, weights=np.arange(10)),
        lambda lam: P.ElasticNet(lam, 1, weights=np.arange(10), nonnegative=True),
        lambda lam: P.MixedNorm(lam, p=3, groups=2, weights=np.arange(5)),
        lambda lam: P.GroupLasso(lam, 5, kernels=[np.eye(5) + 1] * 2),
    ],
)
def test_the_first_group_enters_at_lam_max(make, loss):
    top = lam_max(X, loss, make(7))
    for factor in 1.01, 0.99:
        x = ss.solve(X, loss, make(factor * top), tol=1e-10).x
        report = stability(X, loss, make(factor * top), x=x)
        assert report.active[np.isfinite(report.thresholds)].any() == (factor < 1)
        assert report.violations.max() <= 1e-3 * top


def test_lam_max_of_total_variation(rng):
    y = rng.standard_normal((4, 5))
    assert lam_max(Identity(5), y[0], P.TV(1)) == pytest.approx(
        np.abs(np.cumsum(y[0] - y[0].mean())).max()
    )
    E = ss.operators.Gradient(y.shape).to_scipy() @ np.eye(20)
    z = cp.Variable(40)
    best = cp.Problem(cp.Minimize(cp.norm_inf(z)), [E.T @ z == (y - y.mean()).ravel()]).solve()
    assert lam_max(Identity(y.shape), y, P.TV(1, isotropic=False)) == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("method", ["aic", "bic"])
def test_information_criteria_are_scikit_learns(method):
    peer = linear_model.LassoLarsIC(method).fit(X, TARGET)
    choice = choose_lam(X, L.WithIntercept(TARGET), P.L1(1), method=method)
    np.testing.assert_allclose(choice.x, peer.coef_, atol=1e-6)
    assert np.ptp(choice.scores - peer.criterion_) < 1e-6


def test_cross_validation_is_scikit_learns():
    splits, lams = list(model_selection.KFold(3).split(X)), np.array([300.0, 30.0, 3.0])
    peer = linear_model.LassoCV(alphas=lams / len(Y), cv=splits, tol=1e-10, max_iter=10**5).fit(
        X, TARGET
    )
    options = {"cv": [test for _, test in splits], "lams": lams, "tol": 1e-10}
    choice = choose_lam(X, L.WithIntercept(TARGET), P.L1(1), **options)
    np.testing.assert_allclose(2 * choice.scores, peer.mse_path_.mean(axis=1), rtol=1e-6)
    choice = choose_lam(X, L.WithIntercept(TARGET), P.L1(1), method="holdout", **options)
    np.testing.assert_allclose(2 * choice.scores, peer.mse_path_[:, 0], rtol=1e-6)


def test_sure_of_ridge_is_the_closed_form():
    choice = choose_lam(X, Y, P.Ridge(1), method="sure", sigma=50, lams=[0.5], tol=1e-12)
    hat = X @ np.linalg.solve(X.T @ X + 0.5 * np.eye(10), X.T)
    assert choice.scores[0] == pytest.approx(
        np.sum((Y - hat @ Y) ** 2) + 2500 * (2 * np.trace(hat) - len(Y))
    )


def test_sure_and_the_discrepancy_principle_denoise(rng):
    truth = np.repeat(rng.standard_normal(20), 100)
    y, A = truth + 0.5 * rng.standard_normal(2000), Identity(2000)
    choice = choose_lam(A, y, P.TV(1), method="sure", sigma=0.5, n_lams=20)
    errors = [np.sum((P.TV(lam).prox(y) - truth) ** 2) for lam in choice.lams]
    assert np.sum((choice.x - truth) ** 2) <= 1.3 * min(errors)
    choice = choose_lam(A, y, P.TV(1), method="discrepancy", sigma=0.5)
    assert np.std(choice.x - y) == pytest.approx(0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lasso_path(X, L.Logistic(Y > 0)), "grid_path"),
        (lambda: lam_max(X, Y, P.Ridge(1)), "no lam_max"),
        (lambda: grid_path(X, Y, P.Ridge(1)), "give lams"),
        (lambda: grid_path(X, Y, P.KSparse(1)), "strength lam"),
        (lambda: choose_lam(X[:5], 0 * Y[:5], P.L1(1), method="aic"), "sigma"),
        (lambda: choose_lam(X, Y, P.L0(1), method="sure"), "jumps"),
        (lambda: choose_lam(X, Y, P.L1(1), cv=1), "cv"),
        (lambda: stability(X, Y, P.TV(1)), "groups"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_validation_goes_on_for_columns_of_unlike_size(rng):
    A = rng.standard_normal((300, 10))
    y, sizes = A.sum(axis=1) + 0.1 * rng.standard_normal(300), np.geomspace(1, 1e4, 10)
    np.testing.assert_allclose(choose_lam(A * sizes, y, P.L1(1)).x * sizes, 1, rtol=0.05)
    with pytest.warns(ss.ModelWarning, match="still falls"):
        choose_lam(A * sizes**1.8, y, P.L1(1))


@pytest.mark.parametrize("penalty", [P.L1(1), P.GroupLasso(1, 2)], ids=repr)
def test_a_search_that_stops_early_scores_as_well_as_the_whole_grid(penalty, rng):
    A = rng.standard_normal((80, 320))
    y = A[:, :4].sum(axis=1) + rng.standard_normal(80)
    short = choose_lam(A, y, penalty, cv=2)
    whole = choose_lam(A, y, penalty, cv=2, n_lams=20, lam_min=short.lams[0] / 50)
    assert short.lams[-1] > short.lams[0] / 99 or len(short.lams) < 10
    assert short.scores.min() < 1.02 * whole.scores.min()


@pytest.mark.parametrize("method", ["sure", "discrepancy"])
def test_the_noise_is_estimated_without_a_tall_matrix(method, rng):
    pulse = ss.operators.ConvDictionary(600, [0.8 ** np.arange(15)])
    for A in pulse, ss.operators.Matrix(rng.standard_normal((200, 600)) / 14):
        clean = A(1.0 * (rng.random(A.in_shape) < 0.015))
        choice = choose_lam(A, rng.normal(clean, 0.05), P.L1(1), method=method, n_lams=15)
        assert choice.sigma == pytest.approx(0.05, rel=0.25)
        assert np.std(A(choice.x) - clean) < 0.7 * 0.05


@pytest.mark.parametrize("penalty", [P.GroupLasso(2, 3), P.SCAD(1.5), P.LogSum(1, eps=0.5)])
def test_sure_counts_the_divergence_of_the_fit(penalty, rng):
    A = rng.standard_normal((20, 6)) / 20**0.5
    y = rng.normal(A @ [9, -4, 3, 0, 0, 0], 0.5)
    choice = choose_lam(A, y, penalty, method="sure", sigma=1, lams=[penalty.lam], tol=1e-12)
    moved = [ss.solve(A, y + 1e-3 * e, penalty, x0=choice.x, tol=1e-12).x for e in np.eye(20)]
    divergence = np.trace((moved - choice.x) @ A.T) / 1e-3
    expected = np.sum((A @ choice.x - y) ** 2) - 20 + 2 * divergence
    assert choice.scores[0] == pytest.approx(expected, abs=0.02)
