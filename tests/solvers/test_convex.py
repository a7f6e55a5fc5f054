"""Every convex pairing against CVXPY: the answer, and that each reported gap is a true bound."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import sparsesig as ss
from sparsesig import losses as L
from sparsesig import operators as ops
from sparsesig import penalties as P
from sparsesig.solvers import active_set, fista, primal_dual

N, D = 30, 12
_rng = np.random.default_rng(0)
A = _rng.standard_normal((N, D)) * (_rng.random((N, D)) < 0.7) + 0.3
Y = A[:, :3] @ [1, -2, 3] + _rng.standard_normal(N) + 2
SIGNS = np.where(Y + 2 * _rng.standard_normal(N) > 3, 1, -1)
CLASSES = np.digitize(Y + _rng.standard_normal(N), [1, 4])
COUNTS = _rng.poisson(np.abs(A[:, :3]) @ [1, 2, 3])
W = np.append(0, _rng.uniform(0.5, 2, N - 1))
FREE = np.append([0, 0], _rng.uniform(0.5, 2, D - 2))
GROUPS = [[0, 5, 2], [1, 3], [4, 6, 7, 8], [9, 10, 11]]
ROOTS = [_rng.standard_normal((len(g) + 2, len(g))) for g in GROUPS]
E = _rng.standard_normal((15, D))

LOSSES = {
    "least squares": (lambda: L.LeastSquares(Y, weights=W), lambda z: W @ cp.square(z - Y) / 2),
    "huber": (lambda: L.Huber(Y, 0.5, weights=W), lambda z: W @ cp.huber(z - Y, 0.5) / 2),
    "logistic": (
        lambda: L.Logistic(SIGNS > 0, weights=W),
        lambda z: W @ cp.logistic(-cp.multiply(SIGNS, z)),
    ),
    "hinge": (
        lambda: L.SquaredHinge(SIGNS.astype("i1"), weights=W),
        lambda z: W @ cp.square(cp.pos(1 - cp.multiply(SIGNS, z))),
    ),
}
PENALTIES = {
    "l1": (P.L1(3), lambda x: 3 * cp.norm1(x)),
    "free": (P.L1(3, weights=FREE), lambda x: 3 * FREE @ cp.abs(x)),
    "ridge": (P.Ridge(3), lambda x: 1.5 * cp.sum_squares(x)),
    "net": (P.ElasticNet(3, 2, weights=FREE), lambda x: 3 * FREE @ cp.abs(x) + cp.sum_squares(x)),
    "group": (
        P.GroupLasso(5, GROUPS, weights=[0, 1, 2, 1]),
        lambda x: 5 * sum(w * cp.norm(x[g]) for w, g in zip([0, 1, 2, 1], GROUPS, strict=True)),
    ),
    "kernel": (
        P.GroupLasso(3, GROUPS, kernels=[R.T @ R for R in ROOTS]),
        lambda x: 3 * sum(cp.norm(R @ x[g]) for R, g in zip(ROOTS, GROUPS, strict=True)),
    ),
    **{
        f"l1/l{p}": (
            P.MixedNorm(9, p=p, groups=GROUPS),
            lambda x, p=p: 9 * sum(cp.norm(x[g], p) for g in GROUPS),
        )
        for p in (1, 1.5, 4, np.inf)
    },
}
ANALYSIS = {
    "tv": (P.TV(3), lambda x: 3 * cp.tv(x)),
    "fused": (P.FusedLasso(3, 2), lambda x: 3 * cp.tv(x) + 2 * cp.norm1(x)),
    "analysis": (P.Analysis(P.L1(1, weights=np.arange(15) > 3), E), lambda x: cp.norm1(E[4:] @ x)),
}


def minimum(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints)).solve(cp.CLARABEL)


def assert_certified(solver, operator, loss, penalty, best, **options):
    history = []
    result = solver(operator, loss, penalty, tol=1e-7, **options)
    assert (result.converged, result.criterion) == (True, "duality gap")
    assert result.objective == pytest.approx(best, rel=2e-6)
    solver(
        operator, loss, penalty, callback=lambda r: history.append(r) or r.n_iter == 15, **options
    )
    for step in history:
        assert (
            step.optimality == np.inf
            or step.objective - best <= (step.optimality + 1e-6) * step.objective
        )
    return result


@pytest.mark.parametrize("name", PENALTIES | ANALYSIS)
def test_each_penalty(name):
    penalty, formula = (PENALTIES | ANALYSIS)[name]
    x = cp.Variable(D)
    best = minimum(cp.sum_squares(A @ x - Y) / 2 + formula(x))
    for solver in [primal_dual] + [fista, active_set] * (name in PENALTIES):
        assert_certified(solver, A, Y, penalty, best)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("penalty_name", ["free", "group", "fused"])
@pytest.mark.parametrize("name", LOSSES)
def test_each_loss(name, penalty_name, intercept):
    (make, fit), (penalty, formula) = LOSSES[name], (PENALTIES | ANALYSIS)[penalty_name]
    x, b = cp.Variable(D), cp.Variable()
    best = minimum(fit(A @ x + b * intercept) + formula(x))
    loss = L.WithIntercept(make()) if intercept else make()
    result = assert_certified(ss.solve, A, loss, penalty, best)
    assert result.x.dtype == np.float64
    if penalty_name == "free":
        assert_certified(fista, A, loss, penalty, best)
        assert_certified(active_set, sparse.csr_array(A), loss, penalty, best)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("rows", [False, True])
def test_several_tasks(rows, form, intercept):
    X, b = cp.Variable((D, 3)), cp.Variable((1, 3))
    Z, one_hot = A @ X + np.full((N, 1), intercept) @ b, np.eye(3)[CLASSES]
    penalty = P.MixedNorm(1, axis=1) if rows else P.L1(1)
    cost = cp.sum(cp.norm(X, axis=1)) if rows else cp.sum(cp.abs(X))
    for loss, fit in [
        (
            L.Multinomial(CLASSES, weights=W),
            cp.log_sum_exp(Z, axis=1) - cp.sum(cp.multiply(one_hot, Z), axis=1),
        ),
        (L.LeastSquares(one_hot, weights=W), cp.sum(cp.square(Z - one_hot), axis=1) / 2),
    ]:
        loss = L.WithIntercept(loss) if intercept else loss
        assert_certified(
            ss.solve, ops.Matrix(form(A), n_tasks=3), loss, penalty, minimum(W @ fit + cost)
        )


@pytest.mark.parametrize("background", [0, 0.5])
def test_poisson(background):
    x, B = cp.Variable(D, nonneg=True), np.abs(A)
    fit = cp.sum(cp.kl_div(COUNTS, B @ x + background))
    loss = L.Poisson(COUNTS, background=background)
    for solver in fista, active_set, primal_dual:
        assert_certified(solver, B, loss, P.L1(1, nonnegative=True), minimum(fit + cp.sum(x)))
    assert_certified(ss.solve, B, loss, P.TV(1, nonnegative=True), minimum(fit + cp.tv(x)))


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("name", ["l1", "group", "tv"])
def test_complex_data(name, real):
    B, y = A + 1j * A[::-1], Y + 1j * Y[::-1] ** 2 / 5
    x, (penalty, formula) = cp.Variable(D, complex=not real), (PENALTIES | ANALYSIS)[name]
    cost = 3 * cp.sum(cp.abs(cp.diff(x))) if name == "tv" else formula(x)
    result = assert_certified(
        ss.solve, B, y, penalty, minimum(cp.sum_squares(B @ x - y) / 2 + cost), real=real
    )
    assert np.iscomplexobj(result.x) != real


def test_constraints_and_the_nuclear_norm():
    x = cp.Variable(D)
    fit = cp.sum_squares(A @ x - Y) / 2
    for solver in fista, primal_dual:
        assert_certified(solver, A, Y, P.L1Ball(3), minimum(fit, cp.norm1(x) <= 3))
        assert_certified(solver, A, Y, P.Box(0.1, 1), minimum(fit, x >= 0.1, x <= 1))
    X, seen = cp.Variable((6, 5)), A[:6, :5] != 0.3
    best = minimum(cp.sum_squares(cp.multiply(seen, X) - E[:6, :5]) / 2 + cp.normNuc(X))
    assert_certified(ss.solve, ops.Mask(seen), E[:6, :5], P.NuclearNorm(1), best)
