import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.data import camera

import sparsesig as ss

SCENE = camera()[100:132, 200:232].astype(np.float32)


def test_deblurring_matches_python_and_estimates_the_noise(run, rng):
    psf = np.array([[0, 0, 0], [9, 90, 60], [0, 30, 0]], np.uint8)
    ss.io.write("psf.png", np.dstack([psf] * 3))  # grey, saved as RGB
    blurred = rng.normal(ndimage.convolve(SCENE, psf / psf.sum()), 1).astype(np.float32)
    np.save("a.npy", blurred)
    status, out, errors = run("deblur a.npy -o b.npy --psf psf.png")
    assert (status, errors) == (0, [])
    assert "the noise was estimated" in out
    np.testing.assert_allclose(np.load("b.npy"), ss.deblur(blurred, psf), atol=1e-3)
    assert np.std(np.load("b.npy") - SCENE) < 0.6 * np.std(blurred - SCENE)


@pytest.mark.parametrize(
    ("words", "psf"),
    [
        ("--std 1", ss.deblurring.gaussian_psf(1)),
        ("--std 1,0.5", ss.deblurring.gaussian_psf([1, 0.5])),
        ("--disc 1.5", ss.deblurring.disc_psf(1.5)),
        ("--airy 1", ss.deblurring.airy_psf(1)),
        ("--motion 4 --angle 30", ss.deblurring.motion_psf(4, angle=30)),
    ],
)
def test_a_flat_psf_deblurs_a_volume_plane_by_plane(run, words, psf):
    np.save("a.npy", volume := np.stack([SCENE, SCENE[::-1]]))
    assert run(f"deblur a.npy -o b.npy --axes ZYX --sigma 2 --no-check-psf {words}").status == 0
    np.testing.assert_allclose(
        np.load("b.npy")[1], ss.deblur(volume[1], psf, sigma=2, check_psf=False), atol=1e-3
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("deblur --std 1 --angle 3", "--angle describes --motion"),
        ("deblur --std 1 --lam 1", "lam and reweightings need"),
        ("deblur --std 1,1,1,1", "at most three axes"),
        ("deblur --psf zero.npy", "positive sum"),
        ("deblur --psf absent.png", "absent.png: No such file"),
        ("encode --bits 17", "bits must be at most 16"),
        ("encode --ratio 2", "ratio"),
    ],
)
def test_a_wrong_option_is_reported_once(run, words, cause):
    for name in "a.npy", "b.npy", "zero.npy":
        np.save(name, np.zeros((3, 3)))
    status, _, (error,) = run(f"{words} a.npy b.npy -o out")
    assert status == 1
    assert cause in error


@pytest.mark.parametrize(
    ("command", "name", "task"),
    [
        ("denoise", "method", partial(ss.denoise, SCENE)),
        ("deblur", "method", partial(ss.deblur, SCENE, [[1]])),
        ("deblur", "boundary", partial(ss.deblur, SCENE, [[1]])),
        ("inpaint", "method", partial(ss.inpaint, SCENE)),
        ("decode", "method", partial(ss.reconstruct, np.eye(2), [1, 2])),
    ],
)
def test_the_choices_are_those_of_python(run, capsys, command, name, task):
    with pytest.raises(ValueError, match="choose from") as refusal:
        task(**{name: "magic"})
    with pytest.raises(SystemExit, match="2"):
        run(f"{command} --{name} magic")
    messages = str(refusal.value), capsys.readouterr().err
    in_python, here = (set(re.findall(r"\w+", text.split("choose from")[1])) for text in messages)
    assert here == in_python


@pytest.mark.parametrize("words", ["deblur --psf", "inpaint --missing"])
def test_a_psf_or_mask_is_never_replaced(run, words):
    np.save("a.npy", SCENE)
    np.save("b.npy", np.ones((1, 1)))
    (error,) = run(f"{words} b.npy a.npy -o b.npy --overwrite").errors
    assert "is an input" in error


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("deblur --std 1,1,1", "the PSF has 3 axes"),
        ("inpaint --missing small.npy", "does not fit (32, 32)"),
        ("inpaint --missing all.npy", "nothing is known"),
    ],
)
def test_a_companion_must_fit_the_image(run, words, cause):
    np.save("a.npy", SCENE)
    np.save("small.npy", np.eye(3))
    np.save("all.npy", np.ones(SCENE.shape))
    (error,) = run(f"{words} a.npy -o b.npy").errors
    assert cause in error
    assert not Path("b.npy").exists()


def test_inpainting_changes_only_what_a_coloured_mask_marks(run, rng):
    clean = np.dstack([SCENE, SCENE / 2, 255 - SCENE, SCENE[::-1]]).astype(np.uint8)
    lost, damaged = rng.random(SCENE.shape) < 0.2, clean.copy()
    damaged[lost, :3] = 0
    ss.io.write("a.png", damaged)
    ss.io.write("mask.png", lost[..., None] * np.uint8([255, 0, 0]))
    assert run("inpaint a.png -o b.png --missing mask.png --figure f.png").status == 0
    result = ss.io.read("b.png")
    np.testing.assert_array_equal(result.alpha, clean[..., 3])
    np.testing.assert_array_equal(result.data[~lost], clean[~lost, :3])
    assert np.abs(result.data - clean[..., :3].astype(float))[lost].mean() < 5


