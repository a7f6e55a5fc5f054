"""Sound and other signals: denoising, declipping, filling, deblurring, speed and memory.

``sounds`` and ``tuning_sounds`` are folders of WAV files, of which the first channel is used.
"""

import tracemalloc
from functools import partial
from unittest import mock

import dask.array as da
import numpy as np
import pywt
from harness import main, report, timed
from scipy import interpolate, ndimage, signal
from scipy.io import wavfile

import sparsesig as ss

RATE = 48_000


def snr(estimate, truth):
    return 10 * np.log10(np.var(truth) / np.mean((estimate - truth) ** 2))


def recordings(folder, size=48_000):
    found = [wavfile.read(path)[1] for path in sorted(folder.glob("*.wav"))]
    return [samples.reshape(len(samples), -1)[:size, 0].astype(float) for samples in found]


def shapes():
    t = np.arange(4096)
    found = {name: pywt.data.demo_signal(name, 2048) for name in ("Blocks", "Bumps", "Doppler")}
    return found | {
        "ECG": pywt.data.ecg().astype(float),
        "tone": np.sin(1.1 * t),
        "chirp": np.sin(t**2 / 4000),
    }


def noisy(x, decibels=10, pole=0.0):
    noise = signal.lfilter([1], [1, -pole], np.random.default_rng(0).normal(size=x.size))
    return x + noise / noise.std() * x.std() * 10 ** (-decibels / 20)


def clipped(x, share):
    level = np.quantile(np.abs(x), 1 - share)
    return x.clip(-level, level)


def compare(job, methods, inputs, truths):
    """Each method gets the input and the truth, which only tuned peers look at."""
    for name, method in methods.items():
        gains = [snr(method(y, x), x) - snr(y, x) for y, x in zip(inputs, truths, strict=True)]
        span = [f"{min(gains):.1f} to {max(gains):.1f}"] if len(gains) > 1 else []
        report(job, name, f"gains {np.mean(gains):.1f} dB", *span)


