import numpy as np
import pytest
from scipy import ndimage, signal

import sparsesig as ss

T = np.arange(4000)
TONE, CHIRP = np.sin(1.1 * T), np.sin(T**2 / 4000)
STEPS = np.repeat([0.0, 2, -1, 1, 3, 0, 1, -2], 500)


def syllables(size):
    t = np.arange(size)
    phase = 0.09 * t + 8 * np.sin(t / 900)
    return np.maximum(np.sin(t / 600), 0) * sum(np.sin(h * phase) / h for h in range(1, 9))


@pytest.mark.parametrize("clean", [TONE, CHIRP], ids=["tone", "chirp"])
def test_what_oscillates_loses_most_of_its_noise(clean, rng):
    assert np.std(ss.denoise(rng.normal(clean, 0.2)) - clean) < 0.07


def test_each_part_of_a_record_gets_what_suits_it(rng):
    clean = np.concatenate([STEPS, CHIRP])
    noisy = rng.normal(clean, 0.2)

    def errors(prior):
        return (ss.denoise(noisy, sigma=0.2, prior=prior) - clean).reshape(2, -1).std(axis=1)

    wavelets, windows = errors(ss.priors.Wavelet()), errors(ss.priors.Spectrogram())
    assert wavelets[0] < windows[0]
    assert windows[1] < wavelets[1]
    assert (errors(None) < 1.15 * np.minimum(wavelets, windows)).all()


def test_tiles_leave_no_seam_and_threads_no_trace(rng):
    clean = np.sin(0.3 * np.arange(70_000))
    noisy = rng.normal(clean, 0.2)
    result = ss.denoise(noisy, sigma=0.2, workers=2)
    assert np.std((result - clean)[34_800:35_200]) < 0.06
    np.testing.assert_array_equal(result, ss.denoise(noisy, sigma=0.2, workers=1))


@pytest.mark.parametrize("size", [1, 5, 63, 64, 257])
@pytest.mark.parametrize("prior", [None, ss.priors.Spectrogram(), ss.priors.Spectrogram(50)])
def test_any_length_will_do(size, prior, rng):
    noisy = rng.normal(7, 1, size)
    assert np.std(ss.denoise(noisy, sigma=1, prior=prior)) <= np.std(noisy)


def test_a_complex_signal_in_other_units(rng):
    clean = np.exp(1j * T**2 / 5000)
    noisy = clean + 0.2 * (rng.normal(size=T.size) + 1j * rng.normal(size=T.size))
    assert np.std(ss.denoise(1e-9 * noisy) * 1e9 - clean) < 0.1


def test_the_prior_conforms_and_is_only_for_signals():
    ss.testing.check_prior(ss.priors.Spectrogram(), CHIRP)
    with pytest.raises(ValueError, match="channel_axis"):
        ss.denoise(np.eye(30), sigma=1, prior=ss.priors.Spectrogram())
    with pytest.raises(ValueError, match="length"):
        ss.priors.Spectrogram(2)


def test_the_prior_fills_in_scattered_samples(rng):
    lost = rng.random(1500) < 0.4
    filled = ss.inpaint(CHIRP[:1500], missing=lost, prior=ss.priors.Spectrogram())
    assert np.std(filled - CHIRP[:1500]) < 0.05


def test_coloured_noise_is_measured_in_the_pauses(rng):
    clean = syllables(30_000)
    noise = signal.lfilter([0.1], [1, -0.9], rng.normal(size=clean.size)) / 2
    assert ss.estimate_noise(clean + noise).sigma == pytest.approx(noise.std(), rel=0.15)
    assert np.std(ss.denoise(clean + noise) - clean) < 0.6 * noise.std()


def test_a_sound_that_fades_is_no_floor(rng):
    cymbal = signal.lfilter([1], [1, -0.6], rng.normal(size=30_000))
    cymbal *= np.exp(-(np.arange(30_000) % 6000) / 2500)
    assert np.std(ss.denoise(cymbal) - cymbal) < 0.3 * cymbal.std()


