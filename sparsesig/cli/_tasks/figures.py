"""The figures that commands draw."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure, SubFigure

from ..._core.arrays import Array, Shape
from ..._core.files import replacing
from ...io import ImageFile
from ...io._internal import cmyk_to_rgb, full_scale
from ...plotting import plot_comparison
from ...plotting._internal import figure_size, value_range
from .view import View

_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_PSF_WIDTH = 2.2  # inches


@contextmanager
def drawing(path: Path, size: tuple[float, float]) -> Iterator[Figure]:
    """Yield an empty figure, which needs no display, and save it."""
    figure = Figure(figsize=size, dpi=160, layout="constrained")
    yield figure
    # In memory, since Pillow can miss a short write to a file.
    content, kind = io.BytesIO(), path.suffix[1:].lower()
    with rc_context({"svg.hashsalt": "sparsesig"}):  # so that a second run gives the same bytes
        figure.savefig(content, format=kind, bbox_inches="tight", metadata=_UNDATED.get(kind))
    with replacing(path) as temporary:
        temporary.write_bytes(content.getvalue())


def draw_comparison(
    path: Path,
    image: ImageFile,
    pair: list[Array],
    titles: tuple[str, str],
    psf: Array | None = None,
) -> None:
    if image.colour == "cmyk" and len(pair[0]) == 4:
        white = full_scale(image.data.dtype)
        pair = [np.moveaxis(cmyk_to_rgb(np.moveaxis(inks, 0, -1), white), -1, 0) for inks in pair]
    width, height = figure_size(pair[0].shape[1:][-2:], 3)
    with drawing(path, (width + _PSF_WIDTH * (psf is not None), height)) as figure:
        panels: Any = figure
        if psf is not None:
            grid = figure.add_gridspec(1, 2, width_ratios=(width, _PSF_WIDTH))
            panels = figure.add_subfigure(grid[0])
            _draw_psf(figure.add_subfigure(grid[1]), psf.mean(axis=0))
        plot_comparison(pair[0], pair[1], channel_axis=0, titles=titles, figure=panels)


def _draw_psf(figure: SubFigure, psf: Array) -> None:
    """A volume is seen from above and from the side."""
    views = {"PSF": psf} if psf.ndim < 3 else {"PSF": psf.max(0), "along Z": psf.max(1)}
    axes = figure.subplots(len(views), squeeze=False)[:, 0]
    for ax, (title, view) in zip(axes, views.items(), strict=True):
        ends = [(-(n // 2) - 0.5, n - n // 2 - 0.5) for n in view.shape]
        if view.ndim == 1:
            ax.plot(np.arange(len(view)) - len(view) // 2, view, lw=0.8)
        else:
            edges = (*ends[1], *ends[0][::-1])
            ax.imshow(view.clip(0), "magma", norm=PowerNorm(0.5, 0), extent=edges)
        ax.set_title(title)


def draw_findings(
    path: Path,
    view: View,
    overlaid: int | None,
    draw: Callable[[Axes], object],
    titles: tuple[str, str],
) -> None:
    """The mean of the frames beside what `draw` shows, or frame `overlaid` under it too."""
    shape = view.shape
    with drawing(path, figure_size(shape[-2:], 2)) as figure:
        axes = figure.subplots(2) if len(shape) == 1 else figure.subplots(1, 2)
        overview = view.overview(overlaid)
        for ax in axes[: 1 if overlaid is None else 2]:
            _draw_overview(*overview, shape, ax)
        draw(axes[1])
        for ax, title in zip(axes, titles, strict=True):
            ax.set_title(title, parse_math=False)


def _draw_overview(mean: Array, step: int, shape: Shape, ax: Axes) -> None:
    if mean.ndim == 1:
        ax.plot(step * np.arange(len(mean)), mean, lw=0.8)
    else:
        edges = (-0.5, shape[-1] - 0.5, shape[-2] - 0.5, -0.5)
        plane = mean.reshape(-1, *mean.shape[-2:]).max(axis=0)
        low, high = value_range(plane, 0.01)  # or a few bright objects would leave the rest black
        ax.imshow(plane, "gray", vmin=low, vmax=high, extent=edges)
        ax.set(xlabel="column", ylabel="row")
