import numpy as np
import pytest
from skimage import data


@pytest.fixture(scope="session")
def shoot():
    """Films of one scene, from a camera that stands at each row of `path` in turn."""
    scene = data.camera().astype("f4")

    def film(path, side=48):
        path = np.zeros((path, 2), int) if np.isscalar(path) else path
        return np.array([scene[130 + y :, 230 + x :][:side, :side] for y, x in path])

    return film


@pytest.fixture
def rng():
    return np.random.default_rng(0)
