"""
MRI from simulated coils
========================

Six coils sample a fifth of k-space. ``reconstruct_mri`` finds the mask, estimates the coils'
sensitivities from the fully sampled centre, and fills in the rest.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, metrics, transform

import sparsesig as ss

phantom = transform.resize(data.shepp_logan_phantom(), (160, 160), anti_aliasing=True)
rows, columns = np.mgrid[-1:1:160j, -1:1:160j]
positions = 1.6 * np.exp(2j * np.pi * np.arange(6) / 6)
maps = 1 / (columns + 1j * rows - positions[:, None, None])
maps /= np.linalg.norm(maps, axis=0)

mask = ss.sensing.variable_density_mask(phantom.shape, 0.2, calibration=24, rng=0)
A = ss.operators.SampledFourier(mask, coil_maps=maps)
noise = np.random.default_rng(0).normal(0, 0.005, (2, *A.out_shape))
kspace = A(phantom) + mask * (noise[0] + 1j * noise[1])

images = {"zero-filled": abs(A.H(kspace)), "reconstructed": abs(ss.sensing.reconstruct_mri(kspace))}

# %%
figure, axes = plt.subplots(1, 4, figsize=(13, 3.8), layout="constrained")
axes[0].imshow(mask, cmap="gray")
axes[0].set_title("sampled k-space")
axes[1].imshow(abs(ss.sensing.estimate_coil_maps(kspace)[0]) * (phantom > 0), vmin=0, vmax=1)
axes[1].set_title("one estimated coil map")
for ax, (name, image) in zip(axes[2:], images.items(), strict=True):
    ax.imshow(image, cmap="gray", vmin=0, vmax=0.5)
    ax.set_title(f"{name}: {metrics.peak_signal_noise_ratio(phantom, image, data_range=1):.1f} dB")
for ax in axes:
    ax.set_axis_off()
plt.show()
