import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data, restoration

import sparsesig as ss
from sparsesig.denoising import _denoise

METHODS = ["nonlocal", "fast", "lowrank", "wavelet", "dct", "tv", "dictionary"]
CLEAN = data.camera()[60:189, 150:301].astype(float)
NOISY = np.random.default_rng(0).normal(CLEAN, 20)


def error(estimate, truth=CLEAN):
    return np.sqrt(np.mean(np.abs(estimate - truth) ** 2))


def test_quality_ranks_as_documented():
    peer = error(restoration.denoise_nl_means(NOISY, 5, 6, h=16, sigma=20))
    errors = {method: error(ss.denoise(NOISY, method=method)) for method in METHODS}
    assert errors["lowrank"] < errors["nonlocal"] < min(errors["dct"], errors["wavelet"])
    assert max(errors.values()) < 1.1 * peer


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gains_from_the_noise_model(method, rng):
    clean = data.camera()[:256, 100:356] / 2.0
    counts = rng.poisson(clean)
    blind = ss.denoise(counts, method=method)
    assert error(blind, clean) < 0.97 * error(
        ss.denoise(counts, sigma=np.std(counts - clean), method=method), clean
    )
    assert blind.mean() == pytest.approx(clean.mean(), rel=5e-3)
    noisy = clean + ndimage.gaussian_filter(rng.normal(0, 20, clean.shape), 0.8)
    assert error(ss.denoise(noisy, method=method), clean) < 0.75 * error(noisy, clean)


@settings(max_examples=8)
@given(st.sampled_from(METHODS), st.integers(-8, 8), st.integers(-1000, 1000))
def test_units_and_offset_do_not_matter(method, exponent, offset):
    unit, noisy = 10.0**exponent, NOISY[:40, :50]
    moved = ss.denoise(unit * (noisy + offset), method=method) / unit - offset
    assert error(moved, ss.denoise(noisy, method=method)) < 0.05


def test_ordinary_arrays_just_work():
    noisy = NOISY[:40, :50].clip(0, 255).round()
    expected = ss.denoise(noisy)
    noisy.flags.writeable = False
    for form in noisy, noisy.tolist(), np.asfortranarray(noisy), noisy.astype("i8"):
        np.testing.assert_array_equal(ss.denoise(form), expected)
    for dtype in "u1", ">u2", "f2", "f4":
        result = ss.denoise(noisy.astype(dtype))
        assert result.dtype == np.float32
        assert error(result, expected) < 0.05


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "shape",
    [
        (1,),
        (3,),
        (31,),
        (1, 1),
        (1, 97),
        (8, 8),
        (5, 300),
        (20, 20),
        (2, 21, 20),
        (8, 8, 8),
        (5, 6, 7),
        (30, 1, 30),
    ],
)
def test_small_and_thin_arrays(method, shape, rng):
    noisy = rng.normal(5, 1, shape)
    result = ss.denoise(noisy, method=method, sigma=1)
    assert result.shape == shape
    assert error(result, 5) <= (0.6 if noisy.size > 60 else 1.001) * error(noisy, 5)
    assert np.isfinite(ss.denoise(noisy, method=method)).all()
    np.testing.assert_allclose(ss.denoise(np.full(shape, 7.0), method=method, sigma=1), 7)


@pytest.mark.parametrize("method", ["wavelet", "dct"])
def test_signals(method, rng):
    clean = np.sin(np.arange(3000) / 15)
    assert error(ss.denoise(rng.normal(clean, 0.5), method=method), clean) < 0.17


def test_volumes_beat_their_slices(rng):
    clean = ndimage.gaussian_filter(rng.standard_normal((24, 24, 24)), 2)
    noisy = rng.normal(clean, 0.05)
    slices = np.array([ss.denoise(plane, sigma=0.05) for plane in noisy])
    assert error(ss.denoise(noisy), clean) < 0.85 * error(slices, clean)


def test_channels_are_filtered_jointly_wherever_they_lie(rng):
    clean = np.dstack([data.astronaut()[60:140, 180:260], np.full((80, 80), 255)])
    noisy = rng.normal(clean, [20, 20, 20, 0])
    joint = ss.denoise(noisy, channel_axis=-1)
    apart = np.dstack([ss.denoise(noisy[..., c]) for c in range(4)])
    assert error(joint, clean) < 0.9 * error(apart, clean)
    np.testing.assert_array_equal(joint[..., 3], 255)
    first = ss.denoise(np.moveaxis(noisy, -1, 0), channel_axis=0)
    assert error(np.moveaxis(first, 0, -1), joint) < 0.01
    with pytest.warns(UserWarning, match="channel_axis=-1"):
        ss.denoise(noisy[:8, :8])


def test_grey_saved_as_colour_is_denoised_like_grey():
    result = ss.denoise(np.dstack([NOISY] * 3), channel_axis=-1)
    assert error(result[..., 1]) < 1.03 * error(ss.denoise(NOISY))


