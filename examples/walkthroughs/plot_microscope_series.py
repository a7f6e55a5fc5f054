"""
Clean and count a microscope series
===================================

From a dim time-lapse to a clean film and a table of nuclei. Each step has one plan for all the
frames, so that their counts can be compared.
"""

# %%
# Read the file. It says which axis is time, and how large a pixel is.
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

import sparsesig as ss

samples = Path(ss.__file__).parents[1] / "data"
results = Path(tempfile.mkdtemp(prefix="sparsesig-"))

file = ss.io.read(samples / "nuclei.tif")
print(file, f"with pixels of {file.spacing['X']:g} micrometres")

# %%
# Make a plan, and read it before you use it. The camera has hot pixels, so ask to have them
# replaced.
plan = ss.plan(ss.denoise, file.data, time_axis=0, outliers=True)
print(plan)

# %%
# Apply it. The new file keeps the type, axes and pixel size, and says how it was made.
clean = plan.apply(file.data)
ss.io.write(results / "clean.tif", clean, like=file, history=plan.methods())

# %%
# Count. With ``time_axis``, the size of the objects and the threshold are chosen once, and each
# frame gets a table. The simulation has 16 nuclei at first, and two more in each frame. For faint
# spots, count on ``file.data`` instead, since a denoiser can draw such spots.
tables = ss.detect(clean, time_axis=0)
print("nuclei:", [len(table) for table in tables])
for frame, table in enumerate(tables):
    table.to_csv(results / f"frame_{frame}.csv", spacing=file.spacing["X"])

# %%
# Always look at what was counted.
figure, axes = plt.subplots(2, 3, figsize=(9, 6.4), layout="constrained")
for (above, below), frame in zip(axes.T, (0, 2, 5), strict=True):
    above.imshow(file.data[frame], cmap="gray", vmin=100, vmax=180)
    below.imshow(clean[frame], cmap="gray", vmin=100, vmax=180)
    ss.plotting.plot_detections(tables[frame], ax=below)
    above.set_title(f"frame {frame}")
    below.set_title(f"{len(tables[frame])} nuclei")
    above.set_axis_off()
    below.set_axis_off()
plt.show()

# %%
# Keep the plan, and tomorrow's series gets the same treatment, by ``ss.Plan.load`` or by
# ``sparsesig denoise tomorrow.tif -o clean.tif --plan cleaning.npz``.
plan.save(results / "cleaning.npz")
