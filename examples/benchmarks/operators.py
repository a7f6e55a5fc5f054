"""Wavelets against PyWavelets, the routes of Blur, and FISTA against PyLops (install it first)."""

import warnings
from functools import partial

import numpy as np
import pylops
import pywt
from skimage import data
from timing import seconds, timed

import sparsesig as ss
from sparsesig.operators._convolution import DirectConvolution, FourierConvolution


def wavelet_round_trip(size):
    x = np.random.default_rng(0).random((size, size), dtype=np.float32)
    W, mode = ss.operators.Wavelet(x.shape, "db4", level=4), "periodization"
    ours = seconds(lambda: W.H(W(x)), 5)
    theirs = seconds(lambda: pywt.waverec2(pywt.wavedec2(x, "db4", mode, 4), "db4", mode))
    print(f"db4 round trip, {size}x{size}: {1e3 * ours:.1f} ms, PyWavelets {1e3 * theirs:.0f} ms")


def blur_routes(width):
    x, psf = np.random.default_rng(0).random((512, 512)), np.ones((width, width))
    routes = DirectConvolution([psf]), FourierConvolution(x.shape, psf)
    direct, fourier = (1e3 * seconds(partial(route.valid, x)) for route in routes)
    print(f"{width}x{width} blur of 512x512: direct {direct:.1f} ms, FFT {fourier:.1f} ms")


def wavelet_deblurring(lam=1e-3):
    psf = ss.deblurring.disc_psf(4.5)
    W = ss.operators.Wavelet((512, 512), "db4", level=4)
    blur = ss.operators.Blur(W.in_shape, psf, boundary="zero")
    y = np.random.default_rng(0).normal(blur(data.camera() / 255), 0.01)
    H = pylops.signalprocessing.Convolve2D(y.shape, psf, offset=(4, 4))
    V = pylops.signalprocessing.DWT2D(y.shape, wavelet="db4", level=4)
    peer = partial(pylops.optimization.sparsity.fista, niter=100, eps=2 * lam, alpha=1.0, tol=0)
    out, theirs = timed(lambda: peer(H @ V.H, y.ravel()))
    image = (V.H @ out[0]).reshape(y.shape)
    target = (0.5 * np.sum((blur(image) - y) ** 2) + lam * np.abs(W(image)).sum()) * (1 + 1e-4)

    fista = partial(ss.solvers.fista, blur @ W.H, y, ss.penalties.L1(lam))
    needed = fista(callback=lambda result: result.objective <= target).n_iter
    with warnings.catch_warnings(action="ignore", category=ss.ConvergenceWarning):
        ours = seconds(partial(fista, max_iter=needed))
    print(
        f"FISTA to PyLops's objective: {needed} iterations in {ours:.2f} s, PyLops {theirs:.2f} s"
    )


if __name__ == "__main__":
    for size in 512, 2000, 2048:
        wavelet_round_trip(size)
    for width in 9, 13, 19:
        blur_routes(width)
    wavelet_deblurring()
