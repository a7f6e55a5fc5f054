"""`separate`, on sums whose parts are known."""

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage

import sparsesig as ss
from sparsesig.penalties import L1, TV
from sparsesig.separation import _separate
from sparsesig.separation._clicks import clicks_in

RNG, T = np.random.default_rng(0), np.arange(2000)
SLOPE, STEPS = 3 * np.sin(T / 500), np.repeat([0, 4, -3, 2, 6], 400)
TONES = np.sin(0.3 * T) + 0.5 * np.sin(0.83 * T)
SPIKES = np.where(T % 190 == 90, RNG.choice([-5, 5], T.size), 0)
PEAKS = 50 * ndimage.gaussian_filter1d(1.0 * (T % 190 == 90), 4)
I, J = np.indices((64, 72))  # noqa: E741
SHAPES, WEAVE = (
    3.0 * ((I - 22) ** 2 + (J - 20) ** 2 < 200) + 2 * (J > 42),
    np.sin(0.9 * I + 0.5 * J),
)
LOW = RNG.normal(size=(60, 3)) @ RNG.normal(size=(3, 80))
ERRORS = (RNG.random(LOW.shape) < 0.1) * RNG.uniform(-20, 20, LOW.shape)
SUMS = {
    "baseline": {"smooth": SLOPE, "peaks": PEAKS},
    "drift": {"sparse": SPIKES, "smooth": SLOPE},
    "clicks": {"tones": TONES, "sparse": SPIKES},
    "three": {"smooth": SLOPE, "tones": TONES, "sparse": SPIKES},
    "hum": {"cartoon": STEPS, "tones": TONES},
    "glitches": {"cartoon": STEPS, "sparse": SPIKES},
    "cloth": {"cartoon": SHAPES, "texture": WEAVE},
    "matrix": {"lowrank": LOW, "sparse": ERRORS},
    "alone": {"peaks": PEAKS},
}


def error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def noisy(clean, sigma=0.05):
    return np.random.default_rng(1).normal(clean, sigma)


@pytest.mark.parametrize("lost", [0, 0.03])
@pytest.mark.parametrize("name", SUMS)
def test_each_part_is_found_and_the_rest_is_noise(name, lost):
    data = noisy(sum(SUMS[name].values()))
    is_known = np.random.default_rng(2).random(data.shape) >= lost
    found = ss.separate(np.where(is_known, data, np.nan), *SUMS[name])
    for part, (kind, truth) in zip(found, SUMS[name].items(), strict=True):
        assert np.isfinite(part).all()
        assert error(part[is_known], truth[is_known]) < 0.1, kind
    assert np.std((data - sum(found))[is_known]) < 0.07


@settings(max_examples=2, deadline=None, derandomize=True, database=None)
@given(st.integers(-60, 60))
@pytest.mark.parametrize("name", ["baseline", "clicks", "cloth", "matrix"])
def test_parts_follow_a_change_of_units(name, power):
    data, unit = noisy(sum(SUMS[name].values()))[:400].astype("f4"), np.float32(2.0**power)
    scaled, plain = (ss.separate(k * data, *SUMS[name], sigma=0.05 * float(k)) for k in (unit, 1))
    assert scaled[0].dtype == np.float32
    assert np.allclose(np.divide(scaled, unit), plain, atol=1e-3)


@pytest.mark.parametrize("lost", [0, 0.3])
def test_an_exact_matrix_is_recovered_exactly_and_completed(lost):
    is_known = np.random.default_rng(0).random(LOW.shape) >= lost
    data = np.ma.masked_array(LOW + ERRORS, ~is_known)
    low, sparse = ss.separate(data, "lowrank", "sparse")
    assert error(low, LOW) < 1e-10
    assert_array_equal(sparse != 0, (ERRORS != 0) & is_known)
    assert np.linalg.matrix_rank(ss.separate(data, "lowrank", "sparse", rank=2)[0]) == 2


def test_a_high_rank_is_recovered_among_many_errors(rng):
    low = rng.normal(size=(100, 18)) @ rng.normal(size=(18, 120))
    spoiled = low + (rng.random(low.shape) < 0.25) * rng.uniform(-20, 20, low.shape)
    assert error(ss.separate(spoiled, "lowrank", "sparse")[0], low) < 1e-3


@pytest.mark.parametrize("turned", [False, True])
def test_columns_may_have_any_units(turned, rng):
    low, hit = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 24)), rng.random((300, 24)) < 0.03
    units = 10 ** rng.uniform(-3, 3, 24)
    table = rng.normal(low + 15 * hit, 0.05) * units
    parts = ss.separate(table.T if turned else table, "lowrank", "sparse")
    fit, sparse = (part.T if turned else part for part in parts)
    assert np.std(fit / units - low) < 0.05
    assert np.mean((sparse != 0) != hit) < 0.005


def test_narrow_peaks_of_a_series_of_spectra_are_of_low_rank(rng):
    lines = 1000 * np.exp(-(((np.arange(300) - np.array([[60], [150], [170]])) / 12) ** 2))
    low = rng.random((80, 3)) @ lines
    spectra = rng.normal(low + 50 * (rng.random(low.shape) < 0.03))
    assert np.std(ss.separate(spectra, "lowrank", "sparse")[0] - low) < 0.5


