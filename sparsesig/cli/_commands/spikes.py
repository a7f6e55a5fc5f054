"""``sparsesig spikes``."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import sparsesig as ss

from ..._core.arrays import working_dtype
from .._options import (
    add_switch,
    add_table_flags,
    count,
    lengths,
    needed,
    nonnegative,
    number,
    positive,
)
from .._tasks.inputs import read_psf, spacing_of
from .._tasks.tables import Table, TableCommand
from .._tasks.view import View

_RENDERED_SIDE = 1024
_OF_THE_MODEL = ("noise", "nonnegative")


class Spikes(TableCommand):
    task, title = staticmethod(ss.find_spikes), "spikes"
    takes_films, plans_from_parts = True, False
    kept_flags = ("axes", "channel", "offset", "gain", "pixel_size")

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser) -> None:
        add_table_flags(parser)
        group = parser.add_argument_group("model")
        add = needed(parser, group.add_mutually_exclusive_group()).add_argument
        add("--std", type=lengths, help="of a Gaussian spot in pixels: one number, Y,X or Z,Y,X")
        add("--psf", type=Path, metavar="FILE", help="the measured image of one source")
        add = group.add_argument
        add("--oversampling", type=count, default=1, metavar="N", help="samples of --psf a pixel")
        add("--noise", choices=("gaussian", "poisson"), default="gaussian")
        add_switch(group, "--nonnegative", "allow only bright spots", True)
        add("--fit-width", action="store_true", help="refine --std on each file")
        add = parser.add_argument_group("camera").add_argument
        add("--channel", type=int, metavar="N", help="which channel to search, from 0")
        add("--offset", type=number, default=0.0, help="the value of a dark pixel")
        add("--gain", type=positive, default=1.0, help="the value that one photon adds")
        add("--pixel-size", type=lengths, metavar="NM", help="in nanometres (default: the file's)")
        add = (group := parser.add_argument_group("search")).add_argument
        add("--sigma", type=nonnegative, help="the noise level, after --gain (default: estimated)")
        add("--lam", type=positive, help="the penalty (default: from the noise level)")
        add_switch(group, "--debias", "refit without the penalty", True)
        add_switch(group, "--background", "fit a smooth background", True)
        add_switch(group, "--outliers", "ignore hot and saturated pixels")
        add("--tol", type=positive, help="the bound on the relative duality gap")
        add("--max-iter", type=count, metavar="N", help="the most passes for a frame")

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options)
        self._model: Any = None
        if options.psf is None and options.oversampling != 1:
            raise ValueError("--oversampling describes --psf, not --std")
        if options.psf is not None:
            if options.fit_width:
                raise ValueError("--fit-width refines --std, not --psf")
            psf = read_psf(options)
            model = partial(ss.spikes.MeasuredPSF, psf=psf, oversampling=options.oversampling)
            ndim, self._model = psf.ndim, model
        elif options.std is not None:
            ndim = max(len(options.std), 2)
            self._model = partial(ss.spikes.GaussianPSF, std=_one_or_each(options.std))
        else:
            ndim = len(self.setting("model").shape)
            if typed := [name for name in _OF_THE_MODEL if name in options.typed]:
                raise ValueError(f"--{typed[0]} changes the plan's model: give --std or --psf too")
        if ndim > 3:
            raise ValueError(f"a spot has at most three axes, but --std or --psf gives {ndim}")
        self.spatial = "ZYX"[-ndim:]
        if self._model is not None:
            self._model = partial(self._model, **{n: self._of_model(n) for n in _OF_THE_MODEL})
            self._model((8,) * ndim)  # a wrong flag is reported once, and not for every file

    def _of_model(self, name: str) -> Any:
        """As typed, or else as in the model of --plan."""
        if self.plan is None or name in self.options.typed:
            return getattr(self.options, name)
        return getattr(self.plan.settings["model"], name)

    def prepare(self, view: View) -> None:
        chosen, n = self.options.channel, view.n_channels
        if len(self.spatial) == 3 and "Z" not in (axes := view.image.axes):
            raise ValueError(f"the spot has three axes, but {axes} has no Z: set --axes")
        if chosen not in range(n) and (chosen is not None or n > 1):
            raise ValueError(f"--channel must choose one of its channels, from 0 to {n - 1}")

    def axes(self, view: View) -> dict[str, int | None]:
        return {}

    def data(self, view: View) -> Any:
        """Photons in one channel, with any frames first."""
        options = self.options
        first = [axis for axis in (view.channel_axis, view.time_axis) if axis is not None]
        data = view.data.transpose([*first, *view.space_axes])
        data = data if view.channel_axis is None else data[options.channel]
        photons = (data.astype(working_dtype(data.dtype)) - options.offset) / options.gain
        # Read noise takes some pixels below the offset.
        return photons.clip(0, None) if self._of_model("noise") == "poisson" else photons

    def arguments(self, view: View) -> dict[str, Any]:
        return {"model": self._model and self._model(view.shape)}

    def pixel_size(self, view: View) -> list[float] | None:
        spacing = spacing_of(view.image, view.spatial)
        return self.options.pixel_size or (spacing and [1000 * step for step in spacing])

    def table(self, view: View, plan: "ss.Plan", found: Any, size: list[float] | None) -> Table:
        to_csv = partial(found.to_csv, pixel_size=size and _one_or_each(size))
        return Table(to_csv, partial(_draw, found))


def _one_or_each(values: list[float]) -> float | list[float]:
    return values[0] if len(set(values)) == 1 else values


def _draw(found: "ss.spikes.Spikes", ax: Any) -> None:
    shape = found.model.shape
    if found.n_frames == 1 or len(shape) == 1:
        ss.plotting.plot_spikes(found, ax=ax)
    else:
        zoom = min(max(_RENDERED_SIDE // max(shape[-2:]), 1), 8)
        ss.plotting.plot_super_resolution(found, zoom=zoom, ax=ax)
