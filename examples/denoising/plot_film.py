"""
A hand-held film
================

With ``time_axis``, the frames help each other. The camera's shake is followed, and a flash that
lasts for one frame stays in that frame.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, metrics

import sparsesig as ss

rng = np.random.default_rng(0)
scene = data.camera().astype(float)
corners = rng.integers(-5, 6, (12, 2)) + np.array([90, 190])
scene_with_flash = scene.copy()
scene_with_flash[205:209, 215:219] += 150
clean = np.array(
    [
        (scene_with_flash if t == 6 else scene)[row : row + 144, column : column + 144]
        for t, (row, column) in enumerate(corners)
    ]
)
noisy = rng.normal(clean, 30)
films = {
    "noisy": noisy,
    "frame by frame": ss.denoise(noisy, time_axis=0, mix_frames=False),
    "as a film": ss.denoise(noisy, time_axis=0),
}

# %%
figure, axes = plt.subplots(2, 3, figsize=(9, 6.4), layout="constrained")
for (name, film), (top, bottom) in zip(films.items(), axes.T, strict=True):
    top.imshow(film[6], cmap="gray", vmin=0, vmax=255)
    bottom.imshow(film[7], cmap="gray", vmin=0, vmax=255)
    top.set_title(f"{name}: {metrics.peak_signal_noise_ratio(clean, film, data_range=255):.1f} dB")
axes[0, 0].set_ylabel("the frame with the flash")
axes[1, 0].set_ylabel("the next frame")
plt.setp(axes, xticks=[], yticks=[])
plt.show()
