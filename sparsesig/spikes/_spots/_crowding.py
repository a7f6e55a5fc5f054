"""Noticing data that is no sum of few spikes, such as a photograph.

The lasso would tile it with spikes as close as the model can tell apart, at a great cost.
"""

import numpy as np

from ._fit import SpikeFit

_FEWEST_SPOTS = 100
# How near the fourth neighbour of a packed spike is, in widths: closer than in any resolved frame.
_PACKED = {1: 3.6, 2: 2.0, 3: 1.7}
_PATIENCE = 4  # passes, after which a frame that the model describes is nearly solved


def _is_packed(fit: SpikeFit) -> bool:
    """Whether many of the spikes lie as close together as those that imitate a continuum."""
    problem = fit.problem
    if len(fit) < _FEWEST_SPOTS:
        return False
    distances = problem.tree(fit.coordinates).query(problem.in_widths(fit.coordinates), [5])[0]
    return bool(
        np.count_nonzero(distances < _PACKED[problem.d]) >= max(_FEWEST_SPOTS, len(fit) / 5)
    )


def has_stalled(fit: SpikeFit, maxima: list[float]) -> bool:
    """Whether the search should stop, given the certificate's maxima so far."""
    is_slow = len(maxima) > _PATIENCE and maxima[-1] > max(4, maxima[-4] / 4)
    return is_slow and _is_packed(fit)