def test_complex_images(rng):
    clean = CLEAN[:64, :64] * np.exp(0.7j)
    noisy = clean + rng.normal(0, 10, clean.shape) + 1j * rng.normal(0, 10, clean.shape)
    result = ss.denoise(noisy.astype("c8"), sigma=10 * np.sqrt(2))
    assert result.dtype == np.complex64
    assert error(result, clean) < 6


def test_missing_pixels_stay_put_and_do_no_harm(rng):
    missing = rng.random(NOISY.shape) < 0.02
    missing[40:60, 50:90] = True
    result = ss.denoise(np.where(missing, np.nan, NOISY))
    np.testing.assert_array_equal(np.isnan(result), missing)
    assert error(result[~missing], CLEAN[~missing]) < 1.05 * error(ss.denoise(NOISY))
    masked = ss.denoise(np.ma.masked_array(np.where(missing, np.inf, NOISY), missing))
    np.testing.assert_array_equal(masked.mask, missing)
    np.testing.assert_array_equal(masked.compressed(), result[~missing])
    assert np.isnan(ss.denoise(np.full((30, 30), np.nan))).all()


@pytest.mark.parametrize("method", ["nonlocal", "lowrank", "wavelet", "dct"])
@pytest.mark.parametrize("value", [65535, -3e38])
def test_a_wild_pixel_harms_only_its_neighbours(method, value):
    spoiled, far = NOISY.astype("f4"), np.s_[:, 60:]
    spoiled[20, 20] = value
    expected = error(ss.denoise(NOISY, method=method)[far], CLEAN[far])
    assert (
        error(ss.denoise(spoiled, method=method, outliers=False)[far], CLEAN[far]) < 1.03 * expected
    )


def test_clean_photographs_and_no_noise_change_little():
    assert error(ss.denoise(CLEAN)) < 1
    np.testing.assert_array_equal(ss.denoise(NOISY, sigma=0), NOISY)
    assert np.abs(ss.denoise(NOISY, sigma=1e-9) - NOISY).max() < 2e-8


def test_strength_trades_grain_for_smoothness():
    changes = [error(ss.denoise(NOISY, strength=s), NOISY) for s in (0, 0.6, 1, 2)]
    assert changes[0] == 0
    assert changes == sorted(changes)


def test_tiles_run_side_by_side_to_the_same_bits_but_a_function_stays_on_its_thread(monkeypatch):
    monkeypatch.setitem(_denoise._TILE_PIXELS, 2, 50 * 50)
    one, many = (ss.denoise(NOISY, sigma=20, method="fast", workers=n) for n in (1, 5))
    np.testing.assert_array_equal(one, many)
    seen = set()
    ss.denoise(NOISY, sigma=20, prior=lambda y, _: seen.add(threading.get_ident()) or y, workers=5)
    assert seen == {threading.get_ident()}


@pytest.mark.parametrize("method", ["nonlocal", "fast", "wavelet"])
def test_tiles_leave_no_seams(method, monkeypatch, capsys):
    whole = ss.denoise(NOISY, method=method)
    monkeypatch.setitem(_denoise._TILE_PIXELS, 2, 80 * 80)
    tiled = ss.denoise(NOISY, method=method, progress=True)
    assert error(tiled) < 1.01 * error(whole)
    # Each tile has its own grid of patches, so the two differ a little everywhere.
    jumps = [np.abs(np.diff(result - CLEAN, axis=1))[:, 79].mean() for result in (tiled, whole)]
    assert jumps[0] < 1.05 * jumps[1]
    assert "100%" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_same_bits_from_any_threads_and_in_a_forked_child():
    expected = ss.denoise(NOISY, workers=3)
    np.testing.assert_array_equal(ss.denoise(NOISY, workers=1), expected)
    with ThreadPoolExecutor(3) as threads:
        np.testing.assert_array_equal(list(threads.map(ss.denoise, [NOISY] * 3)), [expected] * 3)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(ss.denoise, (NOISY,)).get(100), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": []}, "data is empty"),
        ({"data": [1, np.inf]}, "infinite"),
        ({"data": np.zeros((2, 2, 2, 2))}, "1, 2 or 3 axes"),
        ({"data": "photo.png"}, "data must hold numbers"),
        ({"sigma": -1}, "sigma"),
        ({"sigma": np.nan}, "sigma"),
        ({"sigma": [1, 2]}, "2 channels"),
        ({"method": "bm3d"}, "method.*wavelet"),
        ({"strength": -1}, "strength"),
        ({"channel_axis": 2}, "channel_axis"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ss.denoise(**{"data": NOISY} | options)


@pytest.mark.parametrize(
    ("shape", "channel_axis", "advice"),
    [((70, 80), -1, "grey image"), ((70, 80, 3), 0, "channel_axis=-1")],
)
def test_a_channel_axis_that_looks_like_space_gets_a_warning(shape, channel_axis, advice, rng):
    with pytest.warns(UserWarning, match=advice):
        ss.denoise(rng.random(shape), sigma=0, channel_axis=channel_axis)


def test_a_file_name_is_pointed_to_the_reader():
    with pytest.raises(TypeError, match=r"io\.read"):
        ss.denoise("photo.png")
