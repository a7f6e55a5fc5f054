"""
The methods side by side
========================

The first figure shows a crop of each result, and the second what each method took away.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import color, data, metrics

import sparsesig as ss

clean = 255 * color.rgb2gray(data.astronaut())[:256, 100:356]
noisy = np.random.default_rng(0).normal(clean, 25)
methods = ["tv", "wavelet", "dct", "dictionary", "fast", "nonlocal", "lowrank"]
results = {method: ss.denoise(noisy, method=method) for method in methods}

crop = np.s_[40:190, 50:200]
figure, axes = plt.subplots(3, 3, figsize=(9, 9.4), layout="constrained")
for ax, (name, image) in zip(
    axes.flat, {"clean": clean, "noisy": noisy, **results}.items(), strict=True
):
    if name != "clean":
        name += f": {metrics.peak_signal_noise_ratio(clean, image, data_range=255):.2f} dB"
    ax.imshow(image[crop], cmap="gray", vmin=0, vmax=255)
    ax.set_title(name)
    ax.set_axis_off()

# %%
# What was taken away should look like pure noise: any outline in it is detail that was lost.
figure, axes = plt.subplots(2, 4, figsize=(11, 5.5), layout="constrained")
for ax, (name, image) in zip(axes.flat, {"an oracle": clean, **results}.items(), strict=True):
    picture = ax.imshow((noisy - image)[crop], cmap="gray", vmin=-75, vmax=75)
    ax.set_title(f"removed by {name}")
    ax.set_axis_off()
figure.colorbar(picture, ax=axes, label="grey levels")
plt.show()
