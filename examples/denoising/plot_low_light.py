"""
Low-light microscopy
====================

With few photons, bright regions are much noisier than dark ones, so no single ``sigma`` fits.
``estimate_noise`` finds the detector's gain and pedestal from the one image. The light level and
the detector are simulated here, on a real image of cells.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import color, data, metrics

import sparsesig as ss

rng = np.random.default_rng(0)
stain = color.rgb2hed(data.immunohistochemistry())[..., 0]
photons = 0.5 + 40 * (ss.denoise(stain / stain.max(), sigma=0.05).clip(0)) ** 2
clean = 4 * photons + 100
noisy = rng.normal(4 * rng.poisson(photons) + 100, 1)

model = ss.estimate_noise(noisy)
print(model, "where the true gain is 4 and the true offset -399")
images = {
    "noisy": noisy,
    "one sigma": ss.denoise(noisy, sigma=model.sigma),
    "fitted model": ss.denoise(noisy, sigma=model),
}

# %%
figure, axes = plt.subplots(1, 3, figsize=(12, 4.4), layout="constrained")
for ax, (name, image) in zip(axes, images.items(), strict=True):
    score = metrics.peak_signal_noise_ratio(clean, image, data_range=np.ptp(clean))
    ax.imshow(image[250:450, 250:450], cmap="magma", vmin=100, vmax=200)
    ax.set_title(f"{name}: {score:.1f} dB")
    ax.set_axis_off()
plt.show()
