import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, signal
from skimage import data

import sparsesig as ss

PHOTO = data.camera()[60:188, 160:288] * 0.8 + 20
SCENES = [PHOTO, data.grass()[:96, :96], data.page()[40:136, :96], data.coins()[30:126, 20:116]]


def rms(estimate, truth=PHOTO):
    return np.sqrt(np.mean((estimate - truth) ** 2))


def quickly(noisy, **options):
    return ss.denoise(noisy, method="wavelet", **options)


TROUBLES = [
    lambda x, level, rng: rng.normal(x, level),
    lambda x, level, rng: rng.normal(x, level).round().clip(0, 255),
    lambda x, level, rng: rng.normal(x, np.linspace(level, 3 * level, x.shape[1])),
    lambda x, level, rng: level**2 / 4 * rng.poisson(x / (level**2 / 4)),
    lambda x, level, rng: x * rng.gamma(level, 1 / level, x.shape),
    lambda x, level, rng: rng.normal(x, level) + 500 * (rng.random(x.shape) < 0.002),
]


@settings(max_examples=24)
@given(st.integers(0, 3), st.integers(0, 5), st.integers(4, 25), st.integers(-6, 6))
def test_no_trouble_is_made_worse_in_any_unit(scene, trouble, level, exponent):
    clean, unit = SCENES[scene].astype(float), 10.0**exponent
    noisy = TROUBLES[trouble](clean, level, np.random.default_rng(level))
    result = quickly(unit * noisy, outliers=True) / unit
    assert rms(result, clean) < 1.02 * rms(noisy, clean)
    assert rms(result, quickly(noisy, outliers=True)) < 0.02 * rms(noisy, clean)


def test_hot_pixels_go_with_a_warning_unless_the_caller_has_spoken(rng):
    noisy = rng.normal(PHOTO, 5)
    expected = rms(quickly(noisy))
    noisy[50, 50] = noisy[0, 9] = 3000
    for sigma in None, 5:
        with pytest.warns(ss.DefectWarning, match="outliers=False"):
            assert rms(quickly(noisy, sigma=sigma)) < 1.05 * expected
    for options in {"outliers": True}, {"sigma": ss.NoiseModel(offset=25, outliers=True)}:
        assert rms(quickly(noisy, **options)) < 1.05 * expected
    for options in {"outliers": False}, {"sigma": 0}, {"strength": 0}:
        assert quickly(noisy, **options)[50, 50] > 2900


def test_a_signal_keeps_its_spikes_unless_asked(rng):
    noisy = rng.normal(np.sin(np.arange(2000) / 50), 0.1)
    noisy[700] += 20
    assert quickly(noisy)[700] > 19
    assert quickly(noisy, outliers=True)[700] == pytest.approx(np.sin(14), abs=0.1)


def test_salt_and_pepper_is_removed_better_than_by_a_median(rng):
    hit = rng.random(PHOTO.shape) < 0.2
    noisy = np.where(hit, rng.choice([0, 255], hit.shape), rng.normal(PHOTO, 3))
    assert rms(quickly(noisy, outliers=True)) < 0.5 * rms(ndimage.median_filter(noisy, 3))


def test_a_map_is_obeyed_in_chunks_too(rng):
    levels = np.where(np.indices(PHOTO.shape)[1] < 64, 0.0, 20.0)
    noisy = rng.normal(PHOTO, levels)
    result = quickly(noisy, sigma=levels)
    np.testing.assert_array_equal(result[:, :64], PHOTO[:, :64])
    assert rms(result) < 1.1 * rms(np.where(levels > 0, quickly(noisy, sigma=20), PHOTO))
    lazy = quickly(da.from_array(noisy, chunks=64), sigma=levels).compute()
    assert rms(lazy) < 1.02 * rms(result)


def test_a_calibration_tames_noisy_pixels(rng):
    variances = np.where(rng.random(PHOTO.shape) < 0.03, 2500.0, 4.0)
    noisy = rng.normal(rng.poisson(PHOTO), np.sqrt(variances))
    known = quickly(noisy, sigma=ss.NoiseModel(gain=1, offset=variances))
    mean = quickly(noisy, sigma=ss.NoiseModel(gain=1, offset=variances.mean()))
    assert rms(known) < 0.85 * rms(mean)


@pytest.mark.parametrize("kind", ["speckle", "photons", "clipping"])
def test_skewed_noise_leaves_no_bias(kind, rng):
    clean = np.kron([[5.0, 40], [120, 250]], np.ones((64, 64)))
    noisy = {
        "speckle": clean * rng.gamma(2, 1 / 2, clean.shape),
        "photons": 100.0 * rng.poisson(clean / 100),
        "clipping": rng.normal(clean, 25).clip(0, 255),
    }[kind]
    result = quickly(noisy)
    for part in np.s_[8:56, 8:56], np.s_[72:120, 72:120]:
        assert result[part].mean() == pytest.approx(clean[part].mean(), abs=1.5, rel=0.025)
    assert rms(result, clean) < 0.4 * rms(noisy, clean)


