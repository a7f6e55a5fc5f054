import numpy as np
import pytest
from scipy import ndimage, signal, special
from skimage import data

import sparsesig as ss
from sparsesig._core.channels import Layout
from sparsesig.deblurring import _deconvolution, airy_psf, disc_psf, gaussian_psf, motion_psf
from sparsesig.noise._internal import fit_noise

SCENE = data.camera()[100:190, 190:300].astype(float)
PSF = motion_psf(9, angle=30)
CLEAN = SCENE[tuple(slice(n // 2, -(n // 2)) for n in PSF.shape)]
BLURRED = np.random.default_rng(0).normal(signal.convolve(SCENE, PSF, "valid"), 2)


def error(estimate, truth=CLEAN):
    return np.sqrt(np.mean(np.abs(estimate - truth) ** 2))


@pytest.mark.parametrize("method", ["auto", "tv", "wavelet"])
def test_a_frame_of_a_larger_scene_is_sharpened_up_to_its_border(method):
    sharp = ss.deblur(BLURRED, 7 * PSF, method=method)
    border = np.pad(np.zeros(np.subtract(CLEAN.shape, 6), bool), 3, constant_values=True)
    assert error(sharp) < 0.5 * error(BLURRED)
    assert error(sharp[border], CLEAN[border]) < 0.8 * error(BLURRED[border], CLEAN[border])
    assert sharp.mean() == pytest.approx(CLEAN.mean(), abs=0.3)


@pytest.mark.parametrize(
    ("boundary", "mode"), [("unknown", "reflect"), ("reflect",) * 2, ("periodic", "wrap")]
)
def test_an_even_psf_and_a_dark_edge_leave_no_shift_or_ringing(boundary, mode, rng):
    clean, psf = SCENE.copy(), rng.random((4, 6))
    clean[0] = 0
    blurred = rng.normal(ndimage.convolve(clean, psf / psf.sum(), mode=mode), 2)
    assert error(ss.deblur(blurred, psf, boundary=boundary), clean) < 0.4 * error(blurred, clean)


@pytest.mark.parametrize("method", ["auto", "tv"])
def test_photon_counts_gain_from_the_poisson_loss(method, rng):
    clean, psf = 0.3 + 80 * (data.camera()[60:240, 150:330] / 255) ** 4, gaussian_psf(1.2)
    counts = rng.poisson(ndimage.convolve(clean, psf))
    found = (ss.deblur(3 * counts + 100, psf, method=method) - 100) / 3
    uniform = ss.deblur(counts, psf, sigma=np.sqrt(counts.mean()), method=method)
    assert error(found, clean) < 0.99 * error(uniform, clean)


@pytest.mark.parametrize(("unit", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e9)])
def test_units_and_offset_do_not_matter(unit, offset):
    moved = ss.deblur(unit * BLURRED[:40, :40] + offset, PSF)
    assert error((moved - offset) / unit, ss.deblur(BLURRED[:40, :40], PSF)) < 0.5


def test_colour_volumes_signals_and_complex_images(rng):
    colour = data.astronaut()[90:140, 190:240].astype(float)
    blurred = rng.normal(ndimage.convolve(colour, PSF[..., None]), [1, 2, 3])
    assert error(ss.deblur(blurred, PSF, channel_axis=-1), colour) < 0.6 * error(blurred, colour)
    for shape, psf in ((6, 6, 6), gaussian_psf(1, ndim=3)), ((40,), gaussian_psf(1, ndim=1)):
        clean = np.kron(rng.random(shape), np.ones((4,) * len(shape)))
        blurred = rng.normal(ndimage.convolve(clean, psf), 0.005)
        assert error(ss.deblur(blurred, psf, sigma=0.005), clean) < 0.7 * error(blurred, clean)
    assert error(ss.deblur(1j * BLURRED, PSF), 1j * CLEAN) < 0.55 * error(BLURRED)


def test_missing_pixels_stay_put():
    holed = BLURRED.copy()
    holed[30:34, 40:45] = np.nan
    sharp, known = ss.deblur(holed, PSF), np.isfinite(holed)
    np.testing.assert_array_equal(np.isfinite(sharp), known)
    assert error(sharp[known], CLEAN[known]) < 0.5 * error(BLURRED)


def test_swapped_arguments_get_a_warning():
    with pytest.warns(UserWarning, match="swapped"):
        np.testing.assert_allclose(ss.deblur([[9]], PSF), 9)


@pytest.mark.parametrize("shape", [(1, 9), (3, 40), (30, 30)])
def test_flat_and_tiny_images(shape, rng):
    np.testing.assert_allclose(ss.deblur(np.full(shape, 9, "u1"), PSF), 9)
    assert np.isfinite(ss.deblur(rng.normal(size=shape), PSF)).all()


def test_tiles_leave_no_seams(monkeypatch, rng):
    clean = data.camera()[100:160, 100:340].astype(float)
    blurred = rng.normal(ndimage.convolve(clean, PSF), 2)
    whole = ss.deblur(blurred, PSF)
    monkeypatch.setitem(_deconvolution._TILE_PIXELS, 2, 60 * 130)
    seam = np.s_[:, 124:132]
    assert error(ss.deblur(blurred, PSF)[seam], clean[seam]) < 1.1 * error(whole[seam], clean[seam])


@pytest.mark.parametrize("psf", [[], np.zeros((3, 3)), [[1, np.nan]], [[1, -1]], [1, 2], [[1j]]])
def test_an_impossible_psf_is_refused_by_name(psf):
    with pytest.raises((ValueError, TypeError), match="psf"):
        ss.deblur(BLURRED, psf)


def second_moments(psf):
    offsets = [(i - n // 2).ravel() for i, n in zip(np.indices(psf.shape), psf.shape, strict=True)]
    assert psf.sum() == pytest.approx(1)
    np.testing.assert_allclose(psf, np.flip(psf), atol=1e-12)
    return np.cov(offsets, aweights=psf.ravel(), bias=True)


def test_psfs_have_their_closed_form_moments():
    pixel = np.eye(2) / 12
    np.testing.assert_allclose(
        second_moments(gaussian_psf((2, 3))), np.diag([4, 9]) + pixel, atol=0.01
    )
    np.testing.assert_allclose(second_moments(disc_psf(6)), 9 * np.eye(2) + pixel, atol=0.05)
    up_and_right = np.array([-0.5, np.sqrt(0.75)])
    expected = 75 * np.outer(up_and_right, up_and_right) + pixel
    np.testing.assert_allclose(second_moments(motion_psf(30, angle=30)), expected, atol=0.2)


def test_the_airy_pattern_is_dark_at_its_radius():
    psf = airy_psf(8)
    profile = psf[len(psf) // 2, len(psf) // 2 :] / psf.max()
    phase = np.arange(1, 12) * 3.8317 / 8
    np.testing.assert_allclose(profile[1:12], (2 * special.j1(phase) / phase) ** 2, atol=0.01)


@pytest.mark.parametrize(
    ("make", "name"),
    [(gaussian_psf, "std"), (disc_psf, "radius"), (airy_psf, "radius"), (motion_psf, "length")],
)
def test_impossible_sizes_are_refused(make, name):
    for size in 0, 1e9:
        with pytest.raises(ValueError, match=name):
            make(size)


@pytest.mark.parametrize("psf", [gaussian_psf(1), disc_psf(3), PSF])
def test_the_error_of_a_jpeg_is_not_amplified(psf, jpeg, rng):
    clean = data.camera()[60:220, 150:310].astype(float)
    blurred = jpeg(rng.normal(ndimage.convolve(clean, psf), 1), 80)[3:, 5:]
    clean = clean[3:, 5:]
    assert error(ss.deblur(blurred, psf), clean) < 0.8 * error(blurred, clean)


@pytest.mark.parametrize("psf", [gaussian_psf(1), disc_psf(4)])
def test_a_chart_of_squares_is_not_taken_for_a_jpeg(psf, rng):
    chart = np.kron(rng.random((16, 16)), np.full((8, 8), 200))
    blurred = rng.normal(ndimage.convolve(chart, psf), 0.5)
    model = fit_noise(blurred[None], Layout(None, False), white=True)
    assert model.sigma == pytest.approx(0.5, rel=0.4)  # no block is flat


def test_strength_is_a_factor_on_the_noise():
    part = BLURRED[:40, :40]
    np.testing.assert_allclose(
        ss.deblur(part, PSF, sigma=2, strength=2), ss.deblur(part, PSF, sigma=4), atol=1e-3
    )
    with pytest.raises(ValueError, match="strength"):
        ss.deblur(part, PSF, strength=-1)
