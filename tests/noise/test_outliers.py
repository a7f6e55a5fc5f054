import numpy as np
import pytest
from skimage import data

import sparsesig as ss
from sparsesig.noise._internal import clipping_limits, lone_pixels

PHOTO = data.camera()[60:220, 160:320].astype(float)


def lone(image, sigma):
    return lone_pixels(np.asarray(image, float)[None], ss.NoiseModel(offset=sigma**2))[0]


@pytest.mark.parametrize("shape", [(3000,), (70, 90), (6, 40, 40)])
def test_hot_and_dead_samples_are_found_up_to_the_border(shape, rng):
    hit = rng.random(shape) < 0.003
    hit.flat[[0, -1, 500, 501]] = True
    spoiled = rng.normal(0, 1, shape) + hit * rng.choice([-60, 80], shape)
    spoiled.flat[505] = np.nan
    hit.flat[505] = False
    np.testing.assert_array_equal(lone(spoiled, 1), hit)


def test_a_hot_pixel_is_found_in_every_plane(rng):
    film = rng.normal(0, 1, (12, 30, 30))
    film[:, 7, 9] += 30
    np.testing.assert_array_equal(lone(film, 1), film > 15)


def test_stars_lines_and_glints_are_explained(rng):
    places = np.mgrid[10:90:15, 10:90:15].reshape(2, -1).T + rng.uniform(-2, 2, (36, 2))
    stars = ss.spikes.GaussianPSF((96, 96), 0.5)(places, np.geomspace(1e3, 1e6, 36))
    drawing = 100 * np.eye(96)
    drawing[40, 5:30] = 100
    volume = np.zeros((20, 20, 20))
    volume[(np.arange(20),) * 3] = 100
    for scene in stars, drawing, volume, PHOTO:
        assert not lone(rng.normal(scene, 3), 3).any()


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_salt_and_pepper_is_found_however_dense(share, rng):
    hit = rng.random(PHOTO.shape) < share
    spoiled = np.where(hit, rng.choice([0, 255], hit.shape), rng.normal(20 + 0.8 * PHOTO, 3))
    assert np.mean(lone(spoiled, 3) != hit) < 1e-3


def test_long_tails_and_clipping_are_not_impulses(rng):
    speckled = PHOTO * rng.exponential(size=PHOTO.shape)
    assert not lone_pixels(speckled[None], ss.NoiseModel(speckle=1, intensity=100)).any()
    counts = rng.poisson(PHOTO / 200).astype(float)
    assert not lone_pixels(counts[None], ss.NoiseModel(gain=1, intensity=0.5)).any()
    assert not lone(rng.normal(PHOTO - 100, 30).clip(0, 255), 30).any()


@pytest.mark.parametrize("rounded", [False, True])
def test_limits_are_where_values_pile_up(rounded, rng):
    noisy = rng.normal(PHOTO[None], 10)
    noisy = noisy.round() if rounded else noisy
    assert clipping_limits(noisy) == (-np.inf, np.inf)
    assert clipping_limits(noisy.clip(max=230)) == (-np.inf, 230)
    assert clipping_limits(noisy.clip(10, 230)) == (10, 230)
    assert clipping_limits(rng.poisson(PHOTO[None] / 100) * 1.0) == (-np.inf, np.inf)
