"""
The methods side by side
========================

Each column shows a crop, and below it what the method took away. That should look like pure
noise: any outline in it is detail that was lost.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import color, data, metrics

import sparsesig as ss

clean = 255 * color.rgb2gray(data.astronaut())[:256, 100:356]
noisy = np.random.default_rng(0).normal(clean, 25)
methods = ["tv", "wavelet", "dct", "dictionary", "nonlocal", "lowrank"]

# %%
crop = np.s_[40:190, 50:200]
figure, axes = plt.subplots(2, 1 + len(methods), figsize=(16, 5), layout="constrained")
for name, (top, bottom) in zip(["noisy", *methods], axes.T, strict=True):
    image = noisy if name == "noisy" else ss.denoise(noisy, method=name)
    removed = noisy - (clean if name == "noisy" else image)
    top.imshow(image[crop], cmap="gray", vmin=0, vmax=255)
    top.set_title(f"{name}: {metrics.peak_signal_noise_ratio(clean, image, data_range=255):.2f} dB")
    bottom.imshow(removed[crop], cmap="gray", vmin=-75, vmax=75)
    bottom.set_title("the noise" if name == "noisy" else "removed")
for ax in axes.flat:
    ax.set_axis_off()
plt.show()
