"""
Demosaicing a noisy sensor
==========================

Each pixel measures one colour, with photon noise. Interpolation spreads that noise into coloured
blotches; ``demosaic`` estimates it and removes it while it fills in the colours.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import sparsesig as ss

scene = data.astronaut()[40:200, 150:310]
rows, columns = np.indices(scene.shape[:2])
raw = 1.5 * np.random.default_rng(0).poisson(scene[rows, columns, rows % 2 + columns % 2] / 1.5)
images = {
    "interpolated": ss.demosaic(raw, "RGGB", method="directional"),
    "demosaic": ss.demosaic(raw, "RGGB"),
}

# %%
figure, axes = plt.subplots(1, 3, figsize=(12, 4.2), layout="constrained")
axes[0].imshow(raw, cmap="gray")
axes[0].set_title("mosaic")
for ax, (name, image) in zip(axes[1:], images.items(), strict=True):
    ax.imshow(image.clip(0, 255) / 255)
    ax.set_title(f"{name}: {10 * np.log10(255**2 / np.mean((image - scene) ** 2)):.1f} dB")
for ax in axes:
    ax.set_axis_off()
plt.show()
