"""
Count after denoising
=====================

A denoiser leaves faint blobs on a smooth ground, and a threshold that assumes white noise counts
them. ``detect`` reads its threshold from the image's own response, so few of them pass. Its fluxes
hold although every spot differs in width from the atom, and it flags those that are in doubt.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

import sparsesig as ss

rng = np.random.default_rng(2)
places = rng.permutation(np.mgrid[2:160:22, 12:160:22].reshape(2, -1).T)[:20]
fluxes, stds = np.geomspace(600, 3e4, 20), rng.uniform(1.3, 1.9, 20)
squares = np.sum((np.moveaxis(np.indices((160, 160)), 0, -1)[..., None, :] - places) ** 2, axis=-1)
light = np.exp(-squares / (2 * stds**2)) @ (fluxes / (2 * np.pi * stds**2))
ground = 50 + 100 * ndimage.gaussian_filter(rng.normal(size=light.shape), 8)
noisy = np.minimum(rng.normal(ground + light, 4), 1000)

_, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
for ax, name, image in zip(axes, ("Denoised", "Noisy"), (ss.denoise(noisy), noisy), strict=False):
    found = ss.detect(image, ss.detection.spots(1.5))
    ax.imshow(image, cmap="gray", vmin=35, vmax=80)
    ax.plot(*found.positions.T[::-1], "o", mfc="none", ms=14, color="tab:orange")
    ax.set(title=f"{name}: {len(found)} found, {len(places)} true", xticks=[], yticks=[])

own, true = ss.detection.match(found, places, radius=2).pairs.T
found, fluxes = found[own], fluxes[true]
in_doubt = found.saturated | found.on_border
for rows, label in (~in_doubt, "no flag"), (in_doubt, "saturated or on the border"):
    ratios, errors = (values[rows] / fluxes[rows] for values in (found.fluxes, found.flux_errors))
    axes[2].errorbar(fluxes[rows], ratios, errors, fmt="o", label=label)
axes[2].set(xscale="log", xlabel="true flux", ylabel="measured over true")
axes[2].legend()
plt.show()
