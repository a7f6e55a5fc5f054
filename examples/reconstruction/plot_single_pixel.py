"""
A single-pixel camera
=====================

A screen shows patterns, and one detector reads the total light under each. A quarter as many
measurements as pixels give a good image. The readings here are simulated.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, metrics, transform

import sparsesig as ss

scene = transform.downscale_local_mean(data.camera()[40:296, 130:386], 2) / 255
camera = ss.sensing.SinglePixelCamera(scene.shape, scene.size // 4, differential=True)
readings = np.random.default_rng(0).normal(camera.measure(scene) + 300, 0.5)  # with ambient light
image = camera.reconstruct(readings, sigma=0.5)

# %%
figure, axes = plt.subplots(1, 3, figsize=(11, 4), layout="constrained")
score = metrics.peak_signal_noise_ratio(scene, image, data_range=1)
panels = {
    "scene": scene,
    "one pattern": camera.patterns(2, 3)[0],
    f"recovered: {score:.1f} dB": image,
}
for ax, (name, picture) in zip(axes, panels.items(), strict=True):
    ax.imshow(picture, cmap="gray", vmin=0, vmax=1)
    ax.set_title(name)
    ax.set_axis_off()
plt.show()
