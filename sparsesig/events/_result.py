"""What `find_events` returns."""

from dataclasses import dataclass

import numpy as np

from .._core.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """The events of a record, or of each trace in a stack. `sparsesig.find_events` returns it.

    Attributes
    ----------
    amplitudes : ndarray
        Like the record: the factor on the pulse at each sample, and zero where there is no event.
    baseline : ndarray
        Like the record: its level without events.
    fit : ndarray
        Like the record: the baseline and all pulses, also in gaps. It includes the tails of events
        from before the record.
    pulse : ndarray
        Centred at ``size // 2``, as `scipy.ndimage.convolve1d` takes it. An estimated pulse starts
        there and has a peak of 1, or of -1 if the events point down. A stack has one for each
        trace, along the last axis.
    rise, decay : float, ndarray or None
        The time constants in samples, for each trace. None if the pulse was given.
    lam : float or ndarray
        The weight of the lasso, for each trace.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> record = np.zeros(200)
    >>> record[49:52] = 5, 10, 5
    >>> ss.find_events(record, [1, 2, 1])
    <Events: 1 in a record of shape (200,)>
    """

    amplitudes: Array
    baseline: Array
    fit: Array
    pulse: Array
    rise: float | Array | None
    decay: float | Array | None
    lam: float | Array

    def __repr__(self) -> str:
        count = np.count_nonzero(self.amplitudes)
        return f"<Events: {count} in a record of shape {self.amplitudes.shape}>"
