import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal

import sparsesig as ss
from sparsesig.patterns import Patterns, _signals
from sparsesig.patterns._canvas import Canvas
from sparsesig.patterns._code import Code, normalised


def planted(shape=(8000,), size=(20,), count=2, channels=2, rate=0.008, seed=0):
    """A stack of channels, and its atoms. Those do not depend on the seed."""
    axes = tuple(range(2, 2 + len(size)))
    atoms = np.random.default_rng(1).normal(size=(count, channels, *size))
    atoms = normalised(ndimage.gaussian_filter(atoms, 0.8, axes=axes, mode="constant"))
    rng = np.random.default_rng(seed)
    events = (rng.random((count, 1, *shape)) < rate) * rng.uniform(0.5, 2, (count, 1, *shape))
    return rng.normal(signal.fftconvolve(events, atoms, axes=axes).sum(axis=0), 0.02), atoms


def worst_match(truth, learned):
    return min(max(np.abs(signal.correlate(a, b)).max() for b in learned) for a in truth)


RECORD, ATOMS = planted()


def learn(signals=RECORD, **options):
    return ss.learn_conv_dictionary(signals, 2, 28, channel_axis=0, rng=0, **options)


def test_the_default_call_finds_the_waveforms_centred_and_upright():
    learned = learn()
    assert worst_match(ATOMS, learned.atoms) > 0.995
    assert_allclose(np.linalg.norm(learned.atoms, axis=(1, 2)), 1)
    assert_allclose((learned.atoms**2).sum(axis=1) @ np.arange(28), 14, atol=1)
    assert all(max(signal.correlate(a, b).max() for b in ATOMS) > 0.99 for a in learned.atoms)
    assert learned.history[-1] < learned.history[0] < 1


@pytest.mark.parametrize(("shape", "size"), [((70, 90), (5, 4)), ((20, 24, 22), (3, 4, 3))])
def test_pictures_and_volumes_of_different_sizes_with_channels_last(shape, size):
    (first, atoms), (second, _) = (planted(s, size, rate=0.004) for s in (shape, shape[::-1]))
    stacks = [np.moveaxis(stack, 0, -1).astype("f4") for stack in (first, second)]
    learned = ss.learn_conv_dictionary(stacks, 2, np.add(size, 2), channel_axis=-1, rng=0)
    assert learned.atoms.dtype == np.float32
    assert worst_match(atoms, np.moveaxis(learned.atoms, -1, 1)) > 0.99
    assert ss.operators.ConvDictionary(stacks[0].shape, learned).out_shape == stacks[0].shape


def test_a_channel_in_a_small_unit_tells_patterns_apart(rng):
    atoms = normalised(np.array([[ATOMS[0, 0], ATOMS[0, 1]], [ATOMS[0, 0], -ATOMS[0, 1]]]))
    events = rng.random((2, 1, 8000)) < 0.008
    record, units = signal.fftconvolve(events, atoms, axes=2).sum(axis=0), [[1e3], [1e-3]]
    learned = learn(rng.normal(record, 0.02) * units)
    assert worst_match(atoms, normalised(learned.atoms / units)) > 0.99


def spoiled(trouble, rng):
    record = RECORD.copy()
    if trouble == "drift":
        record += 100 + 3 * np.sin(np.arange(record.shape[1]) / 500)
    elif trouble == "clicks":
        record[0, rng.integers(0, 8000, 20)] += 30
    elif trouble == "filler":
        record[:, 5000:] = -9999
    elif trouble == "gaps":
        record[rng.random(record.shape) < 0.3] = np.nan
    else:
        for start in rng.integers(0, 7900, 10):
            record[:, start : start + 25] += rng.normal(0, trouble, (2, 25))
    return record


@pytest.mark.parametrize("trouble", ["drift", "clicks", "gaps", "filler", 0.5, 30])
def test_troubles_do_not_reach_the_atoms(trouble, rng):
    assert worst_match(ATOMS, learn(spoiled(trouble, rng)).atoms) > 0.99


def test_the_safeguards_can_be_switched_off(rng):
    assert worst_match(ATOMS, learn(spoiled(30, rng), outliers=False).atoms) < 0.9
    assert worst_match(ATOMS, learn(RECORD + 5, background=False, max_iter=5).atoms) < 0.9


def test_a_strong_pattern_that_recurs_is_no_artefact():
    strong, atom = planted(size=(20,), count=3, rate=0)[1][2], np.zeros((1, RECORD.shape[1]))
    atom[0, 100::400] = 15
    record = RECORD + signal.fftconvolve(atom, strong, axes=1)[:, : atom.shape[1]]
    learned = ss.learn_conv_dictionary(record, 3, 28, channel_axis=0, rng=0)
    assert worst_match([strong], learned.atoms[:1]) > 0.99


