"""
Deblurring a star field
=======================

Stars span three decades of brightness, on a sky with a gradient, under photon noise. ``deblur``
finds that its prior for points fits best. That keeps each star's flux, and leaves no rings.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import AsinhNorm
from scipy import ndimage

import sparsesig as ss

rng = np.random.default_rng(0)
stars = np.zeros((128, 128))
stars[tuple(rng.integers(6, 122, (2, 30)))] = 10 ** rng.uniform(3, 6, 30)
sky = 100 + 0.2 * np.arange(128)
psf = ss.deblurring.gaussian_psf(1.8)
counts = rng.poisson(ndimage.convolve(stars, psf) + sky)

images = {
    "counts": counts,
    'method="lowrank"': ss.deblur(counts, psf, method="lowrank"),
    "default": ss.deblur(counts, psf),
}

# %%
near = ndimage.distance_transform_edt(stars == 0) <= 4
figure, axes = plt.subplots(1, 3, figsize=(12, 4.3), layout="constrained")
for ax, (name, image) in zip(axes, images.items(), strict=True):
    ax.imshow(image, cmap="gray", norm=AsinhNorm(100, vmin=0, vmax=2e4))
    ax.set_title(f"{name}: {(image - sky)[near].sum() / stars.sum():.1%} of the flux")
    ax.set_axis_off()
plt.show()
