from functools import reduce

import numpy as np
import pytest
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from sparsesig._patches.bases import bases_for
from sparsesig._patches.filters import low_rank_noise, steepening, thresholded_noise, wiener_noise
from sparsesig._patches.groups import Groups, Search, _candidates, _offsets
from sparsesig._patches.lowrank_filter import shrink_singular_values
from sparsesig._patches.matching import match_tile
from sparsesig._patches.scales import merged, pyramid
from sparsesig._patches.transform_filter import shrink_in_transform

SEARCHES = [
    ((1, 29, 37), Search((1, 8, 8), (1, 4, 4), (0, 12, 12), 16)),
    ((1, 29, 37), Search((1, 6, 6), (1, 3, 3), (0, 16, 16), 40)),
    ((9, 12, 14), Search((4, 4, 4), (3, 3, 3), (5, 5, 4), 32)),
]


@pytest.mark.parametrize(("_", "search"), SEARCHES)
def test_matching_equals_brute_force(_, search, rng):
    guide = rng.standard_normal((2, 4 if search.patch[0] == 1 else 20, 64, 80)).astype("f4")
    strides = np.array(guide.strides[1:]) // 4
    origin, span = np.array([search.radius[0], 20, 28]), search.span
    corners = np.tensordot(strides * search.step, np.indices((1, span + 1, span + 2)), 1)
    cell = search.patch if span == 1 else (1, *search.step[1:])
    starts, handicaps = _candidates(search)
    arguments = (_offsets(guide.shape, (2, *cell)), span, starts @ strides, handicaps)
    wanted = np.ones((1, 2, 3), bool)
    groups = match_tile(
        guide.ravel(), corners + origin @ strides, *arguments, wanted, search.group_size
    )

    pixels = _offsets(guide.shape, (2, *search.patch))
    for group in groups:
        candidates = group[0] + ((starts @ strides)[:, None] + np.arange(8)).ravel()

        def distances(positions, group=group):
            patches = guide.ravel()[positions[:, None] + pixels]
            return np.sum((patches - guide.ravel()[group[0] + pixels]) ** 2, axis=1)

        assert len(set(group)) == search.group_size
        expected = np.sort(distances(candidates))[: search.group_size]
        np.testing.assert_allclose(distances(group), expected, rtol=1e-3)
    np.testing.assert_array_equal(groups[:, 0], (corners[:, :2, :3] + origin @ strides).ravel())


@pytest.mark.parametrize(("patches", "width"), [(10, 6), (41, 5)])
@pytest.mark.parametrize("slopes", [(), (1.8, 1.5)])
def test_the_rational_filter_equals_shrunk_singular_values(patches, width, slopes, rng):
    group = rng.standard_normal((patches, width**2)) * np.geomspace(30, 1, width**2)
    tile = np.append(group, np.zeros(8)).astype("f4")
    positions = np.arange(patches, dtype="i4")[None] * width**2
    window = np.tile(np.arange(8) < width, width).astype("f4")
    sums, totals = both = np.zeros((2, tile.size), "f4")
    lines, none = np.arange(width) * width, np.empty(0, "f4")
    shrink_singular_values(
        positions, lines, width, window, both.ravel(), tile, none, 900.0, steepening(*slopes)
    )

    u, s, vt = np.linalg.svd(group - group.mean(axis=0), full_matrices=False)
    gain = s**2 / (s**2 + 900)
    for slope in slopes:
        centred = 2 * gain - 1
        gain = (1 + slope * centred - (slope - 1) * centred**3) / 2
    np.testing.assert_allclose(
        sums[:-8] / totals[0], ((u * s * (1 - gain)) @ vt).ravel(), atol=5e-3
    )


def test_sliding_blocks_equal_a_plain_loop(rng):
    image = rng.standard_normal((20, 23)) + np.arange(23)
    blocks = Groups(image[None, None].astype("f4"), Search((1, 8, 8), (1, 1, 1), (0, 0, 0), 1))
    found = thresholded_noise(blocks, image[None, None].astype("f4"), 1.5)
    sums, totals = np.zeros((2, 20, 23))
    for row, column in np.ndindex(13, 16):
        c = fft.dctn(sliding_window_view(image, (8, 8))[row, column], norm="ortho")
        c[0, 0] = 0
        weight = np.outer(np.kaiser(8, 2), np.kaiser(8, 2)) / (1 + np.sum(abs(c) >= 1.5))
        sums[row : row + 8, column : column + 8] += weight * fft.idctn(
            c * (abs(c) < 1.5), norm="ortho"
        )
        totals[row : row + 8, column : column + 8] += weight
    np.testing.assert_allclose(found[0, 0], sums / totals, atol=1e-4)


