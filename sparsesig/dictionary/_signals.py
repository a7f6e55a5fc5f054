"""Intake of a stack of signals, a few rows at a time, so that it is never copied whole."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._core.arrays import Array, as_mask, as_numbers, require_finite, working_dtype
from .._core.checks import as_integer, as_nonnegative, as_positive, is_on
from ._coder import Rule


class Signals:
    """Signals stacked on the first axis, in which NaN, masked and `missing` entries are unknown."""

    def __init__(self, signals: ArrayLike, missing: ArrayLike | None) -> None:
        self._array = array = as_numbers(signals, "signals")
        if array.dtype.kind == "c":
            raise TypeError(f"signals must be real, not {array.dtype}")
        if array.ndim < 2:
            raise ValueError(
                f"signals must have one row for each signal, but its shape is {array.shape}: "
                "pass signals[None] for a single one"
            )
        self._masks = (
            [np.ma.getmaskarray(signals)] if isinstance(signals, np.ma.MaskedArray) else []
        )
        if missing is not None:
            self._masks.append(mask := as_numbers(missing, "missing"))
            if mask.shape != array.shape:
                raise ValueError(f"missing has shape {mask.shape}, but signals has {array.shape}")
        self.count, self.shape, self.dtype = len(array), array.shape[1:], working_dtype(array.dtype)

    def rows(self, which: slice | Array, dtype: DTypeLike) -> tuple[Array, Array | None]:
        """Flat rows with zero for unknown entries, and which are known, unless all are."""
        rows = np.require(self._array[which], dtype, ["C", "A", "W"])
        rows = rows.reshape(len(rows), -1)
        if not self._masks and np.isfinite(rows).all():
            return rows, None
        observed = ~np.isnan(rows)
        for mask in self._masks:
            observed &= ~as_mask(mask[which], "missing").reshape(rows.shape)
        rows = np.where(observed, rows, 0)
        require_finite(rows, "signals")
        return rows, None if observed.all() else observed


def as_rule(lam: Any, n_nonzero: Any, max_error: Any, nonnegative: Any) -> Rule:
    if lam is not None and (n_nonzero is not None or max_error is not None):
        other = "max_error" if n_nonzero is None else "n_nonzero"
        raise ValueError(f"lam chooses the lasso and {other} matching pursuit: give only one")
    return Rule(
        0.0 if lam is None else as_positive(lam, "lam"),
        None if n_nonzero is None else as_integer(n_nonzero, "n_nonzero"),
        0.0 if max_error is None else as_nonnegative(max_error, "max_error"),
        is_on(nonnegative, "nonnegative"),
    )