def test_values_under_a_mask_are_never_read(rng):
    lost = rng.random(RECORD.shape[1]) < 0.1
    masked = learn([np.where(lost, np.inf, RECORD)], missing=[lost], max_iter=3)
    assert_array_equal(masked.atoms, learn(np.where(lost, np.nan, RECORD), max_iter=3).atoms)


def test_dead_and_duplicate_atoms_are_replaced():
    first = np.pad(ATOMS[0], [(0, 0), (4, 4)])
    for second in first, np.ones((2, 1)) * (-1) ** np.arange(28):
        assert worst_match(ATOMS, learn(x0=[first, second]).atoms) > 0.995


@settings(max_examples=4)
@given(st.integers(-80, 80), st.sampled_from([1, 3]))
def test_units_and_threads_change_nothing(power, workers):
    plain, scaled = learn(max_iter=3), learn(RECORD * 2.0**power, max_iter=3, workers=workers)
    assert_array_equal(scaled.atoms, plain.atoms)
    assert scaled.lam == plain.lam * 2.0**power


@pytest.mark.parametrize("kind", [list, iter, lambda pieces: da.from_array(np.array(pieces))])
def test_later_batches_improve_the_atoms(kind, monkeypatch):
    monkeypatch.setattr(_signals, "_LARGEST_BATCH", 1000)
    pieces = [planted((1000,), seed=seed)[0] for seed in range(12)]
    alone, together = (1 - worst_match(ATOMS, learn(kind(pieces[:n])).atoms) for n in (1, 12))
    assert together < min(alone / 2, 0.005)


@pytest.mark.parametrize("signed", [True, False])
def test_coding_reaches_the_lasso_of_the_solver(signed, rng):
    atoms, piece = normalised(rng.normal(size=(5, 2, 3, 4))), rng.normal(size=(2, 9, 11))
    piece[rng.random(piece.shape) < 0.2] = np.nan
    code = Code(Canvas([piece, piece], (3, 4), 1.0), atoms.astype("f4"), 1.0, signed)
    for _ in range(60):
        code.admit()
    wide = np.pad(piece, [(0, 0), (3, 3), (4, 4)], constant_values=np.nan)
    loss = ss.losses.LeastSquares(np.nan_to_num(wide), weights=wide == wide)
    A = ss.operators.ConvDictionary(wide.shape, atoms, channel_axis=0)
    best = ss.solvers.fista(A, loss, ss.penalties.L1(1.0, nonnegative=not signed))
    assert code.objective == pytest.approx(2 * best.objective, rel=1e-4)
    change, flat = rng.normal(size=atoms.shape), code.residual
    assert code.rendered(change) @ flat == pytest.approx(np.vdot(change, code.gathered(flat)), 1e-4)


def test_patterns_are_saved_drawn_and_detected(tmp_path, rng):
    places = np.arange(50, 3000, 97)
    record = rng.normal(0, 0.02, 3000)
    for place in places:
        record[place - 4 : place + 5] += [0, 1, 2, 4, 5, 3, 2, 1, 0.5]
    ss.learn_conv_dictionary(record, 1, 15, rng=0).save(tmp_path / "a")
    ss.plan(ss.detect, record, Patterns.load(tmp_path / "a")).save(tmp_path / "plan")
    found = ss.Plan.load(tmp_path / "plan").apply(record)
    assert not found.atoms.opaque
    assert_allclose(np.sort(found.positions[found.amplitudes > 1, 0]), places, atol=1)
    ax = ss.plotting.plot_atoms(Patterns(ATOMS, channel_axis=0))
    assert [len(curves.get_segments()) for curves in ax.collections] == [2, 2]
    ss.plotting.plot_atoms(Patterns(np.ones((1, 2, 4, 5)), channel_axis=0), ax=ax)
    assert ax.images[0].get_array().shape == (4, 10)
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("signals", "options", "message"),
    [
        ([RECORD, RECORD[:, :20]], {}, r"larger than signals\[1\]"),
        ([RECORD, RECORD[:1]], {}, r"signals\[1\] has 1 channels, but others have 2"),
        (RECORD, {"missing": np.arange(8019) > 40}, "too little known data"),
        (RECORD * np.nan, {}, "all missing"),
        (np.ones((2, 99)), {}, "constant"),
        ([], {}, "empty"),
        (RECORD[0], {}, "need 2 axes"),
        (RECORD * 1j, {}, "must be real"),
        ("record.wav", {}, "must hold numbers"),
        ([RECORD], {"missing": [None, None]}, "a mask for each"),
        (RECORD, {"missing": np.zeros(5)}, "missing has shape"),
        (RECORD, {"lam": 1e6}, "lam .* lower it"),
        (RECORD, {"x0": np.ones((2, 28))}, "x0 has shape"),
        (RECORD, {"x0": np.zeros((2, 2, 28))}, "is zero"),
        (RECORD, {"outliers": "no"}, "outliers must be"),
    ],
)
def test_bad_input_is_named(signals, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learn(signals, **options)
