"""Pursuits, non-convex penalties, matrix-free operators and images."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn import linear_model

import sparsesig as ss
from sparsesig import losses as L
from sparsesig import operators as ops
from sparsesig import penalties as P
from sparsesig import solvers as S

_rng = np.random.default_rng(0)
A = _rng.standard_normal((30, 60)) / 30**0.5
TRUTH = np.append([3, -4, 5, 3], np.zeros(56))
Y = A @ TRUTH + 0.05 * _rng.standard_normal(30)
FREE_A = ops.Custom(A.dot, A.T.dot, in_shape=60, out_shape=30)
ORACLE = np.append(np.linalg.lstsq(A[:, :4], Y)[0], np.zeros(56))
IMAGE = np.kron(_rng.random((4, 4)), np.ones((8, 8))).astype("f4")


@pytest.mark.parametrize(
    "penalty", [None, P.MixedNorm(1, groups=1)], ids=["homotopy", "primal-dual"]
)
@pytest.mark.parametrize("max_error", [0, 0.5, 100])
def test_basis_pursuit_against_cvxpy(penalty, max_error):
    x = cp.Variable(60)
    best = cp.Problem(
        cp.Minimize(cp.norm1(x)), [cp.norm(A @ x - Y) <= max_error if max_error else A @ x == Y]
    ).solve(cp.CLARABEL)
    result = S.basis_pursuit(FREE_A, Y, max_error=max_error, penalty=penalty, tol=1e-4)
    assert result.objective == pytest.approx(best, rel=2e-4 if penalty else 1e-7, abs=1e-7)
    assert np.linalg.norm(A @ result.x - Y) <= max_error + 1e-3


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("n_nonzero", [10, 45])
@pytest.mark.parametrize("twins", [0, 30])
def test_newton_continuation_ends_where_linear_programming_does(twins, n_nonzero, nonnegative, rng):
    B = rng.standard_normal((80, 200)) + rng.standard_normal((80, 1))
    B[:, 200 - twins :] = B[:, :twins]
    y, weights = B[:, :n_nonzero] @ rng.random(n_nonzero), rng.uniform(0.5, 2, 200)
    signed = B if nonnegative else np.hstack([B, -B])
    best = optimize.linprog(np.resize(weights, signed.shape[1]), A_eq=signed, b_eq=y).fun
    penalty = P.L1(1, weights=weights, nonnegative=nonnegative)
    result = S.basis_pursuit(B, y, penalty=penalty, tol=1e-9)
    assert result.objective == pytest.approx(best, rel=1e-8)
    assert result.n_iter < len(S.lasso_path(B, y, weights=weights, nonnegative=nonnegative).lams)


def test_reweighting_recovers_more():
    rng, wins = np.random.default_rng(1), np.zeros(2)
    for _ in range(10):
        x = rng.permutation(np.append(rng.standard_normal(13), np.zeros(47)))
        wins += [np.allclose(S.basis_pursuit(A, A @ x, reweightings=n).x, x) for n in (0, 4)]
    assert wins[1] > wins[0]


@pytest.mark.parametrize("solver", [S.active_set, S.fista, S.reweighted_l1])
@pytest.mark.parametrize(
    "penalty", [P.MCP(0.3), P.SCAD(0.3), P.Lp(0.2), P.LogSum(0.1, eps=0.1)], ids=repr
)
@pytest.mark.parametrize("loss", [L.LeastSquares(Y), L.Huber(Y, 1.0)], ids=repr)
def test_non_convex_objectives_never_rise(solver, penalty, loss):
    history = []
    result = solver(A, loss, penalty, callback=history.append)
    assert np.all(np.diff([step.objective for step in history]) <= 1e-12)
    assert S.stability(A, loss, penalty, x=result.x).violations.max() < 1e-4
    assert result.criterion == "stationarity"
    if solver is not S.fista and isinstance(loss, L.LeastSquares):
        np.testing.assert_allclose(result.x, ORACLE, atol=0.2)


def test_refitting_removes_the_bias():
    x = np.sign(TRUTH)
    for operator in A, FREE_A:
        np.testing.assert_allclose(S.refit(operator, Y, x, tol=1e-10), ORACLE, atol=1e-7)


def test_pursuits_ignore_column_norms():
    scales = np.geomspace(1e-4, 1e4, 60)
    unit = A / np.linalg.norm(A, axis=0)
    found = S.orthogonal_matching_pursuit(unit * scales, Y, n_nonzero=9).x * scales
    np.testing.assert_allclose(
        found, linear_model.orthogonal_mp(unit, Y, n_nonzero_coefs=9), atol=1e-9
    )
    B = (A + 1j * A[::-1]) * scales
    for pursuit in S.matching_pursuit, S.orthogonal_matching_pursuit:
        assert np.linalg.norm(B @ pursuit(B, Y, max_error=0.1).x - Y) <= 0.1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_stochastic_gradient_reaches_the_same_minimum(form, rng):
    X = rng.standard_normal((1000, 8))
    loss = L.Logistic(X[:, 0] + rng.standard_normal(1000) > 0, weights=rng.random(1000))
    result = S.stochastic_gradient(form(X), loss, P.L1(5))
    assert result.objective == pytest.approx(ss.solve(X, loss, P.L1(5)).objective, rel=2e-6)


def test_an_operator_can_supply_gram_entries_and_candidates():
    class Banded(ops.Blur):
        def _gram(self, indices):
            distances = np.abs(indices[:, None] - indices)
            distances = np.minimum(np.minimum(distances, 200 - distances), 3)
            return sparse.csr_array(np.array([6.0, 4, 1, 0])[distances])

        def _candidates(self, violations, count):
            self.asked = True
            return np.flatnonzero(
                (violations > np.roll(violations, 1)) & (violations >= np.roll(violations, -1))
            )

    B, y = (
        Banded(200, [1, 2, 1], boundary="periodic"),
        np.random.default_rng(0).standard_normal(200),
    )
    ss.testing.check_operator(B, pickling=False)
    assert ss.solve(B, y, P.L1(2)).objective == pytest.approx(
        S.fista(B, y, P.L1(2)).objective, rel=2e-6
    )
    assert B.asked


@given(st.integers(-8, 8), st.integers(-6, 6))
def test_units_do_not_matter(data_exponent, operator_exponent):
    a, b = 10.0**operator_exponent, 10.0**data_exponent
    found = S.active_set(a * FREE_A, b * Y, P.L1(0.1 * a * b), tol=1e-10).x * a / b
    np.testing.assert_allclose(found, S.lasso_path(A, Y, lam_min=0.1).at(0.1), atol=1e-6)


def test_an_intercept_absorbs_any_offset():
    assert ss.solve(A, L.WithIntercept(np.full(30, 0.1)), P.L1(1)).n_iter == 0
    near, far = (ss.solve(A, L.WithIntercept(Y + b), P.L1(0.1), tol=1e-9) for b in (0, 1e7))
    assert far.objective == pytest.approx(near.objective, rel=1e-7)


@pytest.mark.parametrize("penalty", [P.L1(0.1), P.GroupLasso(0.1, 2), P.L0(0.1)], ids=repr)
@pytest.mark.parametrize("loss", [Y, L.Huber(Y, 1.0)], ids=["squares", "huber"])
def test_an_intercept_absorbs_columns_far_from_zero(loss, penalty):
    near, far = (ss.solve(A + shift, L.WithIntercept(loss), penalty) for shift in (0, 1e6))
    if penalty.convex:
        assert far.objective == pytest.approx(near.objective, rel=2e-6)
    else:
        assert far.objective < 0.5 * L.WithIntercept(loss).value(0 * Y)


def test_a_lasso_on_nearly_parallel_columns():
    exact = S.lasso_path(A + 100, Y, lam_min=0.1).at(0.1)
    np.testing.assert_allclose(ss.solve(A + 100, Y, P.L1(0.1), max_iter=10).x, exact, atol=1e-5)


def test_a_multinomial_fit_on_correlated_columns_takes_few_iterations(rng):
    X = 0.05 * rng.standard_normal((100, 20)) + rng.standard_normal((100, 2)) @ A[:2, :20]
    loss = L.WithIntercept(L.Multinomial((X[:, :3] + 0.3 * rng.random((100, 3))).argmax(axis=1)))
    tasks = ops.Matrix(X, n_tasks=3)
    x = ss.solve(tasks, loss, P.L1(0.003), tol=1e-9, max_iter=15).x
    assert S.stability(tasks, loss, P.L1(0.003), x=x).violations.max() < 1e-8


def test_duplicate_zero_and_constant_columns():
    B = np.hstack([A, A[:, :9], np.zeros((30, 1)), np.full((30, 1), 0.1)]) + 1000
    loss = L.WithIntercept(Y)
    assert ss.solve(B, loss, P.L1(0.01)).objective == pytest.approx(
        ss.solve(A, loss, P.L1(0.01)).objective, rel=2e-6
    )


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("case", ["blur", "mask", "fourier", "frame", "exact"])
def test_images_take_hundreds_of_iterations_in_any_units(case, unit):
    rng, W = np.random.default_rng(0), ops.UndecimatedWavelet(IMAGE.shape, "haar", level=2)
    mask = ops.Mask(rng.random(IMAGE.shape) < 0.5)
    operator = {"mask": mask, "exact": mask, "fourier": mask @ ops.Fourier(IMAGE.shape)}.get(case)
    operator = operator or ops.Blur(IMAGE.shape, rng.random((3, 4)) / 6, boundary="valid")
    y, lam = operator(unit * IMAGE), 0.01 * unit
    penalty = (
        P.Analysis(P.L1(lam, weights=W.weights()), W)
        if case == "frame"
        else P.TV(lam, nonnegative=case == "blur")
    )
    if case == "exact":
        result = S.basis_pursuit(operator, y, penalty=penalty, max_iter=900)
    else:
        result = ss.solve(operator, y, penalty, max_iter=900)
    assert (result.converged, result.criterion) == (True, "duality gap")
    assert result.x.dtype == y.dtype


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: S.active_set(A, Y, P.TV(1)), "use primal_dual"),
        (lambda: S.active_set(A, Y, P.L1Ball(1)), "use fista"),
        (lambda: S.primal_dual(A, Y, P.MCP(1)), "use active_set"),
        (lambda: S.reweighted_l1(A, Y, P.L0(1)), "use active_set"),
        (lambda: S.fista(A, Y, P.Analysis(P.MCP(1), A)), "use reweighted_l1"),
        (lambda: S.stochastic_gradient(FREE_A, Y, P.L1(1)), "use fista"),
        (lambda: S.basis_pursuit(A[:, :5], Y), "max_error"),
        (lambda: S.basis_pursuit(A, Y, max_error=-1), "max_error"),
    ],
)
def test_a_wrong_pairing_names_a_solver_that_works(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: P.L1(1, nonnegative="no"),
        lambda: P.TV(1, isotropic="no"),
        lambda: ss.solve(np.eye(2), [1, 1j], P.L1(1), real="no"),
        lambda: ss.sparse_code(np.eye(2), np.eye(2), lam=1, nonnegative="no"),
        lambda: ss.estimators.SparseRegressor(fit_intercept="no").fit(np.eye(9), np.arange(9)),
    ],
)
def test_text_is_no_switch(call):
    with pytest.raises(TypeError, match="must be True or False, not 'no'"):
        call()
