import dask.array as da
import numpy as np
import pytest
from scipy import signal

import sparsesig as ss
from sparsesig.inpainting import declip
from sparsesig.inpainting._peaks import _marginals

T = np.arange(3000)
CHORD = np.sin(0.11 * T) + 0.8 * np.sin(0.173 * T + 1) + 0.5 * np.sin(0.41 * T)


def gain(restored, clipped, clean=CHORD):
    return 10 * np.log10(np.nansum((clipped - clean) ** 2) / np.nansum((restored - clean) ** 2))


def test_marginals_are_those_of_the_dense_inverse(rng):
    by_lag = np.fft.irfft(rng.uniform(0.01, 10, (2, 17)))
    places = np.array([3, 0, 1, 2, 5, 8, 9, 13, 20, 21, 30, 31])
    diagonal, pulls = rng.random((2, 12))
    means, variances = _marginals(by_lag, np.array([0, 1, 12]), places, diagonal, pulls)
    lags = np.abs(np.subtract.outer(places[1:], places[1:]))
    covariance = np.linalg.inv(by_lag[1][lags] + np.diag(diagonal[1:]))
    np.testing.assert_allclose(means[1:], covariance @ pulls[1:])
    np.testing.assert_allclose(variances[1:], np.diag(covariance))


@pytest.mark.parametrize("limits", [(-1.4, 1.4), (-1.8, 1.0), (None, 1.2)])
def test_peaks_return_and_the_rest_stays(limits):
    clipped = CHORD.clip(*limits)
    restored, is_intact = declip(clipped), clipped == CHORD
    assert gain(restored, clipped) > 25
    np.testing.assert_array_equal(restored[is_intact], CHORD[is_intact])
    assert (np.abs(restored) >= np.abs(clipped)).all()
    np.testing.assert_array_equal(declip(clipped, limits=limits), restored)


def test_units_and_offset_make_no_difference():
    clipped = CHORD.clip(-1.5, 1.5)
    np.testing.assert_allclose(declip(1e-9 * (clipped + 5)) * 1e9 - 5, declip(clipped), atol=1e-4)


def test_integer_stereo_with_one_channel_intact():
    clean = np.rint(np.column_stack([22_000 * CHORD, 9_000 * CHORD]))
    clipped = clean.clip(-32768, 32767).astype(np.int16)
    restored = declip(clipped, channel_axis=1)
    assert restored.dtype == np.float32
    assert gain(restored, clipped, clean) > 25
    np.testing.assert_array_equal(restored[:, 1], clean[:, 1])


def test_runs_longer_than_the_windows():
    slow = np.sin(np.arange(20_000) / 700)
    assert gain(declip(slow.clip(-0.8, 0.8)), slow.clip(-0.8, 0.8), slow) > 15


def test_heavy_clipping_is_not_made_worse(rng):
    noisy = rng.normal(CHORD, 0.2)[:800]
    assert gain(declip(noisy.clip(-0.4, 0.4)), noisy.clip(-0.4, 0.4), noisy) > 0.5


def test_missing_samples_stay_missing():
    clipped = np.where(T % 97 == 0, np.nan, CHORD.clip(-1.5, 1.5))
    restored = declip(clipped)
    np.testing.assert_array_equal(np.isnan(restored), np.isnan(clipped))
    assert gain(restored, clipped) > 20


@pytest.mark.parametrize("data", [CHORD, np.zeros(50), np.sign(CHORD), np.ones(1)])
def test_nothing_clipped_is_a_copy_and_a_warning(data):
    with pytest.warns(UserWarning, match="nothing is restored"):
        np.testing.assert_array_equal(declip(data), data)


def test_dask_arrays_stay_lazy():
    clipped = CHORD.clip(-1.5, 1.5)
    assert gain(declip(da.from_array(clipped, 1500)).compute(), clipped) > 25


@pytest.mark.parametrize(
    ("data", "limits", "word"),
    [
        (np.ones((50, 2)), None, "channel_axis"),
        (CHORD + 0j, None, "real"),
        (CHORD, (1, -1), "limits"),
        (CHORD, -1, "limits"),
        (CHORD, (1, 2, 3), "limits"),
        (CHORD, np.nan, "limits"),
    ],
)
def test_bad_input_is_named(data, limits, word):
    with pytest.raises((ValueError, TypeError), match=word):
        declip(data, limits=limits)


def test_inpaint_points_to_declip():
    with pytest.warns(UserWarning, match="declip"):
        ss.inpaint(CHORD[:600], missing=np.abs(CHORD[:600]) > 1.4)


@pytest.mark.parametrize(
    "bend",
    [
        lambda x: np.tanh(x + 0.3),
        lambda x: x.clip(-1.5, 1.5) - 0.5 * (x.clip(-1.5, 1.5) / 1.5) ** 3,
        lambda x: np.where(
            abs(x) < 0.7, x, np.sign(x) * (0.7 + 0.3 * np.tanh(abs(x) / 0.3 - 7 / 3))
        ),
    ],
    ids=["off centre", "cubic", "knee"],
)
def test_a_rough_signal_gains_however_it_was_bent(bend, rng):
    rough = signal.lfilter([1], [1, -0.9], rng.normal(size=6000))
    bent = bend(0.5 * rough / rough.std())
    clipped = bent.clip(*np.quantile(bent, [0.015, 0.985]))
    assert gain(declip(clipped), clipped, bent) > 1


def test_a_noisy_sound_gains_after_a_cubic_clipper(rng):
    swell = np.exp(np.sin(np.arange(12_000) / 400))
    sound = signal.lfilter([1], [1, -1.7, 0.85], rng.normal(size=12_000)) * swell
    driven = (sound / sound.std() / 2).clip(-1, 1)
    bent = 1.5 * driven - 0.5 * driven**3
    assert gain(declip(bent.clip(-0.85, 0.85)), bent.clip(-0.85, 0.85), bent) > 2


def test_a_smooth_peak_beside_a_jump_is_not_overdrawn():
    t = np.linspace(0, 1, 2048)
    heavisine = 4 * np.sin(4 * np.pi * t) - np.sign(t - 0.3) - np.sign(0.72 - t)
    clipped = heavisine.clip(np.quantile(heavisine, 0.1), None)
    assert gain(declip(clipped), clipped, heavisine) > 1
