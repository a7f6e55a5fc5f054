"""The sizes of the patch priors, each beside its neighbours. It needs no downloads.

A choice is kept if no neighbour is clearly better at the same cost.
"""

import time
from dataclasses import replace
from unittest import mock

import numpy as np
from harness import main, psnr, report
from skimage import color, data

import sparsesig as ss
from sparsesig.priors import _grouped, _low_rank_rounds

PICTURES = data.astronaut(), data.coffee(), data.chelsea(), data.rocket()
SCENES = [255 * color.rgb2gray(x)[60:252, 120:312] for x in PICTURES]
SCENES += [x[80:272, 160:352] * 1.0 for x in (data.camera(), data.brick(), data.coins())]


def neighbours(search):
    """As changes to `search`. The fixed transforms take only patches of 64 pixels."""
    _, side, _ = search.patch
    step, radius, size = search.step[1], search.radius[1], search.group_size
    yield {}
    yield from ({"radius": (0, r, r)} for r in (radius - 3, radius + 4))
    yield from ({"step": (1, s, s)} for s in (step - 1, step + 1) if s <= side)
    if side == 8:
        yield {"group_size": 24 - size}
    else:
        yield from ({"group_size": n} for n in (size - 8, size + 8))
        yield from ({"patch": (1, p, p)} for p in (side - 1, side + 1) if p >= step)


def score(job, change, trials):
    start = time.process_time()
    means = [
        np.mean([psnr(trial(x, np.random.default_rng(0)), x) for x in SCENES]) for trial in trials
    ]
    report(
        job,
        str(change or "as it is"),
        *(f"{m:.3f} dB" for m in means),
        time=time.process_time() - start,
    )


def denoising():
    """At noise levels of 12, 25 and 50."""
    usual = _grouped._searches((1, 192, 192))
    for name, method in ("first", "auto"), ("second", "auto"), ("fast", "fast"):
        trials = [
            lambda x, rng, s=s, m=method: ss.denoise(rng.normal(x, s), sigma=s, method=m, workers=1)
            for s in (12, 25, 50)
        ]
        for change in neighbours(getattr(usual, name)):
            searches = usual._replace(**{name: replace(getattr(usual, name), **change)})
            with mock.patch.object(_grouped, "_searches", return_value=searches):
                score(f"the {name} search", change, trials)


def fast_rounds():
    """Deblurring, and inpainting of 70%."""
    psf, options = ss.deblurring.motion_psf(13, angle=30), {"method": "fast", "workers": 1}

    def deblurred(x, rng):
        y = rng.normal(ss.operators.Blur(x.shape, psf)(x), 2.5)
        return ss.deblur(y, psf, sigma=2.5, **options)

    def filled(x, rng):
        return ss.inpaint(x, missing=rng.random(x.shape) < 0.7, **options)

    usual = _low_rank_rounds.GroupShrinkage(None, fast=True)._search((1, 192, 192))
    for change in neighbours(usual):
        search = replace(usual, **change)
        with mock.patch.object(_low_rank_rounds.GroupShrinkage, "_search", return_value=search):
            score("the fast rounds", change, [deblurred, filled])


if __name__ == "__main__":
    main(__doc__, [denoising, fast_rounds])
