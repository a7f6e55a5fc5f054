"""
Count and outline without a model
=================================

Given no atoms, ``detect`` finds the objects' size and shape. Coins and nuclei are flat-topped and
textured, so each gets its own outline. The label image goes straight into ``regionprops``.
"""

import matplotlib.pyplot as plt
import skimage

import sparsesig as ss

stains = skimage.color.rgb2hed(skimage.data.immunohistochemistry()[256:, 256:])
images = {"coins": skimage.data.coins(), "nuclei in tissue": stains[..., 0]}

_, axes = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
for ax, (name, image) in zip(axes, images.items(), strict=False):
    found = ss.detect(image)
    labels = found.labels(image)
    ax.imshow(skimage.segmentation.mark_boundaries(image / image.max(), labels, mode="inner"))
    ax.set(title=f"{len(found)} {name}", xticks=[], yticks=[])

areas = [region.area for region in skimage.measure.regionprops(labels)]
axes[2].plot(areas, found.fluxes, ".")
axes[2].set(xlabel="area of a nucleus (pixels)", ylabel="its stain above the background")
plt.show()
