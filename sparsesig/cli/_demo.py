"""``sparsesig demo``: degrade a photograph, restore it, and show the result."""

import argparse
import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import sparsesig as ss

_DETAIL = np.s_[40:296, 130:386]


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "demo", help="denoise and deblur a photograph, and draw the result"
    )
    parser.add_argument("-o", "--output", type=Path, help="the figure (default: a new PNG here)")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing figure")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from matplotlib.figure import Figure
    from skimage.data import camera

    from .._core.files import replacing

    output = options.output or _default_output(options.overwrite)
    if output.exists() and not options.overwrite:
        raise FileExistsError(f"{output} exists: pass --overwrite to replace it")
    with replacing(output) as temporary:
        clean, rng = camera().astype(np.float32), np.random.default_rng(0)
        psf = ss.deblurring.motion_psf(13, angle=30)
        blurred = ss.operators.Blur(clean.shape, psf)(clean)
        jobs: list[tuple[str, str, Any, Callable[[Any], Any]]] = [
            ("noisy", "denoised", rng.normal(clean, 25), ss.denoise),
            ("blurred", "deblurred", rng.normal(blurred, 2), lambda y: ss.deblur(y, psf)),
        ]
        print("The first run compiles its kernels, which takes about half a minute.", flush=True)
        figure = Figure(figsize=(8, 8.4), layout="constrained")
        for axes, (before, after, damaged, restore) in zip(
            figure.subplots(2, 2), jobs, strict=True
        ):
            restore(damaged[:64, :64])  # so that the time leaves out compilation
            start = time.perf_counter()
            restored = restore(damaged)
            seconds = time.perf_counter() - start
            titles = [f"{before}: {_psnr(damaged, clean)}", f"{after}: {_psnr(restored, clean)}"]
            print(f"{titles[0]} -> {titles[1]} in {seconds:.2f} s", flush=True)
            for ax, image, title in zip(axes, (damaged, restored), titles, strict=True):
                ax.imshow(image[_DETAIL], cmap="gray", vmin=0, vmax=255)
                ax.set_title(title)
                ax.set_axis_off()
        figure.savefig(temporary)
    print(f"Wrote {output}")
    return 0


def _default_output(overwrite: bool) -> Path:
    names = (f"sparsesig-demo{f'-{n}' if n > 1 else ''}.png" for n in itertools.count(1))
    return next(path for path in map(Path, names) if overwrite or not path.exists())


def _psnr(estimate: Any, truth: Any) -> str:
    return f"{10 * np.log10(255**2 / np.mean((estimate - truth) ** 2)):.1f} dB"
