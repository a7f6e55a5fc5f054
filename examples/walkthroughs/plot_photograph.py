"""
Restore a photograph
====================

From a shaken, dusty scan to a sharp picture, with nothing known about the camera.
"""

# %%
# Read the file. Its values stay as they are, from 0 to 255.
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

import sparsesig as ss

samples = Path(ss.__file__).parents[1] / "data"
results = Path(tempfile.mkdtemp(prefix="sparsesig-"))

file = ss.io.read(samples / "dusty.png")
print(file)

# %%
# Undo the damage in the reverse of the order in which it came. The dust came last. For a scratch,
# paint a mask and pass that as ``missing``.
dust = ss.find_defects(file.data, channel_axis=file.channel_axis)
dusted = ss.inpaint(file.data, missing=dust, channel_axis=file.channel_axis)

# %%
# Then the blur. Do not denoise first: ``deblur`` removes the noise too, and needs it as it was.
# The plan shows what it has found.
plan = ss.plan(ss.deblur, dusted, channel_axis=file.channel_axis)
print(plan)
sharp = plan.apply(dusted)

# %%
# Look at the result, and at the PSF: shake should be a thin track. If you see ripples or grain,
# apply ``plan.replace(strength=1.5)``.
figure, axes = plt.subplots(1, 3, figsize=(11, 4.6), width_ratios=(3, 3, 1), layout="constrained")
panels = {"the scan": file.data, "restored": sharp.clip(0, 255) / 255, "the shake": plan.psf}
for ax, (title, image) in zip(axes, panels.items(), strict=True):
    ax.imshow(image, cmap="gray")
    ax.set(title=title, xticks=[], yticks=[])
plt.show()

# %%
# Write it with the input's type, colour profile and tags. Sharpened highlights can pass 255.
ss.io.write(results / "restored.png", sharp.clip(0, 255), like=file, history=plan.methods())
