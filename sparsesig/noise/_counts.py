"""Whole numbers of photons, so few that most samples are zero and blocks seem flat or clipped.

The thresholds are judgements, tried on ``examples/benchmarks/robustness.py`` and on real captures.
"""

import numpy as np

from .._core.arrays import Array
from ._blocks import Blocks
from ._curve import Curve
from ._level import Energies

_FEW = 6.0  # photons, below which zeros pile up


def counted_curve(values: Array, blocks: Blocks, energies: Energies) -> Curve | None:
    """Poisson's curve, if `values` come in equal steps and vary as counts of those steps do."""
    distinct = np.unique(values).astype(float)
    if len(distinct) < 3 or not blocks.varied.any():
        return None
    zero, step = distinct[0], distinct[1] - distinct[0]
    counts, rates = (distinct[:8] - zero) / step, (blocks.means - zero) / step
    few = blocks.varied & (rates < _FEW)
    if np.abs(counts - counts.round()).max() > 1e-3 or few.sum() < 0.25 * blocks.varied.sum():
        return None
    members = np.flatnonzero(few)[np.argsort(rates[few], kind="stable")]
    for part in np.array_split(members, min(3, len(members))):
        photons = rates[part].sum() * blocks.coefficients.shape[1] / blocks.overlap
        slack = 0.12 + 3 * np.sqrt(1 / (len(part) * energies.degrees) + 0.3 / photons)
        for band, most in (energies.high, 1), (energies.middle, 2):
            ratio = band[:, part].mean() / step**2 / rates[part].mean()
            if not -min(slack, 0.5) < ratio - 1 < most * slack:
                return None
    return Curve(-zero * step, step)
