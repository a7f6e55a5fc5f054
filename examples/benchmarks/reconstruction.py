"""Quality and time of deblurring, compressed sensing, inpainting and MRI."""

import argparse
from functools import partial

import numpy as np
from scipy import fft, signal
from skimage import data
from timing import load_images, psnr, seconds, timed

import sparsesig as ss


def report(name, cases):
    """Each case is a call and the truth that it should return."""
    cases[0][0]()
    runs = [(*timed(call), truth) for call, truth in cases]
    score, taken = np.mean([(psnr(found, truth), time) for found, time, truth in runs], axis=0)
    print(f"{name}: {score:.2f} dB in {taken:.2f} s", flush=True)


def deblurring(cleans, kernels):
    for method in "lowrank", "tv":
        cases = []
        for seed, (x, psf) in enumerate(zip(cleans, kernels, strict=False)):
            y = np.random.default_rng(seed).normal(signal.convolve(x, psf, "valid"), 2.55)
            reach = len(psf) // 2
            cases.append((partial(ss.deblur, y, psf, method=method), x[reach:-reach, reach:-reach]))
        report(f"camera shake, {method}", cases)


def sensing(cleans):
    A = ss.operators.Hadamard(cleans[0].shape, cleans[0].size // 4)
    for method in "lowrank", "tv":
        cases = [(partial(ss.reconstruct, A, A(x), sigma=0, method=method), x) for x in cleans]
        report(f"25% Hadamard, {method}", cases)


def inpainting(cleans):
    for share, method in (0.5, "lowrank"), (0.8, "lowrank"), (0.5, "dictionary"):
        masks = [np.random.default_rng(i).random(x.shape) < share for i, x in enumerate(cleans)]
        pairs = zip(cleans, masks, strict=True)
        cases = [(partial(ss.inpaint, x, missing=mask, method=method), x) for x, mask in pairs]
        report(f"{share:.0%} missing, {method}", cases)


def mri(path):
    full = np.fromfile(path, "c8").reshape(8, 180, 230)
    truth = np.linalg.norm(fft.fftshift(fft.ifft2(full, norm="ortho"), (1, 2)), axis=0)
    mask = np.random.default_rng(0).random(truth.shape) < 0.2
    mask[78:102, 103:127] = True
    kspace = full * mask * np.float32(255 / truth.max())
    for keep in True, False:
        call = partial(ss.sensing.reconstruct_mri, kspace, keep_samples=keep)
        report(
            f"8 coils, keep_samples={keep}",
            [(lambda call=call: abs(call()), truth * 255 / truth.max())],
        )


def growth():
    psf, rng = ss.deblurring.motion_psf(15, angle=30), np.random.default_rng(0)
    scene = np.tile(ss.operators.Blur((512, 512), psf)(data.camera()), (2, 2))
    for size in 256, 512, 1024:
        y = rng.normal(scene[:size, :size], 2)
        print(f"deblur {size}x{size}: {seconds(partial(ss.deblur, y, psf), 1):.2f} s", flush=True)
    photo = np.tile(data.camera(), (8, 12))[:4000, :6000]
    rows, columns = np.ogrid[:4000, :6000]
    scratch = np.abs(rows - 0.6 * columns - 200) < 2
    _, taken = timed(partial(ss.inpaint, photo, missing=scratch))
    print(f"a scratch across 24 megapixels: {taken:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", help="a folder of grey PNGs, of which the 256x256 are used")
    parser.add_argument("--kernels", help="an .npz of square, odd-sized PSFs; needs --images")
    parser.add_argument("--kspace", help="full.cfl of the ESPIRiT examples")
    parser.add_argument("--growth", action="store_true", help="time against size")
    options = parser.parse_args()
    if options.images:
        cleans = [x for x in load_images(options.images) if x.shape == (256, 256)]
        if options.kernels:
            deblurring(cleans, list(np.load(options.kernels).values()))
        sensing(cleans)
        inpainting(cleans)
    if options.kspace:
        mri(options.kspace)
    if options.growth:
        growth()


if __name__ == "__main__":
    main()
