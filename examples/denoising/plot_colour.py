"""
A colour photograph with camera-like noise
==========================================

A camera's processing leaves noise that is correlated between neighbours, most of all in the
colours. Treated as white, it looks several times weaker than it is. The noise here is simulated.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage import data, metrics

import sparsesig as ss

rng = np.random.default_rng(0)
clean = data.astronaut().astype(float)
grain = ndimage.gaussian_filter(rng.normal(0, 22, (512, 512, 1)), (0.7, 0.7, 0))
blotches = ndimage.gaussian_filter(rng.normal(0, 30, clean.shape), (1.3, 1.3, 0))
noisy = clean + grain + blotches

print(ss.estimate_noise(noisy, channel_axis=-1))
images = {
    "noisy": noisy,
    "strength=0.7": ss.denoise(noisy, strength=0.7, channel_axis=-1),
    "default": ss.denoise(noisy, channel_axis=-1),
}

# %%
figure, axes = plt.subplots(1, 3, figsize=(12, 4.4), layout="constrained")
for ax, (name, image) in zip(axes, images.items(), strict=True):
    ax.imshow(image[30:230, 130:330].clip(0, 255) / 255)
    ax.set_title(f"{name}: {metrics.peak_signal_noise_ratio(clean, image, data_range=255):.1f} dB")
    ax.set_axis_off()
plt.show()
