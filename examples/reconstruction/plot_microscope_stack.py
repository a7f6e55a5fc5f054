"""
Deconvolving a widefield stack
==============================

Thin filaments under a widefield microscope drown in light from other planes. The PSF follows from
the objective, and the constraint that light is not negative does much of the work.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage, signal

import sparsesig as ss

rng = np.random.default_rng(0)
specimen = np.zeros((20, 56, 56))
for _ in range(7):
    ends = rng.uniform([4, 3, 3], [16, 53, 53], (2, 3))
    specimen[*np.linspace(*ends, 200).round().astype(int).T] = 1
specimen = 20_000 * ndimage.gaussian_filter(specimen, 0.6)

psf = ss.deblurring.microscope_psf(
    numerical_aperture=1.3,
    wavelength=0.52,
    refractive_index=1.518,
    voxel_size=(0.25, 0.08, 0.08),
    shape=(19, 41, 41),
)
counts = rng.poisson(signal.fftconvolve(specimen, psf, "same") + 5)
sharp = ss.deblur(counts, psf, nonnegative=True)

# %%
figure, axes = plt.subplots(2, 3, figsize=(11, 5.6), height_ratios=(56, 20), layout="constrained")
stacks = {"specimen": specimen, "widefield": counts, "deconvolved": sharp}
for (above, beside), (name, stack) in zip(axes.T, stacks.items(), strict=True):
    above.imshow(stack.max(axis=0), cmap="magma")
    beside.imshow(stack.max(axis=1), cmap="magma")
    above.set_title(f"{name}: top and side")
    above.set_axis_off()
    beside.set_axis_off()
plt.show()
