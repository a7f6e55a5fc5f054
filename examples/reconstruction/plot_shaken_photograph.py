"""
A shaken photograph, with no PSF
================================

The hand's track is written into every edge of the picture. ``estimate_psf`` reads it from there,
and ``deblur`` calls it by itself when it is given no PSF.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage, signal
from skimage import data

import sparsesig as ss

time = np.linspace(0, 1, 2000)
track = np.array([9 * np.sin(5.5 * time**1.4), 22 * time - 5 * np.sin(8 * time)])
track -= track.mean(axis=1, keepdims=True)
shake = ndimage.gaussian_filter(np.histogram2d(*track, [np.arange(-17.5, 18)] * 2)[0], 0.5)
shake /= shake.sum()

scene = data.astronaut()[:350, 60:410].astype(float)
photo = np.random.default_rng(0).normal(signal.fftconvolve(scene, shake[..., None], "valid"), 2)

psf = ss.deblurring.estimate_psf(photo, channel_axis=-1)
sharp = ss.deblur(photo, psf, channel_axis=-1)

# %%
figure, axes = plt.subplot_mosaic(
    [["shaken", "deblurred", "true PSF"], ["shaken", "deblurred", "estimated PSF"]],
    figsize=(11, 4.6),
    width_ratios=(2, 2, 1),
    layout="constrained",
)
for name, image in ("shaken", photo), ("deblurred", sharp):
    axes[name].imshow(image.clip(0, 255) / 255)
for name, kernel in ("true PSF", shake), ("estimated PSF", psf):
    margins = (41 - np.array(kernel.shape)).clip(0) // 2
    axes[name].imshow(np.pad(kernel, margins[:, None]), cmap="magma")
for name, ax in axes.items():
    ax.set_title(name)
    ax.set_axis_off()
plt.show()
