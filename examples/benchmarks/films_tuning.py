"""The constants for films, each set beside a lower and a higher value.

A row gives the PSNR on each film of ``films.py`` that is named in the first, at sigma 20.
"""

from unittest import mock

import numpy as np
from films import scenes
from harness import main, psnr, report, timed

import sparsesig as ss
from sparsesig.priors import _faint_texture, _film_groups, _grouped, _pooling

NAMES = "still", "slow pan", "zoom on grass", "two fast halves", "drifting glow"


def _sweep(module, name, values, method="auto"):
    films = [scenes()[film] for film in NAMES]
    noisy = [np.random.default_rng(2).normal(film, 20) for film in films]
    report(name, "", *NAMES)
    for label, value in values.items():
        with mock.patch.object(module, name, value):
            results, time = timed(
                lambda: [ss.denoise(y, method=method, time_axis=0) for y in noisy]
            )
        scores = (f"{psnr(*pair):.2f}" for pair in zip(results, films, strict=True))
        report("", str(label), *scores, time=time)


def _each(*values):
    return {value: value for value in values}


def groups():
    usual = _film_groups.USUAL
    pairs, singles = usual.passes
    passes = {"as they are": usual.passes, "pairs only": (pairs,), "singles only": (singles,)}
    for field, step in ("blend", 0.15), ("pilot", 0.05), ("threshold", 0.05):
        for change in -step, step:
            changed = [p._replace(**{field: getattr(p, field) + change}) for p in usual.passes]
            passes[f"{field} {change:+}"] = tuple(changed)
    _sweep(_grouped, "USUAL", {name: usual._replace(passes=p) for name, p in passes.items()})
    _sweep(_film_groups, "_RIPPLE", _each(0.003, 0.006, 0.012))


def texture():
    _sweep(_faint_texture, "_FLOORS", _each((2, -0.8), (3, -0.8), (3, 0.5), (4, -0.8)))
    _sweep(_faint_texture, "_SMOOTHING", _each(9, 13, 21))


def pooling():
    _sweep(_pooling, "_CHANGE", _each(0.3, 0.7, 3), "dct")
    _sweep(_pooling, "_NEIGHBOURHOOD", _each(0.8, 1.5, 3), "dct")


if __name__ == "__main__":
    main(__doc__, [groups, texture, pooling])