def spectrogram_filter(y, x):
    """Told the noise's level, and with the best of five windows."""

    def filtered(length):
        options = {"nperseg": length, "noverlap": 3 * length // 4}
        z, floor = signal.stft(y, **options)[2], 1.5 * np.var(y - x) / length
        gain = np.maximum(1 - 1.5 * floor / ndimage.uniform_filter(np.abs(z) ** 2, 3), 0)
        return signal.istft(z * gain, **options)[1][: y.size]

    return max((filtered(n) for n in 2 ** np.arange(7, 12) if n <= y.size), key=lambda e: snr(e, x))


DENOISERS = {
    "sparsesig": lambda y, _: ss.denoise(y),
    "sparsesig, wavelet": lambda y, _: ss.denoise(y, method="wavelet"),
    "tuned spectrogram filter": spectrogram_filter,
}


def denoising(sounds):
    truths = recordings(sounds)
    for decibels in 0, 10, 25:
        inputs = [noisy(x, decibels) for x in truths]
        compare(f"white noise at {decibels} dB", DENOISERS, inputs, truths)
    compare("rumble at 10 dB", DENOISERS, [noisy(x, pole=0.8) for x in truths], truths)
    for name, x in shapes().items():
        compare(f"{name}, white noise at 10 dB", DENOISERS, [noisy(x)], [x])


def declipping(sounds):
    def spline(y, _):
        known = np.flatnonzero(np.abs(y) < np.abs(y).max())
        return interpolate.CubicSpline(known, y[known])(np.arange(y.size).clip(*known[[0, -1]]))

    methods = {"sparsesig": lambda y, _: ss.inpainting.declip(y), "cubic spline": spline}
    truths = recordings(sounds)
    for share in 0.01, 0.1, 0.3, 0.6:
        compare(f"{share:.0%} clipped", methods, [clipped(x, share) for x in truths], truths)
    for name in "Piece-Regular", "HeaviSine":
        x = pywt.data.demo_signal(name, 2048)
        compare(f"{name}, 10% clipped", methods, [clipped(x, 0.1)], [x])


def other_tasks(sounds):
    truths = [x[8000:16000] for x in recordings(sounds)]
    priors = {"sparsesig": None, "sparsesig, Spectrogram": ss.priors.Spectrogram()}
    lost = np.arange(8000) % 500 >= 480
    fills = {n: lambda y, _, p=p: ss.inpaint(y, missing=lost, prior=p) for n, p in priors.items()}
    compare("gaps of 20 samples", fills, [x * ~lost for x in truths], truths)
    psf = ss.deblurring.gaussian_psf(2, ndim=1)
    priors["sparsesig, Frame"] = ss.priors.Frame()
    deblurs = {n: lambda y, _, p=p: ss.deblur(y, psf, prior=p) for n, p in priors.items()}
    blurred = [noisy(ndimage.convolve1d(x, psf), 30) for x in truths]
    compare("Gaussian blur, noise at 30 dB", deblurs, blurred, truths)


def false_floors(tuning_sounds):
    """Coloured noise must not be found where there is only faint white noise."""
    inputs = [noisy(x, 30) for x in recordings(tuning_sounds, None)]
    found = sum(ss.estimate_noise(y).spectrum is not None for y in inputs)
    report("recordings taken to have coloured noise", "sparsesig", f"{found} of {len(inputs)}")


def synthetic(start, stop):
    """A warbling chord that swells and fades."""
    t = np.arange(start, stop) / RATE
    phase = 2 * np.pi * 220 * t + 20 * np.sin(3 * t)
    chord = sum(np.sin(ratio * phase) / ratio for ratio in (1, 1.26, 1.5, 3, 5.04))
    return ((1 + 0.5 * np.sin(5 * t)) * chord).astype(np.float32)


def speed():
    x = synthetic(0, 20 * RATE)
    tasks = {"denoise": (ss.denoise, noisy(x).astype(np.float32))}
    for share in 0.01, 0.1, 0.3:
        tasks[f"declip, {share:.0%} clipped"] = ss.inpainting.declip, clipped(x, share)
    for name, (task, y) in tasks.items():
        task(y[:RATE])
        report(f"20 s at 48 kHz: {name}", "sparsesig", time=timed(partial(task, y))[1])


def an_hour():
    """The sound is made and its error summed chunk by chunk, so only the task holds memory."""
    x = da.arange(3600 * 16_000, chunks=1 << 20).map_blocks(
        lambda t: synthetic(t[0], t[-1] + 1), meta=np.empty(0, np.float32)
    )
    y = x + 0.3 * da.random.default_rng(0).standard_normal(x.shape, x.chunks, dtype=np.float32)
    tracemalloc.start()
    error, time = timed(lambda: (ss.denoise(y) - x).std().compute())
    peak = f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
    report("an hour at 16 kHz, by Dask", "sparsesig", f"error {error:.3f} of 0.3", peak, time=time)


def tuning(tuning_sounds):
    """Each constant, below and above its value."""
    from sparsesig.inpainting import _peaks
    from sparsesig.priors import _signals

    def sweep(module, constants, task, inputs, truths):
        compare(module.__name__, {"as it is": lambda y, _: task(y)}, inputs, truths)
        for name, values in constants.items():
            for value in values:
                with mock.patch.object(module, name, value):
                    compare(name, {str(value): lambda y, _: task(y)}, inputs, truths)

    truths = recordings(tuning_sounds, 32_000) + list(shapes().values())
    constants = {
        "_NOISE_ENERGY": (2, 3.5),
        "_WIENER_POWER": (0.5, 1.4),
        "_REGION": (7, 31),
        "_TEMPERATURE": (2, 16),
        "_HEAD_START": (1, 8),
    }
    sweep(_signals, constants, ss.denoise, [noisy(x) for x in truths], truths)
    truths = recordings(tuning_sounds, 20_000)
    constants = {
        "_LENGTHS": ((256, 1024), (32, 128, 512, 2048)),
        "_ROUNDS": (6, 20),
        "_WIDENING": (1, 2.5),
        "_DAMPING": (0.4, 1),
        "_LONGEST_RUN": (32, 256),
    }
    sweep(_peaks, constants, ss.inpainting.declip, [clipped(x, 0.1) for x in truths], truths)


if __name__ == "__main__":
    main(__doc__, [denoising, declipping, other_tasks, false_floors, speed, an_hour, tuning])
