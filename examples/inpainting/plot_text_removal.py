"""
Removing text
=============

Only the patches that touch the mask are worked on, and every other pixel comes back unchanged.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, metrics

import sparsesig as ss

photo = data.coffee()[30:221, 130:514] / 255
page = data.page()
text = page < 0.6 * np.median(page, axis=0)
written = np.where(text[..., None], [0, 1, 1], photo)

images = {"with text": written, "filled": ss.inpaint(written, missing=text, channel_axis=-1)}

# %%
figure, axes = plt.subplots(1, 2, figsize=(13, 3.8), layout="constrained")
for ax, (name, image) in zip(axes, images.items(), strict=True):
    ax.imshow(image.clip(0, 1))
    ax.set_title(f"{name}: {metrics.peak_signal_noise_ratio(photo, image, data_range=1):.1f} dB")
    ax.set_axis_off()
plt.show()
