import tracemalloc

import numpy as np
import pytest

import sparsesig as ss

_rng = np.random.default_rng(0)
ATOMS = _rng.standard_normal((24, 20))
ATOMS /= np.linalg.norm(ATOMS, axis=1, keepdims=True)
CODES = _rng.standard_normal((4000, 24)) * (_rng.random((4000, 24)) < 0.1)
SIGNALS = CODES @ ATOMS
MISSING = _rng.random(SIGNALS.shape) < 0.3


def recovered(dictionary):
    return np.count_nonzero(abs(ATOMS @ dictionary.atoms.T).max(axis=1) > 0.98)


@pytest.mark.parametrize(
    ("signals", "options"),
    [
        (SIGNALS, {}),
        (SIGNALS, {"n_nonzero": 2}),
        (abs(CODES) @ ATOMS, {"nonnegative": True}),
        (np.where(MISSING, np.nan, SIGNALS), {}),
        (np.where(MISSING, 1e9, SIGNALS), {"missing": MISSING}),
    ],
    ids=["lasso", "pursuit", "nonnegative", "nan", "missing"],
)
def test_recovers_planted_atoms(signals, options):
    dictionary = ss.learn_dictionary(signals, 24, max_iter=150, rng=0, **options)
    # Greedy codes leave more local minima than the lasso.
    assert recovered(dictionary) >= (20 if "n_nonzero" in options else 22)
    np.testing.assert_allclose(np.linalg.norm(dictionary.atoms, axis=1), 1)


def test_reports_the_masked_objective(capsys):
    signals, missing = SIGNALS[:1000], MISSING[:1000]
    found = ss.learn_dictionary(signals, 24, missing=missing, max_iter=30, rng=0, progress=True)
    assert "objective" in capsys.readouterr().err
    assert found.lam == pytest.approx(1.2 * np.sqrt(np.mean(signals[~missing] ** 2)))
    codes = ss.sparse_code(signals, found, lam=found.lam, missing=missing)
    errors = ~missing * (signals - codes @ found.atoms)
    expected = (np.sum(errors**2) / 2 + found.lam * abs(codes).sum()) / 1000
    assert found.objective == pytest.approx(expected, rel=1e-4)
    assert found.history.shape == (30,)
    assert found.objective < 0.9 * found.history[0]


def test_replaces_unused_repeated_and_zero_atoms():
    signals, start = np.pad(SIGNALS, [(0, 0), (0, 1)]), np.pad(ATOMS, [(0, 0), (0, 1)])
    start[0], start[1], start[2] = np.eye(21)[20], start[3], 0
    found = ss.learn_dictionary(signals, 24, x0=start, max_iter=60, rng=0)
    assert recovered(ss.dictionary.Dictionary(found.atoms[:, :20])) == 24


def test_starts_from_the_given_atoms_and_keeps_shape_and_precision():
    start = ss.dictionary.Dictionary(5 * ATOMS.reshape(24, 4, 5))
    patches = SIGNALS.reshape(-1, 4, 5).astype(np.float32)
    found = ss.learn_dictionary(patches, 24, x0=start, max_iter=2, rng=0)
    assert found.atoms.dtype == np.float32
    np.testing.assert_allclose(found.atoms, start.atoms / 5, atol=0.1)


def test_depends_on_rng_but_not_on_workers_or_units():
    def learn(signals=SIGNALS, rng=1, workers=1):
        return ss.learn_dictionary(signals, 24, max_iter=8, rng=rng, workers=workers).atoms

    np.testing.assert_array_equal(learn(workers=3), learn())
    assert not np.allclose(learn(rng=2), learn())
    for unit in 1e-30, 1e8:
        np.testing.assert_allclose(learn(unit * SIGNALS), learn(), atol=1e-3)


def test_memory_does_not_follow_the_number_of_signals():
    ss.learn_dictionary(SIGNALS, 8, max_iter=1)
    endless = np.broadcast_to(np.arange(20, dtype="u1"), (10**9, 20))
    tracemalloc.start()
    ss.learn_dictionary(endless, 8, max_iter=3, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_more_atoms_than_signals():
    found = ss.learn_dictionary(SIGNALS[:3], 10, max_iter=40, rng=0)
    np.testing.assert_allclose(np.linalg.norm(found.atoms, axis=1), 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n_atoms": 0}, "n_atoms"),
        ({"x0": ATOMS[:5]}, "x0 has shape"),
        ({"max_iter": 0}, "max_iter"),
        ({"batch_size": 0}, "batch_size"),
        ({"lam": 1, "n_nonzero": 2}, "only one"),
        ({"signals": 0 * SIGNALS}, "nothing to learn"),
        ({"missing": np.ones_like(MISSING)}, "nothing to learn"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(ValueError, match=message):
        ss.learn_dictionary(**{"signals": SIGNALS, "n_atoms": 24, **changes})


def test_more_atoms_read_no_more_signals_by_default(rng):
    signals = rng.normal(size=(2000, 4))
    dictionary = ss.learn_dictionary(signals, 640, n_nonzero=1, rng=0)
    assert len(dictionary.history) * 2 * 640 == 300 * 512
