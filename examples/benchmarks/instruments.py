"""Tomography, radial MRI, enlarging and demosaicing, against svmbir, SigPy, Pillow and others."""

import tracemalloc
from functools import partial

import numpy as np
from harness import load_images, main, psnr, report, restore, seconds, timed
from PIL import Image
from scipy import fft, ndimage
from skimage import data, transform

import sparsesig as ss


def contest(job, contenders, score):
    for name, call in contenders.items():
        call()  # compiles, or builds and caches a matrix
        result, time = timed(call)
        report(job, name, f"{score(result):.2f} dB", time=time)


def projector():
    x, angles = np.pad(data.camera()[:179, :179], 38).astype("f4"), np.arange(180.0)
    for name, distance in ("parallel", None), ("fan", 500):
        A = ss.operators.Radon(x.shape, angles, source_distance=distance)
        report("there and back", f"sparsesig, {name}", time=seconds(lambda A=A: A.H(A(x))))
    peer = seconds(lambda: transform.iradon(transform.radon(x, angles), angles, filter_name=None))
    report("there and back", "scikit-image", time=peer)


def tomography(ct):
    import svmbir

    fine = np.load(ct / "slice.npz")["attenuation"].astype("f4")
    truth = 2 * ss.operators.Downsample(fine.shape, 2)(fine)
    inside = np.hypot(*(np.indices(truth.shape) - 127.5)) <= 127

    def score(image):
        return psnr(*(255 / truth.max() * x[inside] for x in (image, truth)))

    # svmbir's SNR is the best of 25, 30, ... 45 dB.
    for views, photons, snr in (60, 1e6, 40), (180, 1e4, 30):
        angles = np.arange(views) * 180 / views
        rays = np.array([ndimage.rotate(fine, -a, reshape=False, order=1).sum(0) for a in angles])
        means = photons * np.exp(-rays.reshape(views, -1, 2).mean(axis=2))
        y = ss.sensing.sinogram_from_counts(np.random.default_rng(0).poisson(means), photons)
        ours = partial(ss.sensing.reconstruct_ct, y.astype("f4"), angles)
        options = {"weight_type": "transmission", "snr_db": snr, "verbose": 0}
        peer = partial(svmbir.recon, y[:, None], -np.radians(angles + 90), **options)
        contenders = {"sparsesig": ours, "sparsesig, fbp": partial(ours, method="fbp")}
        contenders["svmbir, tuned"] = lambda peer=peer: peer()[0]
        contest(f"{views} views of {photons:g} photons", contenders, score)


def radial_mri(mri_kspace):
    import sigpy
    from sigpy.mri import app

    full, axes = np.fromfile(mri_kspace / "full.cfl", "c8").reshape(8, 180, 230), (1, 2)
    coils = fft.fftshift(fft.ifft2(fft.ifftshift(full, axes)), axes)
    coils *= 100 / np.linalg.norm(coils, axis=0).max()
    truth = np.linalg.norm(coils, axis=0)
    turns = np.exp(1j * np.pi * np.arange(40) / 40)[:, None] * np.arange(-230, 230) / 460
    k, head = np.stack([turns.real, turns.imag], axis=-1) * truth.shape, truth > 10
    y = ss.operators.NonuniformFourier(truth.shape, k, coil_maps=coils)(np.ones(truth.shape))
    y = (y + np.random.default_rng(0).normal(0, 0.7, (*y.shape, 2)) @ [1, 1j]).astype("c8")

    def score(image):
        image = np.abs(image)[head]
        return psnr(2.55 * image * (image @ truth[head]) / (image @ image), 2.55 * truth[head])

    def with_sigpy():  # its weight is the best of 0.03, 0.1 and 0.3
        weights = abs(turns) + 1e-3
        gridded = sigpy.fft(sigpy.nufft_adjoint(y * weights, k, coils.shape), axes=axes)
        maps = app.EspiritCalib(gridded, crop=0, show_pbar=False).run()
        options = {"weights": weights, "coord": k, "max_iter": 50, "show_pbar": False}
        return app.L1WaveletRecon(y, maps, 0.1, **options).run()

    ours = partial(ss.sensing.reconstruct_mri, y, coordinates=k, shape=truth.shape)
    contest("40 spokes, 8 coils", {"sparsesig": ours, "SigPy, tuned": with_sigpy}, score)


def resized(image, factor, how=Image.Resampling.BICUBIC):
    size = [round(n * factor) for n in image.shape[::-1]]
    return np.asarray(Image.fromarray(image.astype("f4")).resize(size, how))


def enlarging(luma):
    truths = [x[: len(x) // 3 * 3, : x.shape[1] // 3 * 3] for x in load_images(luma)]
    restorers = {
        name: lambda y, call=call: call(y, 3).clip(0, 255)[3:-3, 3:-3]
        for name, call in (("sparsesig", ss.upscale), ("Pillow, bicubic", resized))
    }
    inputs = [(resized(x, 1 / 3).round(),) for x in truths]
    restore("three times", restorers, inputs, [x[3:-3, 3:-3] for x in truths])


def mosaic(image):
    rows, columns = np.indices(image.shape[:2])
    return image[rows, columns, rows % 2 + columns % 2]


def demosaicing():
    from colour_demosaicing import demosaicing_CFA_Bayer_Menon2007 as menon

    truths = [x[20:276, 130:386] * 1.0 for x in (data.astronaut(), data.chelsea(), data.coffee())]
    for sigma in 0, 10:
        restorers = {
            "sparsesig": partial(ss.demosaic, pattern="RGGB"),
            "sparsesig, directional": partial(ss.demosaic, pattern="RGGB", method="directional"),
            "Menon, then denoise": lambda y, level=1.2 * sigma: ss.denoise(
                menon(y, "RGGB"), sigma=level, channel_axis=-1
            ),
        }
        inputs = [(np.random.default_rng(0).normal(mosaic(x), sigma),) for x in truths]
        restore(f"noise of {sigma}", restorers, inputs, truths)


def large_images():
    """The peak of NumPy's memory beyond the input and the result. This takes several minutes."""
    scene = np.tile(data.astronaut(), (8, 12, 1))[:4000, :6000]
    jobs = {
        "demosaic": partial(ss.demosaic, mosaic(scene), "RGGB"),
        "demosaic, directional": partial(ss.demosaic, mosaic(scene), "RGGB", method="directional"),
        "upscale, grey": partial(ss.upscale, scene[:2000, :3000, 1], 2),
    }
    for name, call in jobs.items():
        tracemalloc.start()
        result, time = timed(call)
        extra = tracemalloc.get_traced_memory()[1] - result.nbytes
        tracemalloc.stop()
        report("24 megapixels", name, f"{extra / 1e6:.0f} MB", time=time)


if __name__ == "__main__":
    main(__doc__, [projector, tomography, radial_mri, enlarging, demosaicing, large_images])
