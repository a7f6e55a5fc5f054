"""
Deblurring from building blocks
===============================

An image with few wavelet coefficients ``c`` is seen through a blur: ``y = Blur @ W.H @ c``.
FISTA finds the coefficients, and its duality gap proves how close it came.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, metrics

import sparsesig as ss

clean = data.camera()[40:296, 130:386].astype(float)
blur = ss.operators.Blur(clean.shape, np.ones((5, 5)) / 25)
blurred = np.random.default_rng(0).normal(blur(clean), 2)

# %%
# The weights leave the coarse band unpenalised, so the brightness is not shrunk.
W = ss.operators.Wavelet(clean.shape, "sym4", level=3)
result = ss.solvers.fista(blur @ W.H, blurred, ss.penalties.L1(0.4, weights=W.weights()), tol=1e-3)
print(result)

# %%
figure, axes = plt.subplots(1, 2, figsize=(9, 4.8), layout="constrained")
for ax, name, image in zip(axes, ("blurred", "restored"), (blurred, W.H(result.x)), strict=True):
    ax.imshow(image, cmap="gray", vmin=0, vmax=255)
    ax.set_title(f"{name}: {metrics.peak_signal_noise_ratio(clean, image, data_range=255):.1f} dB")
    ax.set_axis_off()
plt.show()
