import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

import sparsesig as ss

_rng = np.random.default_rng(0)
SIGNALS, ATOMS = _rng.standard_normal((40, 12)), _rng.standard_normal((45, 12))
MISSING = _rng.random(SIGNALS.shape) < 0.3
BUMPS = np.exp(-((np.linspace(0, 1, 40) - np.linspace(0, 1, 200)[:, None]) ** 2) / 0.02)
DICTIONARIES = {
    "random": ATOMS,
    "undercomplete": ATOMS[:5],
    "duplicate and zero": np.vstack([ATOMS, ATOMS[:9], -ATOMS[:9], 2 * ATOMS[5:20], 0 * ATOMS[:2]]),
    "near copies": np.vstack([ATOMS, ATOMS + 1e-7 * _rng.standard_normal(ATOMS.shape)]),
    "uneven norms": ATOMS * 10.0 ** _rng.integers(-4, 3, (45, 1)),
    "ties": _rng.integers(-1, 2, (90, 12)).astype(float),
}


def assert_lasso_optimal(codes, signals, atoms, lam, observed=True, nonnegative=False):
    codes = codes.toarray()
    correlation = (observed * (signals - codes @ atoms)) @ atoms.T / lam
    assert (correlation if nonnegative else abs(correlation)).max() <= 1 + 1e-5
    np.testing.assert_allclose(correlation[codes != 0], np.sign(codes[codes != 0]), atol=1e-5)
    assert not nonnegative or codes.min() >= 0


def brute_force_error(signal, atoms, n_nonzero):
    def error(support):
        chosen = atoms[support].T
        return np.linalg.norm(signal - chosen @ np.linalg.lstsq(chosen, signal, 1e-12)[0])

    support = []
    for _ in range(n_nonzero):
        support.append(min(range(len(atoms)), key=lambda atom: error([*support, atom])))
    return error(support)


@pytest.mark.parametrize("name", DICTIONARIES)
@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("missing", [None, MISSING], ids=["complete", "masked"])
def test_lasso_meets_the_optimality_conditions(name, nonnegative, missing):
    atoms, signals = DICTIONARIES[name], np.round(2 * SIGNALS)
    observed = True if missing is None else ~missing
    for lam in 0.01, 1.0, 1e6:
        codes = ss.sparse_code(signals, atoms, lam=lam, nonnegative=nonnegative, missing=missing)
        assert_lasso_optimal(codes, signals, atoms, lam, observed, nonnegative)


def test_long_supports_and_few_signals(rng):
    signals, atoms = rng.standard_normal((3, 70)), rng.standard_normal((150, 70))
    codes = ss.sparse_code(signals, atoms, lam=0.01)
    assert np.diff(codes.indptr).min() > 64
    assert_lasso_optimal(codes, signals, atoms, 0.01)


def test_a_lasso_beyond_double_precision_warns_and_stays_sane(rng):
    atoms, signals = BUMPS, rng.standard_normal((10, 40))
    with pytest.warns(ss.ConvergenceWarning, match="larger lam"):
        codes = ss.sparse_code(signals, atoms, lam=1e-8)
    assert (np.linalg.norm(signals - codes @ atoms, axis=1) < np.linalg.norm(signals, axis=1)).all()


@pytest.mark.parametrize("name", ["random", "undercomplete", "duplicate and zero", "uneven norms"])
@pytest.mark.parametrize("masked", [False, True])
def test_pursuit_is_order_recursive(name, masked):
    atoms, observed = DICTIONARIES[name], ~(MISSING & masked)
    codes = ss.sparse_code(SIGNALS, atoms, n_nonzero=4, missing=~observed)
    errors = np.linalg.norm(observed * (SIGNALS - codes @ atoms), axis=1)
    for signal, known, error in zip(SIGNALS[:4], observed, errors, strict=False):
        assert error == pytest.approx(brute_force_error(signal[known], atoms[:, known], 4))


def test_pursuit_stops_at_the_first_fit_within_the_bound():
    codes = ss.sparse_code(SIGNALS, ATOMS, max_error=1.0)
    assert np.linalg.norm(SIGNALS - codes @ ATOMS, axis=1).max() <= 1
    for signal, count in zip(SIGNALS, np.diff(codes.indptr), strict=True):
        shorter = ss.sparse_code([signal], ATOMS, n_nonzero=count - 1, max_error=1.0)
        assert np.linalg.norm(signal - shorter @ ATOMS) > 1


