"""Quality and speed of denoising. --bm3d needs the bm3d package (non-commercial use only)."""

import argparse
from functools import partial

import numpy as np
from skimage import data, restoration
from timing import load_images, psnr, seconds

import sparsesig as ss

METHODS = ["nonlocal", "lowrank", "dictionary", "dct", "wavelet", "tv"]


def mean_psnr(denoise, cleans, sigma):
    noisy = (np.random.default_rng(seed).normal(x, sigma) for seed, x in enumerate(cleans))
    return np.mean([psnr(denoise(y), x) for y, x in zip(noisy, cleans, strict=True)])


def quality(folder, channel_axis, methods):
    cleans = load_images(folder)
    for method in methods:
        denoise = partial(ss.denoise, method=method, channel_axis=channel_axis)
        levels = (15, 25, 50) if method == "nonlocal" else (25,)
        scores = [f"sigma {s}: {mean_psnr(denoise, cleans, s):.2f} dB" for s in levels]
        print(f"{folder}, {method}: {', '.join(scores)}", flush=True)


def real_noise(name, shots, truths, channel_axis):
    pairs = list(zip(shots, truths, strict=True))
    before = np.mean([psnr(y, x) for y, x in pairs])
    after = np.mean([psnr(ss.denoise(y, channel_axis=channel_axis), x) for y, x in pairs])
    print(f"{name}: {before:.2f} -> {after:.2f} dB")


def speed(with_bm3d):
    y = np.random.default_rng(0).normal(data.camera() / 255, 0.1)
    calls = {method: partial(ss.denoise, y, method=method) for method in METHODS}
    calls["cycle spinning"] = partial(
        restoration.cycle_spin, y, restoration.denoise_wavelet, 3, workers=1
    )
    for name, call in calls.items():
        print(f"512x512, {name}: {seconds(call):.3f} s", flush=True)
    if with_bm3d:
        import bm3d

        print(f"512x512, bm3d: {seconds(partial(bm3d.bm3d, y, 0.1), 1):.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grey", help="a folder of clean grey PNGs, such as Set12")
    parser.add_argument("--colour", help="a folder of clean colour PNGs")
    parser.add_argument("--confocal", help="a folder with noisy/ and gt/")
    parser.add_argument("--camera", help="a folder of *_real.png and *_mean.png, such as CC15")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--bm3d", action="store_true")
    options = parser.parse_args()
    if options.grey:
        quality(options.grey, None, METHODS)
    if options.colour:
        quality(options.colour, -1, METHODS[:1])
    if folder := options.confocal:
        real_noise(folder, load_images(folder, "noisy/*"), load_images(folder, "gt/*"), None)
    if folder := options.camera:
        real_noise(folder, load_images(folder, "*_real.png"), load_images(folder, "*_mean.png"), -1)
    if options.speed or options.bm3d:
        speed(options.bm3d)


if __name__ == "__main__":
    main()
