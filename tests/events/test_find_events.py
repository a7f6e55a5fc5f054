import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, ndimage, optimize, signal

import sparsesig as ss
from sparsesig.events import _find
from sparsesig.events._interior_point import WORK_ROWS, interior_point


def calcium(rise=2.0, decay=20.0, length=3000, noise=0.1, seed=0):
    rng, times = np.random.default_rng(seed), np.arange(1, 400)
    pulse = np.exp(-times / decay) - (np.exp(-times / rise) if rise else 0)
    spikes = rng.poisson(0.01, length).astype(float)
    return rng.normal(np.convolve(spikes, pulse / pulse.max())[:length], noise), spikes


def agreement(found, spikes, std=2.0):
    return np.corrcoef(ndimage.gaussian_filter1d([found, spikes], std))[0, 1]


TRACE, SPIKES = calcium()
TIMES = np.arange(3000)


def test_the_interior_point_method_agrees_with_bounded_least_squares(rng):
    n, (g1, g2), lam, stiffness = 40, (1.3, -0.4), 0.1, 50.0
    H = linalg.toeplitz(signal.lfilter([1], [1, -g1, -g2], np.eye(n)[0]), np.zeros(n))
    y, w = rng.normal(H @ (rng.random(n) < 0.1), 0.1), 1.0 * (rng.random(n) < 0.9)
    M = np.block([[w[:, None] * H, np.diag(w)], [np.zeros((n - 1, n)), np.diff(np.eye(n), axis=0)]])
    M[n:] *= stiffness**0.5
    target, prices = np.append(w * y, np.zeros(n - 1)), np.repeat([lam, 0], n)

    def objective(x):
        misfit = M @ x - target
        return misfit @ misfit / 2 + prices @ x, M.T @ misfit + prices

    bounds, options = [(0, None)] * n + [(None, None)] * n, {"ftol": 1e-15, "gtol": 1e-10}
    best = optimize.minimize(objective, np.zeros(2 * n), jac=True, bounds=bounds, options=options)
    work = np.zeros((WORK_ROWS, n + 4))
    assert interior_point(np.pad(y, 2), np.pad(w, 2), g1, g2, lam, stiffness, 1e-12, work)
    assert_allclose(work[[2, 1], 2:-2].ravel(), best.x, atol=1e-4)


@pytest.mark.parametrize(("rise", "decay", "noise"), [(2, 20, 0.1), (0, 6, 0.1), (6, 20, 0.01)])
def test_the_default_call_finds_the_pulse_the_events_and_a_bleaching_baseline(rise, decay, noise):
    trace, spikes = calcium(rise, decay, noise=noise)
    baseline = 100 + 20 * noise * np.exp(-TIMES / 1000)
    events = ss.find_events(trace + baseline)
    assert events.rise == pytest.approx(rise, abs=0.7)
    assert events.decay == pytest.approx(decay, rel=0.15)
    assert agreement(events.amplitudes, spikes) > 0.99
    assert np.abs(events.baseline - baseline).mean() < noise
    model = ndimage.convolve1d(events.amplitudes, events.pulse, mode="constant") + events.baseline
    assert_allclose(model[200:], events.fit[200:], atol=noise / 2)


@pytest.mark.parametrize("record", [np.random.default_rng(0).normal(5, 1, 2000), np.ones(50)])
def test_a_silent_trace_has_no_events(record):
    assert not ss.find_events(record).amplitudes.any()


def test_events_that_point_down_get_a_negative_pulse():
    events = ss.find_events(np.array([50 + TRACE, 50 - TRACE]))
    assert_allclose(events.amplitudes[1], events.amplitudes[0], atol=1e-3)
    assert_allclose(events.pulse[1], -events.pulse[0], atol=1e-3)
    assert_allclose(events.fit[1] - 50, 50 - events.fit[0], atol=1e-3)
    assert agreement(events.amplitudes[1], SPIKES) > 0.99


def test_a_fall_of_the_baseline_does_not_turn_the_events_down():
    assert ss.find_events(TRACE - 8 * (TIMES > 1500)).pulse.max() == 1


def test_a_trace_may_begin_in_a_tail_and_have_gaps():
    trace = TRACE + 5 * np.exp(-TIMES / 20)
    trace[::3] = trace[1000:1010] = np.nan
    events = ss.find_events(trace)
    assert agreement(events.amplitudes, SPIKES) > 0.98
    assert np.isfinite(events.fit).all()


def test_wild_samples_are_no_events_but_brief_events_are():
    hot = TRACE.copy()
    hot[[100, 900]] = 50, -30
    with pytest.warns(ss.DefectWarning, match="2 samples"):
        assert agreement(ss.find_events(hot).amplitudes, SPIKES) > 0.99
    assert agreement(ss.find_events(hot, outliers=False).amplitudes, SPIKES) < 0.8
    brief, spikes = calcium(0, 1.5, noise=0.03)
    assert agreement(ss.find_events(brief).amplitudes, spikes) > 0.98