def test_more_nearly_dependent_atoms_never_fit_worse(rng):
    signals = rng.standard_normal((100, 40))
    fits = [ss.sparse_code(signals, BUMPS, n_nonzero=n) @ BUMPS for n in (1, 5, 10, 20, 40)]
    assert np.diff(np.linalg.norm(signals - fits, axis=2), axis=0).max() < 1e-3


def test_pursuit_stops_at_an_exact_fit():
    codes = ss.sparse_code([3 * ATOMS[4] - ATOMS[30], np.zeros(12)], ATOMS, n_nonzero=100)
    assert codes.indices.tolist() == [4, 30]
    np.testing.assert_allclose(codes.data, [3, -1])


def test_unlimited_nonnegative_pursuit_is_nonnegative_least_squares():
    atoms = ATOMS[:20]
    codes = ss.sparse_code(SIGNALS, atoms, max_error=0, nonnegative=True)
    assert codes.data.min() > 0
    expected = [optimize.nnls(atoms.T, signal)[1] for signal in SIGNALS]
    np.testing.assert_allclose(np.linalg.norm(SIGNALS - codes @ atoms, axis=1), expected, atol=1e-6)


@given(st.integers(-8, 8), st.integers(-8, 8))
def test_units_do_not_matter(signal_power, atom_power):
    a, b = 10.0**signal_power, 10.0**atom_power
    for name, unit in ("lam", a * b), ("max_error", a):
        scaled = ss.sparse_code(a * SIGNALS, b * ATOMS, **{name: unit}).toarray() * b / a
        expected = ss.sparse_code(SIGNALS, ATOMS, **{name: 1.0}).toarray()
        np.testing.assert_allclose(scaled, expected, atol=1e-9)


def test_every_way_to_mark_missing_entries_agrees():
    missing = MISSING.copy()
    missing[0] = True
    junk = np.where(missing, np.inf, SIGNALS)
    expected = ss.sparse_code(junk, ATOMS, lam=0.5, missing=255 * missing.astype("u1")).toarray()
    assert not expected[0].any()
    for signals in np.where(missing, np.nan, SIGNALS), np.ma.array(junk, mask=missing):
        np.testing.assert_array_equal(ss.sparse_code(signals, ATOMS, lam=0.5).toarray(), expected)


def test_ordinary_arrays_and_any_workers_give_the_same_codes(rng, capsys):
    signals = rng.integers(0, 200, (700, 3, 4))
    atoms = ss.dictionary.Dictionary(ATOMS.reshape(-1, 3, 4))
    expected = ss.sparse_code(signals, atoms, lam=50, workers=1, progress=True)
    assert "700/700" in capsys.readouterr().err
    assert isinstance(expected, sparse.csr_array)
    assert expected.has_canonical_format
    frozen = np.broadcast_to(signals.astype(float), signals.shape)
    for form in signals.tolist(), signals.astype(">f8"), np.asfortranarray(signals), frozen:
        assert (ss.sparse_code(form, atoms, lam=50, workers=3) != expected).nnz == 0
    for dtype in "u1", "f2", "f4":
        codes = ss.sparse_code(signals.astype(dtype), atoms, lam=50)
        assert codes.dtype == np.float32
        np.testing.assert_allclose(codes.data, expected.data, rtol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lam": None}, "give lam"),
        ({"lam": -1}, "lam must be positive"),
        ({"n_nonzero": 3}, "only one"),
        ({"lam": None, "n_nonzero": 0}, "n_nonzero"),
        ({"lam": None, "max_error": -1}, "max_error"),
        ({"atoms": ATOMS.T}, "atoms has shape"),
        ({"atoms": ATOMS * np.nan}, "atoms must be finite"),
        ({"signals": SIGNALS[0]}, "one row for each signal"),
        ({"signals": SIGNALS * np.inf}, "signals must be finite"),
        ({"signals": SIGNALS * 1j}, "signals must be real"),
        ({"missing": MISSING.T}, "missing has shape"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ss.sparse_code(**{"signals": SIGNALS, "atoms": ATOMS, "lam": 1.0, **changes})
