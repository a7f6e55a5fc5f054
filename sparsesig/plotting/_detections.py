"""Figures of detected objects."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from numpy.typing import ArrayLike

from .._core.arrays import as_array
from ..detection import Detections
from ..detection._internal import angles_of, outlines_of


def plot_detections(
    detections: Detections,
    image: ArrayLike | None = None,
    *,
    color: str = "tab:red",
    ax: Axes | None = None,
) -> Axes:
    """Outline each object with its ellipse at half height.

    A volume is seen along its first axis. On a signal, each object is a shaded span.

    Parameters
    ----------
    detections : detection.Detections
    image : array, optional
        Drawn underneath, with any RGB or RGBA channels last. Without it, the outlines go over
        whatever `ax` shows.
    color : str
        Of the outlines.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt, numpy as np, sparsesig as ss
    >>> atoms = ss.detection.spots(std=2)
    >>> image = np.pad(atoms.images[0], 20)
    >>> ax = ss.plotting.plot_detections(ss.detect(image, atoms), image)
    >>> plt.close(ax.figure)
    """
    if not isinstance(detections, Detections):
        raise TypeError(f"detections must be what detect returns, not {type(detections).__name__}")
    outlines, shape = outlines_of(detections)
    picture = None if image is None else as_array(image, "image", real=True, allow_nan=True)
    if picture is not None and picture.shape not in (shape, (*shape, 3), (*shape, 4)):
        raise ValueError(f"image has shape {picture.shape}, but the detections are from {shape}")
    ax = ax or plt.subplots(layout="constrained")[1]
    if len(shape) == 1:
        if picture is not None:
            ax.plot(picture, color="0.3", lw=0.8)
        for (centre,), (length,) in zip(detections.positions, detections.sizes, strict=True):
            ax.axvspan(centre - length / 2, centre + length / 2, color=color, alpha=0.3, lw=0)
        ax.set(xlim=(-0.5, shape[0] - 0.5), xlabel="position")
        return ax
    if picture is not None:
        picture = np.fmax.reduce(picture) if len(shape) == 3 else picture
        if picture.ndim == 3:  # matplotlib takes colours between 0 and 1
            colours = np.nan_to_num(picture[..., :3])
            picture = (colours - colours.min()) / (np.ptp(colours) or 1)
        ax.imshow(picture, cmap="gray")
    elif not ax.images:
        ax.set(xlim=(-0.5, shape[-1] - 0.5), ylim=(shape[-2] - 0.5, -0.5), aspect="equal")
    outlines = outlines[:, -2:, -2:]
    widths, lengths = 2 * np.sqrt(np.linalg.eigvalsh(outlines)).T
    ellipses = EllipseCollection(
        lengths,
        widths,
        -angles_of(outlines),  # in data coordinates, where rows grow downward
        units="xy",
        offsets=detections.positions[:, :-3:-1],
        offset_transform=ax.transData,
        facecolors="none",
        edgecolors=color,
        linewidths=0.9,
    )
    ax.add_collection(ellipses, autolim=False)
    ax.set(xlabel="column", ylabel="row")
    return ax
