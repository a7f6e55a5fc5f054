"""The before-and-after figure."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array
from .._core.channels import layout_of
from .._core.imaging.samples import thinned

_MOST_SAMPLED = 1 << 20
_TAIL = 0.002  # the share at each end of the scale that may saturate, so hot pixels do not set it
_MISSING = "tab:red"


def plot_comparison(
    before: ArrayLike,
    after: ArrayLike,
    *,
    channel_axis: int | None = None,
    titles: Sequence[str] = ("before", "after"),
    figure: Figure | None = None,
) -> Figure:
    """Draw data before and after a task on one scale, and the difference between them.

    After denoising, the difference should show noise and no structure. Three channels are drawn as
    RGB, and any other number as their mean. A volume shows its middle plane, and complex data its
    modulus. Missing pixels are red. The panels zoom together.

    Parameters
    ----------
    before, after : array_like
        Signals, images or volumes of the same shape.
    channel_axis : int, optional
        The axis of colours or other channels.
    titles : pair of str
        Shown as plain text.
    figure : matplotlib.figure.Figure, optional
        An empty figure to draw in. By default, a new one of a size that suits the data.

    Returns
    -------
    matplotlib.figure.Figure
        With the panels of `before`, `after` and their difference as its first three axes.

    Examples
    --------
    >>> import matplotlib.pyplot as plt, numpy as np, sparsesig as ss
    >>> noisy = np.random.default_rng(0).normal(np.tri(32), 0.1)
    >>> figure = ss.plotting.plot_comparison(noisy, np.tri(32), titles=("noisy", "clean"))
    >>> [ax.get_title() for ax in figure.axes[:3]]
    ['noisy', 'clean', 'difference']
    >>> plt.close(figure)
    """
    first = as_array(before, "before", allow_nan=True)
    second = as_array(after, "after", shape=first.shape, allow_nan=True)
    if isinstance(titles, str) or len(titles) != 2:
        raise ValueError(f"titles must be a pair of strings, not {titles!r}")
    layout = layout_of(first, channel_axis, "before")._replace(is_complex=False)
    first, second = (shown_part(layout.to_channels(array)) for array in (first, second))
    figure = figure or plt.figure(figsize=figure_size(first.shape[:-1], 3), layout="constrained")
    axes = (_draw_signals if first.ndim == 2 else _draw_images)(figure, first, second)
    for ax, title in zip(axes, (*titles, "difference"), strict=True):
        ax.set_title(title, parse_math=False)
    return figure


def shown_part(stack: Array) -> Array:
    """From (channels, *spatial), a signal or a plane with one or three channels last."""
    if stack.ndim == 4:
        stack = stack[:, stack.shape[1] // 2]
    if stack.dtype.kind == "c":
        stack = np.abs(stack)
    return np.moveaxis(stack if len(stack) == 3 else stack.mean(axis=0, keepdims=True), 0, -1)


def figure_size(shape: Sequence[int], panels: int) -> tuple[float, float]:
    """In inches, for images side by side or for signals one above the other."""
    if len(shape) == 1:
        return 9, 2 * panels
    side = 9 / panels
    return 9.8, side * float(np.clip(shape[0] / shape[1], 0.3, 1.6)) + 0.5


def _draw_signals(figure: Figure, before: Array, after: Array) -> Any:
    axes = figure.subplots(3, sharex=True)
    axes[1].sharey(axes[0])
    for ax, signal in zip(axes, (before, after, before - after), strict=True):
        ax.plot(signal, lw=0.8)
    return axes


def _draw_images(figure: Figure, before: Array, after: Array) -> Any:
    axes = figure.subplots(1, 3, sharex=True, sharey=True)
    # The scale suits the result. It also spans the bulk of the input, which may have had an offset.
    ends = [*value_range(after), *_quantiles(before, 0.1)]
    low, high = min(ends), max(ends)
    for ax, image in zip(axes, (before, after), strict=False):
        scaled = np.clip((image - low) / (high - low or 1), 0, 1)
        colours = np.broadcast_to(scaled, (*image.shape[:2], 3)).copy()
        colours[np.isnan(image).any(axis=2)] = to_rgb(_MISSING)
        ax.imshow(colours)
    draw_difference(axes[2], (before - after).mean(axis=2))
    for ax in axes:
        ax.set_axis_off()
    return axes


def draw_difference(ax: Any, difference: Array) -> None:
    reach = value_range(np.abs(difference))[1] or 1
    greys = plt.get_cmap("gray").with_extremes(bad=_MISSING)
    ax.figure.colorbar(ax.imshow(difference, cmap=greys, vmin=-reach, vmax=reach), shrink=0.8)


def value_range(image: Array, tail: float = _TAIL) -> tuple[float, float]:
    """The range of the values without their extremes, unless nothing else varies."""
    if not (ends := _quantiles(image, tail)):
        return 0, 1
    return (ends[0], ends[1]) if ends[0] < ends[1] else (np.nanmin(image), np.nanmax(image))


def _quantiles(image: Array, tail: float) -> list[float]:
    values = thinned(image, _MOST_SAMPLED)
    return np.quantile(values, [tail, 1 - tail]).tolist() if values.size else []