def test_the_ripples_of_a_jpeg_mask_are_not_missing(run):
    np.save("a.npy", SCENE)
    ss.io.write("mask.jpg", 255 * np.eye(32, dtype=np.uint8))
    assert np.count_nonzero(ss.io.read("mask.jpg").data) > 64
    assert run("inpaint a.npy -o b.npy --missing mask.jpg").status == 0
    np.testing.assert_array_equal(np.load("b.npy") != SCENE, np.eye(32))


@pytest.mark.parametrize("each_frame", [False, True])
def test_no_data_and_masked_pixels_of_a_film_are_filled(run, rng, each_frame):
    clean = np.stack([SCENE, SCENE + 50]).astype(np.int16)
    lost = rng.random(clean.shape if each_frame else SCENE.shape) < 0.1
    film = np.where(lost, 0, clean)
    film[0, 5, 5:9] = -9999
    tifffile.imwrite("a.tif", film, extratags=[(42113, "s", 0, "-9999")])
    np.save("mask.npy", lost)
    assert run("inpaint a.tif -o b.tif --missing mask.npy").status == 0
    assert np.abs(tifffile.imread("b.tif") - clean)[film != clean].mean() < 8


def test_inpainting_says_when_nothing_is_missing_and_can_denoise(run, rng):
    np.save("a.npy", noisy := rng.normal(SCENE, 10))
    status, _, (warning,) = run("inpaint a.npy -o b.npy")
    assert (status, "with --missing" in warning) == (0, True)
    np.testing.assert_array_equal(np.load("b.npy"), noisy)
    assert "the noise was estimated" in run("inpaint a.npy -o c.npy --sigma auto").out
    assert np.std(np.load("c.npy") - SCENE) < 8


def test_the_codec_returns_the_type_axes_and_spacing(run):
    pixels = (np.stack([SCENE, SCENE[::-1]]) * 100).astype(np.uint16)
    metadata = {"axes": "CYX", "unit": "um"}
    tifffile.imwrite("a.tif", pixels, imagej=True, resolution=(4, 4), metadata=metadata)
    assert run("encode a.tif -o sent --ratio 0.5 --bits 10 --seed 3").status == 0
    assert run("decode sent -o back").status == 0
    result, sent = ss.io.read("back/a.tif"), ss.sensing.Measurements.load("sent/a.npz")
    assert (len(sent.codes), sent.bits, sent.seed) == (pixels.size // 2, 10, 3)
    assert (result.axes, result.data.dtype, result.spacing["X"]) == ("CYX", np.uint16, 0.25)
    np.testing.assert_allclose(result.data, ss.sensing.decode(sent).clip(0), atol=0.51)


def test_a_withheld_seed_must_be_given_and_right(run):
    ss.io.write("a.png", SCENE, dtype="u1")
    run("encode a.png -o a.npz --ratio 1 --bits 16 --seed 5 --without-seed")
    assert "pass --seed" in run("decode a.npz -o b.png").errors[0]
    assert "seed 4 is not the one" in run("decode a.npz -o b.png --seed 4").errors[0]
    assert run("decode a.npz -o b.png --seed 5").status == 0
    assert np.std(ss.io.read("b.png").data - SCENE) < 0.2 * SCENE.std()


def test_measurements_from_python_decode_as_floats_and_bad_files_are_named(run):
    (sent := ss.sensing.encode(SCENE)).save("a.npz")
    Path("cut.npz").write_bytes(Path("a.npz").read_bytes()[:200])
    status, _, (error,) = run("decode cut.npz a.npz -o out")
    assert (status, error.startswith("sparsesig: cut.npz is damaged")) == (1, True)
    expected = ss.sensing.decode(sent).astype(np.float32)
    np.testing.assert_array_equal(tifffile.imread("out/a.tif"), expected, strict=True)


def test_the_codec_keeps_the_spacing_of_a_volume(run):
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 2}
    tifffile.imwrite(
        "a.tif", np.ones((2, 8, 8), "u1"), imagej=True, resolution=(4, 4), metadata=metadata
    )
    run("encode a.tif -o a.npz")
    assert run("decode a.npz -o b.tif").status == 0
    assert ss.io.read("b.tif").spacing == {"X": 0.25, "Y": 0.25, "Z": 2}


def test_a_film_is_not_encoded_as_a_volume(run):
    np.save("a.npy", np.ones((5, 8, 8)))
    assert "5 frames" in run("encode a.npy -o a.npz").errors[0]
    assert run("encode a.npy -o a.npz --axes ZYX").status == 0
