import numpy as np
import pytest
from scipy import ndimage
from skimage import data, transform

import sparsesig as ss
from sparsesig import sensing

SCENE = data.camera()[110:142, 220:250].astype(float)
PHANTOM = ndimage.gaussian_filter(transform.resize(data.shepp_logan_phantom(), (63, 72)), 0.5)
_rows, _columns = np.indices(PHANTOM.shape) / 64
_turns = np.exp(2j * np.pi * np.arange(4) / 4)[:, None, None]
MAPS = (
    np.exp(_turns.real * _rows + _turns.imag * _columns + 1j * (_turns.real * _columns + _rows))
    * _turns
)
MAPS /= np.linalg.norm(MAPS, axis=0)


@pytest.mark.parametrize("differential", [False, True])
def test_bucket_readings_of_the_patterns_give_the_scene(differential, rng):
    camera = sensing.SinglePixelCamera(SCENE.shape, 480, differential=differential)
    patterns = camera.patterns()
    readings = np.sum(patterns * SCENE, axis=(1, 2))
    np.testing.assert_allclose(camera.measure(SCENE), readings, atol=1e-6)
    np.testing.assert_array_equal(camera.patterns(5, 9), patterns[5:9])
    assert patterns[0].all()
    noisy = rng.normal(readings + 5000 * differential, 40)
    assert np.std(camera.reconstruct(noisy, sigma=40) - SCENE) < 0.2 * SCENE.std()


@pytest.mark.parametrize("make", [sensing.variable_density_mask, sensing.line_mask])
def test_random_masks_have_their_ratio_and_centre(make):
    mask = make((60, 51), 0.3, calibration=8, rng=1)
    assert mask.mean() == pytest.approx(0.3)
    assert mask[26:34, 21:29].all()
    assert mask[20:40].mean() > 1.5 * mask[:20].mean()
    np.testing.assert_array_equal(make((60, 51), 0.3, calibration=8, rng=1), mask)


def test_radial_masks():
    mask = sensing.radial_mask((65, 65), 0.2)
    assert 0.2 <= mask.mean() < 0.22
    np.testing.assert_array_equal(mask, mask[::-1, ::-1])
    assert sensing.radial_mask((9, 14), 1).all()


def test_espirit_finds_the_maps_up_to_a_phase():
    mask = sensing.line_mask(PHANTOM.shape, 0.4, calibration=16, rng=0)
    found = sensing.estimate_coil_maps(ss.operators.SampledFourier(mask, coil_maps=MAPS)(PHANTOM))
    assert np.abs(np.sum(found.conj() * MAPS, axis=0))[PHANTOM > 0.05].min() > 0.995


@pytest.mark.parametrize(
    "options", [{}, {"keep_samples": False}, {"coil_maps": MAPS}, {"method": "tv"}]
)
def test_a_noisy_scan_beats_zero_filling(options, rng):
    mask = sensing.variable_density_mask(PHANTOM.shape, 0.3, calibration=16, rng=0)
    A = ss.operators.SampledFourier(mask, coil_maps=MAPS)
    kspace = (
        A(PHANTOM) + mask * rng.normal(0, 0.003, (*A.out_shape, 2)).view(complex)[..., 0]
    ).astype("c8")
    image = sensing.reconstruct_mri(1e-6 * kspace, **options)
    assert image.dtype == np.complex64
    assert np.std(1e6 * abs(image) - PHANTOM) < 0.4 * np.std(abs(A.H(kspace)) - PHANTOM)


def test_a_full_scan_is_the_root_sum_of_squares(rng):
    kspace = ss.operators.SampledFourier(PHANTOM > -1, coil_maps=MAPS)(PHANTOM + 0.1)
    np.testing.assert_allclose(abs(sensing.reconstruct_mri(kspace)), PHANTOM + 0.1, atol=1e-5)
    assert sensing.reconstruct_mri(kspace[0]).shape == PHANTOM.shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sensing.reconstruct_mri(np.zeros((2, 9, 9))), "all zero"),
        (lambda: sensing.reconstruct_mri(np.ones(9)), "kspace"),
        (lambda: sensing.reconstruct_mri([np.eye(30)] * 2), "fully sampled centre"),
        (lambda: sensing.reconstruct_mri(np.ones((2, 9, 9)), coil_maps=MAPS), "coil_maps"),
        (lambda: sensing.line_mask((32, 32), 0.1, calibration=24), "calibration"),
        (lambda: sensing.SinglePixelCamera((512, 512), 9999).patterns(), "batches"),
        (lambda: sensing.SinglePixelCamera((8, 8), 9).reconstruct([1, 2]), "readings"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
