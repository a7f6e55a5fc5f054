"""The check of the answer, the ends of the range, and blur that varies."""

import warnings

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal
from skimage import data

import sparsesig as ss
from sparsesig.deblurring import PSFGrid, disc_psf, gaussian_psf, psf_from_points
from sparsesig.deblurring._psf_check import narrowed

SCENE = data.camera()[90:186, 190:286].astype(float)
PSF = gaussian_psf(1.5)


def error(result, truth=SCENE):
    return np.sqrt(np.mean((result - truth) ** 2))


def gaussians(stds, size=13):
    windows = (signal.windows.gaussian(size, std) for std in stds)
    return np.array([np.outer(window, window) / window.sum() ** 2 for window in windows])


def test_narrowing_a_gaussian_gives_a_narrower_one():
    wide, narrow = gaussians([2, 1.4], 21)
    assert_allclose(narrowed(wide, 0.7), narrow, atol=1e-4)


def test_a_wider_psf_is_narrowed_by_degrees_and_does_no_harm(rng):
    y, widths = rng.normal(ndimage.convolve(SCENE, PSF), 2), []
    for std in 1.5, 1.7, 1.9, 2.4:
        with warnings.catch_warnings(action="ignore", category=ss.ModelWarning):
            plan = ss.plan(ss.deblur, y, gaussian_psf(std))
        widths.append((2 * np.pi * plan.psf.max()) ** -0.5)
    assert widths[0] == pytest.approx(1.5, 0.02)
    assert_allclose(widths, 1.6, atol=0.16)
    assert error(plan.apply(y)) < 0.8 * error(y)


def test_the_psf_of_a_signal_is_checked_too(rng):
    steps = np.repeat(rng.uniform(0, 255, 25), 40)
    y = rng.normal(ndimage.gaussian_filter1d(steps, 3), 1)
    assert error(ss.deblur(y, signal.windows.gaussian(25, 3)), steps) < 0.6 * error(y, steps)
    with pytest.warns(ss.ModelWarning, match="narrowed"):
        assert error(ss.deblur(y, signal.windows.gaussian(49, 6)), steps) < error(y, steps)


def test_a_sharp_subject_stays_and_the_rest_is_restored(rng):
    subject = np.hypot(*(np.indices(SCENE.shape) - 24)) < 18
    y = rng.normal(np.where(subject, SCENE, ndimage.convolve(SCENE, disc_psf(3))), 1.5)
    result, far = ss.deblur(y, disc_psf(3)), np.s_[60:, 60:]
    assert error(result[subject], SCENE[subject]) < 1.3 * 1.5
    assert error(result[far], SCENE[far]) < 0.6 * error(y[far], SCENE[far])


def test_a_soft_background_is_found_without_a_psf(rng):
    scene = data.astronaut().mean(axis=-1)[200:400, 60:260]
    is_sharp = np.indices(scene.shape)[0] < 70
    y = rng.normal(np.where(is_sharp, scene, ndimage.convolve(scene, disc_psf(4))), 1.5)
    result = ss.deblur(y, method="fast")
    assert error(result[:60], scene[:60]) < 1.2 * 1.5
    assert error(result[120:], scene[120:]) < 0.8 * error(y[120:], scene[120:])


@pytest.mark.parametrize("height", [1e4, 1e7])
def test_a_bright_source_stays_local(rng, height):
    star = height * np.exp(-np.sum((np.indices(SCENE.shape) - 12.0) ** 2, axis=0) / 8)
    noise, far = rng.normal(0, 2, SCENE.shape), np.s_[40:, 40:]
    plain, lit = (
        ss.deblur(ndimage.convolve(x, PSF) + noise, PSF, method="fast")
        for x in (SCENE, SCENE + star)
    )
    assert error(lit[far], SCENE[far]) < 1.05 * error(plain[far], SCENE[far])
    assert lit[:26, :26].sum() == pytest.approx((SCENE + star)[:26, :26].sum(), 0.02)


@pytest.mark.parametrize("noise", [0, 0.2])
def test_the_levels_of_a_drawing_are_not_read_as_clipping(rng, noise):
    drawing = 20 + 200.0 * np.kron(rng.integers(0, 2, (8, 8)), np.ones((8, 8)))
    y = rng.normal(ndimage.convolve(drawing, disc_psf(2.5)), noise).round().astype("u1")
    assert error(ss.deblur(y, disc_psf(2.5)), drawing) < 0.4 * error(y, drawing)


