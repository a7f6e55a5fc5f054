"""PSFs from beads and from optics, against closed forms."""

import numpy as np
import pytest
from scipy import signal, special

from sparsesig.deblurring import airy_psf, disc_psf, gaussian_psf, microscope_psf, psf_from_points


def beads(shape, places, stds, fluxes=1e5):
    image = np.zeros(shape)
    for place, flux in zip(places, np.broadcast_to(fluxes, len(places)), strict=True):
        for axis, (n, at, std) in enumerate(zip(shape, place, stds, strict=True)):
            line = np.diff(special.ndtr((np.arange(n + 1) - 0.5 - at) / std))
            flux = np.multiply.outer(flux, line) if axis else flux * line
        image += flux
    return image


def distance(psf, truth):
    """The share of the light that is misplaced."""
    shape = np.maximum(psf.shape, truth.shape)
    first, second = (np.pad(a, ((shape - a.shape) // 2)[:, None]) for a in (psf, truth))
    return np.abs(first - second).sum() / 2


@pytest.fixture
def places(rng):
    return np.mgrid[20:140:35, 20:140:35].reshape(2, -1).T + rng.uniform(-3, 3, (16, 2))


def test_points_between_pixels_on_a_slope_give_their_psf(rng, places):
    image = rng.poisson(beads((150, 150), places, (1.2, 2)) + 200 + np.arange(150))
    psf = psf_from_points(image)
    assert distance(psf, gaussian_psf((1.2, 2))) < 0.015
    assert psf.min() >= 0
    assert psf.sum() == pytest.approx(1)


def test_spoilt_points_are_left_out(rng, places):
    partners = places[:4] + np.array([(2.5, 1), (0, 3), (5, 4), (-7, 6)])
    fluxes = [1e5] * 13 + [3e6] * 3 + [1e5] * 5
    image = beads((150, 150), [*places, *partners, (0.5, 70)], (1.5, 1.5), fluxes)
    image = rng.poisson(image + 100).astype(float)
    image[tuple(rng.integers(150, size=(2, 30)))] = 15000
    image[50:58, 85:93] = np.nan
    assert distance(psf_from_points(image.clip(max=16383)), gaussian_psf(1.5)) < 0.02


def test_beads_in_a_stack(rng):
    places = np.array([(11.3, 15.5, 16.2), (13.8, 44.1, 20.7), (12.5, 28.4, 47.9)])
    stack = rng.poisson(beads((25, 64, 64), places, (2.2, 1.3, 1.3), 3e5) + 50)
    psf = psf_from_points(stack, shape=(19, 13, 13))
    assert psf.shape == (19, 13, 13)
    assert distance(psf, gaussian_psf((2.2, 1.3, 1.3))) < 0.02


@pytest.mark.parametrize("truth", [airy_psf(4), disc_psf(5)])
def test_one_point_in_any_unit_keeps_its_rings_or_its_rim(rng, truth):
    image = rng.normal(np.pad(truth, 25) / truth.max() + 0.3, 2e-4)
    assert distance(psf_from_points(1e-9 * image), truth) < 0.05


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (np.ones((20, 20)), {}, "flat"),
        (np.random.default_rng(0).normal(size=(64, 64)), {}, "no bright points"),
        (np.ones((20, 20, 3)), {}, "one channel"),
        (beads((40, 40), [(20, 20)], (2, 2)).clip(max=900), {}, "saturated"),
        (beads((40, 40), [(20, 20)], (2, 2)), {"shape": (8, 8)}, "2 odd sizes"),
    ],
)
def test_a_useless_picture_is_refused(image, options, words):
    with pytest.raises(ValueError, match=words):
        psf_from_points(image, **options)


AIR = {"numerical_aperture": 0.1, "wavelength": 0.5, "refractive_index": 1}
AIRY_RADIUS, FIRST_DARK_DEPTH = 0.61 * 0.5 / 0.1, 2 * 0.5 / 0.1**2


def test_the_focus_of_a_weak_lens_is_the_airy_pattern():
    airy = airy_psf(4)
    psf = microscope_psf(**AIR, voxel_size=[AIRY_RADIUS / 4] * 2, shape=airy.shape)
    assert distance(psf, airy) < 0.005


@pytest.mark.parametrize(("pinhole", "power"), [(None, 2), (0, 4)])
def test_the_axial_profile_is_a_power_of_the_sinc(pinhole, power):
    steps = FIRST_DARK_DEPTH / 20, 0.1, 0.1
    line = microscope_psf(**AIR, voxel_size=steps, pinhole=pinhole, shape=(81, 1, 1)).ravel()
    np.testing.assert_allclose(
        line / line[40], np.sinc(np.arange(-40, 41) / 20) ** power, atol=5e-3
    )


def test_a_pinhole_sums_the_emission_over_its_disc():
    grid = {"voxel_size": [AIRY_RADIUS / 12] * 2, "shape": (91, 91)}
    emission = microscope_psf(**AIR, **grid)
    laser = microscope_psf(**AIR | {"wavelength": 0.4}, **grid)
    expected = laser * signal.convolve(emission, disc_psf(12), "same")
    psf = microscope_psf(**AIR, **grid, pinhole=1, excitation=0.4)
    assert distance(psf, expected / expected.sum()) < 0.005


def test_every_plane_of_a_widefield_psf_carries_the_same_light():
    oil = {"numerical_aperture": 1.3, "refractive_index": 1.518}
    psf = microscope_psf(**oil, wavelength=520, voxel_size=(200, 90, 110), shape=(7, 121, 101))
    np.testing.assert_allclose(psf.sum(axis=(1, 2)), 1 / 7, rtol=0.005)
    np.testing.assert_allclose(psf, psf[::-1, ::-1, ::-1], atol=1e-12)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"numerical_aperture": 1.2}, "below refractive_index"),
        ({"wavelength": 500}, "one unit"),
        ({"voxel_size": (5000, 900, 900)}, "one unit"),
        ({"voxel_size": 1}, "voxel_size needs"),
        ({"excitation": 0.4}, "pinhole"),
    ],
)
def test_impossible_optics_are_refused(change, words):
    with pytest.raises(ValueError, match=words):
        microscope_psf(**AIR | {"voxel_size": (5, 1, 1)} | change)
