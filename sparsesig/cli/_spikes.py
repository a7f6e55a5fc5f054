"""``sparsesig spikes``."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import sparsesig as ss

from ._options import add_table_command, count, lengths, nonnegative, number, positive

_RENDERED_SIDE = 1024


def add_command(commands: Any) -> None:
    parser = add_table_command(commands, "spikes", "locate point sources to a fraction of a pixel")
    switch: dict[str, Any] = {"action": argparse.BooleanOptionalAction, "default": True}
    group = parser.add_argument_group("model")
    add = group.add_mutually_exclusive_group(required=True).add_argument
    add("--std", type=lengths, help="of a Gaussian spot in pixels: one number, Y,X or Z,Y,X")
    add("--psf", type=Path, metavar="FILE", help="the measured image of one source")
    add = group.add_argument
    add("--oversampling", type=count, default=1, metavar="N", help="samples of --psf in a pixel")
    add("--noise", choices=("gaussian", "poisson"), default="gaussian")
    add("--nonnegative", **switch, help="allow only bright spots")
    add("--fit-width", action="store_true", help="refine --std on each file")
    add = parser.add_argument_group("camera").add_argument
    add("--channel", type=int, metavar="N", help="which channel to search, from 0")
    add("--offset", type=number, default=0.0, help="the value of a dark pixel")
    add("--gain", type=positive, default=1.0, help="the value that one photon adds")
    add("--pixel-size", type=lengths, metavar="NM", help="in nanometres (default: the file's)")
    add = parser.add_argument_group("search").add_argument
    add("--sigma", type=nonnegative, help="the noise level, after --gain (default: estimated)")
    add("--lam", type=positive, help="the penalty (default: from the noise level)")
    add("--debias", **switch, help="refit without the penalty")
    add("--background", **switch, help="fit a smooth background")
    add(
        "--outliers",
        **switch | {"default": None},
        help="ignore hot and saturated pixels (default: unless --sigma or --lam is given)",
    )
    add("--tol", type=positive, help="the bound on the relative duality gap")
    add("--max-iter", type=count, metavar="N", help="the most passes for a frame")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from ._images import frames_of
    from ._tables import Table, run_to_tables, spacing_of

    model_for, spatial = _model(options)
    names = (
        "lam",
        "sigma",
        "debias",
        "background",
        "outliers",
        "fit_width",
        "tol",
        "max_iter",
        "workers",
    )
    settings = {name: getattr(options, name) for name in names}

    def search(image: ss.io.ImageFile, progress: bool) -> Table:
        if len(spatial) == 3 and "Z" not in image.axes:
            raise ValueError(f"the spot has three axes, but {image.axes} has no Z: set --axes")
        frames = frames_of(image, options, spatial)
        photons = frames.channel(_channel(options.channel, frames.n_channels))
        photons -= options.offset
        photons /= options.gain
        if options.noise == "poisson":  # read noise takes some pixels below the offset
            photons = photons.clip(0, None)
        size = options.pixel_size or [
            1000 * step for step in spacing_of(image, spatial[-len(frames.shape) :]) or ()
        ]
        if size and len(size) not in (1, len(frames.shape)):
            raise ValueError(
                f"--pixel-size needs 1 or {len(frames.shape)} numbers, not {len(size)}"
            )
        data = photons[0] if len(frames) == 1 else photons
        found = ss.find_spikes(data, model_for(frames.shape), progress=progress, **settings)
        to_csv = partial(found.to_csv, pixel_size=_one_or_each(size) if size else None)
        return Table(to_csv, partial(_draw, found), frames)

    return run_to_tables(options, search, "spikes", [options.psf] if options.psf else [])


def _model(options: argparse.Namespace) -> tuple[Callable[[Any], "ss.spikes.Model"], str]:
    """The model for a frame's shape, and the axes that it spans."""
    from ._inputs import read_psf

    model_for: Callable[..., ss.spikes.Model]
    if options.psf is None:
        if options.oversampling != 1:
            raise ValueError("--oversampling describes --psf, not --std")
        d = max(len(options.std), 2)
        model_for = partial(ss.spikes.GaussianPSF, std=_one_or_each(options.std))
    elif options.fit_width:
        raise ValueError("--fit-width refines --std, not --psf")
    else:
        psf = read_psf(options)
        d = psf.ndim
        model_for = partial(ss.spikes.MeasuredPSF, psf=psf, oversampling=options.oversampling)
    if d > 3:
        raise ValueError(f"a spot has at most three axes, but --std or --psf gives {d}")
    model_for = partial(model_for, nonnegative=options.nonnegative, noise=options.noise)
    model_for((8,) * d)  # a wrong option is reported once, and not for every file
    return model_for, "ZYX"[-d:]


def _one_or_each(values: list[float]) -> float | list[float]:
    return values[0] if len(values) == 1 else values


def _channel(chosen: int | None, n_channels: int) -> int:
    if chosen not in range(n_channels) and (chosen is not None or n_channels > 1):
        raise ValueError(f"--channel must choose one of its channels, from 0 to {n_channels - 1}")
    return chosen or 0


def _draw(found: "ss.spikes.Spikes", ax: Any) -> None:
    shape = found.model.shape
    if found.n_frames == 1 or len(shape) == 1:
        ss.plotting.plot_spikes(found, ax=ax)
    else:
        zoom = min(max(_RENDERED_SIDE // max(shape[-2:]), 1), 8)
        ss.plotting.plot_super_resolution(found, zoom=zoom, ax=ax)
