import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import sparsesig as ss
from sparsesig.cameras import _demosaic

SCENE = data.chelsea()[70:151, 130:225].astype("f4")


def mosaic(image, pattern="RGGB"):
    r, c = np.indices(image.shape[:2])
    return image[r, c, np.array(["RGB".index(letter) for letter in pattern])[r % 2 * 2 + c % 2]]


def error(found, scene=SCENE):
    return np.sqrt(np.mean((found - scene) ** 2))


def bilinear(raw, pattern):
    sites = [mosaic(np.broadcast_to(unit, (*raw.shape, 3)), pattern) for unit in np.eye(3)]
    tent = np.outer([1, 2, 1], [1, 2, 1])
    planes = [
        np.where(s, raw, ndimage.convolve(s * raw, tent) / ndimage.convolve(s, tent)) for s in sites
    ]
    return np.dstack(planes)


@pytest.mark.parametrize("pattern", ["RGGB", "BGGR", "GRBG", "GBRG"])
@pytest.mark.parametrize("method", ["directional", "auto"])
def test_every_pattern_beats_bilinear_and_keeps_exact_data(pattern, method):
    raw = mosaic(SCENE, pattern)
    found = ss.demosaic(raw, pattern, sigma=0, method=method)
    assert error(found) < 0.6 * error(bilinear(raw, pattern))
    np.testing.assert_allclose(mosaic(found, pattern), raw, atol=0.02)


def test_a_clean_mosaic_is_not_taken_for_noisy():
    raw = mosaic(SCENE)
    assert error(ss.demosaic(raw, "rggb")) < 1.1 * error(ss.demosaic(raw, "RGGB", sigma=0))


@pytest.mark.parametrize(
    "degrade",
    [lambda raw, rng: rng.normal(raw, 12), lambda raw, rng: 2.0 * rng.poisson(raw / 2)],
    ids=["white", "photons"],
)
def test_noise_is_removed_in_any_units(degrade):
    raw = degrade(mosaic(SCENE), np.random.default_rng(0))
    found = ss.demosaic(raw, "RGGB")
    assert error(found) < 0.65 * error(ss.demosaic(raw, "RGGB", method="directional"))
    assert error(ss.demosaic(1e-6 * raw + 1, "RGGB") * 1e6 - 1e6, found) < 0.5


def test_dead_pixels_are_filled():
    raw = mosaic(SCENE)
    raw[::17, ::13] = np.nan
    assert error(ss.demosaic(raw, "RGGB")) < 1.2 * error(ss.demosaic(mosaic(SCENE), "RGGB"))


@pytest.mark.parametrize("shape", [(2, 2), (3, 5), (31, 30)])
def test_a_flat_colour_is_exact(shape):
    scene = np.broadcast_to(np.uint16([900, 400, 30]), (*shape, 3))
    np.testing.assert_allclose(ss.demosaic(mosaic(scene), "RGGB"), scene, atol=0.05)


def test_tiles_keep_the_pattern_and_dask_agrees(monkeypatch):
    raw = mosaic(SCENE)
    whole = ss.demosaic(raw, "RGGB", method="directional")
    monkeypatch.setattr(_demosaic, "_TILE_PIXELS", 2000)
    tiled = ss.demosaic(raw, "RGGB", method="directional")
    np.testing.assert_allclose(tiled, whole, atol=0.02)
    lazy = ss.demosaic(da.from_array(raw, 33), "RGGB", method="directional")
    np.testing.assert_array_equal(lazy.compute(), tiled, strict=True)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((8, 8), {"pattern": "RGBG"}, "pattern"),
        ((8, 8, 3), {}, "one plane"),
        ((1, 8), {}, "2x2"),
        ((8, 8), {"sigma": [1, 2]}, "sigma"),
        ((8, 8), {"sigma": np.ones((8, 8))}, "sigma"),
    ],
)
def test_wrong_arguments_are_named(shape, options, message):
    with pytest.raises(ValueError, match=message):
        ss.demosaic(np.ones(shape), **{"pattern": "RGGB"} | options)


def test_deep_shadows_do_not_set_the_noise_of_the_highlights():
    raw = 1.5 * np.random.default_rng(0).poisson(mosaic(data.astronaut()[40:200, 150:310]) / 1.5)
    model = ss.noise._internal.mosaic_noise(raw)
    np.testing.assert_allclose(model.offset + 180 * model.gain, 1.5 * 180, rtol=0.3)
