import numpy as np
import pytest
import pywt
from scipy import fft
from skimage import data, restoration

import sparsesig as ss
from sparsesig import operators as ops
from sparsesig.denoising import threshold
from sparsesig.denoising._threshold import _sure

CLEAN = data.camera()[60:188, 150:278].astype(float)
NOISY = np.random.default_rng(0).normal(CLEAN, 20)


@pytest.mark.parametrize("shrinkage", ["soft", "hard"])
def test_the_universal_rule_has_its_closed_form(shrinkage):
    cut = 20 * np.sqrt(2 * np.log(NOISY.size))
    expected = fft.idctn(
        pywt.threshold(fft.dctn(NOISY, norm="ortho"), cut, shrinkage), norm="ortho"
    )
    found = threshold(NOISY, ops.DCT(NOISY.shape), sigma=20, rule="universal", shrinkage=shrinkage)
    np.testing.assert_allclose(found, expected)


def test_bayes_shrink_equals_scikit_image():
    expected = restoration.denoise_wavelet(NOISY, 20, "db1", wavelet_levels=3, rescale_sigma=False)
    found = threshold(NOISY, ops.Wavelet(NOISY.shape, "db1", level=3), sigma=20)
    assert np.std(found - expected) < 0.2


@pytest.mark.parametrize("is_complex", [False, True])
def test_sure_finds_nearly_the_best_threshold(is_complex, rng):
    truth = rng.laplace(size=20_000) * (rng.random(20_000) < 0.2) * 3
    noise = rng.standard_normal((2, 20_000))
    noisy = truth + ((noise[0] + 1j * noise[1]) / np.sqrt(2) if is_complex else noise[0])

    def risk(cut):
        return np.mean(np.abs(pywt.threshold(noisy, cut) - truth) ** 2)

    assert risk(_sure(np.abs(noisy), is_complex)) < 1.01 * min(map(risk, np.linspace(0.1, 3, 30)))


@pytest.mark.parametrize(
    "basis",
    [
        "sym9",
        "bior4.4",
        ops.UndecimatedWavelet(NOISY.shape, "db2"),
        ops.Fourier(NOISY.shape),
        3 * ops.DCT(NOISY.shape),
    ],
)
@pytest.mark.parametrize("rule", ["bayes", "sure"])
def test_any_basis_removes_noise(basis, rule):
    result = threshold(NOISY, basis, rule=rule)
    assert result.dtype == np.float64
    assert np.std(result - CLEAN) < (19.9 if rule == "bayes" else 16)
    np.testing.assert_allclose(threshold(NOISY, basis, sigma=0), NOISY, atol=1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"basis": "db0"}, "unknown wavelet"),
        ({"basis": ops.DCT(5)}, r"\(128, 128\).*\(5,\)"),
        ({"basis": ops.Gradient(NOISY.shape)}, "tight frame"),
        ({"rule": "minimax"}, "rule"),
        ({"sigma": -2}, "sigma"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        ss.denoising.threshold(NOISY, **options)
