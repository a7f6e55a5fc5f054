"""Denoising against scikit-image and bm3d. Every contender estimates the noise, unless noted."""

from functools import partial

import numpy as np
from harness import load_images, main, psnr, report, restore
from skimage import restoration

import sparsesig as ss

METHODS = ["nonlocal", "fast", "lowrank", "dictionary", "dct", "wavelet", "tv"]


def nonlocal_means(y, channel_axis=None):
    """With the settings of scikit-image's own example."""
    sigma = restoration.estimate_sigma(y, average_sigmas=True, channel_axis=channel_axis)
    return restoration.denoise_nl_means(
        y, 5, 6, 0.6 * sigma, sigma=sigma, channel_axis=channel_axis
    )


def cycle_spinning(y):
    return restoration.cycle_spin(y, restoration.denoise_wavelet, 3, workers=1)


def bm3d(y, sigma=None):
    from bm3d import bm3d

    return 255 * bm3d(y / 255, (sigma or restoration.estimate_sigma(y)) / 255)


def defaults(channel_axis=None):
    return {
        "sparsesig": partial(ss.denoise, channel_axis=channel_axis),
        "scikit-image, non-local means": partial(nonlocal_means, channel_axis=channel_axis),
    }


def simulated_noise(name, denoisers, cleans, sigma):
    noisy = [(np.random.default_rng(seed).normal(x, sigma),) for seed, x in enumerate(cleans)]
    restore(f"{name}, sigma {sigma}", denoisers, noisy, cleans)


def real_noise(name, denoisers, shots, truths):
    score = np.mean([psnr(y, x) for y, x in zip(shots, truths, strict=True)])
    report(name, "as captured", f"{score:.2f} dB")
    restore(name, denoisers, [(y,) for y in shots], truths)


def methods(set12, peers):
    denoisers = {f"sparsesig, {name}": partial(ss.denoise, method=name) for name in METHODS}
    denoisers["scikit-image, non-local means"] = nonlocal_means
    denoisers["scikit-image, cycle spinning"] = cycle_spinning
    if "bm3d" in peers:
        denoisers["bm3d, given sigma"] = partial(bm3d, sigma=25)
    simulated_noise("Set12", denoisers, load_images(set12), 25)


def levels(set12):
    for sigma in 15, 50:
        simulated_noise("Set12", defaults(), load_images(set12), sigma)


def colour(cbsd68):
    simulated_noise("colour", defaults(-1), load_images(cbsd68), 25)


def confocal(fmd_confocal, peers):
    denoisers = defaults() | ({"bm3d": bm3d} if "bm3d" in peers else {})
    shots, truths = (load_images(fmd_confocal, f"{kind}/*") for kind in ("noisy", "gt"))
    real_noise("confocal", denoisers, shots, truths)


def camera(cc15):
    shots, truths = (load_images(cc15, f"*_{kind}.png") for kind in ("real", "mean"))
    real_noise("CC15", defaults(-1), shots, truths)


def other_captures(pairs):
    for kind in "phone", "oct", "widefield":
        shots, truths = (array.astype(float) for array in np.load(pairs / f"{kind}.npz").values())
        real_noise(kind, defaults(-1 if shots.ndim == 4 else None), shots, truths)


if __name__ == "__main__":
    main(__doc__, [methods, levels, colour, confocal, camera, other_captures])
