import numpy as np
import pytest

import sparsesig as ss
from sparsesig._core.channels import layout_of
from sparsesig.noise._internal import as_noise_model, cropped, scaled, variance_of

MAP = np.arange(1.0, 25).reshape(4, 6)
MODELS = [
    ss.NoiseModel(),
    ss.NoiseModel(offset=[1, 2], gain=3, speckle=[0, 0.5], intensity=7, spectrum=np.eye(8) + 1),
    ss.NoiseModel(offset=MAP, gain=MAP[:1], outliers=True, limits=(-np.inf, 4095)),
    ss.NoiseModel(covariance=[[4, 3], [3, 9]], spectrum=[3, 2, 1]),
]


def given(sigma, data, channel_axis=None):
    layout = layout_of(data, channel_axis, "data")
    stack = layout.to_channels(data)
    return np.broadcast_to(
        variance_of(as_noise_model(sigma, stack.shape, layout), stack), stack.shape
    )


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_comes_back_whole(model, tmp_path):
    model.save(tmp_path / "model")
    np.testing.assert_equal(vars(ss.NoiseModel.load(tmp_path / "model")), vars(model))


def test_the_variance_has_three_terms_and_may_differ_by_pixel():
    model, means = ss.NoiseModel(offset=MAP, gain=2 * MAP, speckle=0.5), np.full((3, 4, 6), 10.0)
    np.testing.assert_allclose(given(model, means, 0)[2], 21 * MAP + 50)
    box = np.s_[1:3, 2:5]
    part = variance_of(scaled(cropped(model, box), 2), means[:, *box])
    np.testing.assert_allclose(part[1], 4 * (21 * MAP + 50)[box])


def test_sigma_may_be_a_map_in_the_layout_of_the_data():
    colour = np.dstack([MAP, 2 * MAP])
    np.testing.assert_allclose(given(MAP, MAP)[0], MAP**2)
    np.testing.assert_allclose(given(MAP, colour, -1)[1], MAP**2)
    np.testing.assert_allclose(given(colour, colour, -1)[1], 4 * MAP**2)
    np.testing.assert_allclose(given(MAP[0], MAP[0])[0], MAP[0] ** 2)
    np.testing.assert_allclose(given(MAP, 1j * MAP), [MAP**2 / 2] * 2)
    with pytest.raises(ValueError, match=r"sigma has a map of shape \(6, 4\)"):
        given(MAP.T, MAP)


def test_a_covariance_gives_the_levels_and_the_correlations():
    np.testing.assert_allclose(MODELS[3].offset, [4, 9])
    np.testing.assert_allclose(MODELS[3].covariance, [[1, 0.5], [0.5, 1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"offset": -1}, "offset"),
        ({"offset": MAP - 2}, "offset"),
        ({"offset": [1, 2], "gain": [1, 2, 3]}, "per channel"),
        ({"spectrum": np.ones((4, 4))}, "spectrum"),
        ({"gain": np.nan}, "gain"),
        ({"speckle": -1}, "speckle"),
        ({"covariance": [[1, 2], [2, 1]]}, "semidefinite"),
        ({"covariance": [1, 2]}, "covariance"),
        ({"limits": (5, 1)}, "limits"),
    ],
)
def test_impossible_models_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ss.NoiseModel(**options)