def test_stars_keep_their_light_with_an_inexact_psf_beside_one_that_bleeds(rng):
    places, stars = np.array([[12, 14], [14, 45], [30, 28], [50, 12]]), np.zeros((64, 64))
    stars[*places.T], stars[46, 46] = [3e3, 6e3, 9e3, 2e4], 4e5
    y = rng.poisson(ndimage.gaussian_filter(stars, (1.1, 1.3)) + 300).clip(max=4095)
    y[36:58, 46] = 4095
    result = ss.deblur(y, gaussian_psf(1.3), method="points") - 300
    fluxes = [result[r - 4 : r + 5, c - 4 : c + 5].sum() for r, c in places]
    assert_allclose(fluxes, stars[*places.T], atol=500)
    assert result.min() > -70  # four times the noise
    assert result.sum() < 1.3 * stars.sum()


def test_light_stays_nonnegative_and_other_data_does_not(rng):
    shapes = 200.0 * (SCENE[:48, :48] > 150)
    y = rng.normal(ndimage.convolve(shapes, PSF), 3)
    assert ss.deblur(y, PSF, method="fast").min() >= 0
    assert ss.deblur(y, PSF, method="fast", nonnegative=False).min() < 0
    assert error(ss.deblur(y - 100, PSF, method="fast"), shapes - 100) < error(y, shapes)


def test_an_alpha_channel_and_a_clean_ramp_stay_as_they_are(rng):
    colour = rng.normal(ndimage.convolve(SCENE[:48, :48], PSF), 2).round()
    alpha = 255.0 * (np.hypot(*(np.indices((48, 48)) - 20)) < 15)
    cut_out = ss.deblur(np.dstack([colour, alpha]), PSF, channel_axis=-1, method="fast")
    assert error(cut_out[..., 0], SCENE[:48, :48]) < 1.05 * error(colour, SCENE[:48, :48])
    assert_allclose(cut_out[..., 1], alpha)
    ramp = (1.5 * np.indices((64, 64))[1]).round().astype("u1")
    with warnings.catch_warnings(action="ignore", category=ss.ModelWarning):
        assert error(ss.deblur(ramp, PSF), ramp) < 1


def test_a_grid_beats_its_mean_and_chunks_know_their_place(rng, tmp_path):
    scene = data.camera()[100:148, 100:400].astype(float)
    psfs = gaussians([0.8, 2.2, 1.2])[None]
    y = rng.normal(ss.operators.VaryingBlur(scene.shape, psfs)(scene), 1.5)
    ss.plan(ss.deblur, y, PSFGrid(psfs), method="fast").save(tmp_path / "plan.npz")
    plan = ss.Plan.load(tmp_path / "plan.npz")
    assert_allclose(plan.psf.psfs, psfs, atol=0.02)
    whole = error(plan.apply(y), scene)
    assert whole < 0.8 * error(
        ss.deblur(y, psfs.mean((0, 1)), method="fast", check_psf=False), scene
    )
    assert error(plan.apply(da.from_array(y, 150)).compute(), scene) < 1.1 * whole


def test_points_give_the_psfs_of_the_corners(rng):
    stars, psfs = np.zeros((160, 160)), gaussians([1.0, 1.4, 1.4, 1.9]).reshape(2, 2, 13, 13)
    stars[12::19, 12::19] = rng.uniform(3e4, 6e4, (8, 8))
    y = rng.poisson(ss.operators.VaryingBlur(stars.shape, psfs)(stars) + 100)
    found = psf_from_points(y, grid=2, shape=(13, 13))
    assert_allclose(found.psfs, psfs, atol=0.006)
    assert_array_equal(psf_from_points(y, grid=(1, 1)).psfs[0, 0], psf_from_points(y))
    with pytest.raises(ValueError, match="needs 300 isolated points"):
        psf_from_points(y, grid=10)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: PSFGrid(np.ones((3, 5, 5))), r"psfs must have shape \(rows, columns"),
        (lambda: ss.deblur(SCENE, np.ones((2, 2, 5, 5))), "wrap a grid of PSFs in PSFGrid"),
        (lambda: ss.deblur(SCENE, PSFGrid(np.ones((2, 2, 3, 5, 5)))), "each PSF of the grid"),
        (lambda: ss.deblur(SCENE[0], PSFGrid(np.ones((2, 2, 5, 5)))), "each PSF of the grid"),
        (lambda: psf_from_points(SCENE, grid=(1, 2, 3)), "grid must be"),
    ],
)
def test_a_grid_of_the_wrong_shape_is_refused_by_name(call, words):
    with pytest.raises(ValueError, match=words):
        call()


