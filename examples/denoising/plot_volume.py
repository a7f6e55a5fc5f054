"""
A simulated volume
==================

A 3-D array is denoised with 3-D patches, which use the neighbouring slices too.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage import data, metrics

import sparsesig as ss

pores = data.binary_blobs(64, blob_size_fraction=0.2, n_dim=3, rng=0)
clean = ndimage.gaussian_filter(pores.astype(float), 0.7)
noisy = np.random.default_rng(0).normal(clean, 0.3)
volumes = {
    "noisy": noisy,
    "slice by slice": np.array([ss.denoise(plane, sigma=0.3) for plane in noisy]),
    "as a volume": ss.denoise(noisy),
}

# %%
figure, axes = plt.subplots(2, 3, figsize=(9, 6.4), layout="constrained")
for (name, volume), (top, bottom) in zip(volumes.items(), axes.T, strict=True):
    top.imshow(volume[32], cmap="gray", vmin=-0.2, vmax=1.2)
    bottom.imshow(volume[:, 32], cmap="gray", vmin=-0.2, vmax=1.2)
    top.set_title(f"{name}: {metrics.peak_signal_noise_ratio(clean, volume, data_range=1):.1f} dB")
axes[0, 0].set_ylabel("one slice")
axes[1, 0].set_ylabel("across the slices")
plt.setp(axes, xticks=[], yticks=[])
plt.show()
