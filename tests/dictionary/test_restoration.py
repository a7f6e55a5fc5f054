import numpy as np
import pytest
from skimage import data

import sparsesig as ss
from sparsesig._core.threads import using_workers
from sparsesig.dictionary import Dictionary, overcomplete_dct
from sparsesig.dictionary._denoising import denoise_with_dictionary
from sparsesig.dictionary._wiener import wiener_refit

GREY = data.camera()[None, 100:260:2, 180:340:2].astype(np.float32)
CLEAN = {
    "signal": 100 * np.sin(np.arange(1500, dtype=np.float32) / 7)[None],
    "grey": GREY,
    "colour": np.moveaxis(data.astronaut()[80:120, 180:220], 2, 0).astype(np.float32),
    "volume": 60 * np.sin(np.indices((12, 13, 14), np.float32).sum(axis=0) / 3)[None],
}


def error(estimate, truth):
    assert (estimate.shape, estimate.dtype) == (truth.shape, np.float32)
    return np.sqrt(np.mean((estimate - truth) ** 2))


def noisy(clean, sigma=1):
    return clean + sigma * np.random.default_rng(0).standard_normal(clean.shape, np.float32)


def scattered(shape):
    return np.random.default_rng(1).random(shape) < 0.4


def inpaint(image, missing, **options):
    return ss.inpaint(image, missing=missing, method="dictionary", channel_axis=0, **options)


def test_wiener_refit_is_the_posterior_mean(rng):
    atoms = overcomplete_dct(12, 20).atoms.astype(np.float32)
    signal, support = rng.standard_normal((1, 12), np.float32), np.int32([1, 2, 7, 15])
    values = np.float32([2, -0.5, 1, 30])
    prior = values[:, None] ** 2 * atoms[support]
    expected = prior @ np.linalg.solve(atoms[support].T @ prior + np.eye(12), signal[0])
    wiener_refit(signal, atoms, values, support, np.array([0, 4]))
    np.testing.assert_allclose(values, expected, atol=1e-4)


@pytest.mark.parametrize("name", CLEAN)
def test_denoising_halves_the_noise(name):
    clean = CLEAN[name] / 25
    assert error(denoise_with_dictionary(noisy(clean)), clean) < 0.5


def test_learning_beats_cosines_on_a_texture(rng):
    clean = np.tile(2 * rng.standard_normal((1, 5, 5), np.float32), (1, 16, 16))
    fixed = denoise_with_dictionary(noisy(clean), dictionary=overcomplete_dct((8, 8), 256))
    assert error(denoise_with_dictionary(noisy(clean)), clean) < 0.7 * error(fixed, clean)


def test_detail_survives_faint_noise_and_poor_atoms():
    clean = 100 * GREY[:, :30, :30]
    for dictionary in None, overcomplete_dct((4, 4), 3):
        assert error(denoise_with_dictionary(noisy(clean), dictionary=dictionary), clean) < 1.1


@pytest.mark.parametrize("name", CLEAN)
def test_inpainting_fills_gaps_and_keeps_the_rest(name):
    clean = CLEAN[name]
    missing = scattered(clean.shape)
    filled = inpaint(clean, missing)
    np.testing.assert_array_equal(filled[~missing], clean[~missing])
    assert error(filled, clean) < 0.2 * clean.std()


def test_inpainting_removes_stated_noise():
    missing = scattered(GREY.shape)
    filled = inpaint(noisy(GREY, 20), missing, sigma=20)
    assert error(filled[~missing], GREY[~missing]) < 14
    assert error(filled, GREY) < 18


def test_a_hole_larger_than_a_patch_improves_on_its_start():
    clean = np.float32(np.indices((1, 60, 60))[2] >= 30)
    missing = np.zeros(clean.shape, bool)
    missing[:, 22:38, 22:38] = True
    start = np.where(missing, np.clip((np.arange(60, dtype=np.float32) - 21.5) / 16, 0, 1), clean)
    filled = inpaint(clean, missing)
    assert error(filled, clean) < 0.8 * error(start, clean)


def test_workers_units_and_offset_do_not_matter():
    missing, image = scattered(GREY.shape), noisy(GREY / 10)
    with using_workers(1):
        denoised, filled = denoise_with_dictionary(image), inpaint(GREY, missing)
    with using_workers(3):
        np.testing.assert_array_equal(denoise_with_dictionary(image), denoised)
        np.testing.assert_array_equal(inpaint(GREY * 2.0**-60, missing), filled * 2.0**-60)
    # Rounding changes some greedy choices, so only the quality is the same.
    shifted = inpaint((GREY + 1000) * 1e8, missing) / 1e8 - 1000
    assert error(shifted, GREY) == pytest.approx(error(filled, GREY), rel=0.1)
    shifted = denoise_with_dictionary(image + 1000) - 1000
    assert error(shifted, GREY / 10) == pytest.approx(error(denoised, GREY / 10), rel=0.03)


@pytest.mark.parametrize("shape", [(2, 2), (1, 2), (1, 1, 30), (3, 2, 2), (1, 3, 1, 2), (40, 4, 5)])
@pytest.mark.parametrize("given", [False, True])
def test_small_and_flat_arrays(shape, given):
    patch = (4,) * (len(shape) - 1) + shape[:1]
    dictionary = Dictionary(noisy(np.zeros((9, *patch)))) if given else None
    flat, missing = np.full(shape, 7, np.float32), np.zeros(shape, bool)
    missing.flat[0] = True
    assert error(denoise_with_dictionary(flat, dictionary=dictionary), flat) < 1e-5
    assert error(denoise_with_dictionary(noisy(flat), dictionary=dictionary), flat) < 1.5
    for sigma in 0, 1:
        assert error(inpaint(flat, missing, sigma=sigma, dictionary=dictionary), flat) < 1e-5
        assert error(inpaint(noisy(flat), missing, sigma=sigma, dictionary=dictionary), flat) < 2


def test_a_colour_dictionary_has_its_channels_last(rng):
    atom = rng.standard_normal((2, 2, 3), np.float32)
    shifts = [np.roll(atom, shift, (0, 1)) for shift in np.ndindex(2, 2)]
    clean = np.moveaxis(np.tile(atom, (10, 10, 1)), 2, 0)
    missing = rng.random(clean.shape) < 0.1
    assert error(inpaint(clean, missing, dictionary=Dictionary(shifts)), clean) < 0.03


@pytest.mark.parametrize(
    ("dictionary", "message"),
    [
        (overcomplete_dct(64, 64), "dictionary has patch shape .* 2 axes"),
        (overcomplete_dct((4, 4, 3), 9), "dictionary .* 3 channel"),
        (overcomplete_dct((4, 4), 1), "dictionary .* constant"),
        (np.eye(4), "dictionary must be a Dictionary"),
    ],
)
def test_refuses_a_dictionary_that_does_not_fit(dictionary, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ss.denoise(GREY[0], sigma=1, dictionary=dictionary)
    with pytest.raises((ValueError, TypeError), match=message):
        ss.inpaint(GREY[0], missing=scattered(GREY.shape)[0], dictionary=dictionary)
