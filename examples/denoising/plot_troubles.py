"""
One call for many troubles
==========================

Real noise is seldom white and even. ``denoise`` finds out what it is, and ``estimate_noise`` says
so in words. The troubles are simulated here, on one photograph.
"""

import io
import textwrap

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from skimage import data

import sparsesig as ss

rng = np.random.default_rng(0)
clean = data.camera()[40:232, 150:342].astype(float)

file = io.BytesIO()
Image.fromarray(rng.normal(clean, 12).clip(0, 255).astype("u1")).save(file, "JPEG", quality=50)
hit = rng.random(clean.shape) < 0.2
salted = np.where(hit, rng.choice([0, 255], clean.shape), rng.normal(clean, 4).clip(0, 255))
spoiled = {
    "a noisy JPEG": np.array(Image.open(file)),
    "salt and pepper": salted,
    "uneven noise": rng.normal(clean, np.linspace(4, 35, 192)),
    "speckle": clean * rng.gamma(6, 1 / 6, clean.shape),
}

# %%
# ``outliers=True`` only confirms what would be done anyway, and so spares the warning.
figure, axes = plt.subplots(2, 4, figsize=(12, 7), layout="constrained")
for (name, noisy), (top, bottom) in zip(spoiled.items(), axes.T, strict=True):
    top.imshow(noisy, cmap="gray", vmin=0, vmax=255)
    top.set_title(name)
    bottom.imshow(ss.denoise(noisy, outliers=True), cmap="gray", vmin=0, vmax=255)
    bottom.set_title(textwrap.fill(str(ss.estimate_noise(noisy)), 40), fontsize=9)
for ax in axes.flat:
    ax.set_axis_off()
plt.show()
