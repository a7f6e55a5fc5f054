"""
Galaxies in the Hubble Deep Field
=================================

Spots of several widths turn a colour photograph into a catalogue with positions, sizes and
brightnesses.
"""

# %%
import matplotlib.pyplot as plt
from skimage import data

import sparsesig as ss

image = data.hubble_deep_field()[40:290, 90:390]
atoms = ss.detection.spots(std=[1.2, 2, 3.2, 5])
found = ss.detect(image, atoms, channel_axis=-1)
print(found.to_array()[["row", "column", "width", "amplitude"]][:5])

# %%
# The threshold is set by what the spots leave unexplained. A large or elongated galaxy takes
# several spots. Scores are multiples of the threshold, so a stricter catalogue is a selection.
bright = found[found.scores > 4]

figure, axes = plt.subplots(1, 3, figsize=(14, 4.2), layout="constrained")
ss.plotting.plot_detections(found, image, color="cyan", ax=axes[0])
axes[0].set_title(f"{len(found)} objects")
ss.plotting.plot_detections(bright, image, color="cyan", ax=axes[1])
axes[1].set_title(f"The {len(bright)} with a score above 4")
axes[2].imshow(found.render(), cmap="gray", vmax=255)
axes[2].set_title("Rendered from the whole table")
plt.show()