@pytest.mark.parametrize("seed", [4, 5])
def test_faint_cells_are_not_taken_for_points(seed):
    rng, is_ground = np.random.default_rng(seed), np.ones((96, 96))
    is_ground[*rng.integers(10, 86, (2, 3))] = 0
    cells = 8 + ndimage.gaussian_filter(15.0 * (ndimage.distance_transform_edt(is_ground) < 5), 1)
    y = rng.poisson(ndimage.convolve(cells, disc_psf(5)))
    assert error(ss.deblur(y, disc_psf(5)), cells) < 0.33 * error(y, cells)


def test_noise_that_is_stated_high_does_not_hide_the_error_of_a_psf(rng):
    scene = data.camera()[40:232, 160:352] * 1.0
    true, given = (ss.deblurring.motion_psf(13, angle=angle) for angle in (30, 33))
    y = rng.normal(ndimage.convolve(scene, true), 0.2)
    low, high = (error(ss.deblur(y, given, sigma=s, method="fast"), scene) for s in (0.4, 0.7))
    assert high < 1.05 * low < 0.5 * error(y, scene)


def test_a_regular_pattern_does_not_vouch_for_a_psf_that_is_still_too_wide():
    bricks = data.brick()[:128, :128] * 1.0
    y = np.random.default_rng(1).normal(ndimage.convolve(bricks, gaussian_psf(1.2)), 1)
    with pytest.warns(ss.ModelWarning):
        assert error(ss.deblur(y, gaussian_psf(2.4)), bricks) < error(y, bricks)


def test_stars_that_the_general_prior_predicts_as_well_get_no_rings(rng):
    stars, psf = np.full((5, 96, 96), 20.0), ss.deblurring.gaussian_psf(1.5)
    for field in stars:
        field[*rng.integers(8, 88, (2, 15))] += 1e5 * 10 ** rng.uniform(-1.5, 0, 15)
    captures = [rng.normal(ndimage.convolve(field, psf), 2) for field in stars]
    assert ss.deblur(captures[1], psf).min() > 17


def test_the_lines_of_a_sharp_subject_are_not_taken_for_defects():
    rng, scene = np.random.default_rng(1), data.brick()[:128, :128] * 1.0
    rows, columns = np.indices(scene.shape)
    soft = rng.normal(ndimage.convolve(scene, disc_psf(3.5)), 1)
    y = np.where(np.hypot(rows - 50, columns - 60) < 30, rng.normal(scene, 1), soft)
    assert error(ss.deblur(y, disc_psf(3.5)), scene) < 0.6 * error(y, scene)


def test_fine_texture_that_the_psf_did_blur_is_no_sharp_subject(rng):
    rows, columns = np.indices((112, 112))
    scene = 128 + 70 * np.sin(1.9 * columns + 0.3 * rows + 3 * np.sin(rows / 15)) * (rows > 50)
    y = rng.normal(ndimage.convolve(scene, disc_psf(2.5)), 1.5)
    assert error(ss.deblur(y, disc_psf(2.5)), scene) < 0.2 * error(y, scene)


@pytest.mark.parametrize("has_clump", [False, True])
def test_rounds_that_go_ahead_of_the_search_give_the_same_bits(has_clump, rng):
    y = rng.normal(ndimage.convolve(data.camera()[60:156, 160:256] * 1.0, disc_psf(2.5)), 2)
    y[40:43, 50:53] += 300 * has_clump
    np.testing.assert_array_equal(*(ss.deblur(y, disc_psf(2.5), workers=n) for n in (1, 3)))


def test_the_ramps_of_a_long_blur_are_not_taken_for_flat_data(rng):
    rows, columns = np.mgrid[-16:17, -16:17]
    psf = np.exp(-((np.hypot(rows + 4, columns + 4) - 17) ** 2)) * (rows + columns > -6)
    scene = data.coins()[:150, :200] * 1.0
    y = rng.normal(ndimage.convolve(scene, psf / psf.sum()), 3)
    checked, unchecked = (ss.deblur(y, psf, check_psf=c, method="fast") for c in (True, False))
    assert error(checked, scene) < 1.03 * error(unchecked, scene)