@pytest.mark.parametrize(("shape", "search"), SEARCHES[::2])
@pytest.mark.parametrize("phase", [0, 2])
def test_transforms_invert_and_every_pixel_is_covered(shape, search, phase, rng):
    image = (-1.0) ** np.indices(shape).sum(axis=0).astype("f4")[None]  # no group has a mean
    groups = Groups(rng.standard_normal(image.shape).astype("f4"), search)
    fitting = tuple(slice(n - 8) if n > 1 else slice(None) for n in shape)
    found = thresholded_noise(groups, image, 1e6)
    np.testing.assert_allclose(found[0][fitting], image[0][fitting], atol=0.05)
    assert np.abs(thresholded_noise(Groups(image, search, phase=phase), image, 1e6)).min() > 0.5


def test_only_wanted_regions_are_filtered(rng):
    image = rng.standard_normal((1, 1, 40, 200)).astype("f4")
    where = np.zeros(image.shape[1:], bool)
    where[0, 20, 30] = True
    noise = low_rank_noise(
        Groups(image, SEARCHES[1][1], where=where), image, None, 1.0, steepening()
    )
    assert noise[0, 0, 20, 30] != 0
    assert not noise[..., 70:].any()


def _walsh_by_dct(*sizes):
    return reduce(np.kron, [fft.dct(np.eye(n), axis=0, norm="ortho") for n in sizes])


@pytest.mark.parametrize(
    ("patch", "sizes"), [((1, 8, 8), (8, 8)), ((4, 4, 4), (4, 2, 2, 4)), ((2, 4, 8), (2, 4, 8))]
)
def test_the_wiener_filter_of_one_patch_equals_a_matrix_product(patch, sizes, rng):
    noisy, pilot = 2 * rng.standard_normal((2, 1, *patch)).astype("f4")
    found = wiener_noise(Groups(noisy, Search(patch, patch, (0, 0, 0), 1)), noisy, pilot)
    basis = _walsh_by_dct(*sizes)
    shares = 1 / (1 + (basis @ pilot.ravel()) ** 2)
    shares[0] = 0
    np.testing.assert_allclose(
        found.ravel(), basis.T @ (shares * (basis @ noisy.ravel())), atol=1e-5
    )


def test_a_group_is_thresholded_in_the_haar_basis_of_all_three_axes(rng):
    group = 2 * rng.standard_normal((8, 8, 8))
    sums, totals = both = np.zeros((2, 512), "f4")
    positions, lines = np.arange(0, 512, 64, dtype="i4")[None], np.arange(0, 64, 8)
    arguments = (np.ones(64, "f4"), both.ravel(), group.astype("f4").ravel(), np.empty(0, "f4"))
    shrink_in_transform(positions, lines, 8, *arguments, bases_for((1, 8, 8), wavelet=True), 4.0)

    haar = np.concatenate(pywt.wavedec(np.eye(8), "haar", axis=0))
    basis = reduce(np.kron, [haar] * 3)
    coefficients = np.append(0, basis[1:] @ group.ravel())
    is_noise = np.abs(coefficients) < 2
    np.testing.assert_allclose(sums / totals, basis.T @ (coefficients * is_noise), atol=1e-5)
    np.testing.assert_allclose(totals, 1 / (1 + np.sum(~is_noise)), rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "search"), [((1, 150, 333), SEARCHES[1][1]), ((30, 41, 53), SEARCHES[2][1])]
)
def test_small_tiles_give_what_one_tile_gives(shape, search, rng, monkeypatch):
    image = rng.standard_normal((1, *shape)).astype("f4")
    found = []
    for patches in 1 << 11, 1 << 30:
        monkeypatch.setattr("sparsesig._patches.groups._TILE_PATCHES", (patches, patches))
        found.append(low_rank_noise(Groups(image, search, phase=2), image, None, 1, steepening()))
    np.testing.assert_allclose(*found, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 161, 170), (2, 3, 90, 91), (1, 33, 40, 41)])
def test_halving_keeps_the_noise_level_and_merging_takes_the_coarse_mean(shape, rng):
    levels = pyramid(rng.standard_normal(shape).astype("f4"), 2)
    assert [level.std() for level in levels] == pytest.approx([1, 1, 1], abs=0.08)
    np.testing.assert_allclose(merged(levels), levels[0], atol=1e-5)
    offsets = pyramid(np.full(shape, 3, "f4"), 2)
    np.testing.assert_allclose(merged([0 * levels[0], 0 * levels[1], offsets[2]]), 3, rtol=1e-5)
