"""
Three wavelets on one image
===========================

Plain thresholding shows the shape of its wavelet: db1 leaves blocks, db2 spikes and sym9 ripples.
Translation-invariant, locally adaptive shrinkage removes most of these marks.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, metrics

import sparsesig as ss

clean = data.camera().astype(float)
noisy = np.random.default_rng(0).normal(clean, 25)

images = {"clean": clean, "noisy": noisy}
for name in "db1", "db2", "sym9":
    images[name] = ss.denoising.threshold(noisy, ss.operators.Wavelet(noisy.shape, name, level=4))
images['method="wavelet"'] = ss.denoise(noisy, method="wavelet")

# %%
figure, axes = plt.subplots(2, 3, figsize=(10, 7), layout="constrained")
for ax, (name, image) in zip(axes.flat, images.items(), strict=True):
    if image is not clean:
        name += f": {metrics.peak_signal_noise_ratio(clean, image, data_range=255):.1f} dB"
    ax.imshow(image[60:260, 150:350], cmap="gray", vmin=0, vmax=255)
    ax.set_title(name)
    ax.set_axis_off()
plt.show()
