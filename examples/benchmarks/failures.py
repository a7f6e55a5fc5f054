"""The known cases in which a call does harm, each beside its remedy. It needs no downloads."""

import numpy as np
from harness import main, psnr, report
from scipy import ndimage
from skimage import color, data

import sparsesig as ss
from sparsesig.deblurring import gaussian_psf


def compare(job, truth, **results):
    report(job, "sparsesig", *(f"{name} {psnr(x, truth):.1f} dB" for name, x in results.items()))


def grainy_scenes():
    rng, sky = np.random.default_rng(0), 255 * color.rgb2gray(data.hubble_deep_field())
    scenes = {"lawn": data.camera()[350:510, 330:490] * 1.0, "sky": sky[100:260, 100:260]}
    for name, x in scenes.items():
        for sigma in 2, 10:
            y = rng.normal(x, sigma)
            results = {"default": ss.denoise(y), "given": ss.denoise(y, sigma=sigma)}
            compare(f"{name}, noise of {sigma}", x, input=y, **results)


def few_photons():
    x, psf = data.camera()[60:156, 160:256] * 1.0, gaussian_psf(1.5)
    y = np.random.default_rng(0).poisson(ndimage.convolve(2 * x / x.mean(), psf))
    for method in "lowrank", "tv":
        result = ss.deblur(y, psf, sigma=ss.NoiseModel(gain=1), method=method)
        report("2 photons in a pixel", method, f"keeps {result.mean() / y.mean():.1%} of the light")


def fine_weave():
    rng, (rows, columns) = np.random.default_rng(0), np.indices((96, 96))
    wander = 150 * ndimage.gaussian_filter(rng.normal(size=rows.shape), 14)
    x = 128 + 60 * np.sin(2.2 * rows + 0.5 * columns + wander)
    regular, random = (rows % 2 + columns % 2) > 0, rng.random(x.shape) < 0.75
    compare(
        "a quarter of a weave's pixels",
        x,
        grey=np.where(regular, 128, x),
        regular=ss.inpaint(x, missing=regular),
        tv=ss.inpaint(x, missing=regular, method="tv"),
        random=ss.inpaint(x, missing=random),
    )


if __name__ == "__main__":
    cases = [grainy_scenes, few_photons, fine_weave]
    main(__doc__, cases)
