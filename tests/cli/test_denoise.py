from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile

import sparsesig as ss

DENOISE = "denoise --method wavelet"


def denoised(data, **options):
    return ss.denoise(data, method="wavelet", **options)


@pytest.mark.parametrize(
    "pixels", [np.array([[2**62 + 1, -3]]), np.array([[np.inf, np.nan, 0.1]], np.float16)]
)
def test_sigma_zero_copies_every_bit(run, pixels):
    tifffile.imwrite("a.tif", pixels)
    assert run("denoise a.tif -o b.tif --sigma 0 -q") == (0, "", [])
    np.testing.assert_array_equal(tifffile.imread("b.tif"), pixels, strict=True)


def test_colours_are_filtered_as_in_python_and_alpha_is_not(run, rng):
    pixels = rng.normal(30_000, 500, (32, 32, 4)).astype(np.uint16)
    Path("a.png").write_bytes(imagecodecs.png_encode(pixels))
    status, out, _ = run(f"{DENOISE} a.png -o b.png --strength 0.8 --workers 1")
    result = imagecodecs.png_decode(Path("b.png").read_bytes())
    expected = denoised(pixels[..., :3], channel_axis=-1, strength=0.8)
    np.testing.assert_allclose(result[..., :3], expected, atol=0.51)
    np.testing.assert_array_equal(result[..., 3], pixels[..., 3], strict=True)
    assert status == 0
    sigma = ss.estimate_noise(pixels[..., :3], channel_axis=-1).sigma
    assert f"estimated from the data, so it is taken to have {sigma=:.4g}" in out


def test_time_points_and_channels_are_not_depth(run, rng):
    pixels = rng.normal(100, 5, (2, 5, 2, 16, 16)).astype(np.float32)
    tifffile.imwrite("a.tif", pixels, imagej=True, metadata={"axes": "TZCYX"})
    run(f"{DENOISE} a.tif -o b.tif --sigma 5,4")
    expected = denoised(pixels, sigma=[5, 4], channel_axis=2, time_axis=0)
    np.testing.assert_array_equal(tifffile.imread("b.tif"), expected)


def test_an_unexplained_axis_counts_frames_unless_named(run, rng):
    np.save("a.npy", stack := rng.normal(100, 5, (6, 16, 16)))
    run(f"{DENOISE} a.npy -o frames.npy --sigma 5")
    run(f"{DENOISE} a.npy -o volume.npy --sigma 5 --axes ZYX")
    np.testing.assert_allclose(np.load("frames.npy"), denoised(stack, sigma=5, time_axis=0))
    np.testing.assert_allclose(np.load("volume.npy"), denoised(stack, sigma=5))


def test_the_noise_of_a_film_is_estimated_once(run, rng):
    film = rng.normal(100 * np.arange(5)[:, None, None], 5, (5, 32, 32))
    film[1] = np.nan
    np.save("a.npy", film)
    out = run(f"{DENOISE} a.npy -o b.npy").out
    assert out.count("estimated") == 1
    assert float(out.split("sigma=")[1].split(",")[0]) == pytest.approx(5, rel=0.1)
    assert np.isnan(np.load("b.npy")).all(axis=(1, 2)).tolist() == [0, 1, 0, 0, 0]


@pytest.mark.parametrize(("dtype", "hole"), [("i2", -9999), ("f4", -9999), ("f4", np.inf)])
def test_missing_pixels_stay_and_do_not_spread(run, rng, dtype, hole):
    pixels = rng.normal(100, 5, (32, 32)).astype(dtype)
    pixels[8:14, 8:14] = hole
    tifffile.imwrite("a.tif", pixels, extratags=[(42113, "s", 0, "-9999")])
    assert run(f"{DENOISE} a.tif -o b.tif").status == 0
    result = tifffile.imread("b.tif")
    np.testing.assert_array_equal(result == hole, pixels == hole)
    assert np.abs(result[pixels != hole] - 100).max() < 6


def test_the_clipped_share_is_printed_for_each_file(run):
    for name in "a.npy", "b.npy":
        np.save(name, [[1.0, 2.0], [3.0, 400.0]])
    status, _, errors = run("denoise a.npy b.npy -o out --sigma 0 --dtype uint8 --format png")
    assert status == 0
    assert [line.split(" of ")[0] for line in errors] == [
        f"sparsesig: warning: {name}.npy: 25%" for name in "ab"
    ]


def test_a_file_name_is_plain_text_in_the_figure(run):
    np.save(name := "$_$.npy", np.eye(4))
    assert run(f"denoise {name} -o out --sigma 0 --figure out").status == 0
    assert ss.io.read("out/$_$.comparison.png").data.std() > 0


def test_hot_pixels_and_stripes_name_their_flags(run, rng):
    pixels = rng.normal(100, 3, (64, 128)) + rng.normal(0, 6, 128)
    pixels[9, 9] = 4000
    np.save("a.npy", pixels)
    outliers, stripes, *_ = run(f"{DENOISE} a.npy -o b.npy").errors
    assert "--no-outliers" in outliers
    assert "--stripes vertical" in stripes
    assert run(f"{DENOISE} a.npy -o c.npy --no-outliers --stripes vertical").errors == []
    np.testing.assert_allclose(np.load("c.npy"), denoised(pixels, outliers=False, stripes=0))


def test_a_model_is_saved_and_used_again_and_a_map_is_read(run, rng):
    np.save("a.npy", film := rng.normal(100, 5, (2, 32, 32)))
    run(f"{DENOISE} a.npy -o b.npy --save-noise-model m.npz")
    assert "estimated" not in run(f"{DENOISE} a.npy -o c.npy --noise-model m.npz").out
    np.testing.assert_array_equal(np.load("b.npy"), np.load("c.npy"))
    assert "m.npz exists" in run(f"{DENOISE} a.npy -o d.npy --save-noise-model m.npz").errors[0]
    np.save("map.npy", levels := rng.uniform(4, 6, (32, 32)))
    run(f"{DENOISE} a.npy -o e.npy --sigma-map map.npy --no-mix-frames")
    np.testing.assert_allclose(np.load("e.npy")[1], denoised(film[1], sigma=levels))


def test_channels_can_be_kept_apart(run, rng):
    np.save("a.npy", pair := rng.normal(50 * np.eye(32), 5, (2, 32, 32)))
    run("denoise a.npy -o b.npy --axes CYX --sigma 5 --no-mix-channels")
    np.testing.assert_allclose(np.load("b.npy"), [ss.denoise(c, sigma=5) for c in pair], atol=1e-4)


def test_rounding_away_the_gain_is_pointed_out(run, rng):
    np.save("a.npy", rng.normal(np.linspace(2, 7, 64), 0.4, (64, 64)).round().astype("u1"))
    assert "--dtype float32" in run(f"{DENOISE} a.npy -o b.npy").errors[0]
    assert run(f"{DENOISE} a.npy -o c.npy --dtype float32").errors == []