def test_lingering_notes_are_no_floor(rng):
    t = np.arange(4000)
    notes = [
        np.exp(-t / 2700) * sum(np.sin(pitch * h * t) / h for h in range(1, 7))
        for pitch in (0.146, 0.198, 0.103, 0.198, 0.123, 0.136)
    ]
    model = ss.estimate_noise(rng.normal(np.concatenate(notes), 0.15))
    assert model.sigma == pytest.approx(0.15, rel=0.1)


def test_the_peaks_of_a_cycle_are_no_impulses(rng):
    cycle = np.resize([1.0, 1, 5, 1, 2], 4000)
    assert ss.estimate_noise(rng.normal(cycle, 0.02)).sigma == pytest.approx(0.02, rel=0.1)


def test_deblurring_takes_the_sparser_frame():
    echo = np.array([0, 0, 0, 0.6, 0, 0, 0.4])

    def error(clean, prior):
        seen = np.random.default_rng(0).normal(ndimage.convolve1d(clean, echo), 0.05)
        return np.std(ss.deblur(seen, echo, sigma=0.05, prior=prior) - clean)

    steps, windows = STEPS[::2], ss.priors.Spectrogram()
    assert error(CHIRP[:2000], None) < 1.1 * error(CHIRP[:2000], windows) < 0.06
    assert error(steps, None) < 0.7 * error(steps, windows)


def test_drumbeats_are_no_filtered_noise(rng):
    hiss = signal.lfilter(*signal.butter(4, 0.3), rng.normal(size=40_000))
    beats = hiss * np.exp(-(np.arange(hiss.size) % 8000) / 6000)
    clean = beats + 4 * np.sin(0.02 * np.arange(hiss.size))
    assert np.std(ss.denoise(clean) - clean) < 0.2 * hiss.std()


def test_a_blurred_decay_is_not_drawn_into_windows():
    t, psf = np.arange(1024), ss.deblurring.gaussian_psf(6, ndim=1)
    decay = (t >= 200) * 4000 * np.exp(-(t - 200) / 50) + 2
    counts = np.random.default_rng(1).poisson(ndimage.convolve1d(decay, psf))
    assert np.std((ss.deblur(counts, psf) - decay)[220:]) < 20


def test_a_signal_like_noise_loses_no_more_than_its_quietest_band_holds(rng):
    bands = [0, 0.1, 0.3, 0.6, 0.85, 0.9, 1], [30, 30, 4, 0.7, 0.2, 0, 0]
    clean = np.convolve(rng.normal(size=3000), signal.firwin2(101, *bands), "valid")
    result = ss.denoise(rng.normal(clean, 0.05))
    assert np.std(result - clean) < 0.052


def test_hiss_behind_an_antialiasing_filter_is_still_removed(rng):
    hiss = signal.sosfiltfilt(signal.butter(8, 0.85, output="sos"), rng.normal(0, 0.2, len(T)))
    assert np.std(ss.denoise(CHIRP[:3000] + hiss[:3000]) - CHIRP[:3000]) < 0.12


@pytest.mark.parametrize("quiet", ["fade", "dither"])
@pytest.mark.parametrize("response", [([1], [1, -0.8]), signal.butter(4, 0.4)])
def test_coloured_hiss_is_removed_beside_a_quiet_part(response, quiet, rng):
    t = np.arange(48_000) / 16_000
    tune = 40 * np.sin(4 * np.pi * t) ** 2 * np.sin(np.outer(t, [1900, 3300, 5200])).sum(axis=1)
    hiss = signal.lfilter(*response, rng.normal(size=len(t)))
    volume = {"fade": np.minimum(1, 2 * t[::-1]), "dither": np.where(t < 0.4, 0.002, 1)}
    result = ss.denoise(volume[quiet] * (tune + 3 * hiss / hiss.std()))
    assert np.std((result - tune)[10_000:38_000]) < 0.65 * 3