def test_interpolated_noise_is_not_taken_for_events():
    events, plain = (
        ss.find_events(signal.resample(TRACE[:1000], 3000)),
        ss.find_events(TRACE[:1000]),
    )
    assert events.decay == pytest.approx(3 * plain.decay, rel=0.1)
    assert events.amplitudes.sum() == pytest.approx(plain.amplitudes.sum(), rel=0.15)


def test_each_trace_of_a_stack_is_treated_as_if_alone():
    stack = np.stack([TRACE, 7 * calcium(0, 6)[0]], axis=1).astype("f4")
    events, alone = ss.find_events(stack, time_axis=0), ss.find_events(stack[:, 1], workers=1)
    assert_array_equal(events.amplitudes[:, 1], alone.amplitudes, strict=True)
    assert events.decay[1] == alone.decay
    assert events.pulse[1, events.pulse.shape[1] // 2] == 1


@settings(max_examples=5)
@given(st.floats(-25, 25), st.floats(-1000, 1000))
def test_results_follow_the_units(exponent, offset):
    scale, plain = 10**exponent, ss.find_events(TRACE[:800])
    events = ss.find_events((TRACE[:800] + offset) * scale)
    assert_allclose(events.amplitudes / scale, plain.amplitudes, atol=0.02)


def test_a_long_trace_is_cut_without_a_seam(monkeypatch):
    trace = calcium(length=20_000)[0]
    plan = ss.plan(ss.find_events, trace, rise=2, decay=20, sigma=0.1)
    whole = plan.apply(trace)
    monkeypatch.setattr(_find, "_LONGEST_PART", 100)
    assert_allclose(plan.apply(trace).amplitudes, whole.amplitudes, atol=0.01)


def test_a_pulse_that_sums_to_zero_with_either_sign(rng):
    phase = np.pi * 0.1 * np.arange(-20, 20)
    wavelet, layers = 3 * (1 - 2 * phase**2) * np.exp(-(phase**2)), np.zeros(600)
    layers[[3, 100, 107, 300, 480]] = 1, -0.5, 0.8, -1, 0.3
    trace = rng.normal(ndimage.convolve1d(layers, wavelet, mode="constant"), 0.03)
    events = ss.find_events(trace + 4 + np.arange(600) / 300, wavelet, nonnegative=False)
    assert_allclose(events.amplitudes, layers, atol=0.03)
    assert_allclose(events.baseline, 4 + np.arange(600) / 300, atol=0.03)


def test_a_given_pulse_on_a_drift():
    pulse = ss.find_events(TRACE, rise=2, decay=20).pulse
    events = ss.find_events(TRACE + np.sin(TIMES / 400), pulse)
    assert agreement(events.amplitudes, SPIKES) > 0.99
    assert events.amplitudes.sum() == pytest.approx(SPIKES.sum(), rel=0.05)


def test_a_saved_plan_repeats_the_call_and_serves_other_traces(tmp_path):
    ss.plan(ss.find_events, TRACE).save(tmp_path / "plan.npz")
    plan, events = ss.Plan.load(tmp_path / "plan.npz"), ss.find_events(TRACE)
    assert_array_equal(plan.apply(TRACE).amplitudes, events.amplitudes)
    assert plan.noise.sigma == pytest.approx(0.1, rel=0.1)
    assert plan.apply(calcium(0, 6, 500)[0]).decay == events.decay
    assert plan.replace(strength=3).apply(TRACE).lam == pytest.approx(3 * events.lam)
    assert "lasso" in plan.methods()
    with pytest.raises(ValueError, match="2 traces, but record has 3"):
        ss.plan(ss.find_events, [TRACE[:300]] * 2).apply([TRACE] * 3)


@pytest.mark.parametrize(
    ("record", "options", "message"),
    [
        (TRACE[:30], {"pulse": np.ones(31)}, "larger than the record"),
        (TRACE, {"pulse": np.zeros(3)}, "zero everywhere"),
        (TRACE, {"pulse": np.ones((3, 3))}, "one axis"),
        (TRACE, {"pulse": [1.0], "decay": 3}, "either pulse"),
        (TRACE, {"nonnegative": False}, "give pulse"),
        (TRACE, {"rise": 5, "decay": 3}, "above rise"),
        (TRACE, {"decay": 0}, "decay must be"),
        (TRACE, {"decay": 1e12}, "decay must be"),
        (TRACE, {"sigma": -1}, "sigma must not be negative"),
        (TRACE, {"lam": 0}, "lam must be positive"),
        ([TRACE, TRACE * np.nan], {}, "trace 1 .* too little known data"),
        (TRACE[:, None], {}, "along time_axis"),
        (TRACE * 1j, {}, "must be real"),
    ],
)
def test_bad_input_is_named(record, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ss.find_events(record, **options)
