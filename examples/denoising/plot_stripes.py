"""
Stripes
=======

A detector with an amplifier for each column gives each column an offset of its own. To a denoiser
those are fine lines, which it keeps unless ``stripes`` names the axis that they run along.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, metrics

import sparsesig as ss

rng = np.random.default_rng(0)
clean = data.coins()[:256, :256].astype(float)
noisy = rng.normal(clean, 8) + rng.normal(0, 10, 256)
images = {
    "striped": noisy,
    "denoised": ss.denoise(noisy, sigma=8),
    "with stripes=0": ss.denoise(noisy, stripes=0),
}

# %%
figure, axes = plt.subplots(1, 3, figsize=(12, 4.4), layout="constrained")
for ax, (name, image) in zip(axes, images.items(), strict=True):
    score = metrics.peak_signal_noise_ratio(clean, image, data_range=255)
    ax.imshow(image, cmap="gray", vmin=0, vmax=255)
    ax.set_title(f"{name}: {score:.1f} dB")
    ax.set_axis_off()
plt.show()
