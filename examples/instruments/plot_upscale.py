"""
Enlarging three times
=====================

``upscale`` finds the likeliest fine image that shrinks to the coarse one. Edges come out sharp and
without steps, and no texture is made up.
"""

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from skimage import data

import sparsesig as ss

sharp = data.astronaut()[270:450, 280:460]
small = Image.fromarray(sharp).resize((60, 60), Image.Resampling.BICUBIC)
images = {
    "coarse": np.asarray(small.resize((180, 180), Image.Resampling.NEAREST)),
    "bicubic": np.asarray(small.resize((180, 180), Image.Resampling.BICUBIC)),
    "upscale": ss.upscale(np.asarray(small), 3, channel_axis=-1).clip(0, 255),
}

# %%
figure, axes = plt.subplots(1, 3, figsize=(12, 4.2), layout="constrained")
for ax, (name, image) in zip(axes, images.items(), strict=True):
    ax.imshow(image / 255)
    ax.set_title(f"{name}: {-10 * np.log10(np.mean((image / 255 - sharp / 255) ** 2)):.1f} dB")
    ax.set_axis_off()
plt.show()