def test_a_dark_scene_under_clipped_noise_passes_the_last_check(rng):
    clean = np.pad(PHOTO[:50, :50], 55)
    noisy = rng.normal(clean, 35).clip(0)
    assert rms(quickly(noisy), clean) < 0.35 * rms(noisy, clean)


@pytest.mark.parametrize("axis", [0, 1])
def test_stripes_are_pointed_out_and_removed(axis, rng):
    noisy = rng.normal(PHOTO, 5) + np.expand_dims(rng.normal(0, 8, 128), axis)
    with pytest.warns(UserWarning, match=f"stripes={axis + 1}"):
        kept = quickly(noisy[None], channel_axis=0)[0]
    assert rms(quickly(noisy[None], channel_axis=0, stripes=axis + 1)[0]) < 0.6 * rms(kept)


def test_a_few_bad_columns_go_and_an_edge_stays(rng):
    clean = np.repeat([[50.0, 150.0]], 64, axis=1) + np.zeros((100, 1))
    noisy = rng.normal(clean, 3)
    noisy[:, [20, 90]] += [40, -60]
    assert rms(quickly(noisy, stripes=0), clean) < 1.5


def test_unrelated_channels_have_no_say_in_each_other(rng):
    spots = ndimage.gaussian_filter(3e2 * (rng.random((2, 96, 96)) < 0.01), (0, 1.5, 1.5))
    for clean, options in (spots, {}), (spots[[0, 0]], {"mix_channels": False}):
        noisy = rng.normal(clean, 3)
        apart = [ss.denoise(channel, sigma=3) for channel in noisy]
        result = ss.denoise(noisy, sigma=3, channel_axis=0, **options)
        np.testing.assert_allclose(result, apart, atol=1e-4)
    assert rms(ss.denoise(noisy, sigma=3, channel_axis=0), clean) < 0.9 * rms(result, clean)


@pytest.mark.parametrize("marker", [-9999, np.finfo("f4").min])
def test_a_no_data_value_counts_as_missing(marker, rng):
    noisy, void = rng.normal(PHOTO, 5).astype("f4"), np.tri(128, k=-60, dtype=bool)
    expected = np.where(void, marker, quickly(np.where(void, np.nan, noisy)))
    np.testing.assert_array_equal(quickly(np.where(void, marker, noisy)), expected)


def test_noise_behind_a_low_pass_filter_is_removed(rng):
    b, a = signal.butter(4, 0.3)
    clean = signal.lfilter(b, a, np.repeat(rng.integers(0, 2, 30), 300))
    noisy = clean + signal.lfilter(b, a, rng.normal(0, 0.3, clean.size))
    assert rms(quickly(noisy), clean) < 0.35 * rms(noisy, clean)


def test_smooth_grain_is_the_scene_if_it_has_noise_of_its_own(rng):
    grain = ndimage.gaussian_filter(rng.normal(0, 140, (160, 160)), 1)
    noisy = rng.normal(grain, 6)
    assert rms(quickly(noisy), grain) < 6
    assert quickly(grain).std() < 0.35 * grain.std()


def test_dense_print_is_not_taken_for_grain(rng):
    page = Image.new("L", (160, 160), 240)
    words = "\n".join(" ".join(map(str, rng.integers(10**5, size=8))) for _ in range(16))
    ImageDraw.Draw(page).multiline_text((0, 0), words, 20, ImageFont.load_default(10), spacing=1)
    clean = np.array(page, float)
    assert rms(quickly(clean), clean) < 1
    assert rms(quickly(rng.normal(clean, 5)), clean) < 5.1


@pytest.mark.parametrize(
    "options",
    [{"outliers": "no"}, {"mix_channels": 2}, {"stripes": 2}, {"stripes": 0, "channel_axis": 0}],
)
def test_bad_switches_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        ss.denoise(PHOTO[:8], **options)


def test_bright_strokes_on_black_are_not_shot_noise():
    page, font = Image.new("L", (180, 180)), ImageFont.load_default(24)
    for i, (row, column) in enumerate(np.ndindex(9, 9)):
        ImageDraw.Draw(page).text(
            (20 * column, 20 * row), str(7 * i % 10), 255, font, stroke_width=1
        )
    strokes = ndimage.gaussian_filter(np.array(page, float), 0.5)
    noisy = np.random.default_rng(1).normal(strokes, 3).clip(0, 255).round()
    assert ss.estimate_noise(noisy).sigma == pytest.approx(3, rel=0.3)
    assert np.std(ss.denoise(noisy) - strokes) < np.std(noisy - strokes)
