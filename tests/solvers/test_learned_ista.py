"""Learned ISTA."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Lasso

import sparsesig as ss
from sparsesig.solvers import LearnedISTA, learn_ista
from sparsesig.solvers._learned.unrolled import Layers

STORED = Path(__file__).with_name("learned_ista_version_1.npz")
_rng = np.random.default_rng(0)
A = _rng.standard_normal((30, 60)) * _rng.uniform(0.1, 0.3, 60)
SIGNALS = (_rng.standard_normal((400, 60)) * (_rng.random((400, 60)) < 0.08)) @ A.T
SEEN, UNSEEN = SIGNALS[:300], SIGNALS[300:]


@pytest.fixture(scope="module")
def encoder():
    return learn_ista(A, SEEN, 0.1, n_layers=5, max_iter=300)


# Older scikit-learn warns of a signal that is all zero, although its gap is zero too.
@pytest.mark.filterwarnings("ignore:Objective did not converge.*Duality gap. 0.000e")
def test_unseen_signals_have_a_third_of_fistas_error(encoder):
    exact = Lasso(0.1 / 30, fit_intercept=False, tol=1e-8, max_iter=10**5).fit(A, UNSEEN.T).coef_
    tasks = ss.operators.Matrix(A, n_tasks=len(UNSEEN))
    with pytest.warns(ss.ConvergenceWarning):
        early = ss.solvers.fista(tasks, UNSEEN.T, ss.penalties.L1(0.1), max_iter=5).x.T
    error = np.linalg.norm(encoder(UNSEEN) - exact)
    assert error <= np.linalg.norm(early - exact) / 3
    assert error / np.linalg.norm(exact) == pytest.approx(encoder.error, rel=0.5)


def test_the_gradient_is_that_of_finite_differences(rng):
    layers = Layers(*(rng.uniform(0.1, 0.4, shape) for shape in Layers.shapes(4, 3, 5)))
    y, targets = 3 * rng.standard_normal((20, 3)), rng.standard_normal((20, 5))
    slopes = layers.gradient(y, targets)
    for name in "gains", "mixes", "thresholds":
        values = getattr(layers, name)
        step = 1e-7 * rng.standard_normal(values.shape)
        change = step if name == "mixes" else step * values
        after, before = (
            np.sum((layers._replace(**{name: moved}).forward(y) - targets) ** 2) / 2
            for moved in (values + change, values - change)
        )
        assert (after - before) / 2 == pytest.approx(np.vdot(getattr(slopes, name), step), rel=1e-4)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_do_not_matter(unit):
    plain = learn_ista(A, SEEN[:50], 0.1, max_iter=10)(UNSEEN)
    scaled = learn_ista(A / unit, SEEN[:50] * unit, 0.1, max_iter=10)(UNSEEN * unit)
    np.testing.assert_allclose(scaled / unit**2, plain, atol=1e-3)


def test_precision_and_shape_are_kept(encoder):
    code = encoder(UNSEEN[3].astype(np.float32))
    assert code.dtype == np.float32
    np.testing.assert_allclose(code, encoder(SIGNALS)[303], atol=1e-4)


def test_it_survives_saving_and_pickling(encoder, tmp_path):
    encoder.save(tmp_path / "coder.npz")
    for copy in LearnedISTA.load(tmp_path / "coder.npz"), pickle.loads(pickle.dumps(encoder)):
        np.testing.assert_array_equal(copy(UNSEEN), encoder(UNSEEN))


def test_a_file_of_version_1_still_solves_its_lasso():
    atoms, y = [[1.0, 0.0, 1.2], [0.0, 1.0, 1.6]], [2.0, 1.0]
    stored = LearnedISTA.load(STORED)
    exact = ss.solve(atoms, y, ss.penalties.L1(stored.lam)).x
    np.testing.assert_allclose(stored(y), exact, atol=0.02)
    np.testing.assert_allclose(stored(y), [0.7028667287, 0.0, 0.6640492191], atol=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "upgrade"), ({"gains": np.ones(3)}, "damaged"), ({"lam": np.nan}, "damaged")],
)
def test_bad_files_are_refused(change, message, tmp_path):
    with np.load(STORED) as fields:
        np.savez(tmp_path / "bad.npz", **{**fields, **change})
    with pytest.raises(ValueError, match=message):
        LearnedISTA.load(tmp_path / "bad.npz")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: learn_ista(A, SEEN.T, 0.1), "signals has shape"),
        (lambda: learn_ista(A, SEEN, 1e6), "every code is zero"),
        (lambda: learn_ista(A, SEEN, 0.1, codes=SEEN), "codes has shape"),
        (lambda: learn_ista(1j * A, SEEN, 0.1), "A must be real"),
        (lambda: learn_ista(ss.operators.Identity(10**4), SEEN, 0.1), "at most"),
        (lambda: LearnedISTA.load(STORED)(SEEN), "signals has shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
