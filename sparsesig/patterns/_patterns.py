"""A learned convolutional dictionary, and its file format."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._core.arrays import Array, as_array, read_only
from .._core.checks import as_axis, as_positive
from .._core.records import Storable


class Patterns(Storable):
    """Atoms that may occur at any place, as `learn_conv_dictionary` returns them.

    `operators.ConvDictionary`, `sparsesig.detect` and `plotting.plot_atoms` take it as their atoms.

    Parameters
    ----------
    atoms : array of shape (n_atoms, ...)
        Real, with one to three axes besides any channels. They are copied.
    channel_axis, lam, history : optional
        See the attributes.

    Attributes
    ----------
    atoms : ndarray
        Read-only. Also given by ``numpy.asarray(patterns)``.
    channel_axis : int or None
        The axis of each atom that holds its channels, as in the signals.
    lam : float or None
        The weight of the lasso that the atoms were learned for.
    history : ndarray or None
        The objective on the first batch after each round, over that of an empty code.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> patterns = ss.patterns.Patterns(np.ones((5, 2, 30)), channel_axis=0)
    >>> patterns
    <Patterns: 5 atoms of shape (2, 30), channel_axis=0>
    >>> ss.operators.ConvDictionary((2, 1000), patterns)
    <ConvDictionary: (5, 1000) -> (2, 1000)>
    """

    _kind, _version, _required = "conv_dictionary", 1, ("atoms",)

    def __init__(
        self,
        atoms: ArrayLike,
        *,
        channel_axis: int | None = None,
        lam: float | None = None,
        history: ArrayLike | None = None,
    ) -> None:
        self.atoms = read_only(as_array(atoms, "atoms", real=True))
        if not 1 <= self.atoms.ndim - 1 - (channel_axis is not None) <= 3:
            raise ValueError(
                f"atoms has shape {self.atoms.shape}, but needs an axis that counts the atoms, "
                "and 1, 2 or 3 more besides channel_axis"
            )
        if channel_axis is not None:
            channel_axis = as_axis(channel_axis, self.atoms.ndim - 1, "channel_axis")
        self.channel_axis = channel_axis
        self.lam = None if lam is None else as_positive(lam, "lam")
        self.history = None if history is None else read_only(as_array(history, "history"))

    def __len__(self) -> int:
        return len(self.atoms)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.atoms, dtype, copy=copy)

    def __repr__(self) -> str:
        channels = "" if self.channel_axis is None else f", channel_axis={self.channel_axis}"
        return f"<Patterns: {len(self)} atoms of shape {self.atoms.shape[1:]}{channels}>"