def test_a_film_in_failing_light_is_split_in_windows_lazily_or_not(monkeypatch):
    monkeypatch.setattr(_separate, "_FILM", _separate._FILM._replace(frames=24, frame_margin=4))
    time = np.arange(60)[:, None, None]
    ground = (10 + SHAPES[:24, :28]) * (1 - time / 150) ** (J[:24, :28] / 28)
    car = 6.0 * (abs(I[:24, :28] - 9) < 3) * (abs(J[:24, :28] - 1.3 * time % 28) < 3)
    film = np.moveaxis(noisy(ground + car)[..., None] * [1, 0.5], 0, 2)
    options = {"time_axis": 2, "channel_axis": 3}
    low, sparse = ss.separate(film, "lowrank", "sparse", **options)
    assert error(np.moveaxis(low[..., 0], 2, 0), ground) < 0.005
    assert error(np.moveaxis(sparse[..., 1], 2, 0), car / 2) < 0.05
    lazy = ss.separate(da.from_array(film, (24, 28, 7, 2)), "lowrank", "sparse", **options)
    assert_array_equal(dask.compute(*lazy), (low, sparse))


def test_a_series_of_spectra_shares_one_width_and_a_border_is_no_baseline():
    series = noisy([k * SLOPE + PEAKS + 20 for k in (1, -1, 2)])
    series[:, :150] = 0
    baselines, peaks = ss.separate(series, "smooth", "peaks", time_axis=0)
    assert abs(baselines - np.outer([1, -1, 2], SLOPE) - 20)[:, 150:].max() < 0.1
    assert peaks.min() == 0


def test_a_plan_keeps_the_width_and_replays_the_call(tmp_path):
    data = noisy(SLOPE + PEAKS)
    ss.plan(ss.separate, data, "smooth", "peaks").save(tmp_path / "plan.npz")
    plan = ss.Plan.load(tmp_path / "plan.npz")
    assert_array_equal(plan.apply(data), ss.separate(data, "smooth", "peaks", workers=1))
    assert plan.settings["width"] > 20
    assert "penalised splines" in plan.methods()
    assert plan.replace(width=2).apply(data)[1].sum() < PEAKS.sum() / 2


def test_a_given_noise_decides_what_stands_out():
    (spikes,) = ss.separate(noisy(SPIKES), "sparse", sigma=ss.NoiseModel(offset=4.0))
    assert not spikes.any()
    assert (
        error(sum(ss.separate(data := noisy(TONES + SPIKES), "tones", "sparse", sigma=0)), data)
        < 1e-12
    )


@pytest.mark.parametrize(
    "clean", [STEPS, 4 * ndimage.gaussian_filter1d(1.0 * SPIKES, 2), TONES * (T > 900)]
)
def test_steps_narrow_peaks_and_onsets_are_no_clicks(clean):
    assert abs(clicks_in(noisy(clean, 0.02)[None])).max() < 0.1


def test_a_click_on_a_sharp_clean_note_does_not_spoil_its_neighbours():
    note = sum(np.sin(h * (0.13 * T + 1)) / h for h in range(1, 7)) * np.exp(-T / 2000)
    clicks = (T % 211 // 8 == 12) * np.random.default_rng(0).normal(0, 0.7, T.size)
    assert error(clicks_in((note + clicks)[None])[0], clicks) < 0.1


def test_own_parts_solve_the_stated_problem_and_join_named_ones():
    cosines, data = ss.operators.DCT(400).H, noisy(TONES + SPIKES)[:400]
    stack = ss.operators.HStack([cosines, ss.operators.Identity(400)])
    x = ss.solve(stack, data, ss.penalties.Blockwise([L1(0.1), L1(0.2)])).x
    assert np.allclose(ss.separate(data, (cosines, L1(0.1)), L1(0.2)), [cosines(x[0]), x[1]])
    data = noisy(STEPS + SPIKES)[:1200:10]
    spikes, steps = ss.separate(data, "sparse", TV(0.3))
    assert error(steps, STEPS[:1200:10]) < 0.02
    assert error(spikes, SPIKES[:1200:10]) < 0.05


@pytest.mark.parametrize("name", ["baseline", "clicks", "cloth", "matrix"])
def test_flat_and_empty_data(name):
    shape = (5,) * np.ndim(next(iter(SUMS[name].values())))
    first, second = ss.separate(np.full(shape, 7, np.uint8), *SUMS[name])
    assert np.allclose(first, 7)
    assert np.allclose(second, 0)
    assert not np.any(ss.separate(np.full(shape, np.nan), *SUMS[name]))


@pytest.mark.parametrize(
    ("parts", "options", "message"),
    [
        ((), {}, "at least one part"),
        (("baseline",), {}, "unknown part 'baseline'.*'smooth', 'peaks', 'lowrank'"),
        (("smooth", "lowrank"), {}, "'smooth' and 'lowrank' cannot be told apart"),
        (("sparse", "sparse"), {}, "'sparse' and 'sparse' cannot be told apart"),
        ((L1(1), L1(2)), {}, r"parts\[0\] and parts\[1\] cannot be told apart"),
        (("tones",), {}, "for signals"),
        ((["smooth", "peaks"],), {}, "argument of its own"),
        (((ss.operators.DCT(5), L1(1)),), {}, r"parts\[0\] gives shape \(5,\)"),
        (("lowrank",), {"width": 3}, "width is for the part 'smooth'"),
        (("smooth",), {"width": 0}, "width must be positive"),
    ],
)
def test_refusals(parts, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ss.separate(LOW, *parts, **options)
