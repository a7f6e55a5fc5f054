"""What real images have and the model lacks: defects, clutter, and objects of unknown shape."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, draw, measure

import sparsesig as ss
from sparsesig.detection import _tiles, bodies, match, spots

SHAPE = (120, 120)
ROWS, COLUMNS = np.indices(SHAPE)
SPOT = spots(1.5)
MASS = 2 * np.pi * 1.5**2


def field(rng, heights, std=1.5):
    grid = np.mgrid[14:112:18, 14:112:18].reshape(2, -1).T
    places = rng.permutation(grid)[: len(heights)] + rng.uniform(-2, 2, (len(heights), 2))
    return places, ss.spikes.GaussianPSF(SHAPE, std)(places, MASS * np.asarray(heights))


CELL = 400 * ndimage.gaussian_filter(1.0 * (np.hypot(ROWS - 60, COLUMNS - 60) < 38), 4)
CAPTURES = {
    "hot pixels": (200, lambda x, rng: rng.normal(x, 4) + 5e4 * (rng.random(SHAPE) < 1e-3)),
    "shot noise in a cell": (200, lambda x, rng: rng.poisson(x + 5 + CELL)),
    "padding": (200, lambda x, rng: rng.poisson(x + 200) * (ROWS + COLUMNS / 20 > 9)),
    "bright beside faint": (3e4, lambda x, rng: rng.poisson(x + 20)),
    "saturation": (1e5, lambda x, rng: np.minimum(rng.poisson(x + 20), 4095)),
    "two noise levels": (200, lambda x, rng: rng.normal(x, np.where(COLUMNS < 60, 1, 12))),
}


@pytest.mark.parametrize("atoms", [SPOT, None], ids=["given", "surveyed"])
@pytest.mark.parametrize("name", CAPTURES)
def test_spots_are_found_through_defects(name, atoms, rng):
    brightest, capture = CAPTURES[name]
    places, clean = field(rng, np.geomspace(80, brightest, 24))
    assert match(ss.detect(capture(clean, rng), atoms), places, radius=1.5).f1 > 0.95


def test_only_outliers_false_keeps_a_hot_pixel(rng):
    image = rng.normal(size=SHAPE)
    image[40, 50] = 1000
    assert len(ss.detect(image, SPOT, outliers=False)) > 0
    for given in {}, {"lam": 5}, {"sigma": 1}:
        assert len(ss.detect(image, SPOT, **given)) == 0


@pytest.mark.parametrize(
    "scene",
    [
        100.0 * (ROWS + 0.3 * COLUMNS > 70),
        100 * np.exp(-((ROWS - 0.4 * COLUMNS - 20) ** 2) / 5),
        100 * np.exp(-((np.hypot(ROWS - 60, COLUMNS - 60) - 35) ** 2) / 5),
    ],
    ids=["edge", "line", "ring"],
)
def test_edges_and_ridges_are_no_objects(scene, rng):
    image = rng.normal(scene, 2) + ss.spikes.GaussianPSF(SHAPE, 1.5)([[105, 15]], [30 * MASS])
    np.testing.assert_allclose(ss.detect(image, SPOT).positions, [[105, 15]], atol=0.5)


@pytest.mark.parametrize("mean", [0.03, 0.3, 3])
def test_single_photons_are_no_objects(mean, rng):
    assert len(ss.detect(rng.poisson(mean, SHAPE), SPOT)) <= 1


def test_a_spot_between_two_pixels_counts_once(rng):
    places = [[20.5, 30.5], [60.0, 50.5], [90.5, 80.0]]
    image = rng.normal(ss.spikes.GaussianPSF(SHAPE, 0.7)(places, [500] * 3), 1)
    assert match(ss.detect(image, spots(0.75)), places, radius=0.2).f1 == 1


def test_the_shape_of_spots_is_found_for_each_axis(rng):
    places, std = rng.uniform(6, (18, 54, 54), (8, 3)), np.array([2.4, 1.0, 1.5])
    volume = rng.poisson(ss.spikes.GaussianPSF((24, 60, 60), std)(places, [2e4] * 8) + 10)
    found = ss.detect(volume)
    widths = np.sqrt(std**2 + 1 / 12) * np.sqrt(8 * np.log(2))
    np.testing.assert_allclose(found.atoms.sizes[0], np.sort(widths)[::-1], rtol=0.04)
    assert match(found, places, radius=0.5).f1 == 1
    np.testing.assert_array_equal(ss.detect(volume, found.atoms).positions, found.positions)


def test_a_wide_object_among_spots_counts_once(rng):
    places = field(rng, np.ones(36))[0]
    places = places[np.hypot(*(places - 59).T) > 18]
    clean = ss.spikes.GaussianPSF(SHAPE, 1.5)(places, [60 * MASS] * len(places))
    distances = np.hypot(ROWS - 59, COLUMNS - 59)
    texture = 1 + 0.5 * ndimage.gaussian_filter(rng.normal(size=SHAPE), 1.5)
    found = ss.detect(rng.normal(clean + 250 * texture * (distances < 7), 2))
    assert match(found, [*places, (59, 59)], radius=1.5).f1 > 0.98
    assert np.sum(np.hypot(*(found.positions - 59).T) < 12) == 1
    assert found.sizes.max() == pytest.approx(14, abs=1.5)


def test_fluxes_are_unbiased_and_their_errors_are_right(rng):
    scores = []
    for _ in range(5):
        places, clean = field(rng, heights := np.geomspace(60, 3000, 36))
        found = ss.detect(rng.poisson(clean + 50), spots(np.hypot(1.5, 12**-0.5)))
        own, true = match(found, places, radius=1).pairs.T
        scores.extend((found.fluxes[own] - MASS * heights[true]) / found.flux_errors[own])
    assert len(scores) == 180
    assert (np.mean(scores), np.std(scores)) == pytest.approx((0, 1), abs=0.25)


def test_the_flux_of_a_spot_that_is_unlike_its_atom_is_its_sum(rng):
    places, clean = field(rng, np.full(9, 1000), std=1.3)
    found = ss.detect(-rng.normal(clean, 1), SPOT, dark=True, lam=100)
    np.testing.assert_allclose(found.fluxes, [-1000 * MASS] * len(places), rtol=0.03)


def nuclei(rng, shape, radii, spacing):
    """A jittered lattice of textured ellipsoids that touch."""
    grid = np.moveaxis(np.indices(shape), 0, -1) / radii
    ends = np.array(shape) / radii - 1
    centres = np.stack(np.meshgrid(*(np.arange(1.3, end, spacing) for end in ends)), -1)
    centres = centres.reshape(-1, len(shape))
    centres += rng.uniform(-0.15, 0.15, centres.shape)
    distances = np.linalg.norm(grid[..., None, :] - centres, axis=-1)
    labels = (distances.argmin(axis=-1) + 1) * (distances.min(axis=-1) < 1)
    light = np.append(0, rng.uniform(50, 150, len(centres)))[labels]
    light *= 1 + 0.5 * ndimage.gaussian_filter(rng.normal(size=shape), 1.2)
    return rng.normal(ndimage.gaussian_filter(light, 0.7) + 20, 8), labels, centres * radii, light


@pytest.mark.parametrize(
    ("shape", "radii"), [((130, 130), (9, 9)), ((20, 64, 64), (3.5, 7, 7))], ids=["image", "volume"]
)
def test_touching_nuclei_are_counted_outlined_and_measured(shape, radii, rng):
    image, truth, centres, light = nuclei(rng, shape, np.array(radii), 2.0)
    found = ss.detect(image)
    matches = match(found, centres, radius=4)
    assert matches.f1 > 0.85
    np.testing.assert_allclose(np.median(found.sizes, axis=0), 2 * np.sort(radii)[::-1], rtol=0.12)
    labels = found.labels(image)
    masks = ((labels == own, truth == true) for own, true in matches.pairs + 1)
    assert np.quantile([np.sum(a & b) / np.sum(a | b) for a, b in masks], 0.25) > 0.7
    sums = ndimage.sum_labels(light, truth, matches.pairs[:, 1] + 1)
    assert np.median(np.abs(found.fluxes[matches.pairs[:, 0]] / sums - 1)) < 0.05
    assert np.corrcoef(found.render().ravel(), light.ravel())[0, 1] > 0.85


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_each_coin_counts_once_in_any_unit(scale):
    image = scale * data.coins()
    found = ss.detect(image)
    regions = measure.regionprops(found.labels(image))
    assert len(found) == len(regions) == 24
    np.testing.assert_allclose([region.centroid for region in regions], found.positions, atol=2)
    np.testing.assert_allclose([r.axis_major_length for r in regions], found.sizes[:, 0], rtol=0.12)


def test_bodies_have_their_own_angles_and_dark_ones_their_labels(rng):
    image = np.zeros((*SHAPE, 3))
    image[*draw.ellipse(30, 30, 6, 13, rotation=np.radians(30)), 0] = -2
    image[*draw.ellipse(80, 85, 8, 16, rotation=np.radians(120)), 0] = -1
    view = {"dark": True, "channel_axis": -1, "channel_weights": (1, 0, 0)}
    found = ss.detect(noisy := rng.normal(image, 0.05), bodies(20), **view)
    np.testing.assert_allclose(found.angles, [30, 120], atol=3)
    np.testing.assert_allclose(found.sizes, [[26, 12], [32, 16]], atol=1)
    np.testing.assert_allclose(found.amplitudes, [-2, -1], rtol=0.05)
    assert np.sum(found.labels(noisy) != np.choose((-image[..., 0]).astype(int), [0, 2, 1])) < 30
    np.testing.assert_array_equal(found[1].labels(noisy[..., 0]), found.labels(noisy) == 2)
    with pytest.raises(ValueError, match="image has shape"):
        found.labels(noisy[1:])


def test_tiles_of_bodies_agree_with_the_whole(monkeypatch, rng):
    image, _, centres, _ = nuclei(rng, (180, 180), np.array([6, 6]), 2.6)
    monkeypatch.setattr(_tiles, "_TILE_PIXELS", 90**2)
    assert match(ss.detect(image, bodies(12)), centres, radius=1.5).f1 == 1


@pytest.mark.parametrize(
    "image", [np.zeros((30, 30)), np.full(9, np.nan), np.ones((1, 1)), 1.0 * COLUMNS, "noise"]
)
def test_nothing_is_found_where_nothing_is(image, rng):
    image = rng.normal(size=SHAPE) if isinstance(image, str) else image
    found = ss.detect(image)
    assert len(found) == 0
    assert not found.labels(image).any()


def test_a_spacing_adds_columns_in_micrometres(rng):
    image = rng.normal(ss.spikes.GaussianPSF(SHAPE, (1, 4))([[20, 30]], [5000]), 1)
    (row,) = ss.detect(image, spots([(1, 4)])).to_array(spacing=(2, 0.5))
    assert (row["row_um"], row["column_um"]) == pytest.approx((40, 15), abs=0.1)
    assert row["length_um"] == pytest.approx(row["width_um"]) == 2 * row["width"]


def test_a_few_bright_spots_do_not_hide_many_dim_nuclei(rng):
    rows, columns = np.indices((280, 280))
    cells = rows // 35 * 8 + columns // 35
    distances = np.hypot(rows % 35 - 17, columns % 35 - 17)
    is_dividing = np.isin(cells, [9, 13, 30, 42, 53])
    light = np.where(is_dividing, 180 * np.exp(-(distances**2) / 40), 12.0 * (distances < 11))
    assert len(ss.detect(rng.normal(ndimage.gaussian_filter(light, 1), 0.5))) == 64


def test_dark_objects_are_pointed_out_and_then_counted(rng):
    discs = np.hypot(ROWS % 40 - 20, COLUMNS % 40 - 20) < 7
    image = rng.normal(200 + COLUMNS / 2 - 80 * ndimage.gaussian_filter(1.0 * discs, 1), 2)
    with pytest.warns(UserWarning, match="dark=True"):
        ss.detect(image)
    # None of these may warn.
    assert len(ss.detect(image, dark=True)) == len(ss.detect(-image)) == 9
    ss.detect(image, SPOT)


def test_the_gaps_between_bright_objects_are_not_taken_for_dark_ones(rng):
    discs = np.hypot(ROWS % 20 - 9.5, COLUMNS % 20 - 9.5) < 8
    assert len(ss.detect(rng.normal(ndimage.gaussian_filter(1.0 * discs, 0.7), 0.03))) == 36
