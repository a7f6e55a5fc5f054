"""
Denoising a Zarr store, chunk by chunk
======================================

A Zarr store is read as a Dask array, for which ``denoise`` is lazy. The noise is estimated once,
and each chunk sees into its neighbours, so the borders between chunks leave no trace. The same
lines serve a store that is far larger than the memory.
"""

# %%
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import zarr
from skimage.data import camera

import sparsesig as ss

clean, side = camera()[64:448, 64:448], 128
noisy = np.random.default_rng(0).normal(clean, 25).astype(np.float32)

with tempfile.TemporaryDirectory() as folder:
    source, target = Path(folder, "noisy.zarr"), Path(folder, "denoised.zarr")
    zarr.create_array(source, data=noisy, chunks=(side, side))

    image = ss.io.read(source)
    lazy = ss.denoise(image.data)  # reads only a sample
    ss.io.write(target, lazy, like=image)  # does the work
    chunked = zarr.open_array(target)[:]

# %%
# Seams would show as a rise of the error at the dashed borders.
whole = ss.denoise(noisy)
figure, axes = plt.subplot_mosaic(
    "ab;cc", height_ratios=[3, 1], figsize=(8, 6), layout="constrained"
)
for key, picture, title in ("a", noisy, "noisy"), ("b", chunked, "denoised in nine chunks"):
    axes[key].imshow(picture, cmap="gray", vmin=0, vmax=255)
    axes[key].set(title=title, xticks=[side, 2 * side], yticks=[side, 2 * side])
for result, label, width in (whole, "in one piece", 3), (chunked, "by chunks", 1):
    axes["c"].plot(np.sqrt(np.mean((result - clean) ** 2, axis=0)), label=label, lw=width)
for border in side, 2 * side:
    axes["c"].axvline(border - 0.5, color="0.5", ls="--")
axes["c"].set(xlabel="column", ylabel="RMS error")
axes["c"].legend()
plt.show()
