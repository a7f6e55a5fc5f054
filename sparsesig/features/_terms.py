"""The terms of formulas: elementary functions of one variable, and their products in pairs."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array
from ..operators import Operator


class Function(NamedTuple):
    apply: Callable[[Array], Array]
    text: str
    suits: Callable[[float, float], bool]  # the lowest and the highest value of a variable
    is_power: bool = False


FUNCTIONS = {
    "identity": Function(lambda x: x, "{}", lambda low, high: True, True),
    "square": Function(np.square, "{}**2", lambda low, high: True, True),
    "cube": Function(lambda x: x**3, "{}**3", lambda low, high: True, True),
    "sqrt": Function(np.sqrt, "sqrt({})", lambda low, high: low >= 0, True),
    "reciprocal": Function(np.reciprocal, "{}**-1", lambda low, high: low > 0 or high < 0, True),
    "abs": Function(np.abs, "abs({})", lambda low, high: low < 0 < high, True),
    "log": Function(np.log, "log({})", lambda low, high: low > 0),
    "exp": Function(np.exp, "exp({})", lambda low, high: max(-low, high) < 30),
    "sin": Function(np.sin, "sin({})", lambda low, high: high - low < 100),
    "cos": Function(np.cos, "cos({})", lambda low, high: high - low < 100),
}


class Factor(NamedTuple):
    """A function of a variable, which lay between `low` and `high` in the fit."""

    function: str
    variable: int
    name: str
    low: float
    high: float

    def values(self, X: Array) -> tuple[Array, bool]:
        """Its values, and whether any had to be taken at the nearest fitted value instead."""
        x, apply = X[:, self.variable], FUNCTIONS[self.function].apply
        with np.errstate(all="ignore"):
            values = apply(x)
            undefined = ~np.isfinite(values)
            values = np.where(undefined, apply(np.clip(x, self.low, self.high)), values)
        return values, bool(undefined.any())

    def __str__(self) -> str:
        name = self.name if self.name.isidentifier() else f"`{self.name}`"
        return FUNCTIONS[self.function].text.format(name)


def factors_of(X: Array, names: Sequence[str], functions: Sequence[str]) -> list[Factor]:
    """Those that are defined on all the data, vary, and differ from the simpler ones."""
    factors = []
    for variable, (x, name) in enumerate(zip(X.T, names, strict=True)):
        low, high = float(x.min()), float(x.max())
        # Any function of two values is a line.
        for function in functions if np.any((x > low) & (x < high)) else ["identity"]:
            factor = Factor(function, variable, name, low, high)
            if FUNCTIONS[function].suits(low, high):
                values, undefined = factor.values(X)
                if not undefined and 1e-100 < np.ptp(values) < 1e100:
                    factors.append(factor)
    return factors


class Terms(Operator):
    """Every factor and every product of two, centred and at unit length, but never stored.

    The correlations of all products with a vector are one product of matrices.

    Attributes
    ----------
    prices : ndarray
        Twice the log of the number of terms that are as simple as each.
    """

    def __init__(self, X: Array, factors: list[Factor], interactions: bool) -> None:
        self._factors = factors
        rows = np.array([np.ones(len(X)), *(factor.values(X)[0] for factor in factors)])
        self._rows = rows / np.abs(rows).max(axis=1, keepdims=True)
        self._leading = self._rows if interactions else self._rows[:1]
        first, second = np.triu_indices(len(self._leading), 1, len(rows))
        variables = np.array([-1, *(factor.variable for factor in factors)])
        powers = np.array([False, *(FUNCTIONS[factor.function].is_power for factor in factors)])
        squares = (self._leading**2 @ self._rows.T**2)[first, second]
        variation = squares - (self._leading @ self._rows.T)[first, second] ** 2 / len(X)
        # Two powers of one variable would only spell another power.
        kept = ~((variables[first] == variables[second]) & powers[first] & powers[second])
        kept &= variation > 1e-12 * squares
        self._pairs, self._lengths = (first[kept], second[kept]), np.sqrt(variation[kept])
        choices = [X.shape[1] if f.function == "identity" else len(factors) for f in factors]
        prices = np.array([0, *(2 * math.log(count + 1) for count in choices)])
        self.prices = prices[first[kept]] + prices[second[kept]]
        self.in_shape, self.out_shape = (len(self._lengths),), (len(X),)

    def factors(self, index: int) -> tuple[Factor, ...]:
        return tuple(self._factors[side[index] - 1] for side in self._pairs if side[index])

    def _forward(self, x: Array) -> Array:
        used = np.flatnonzero(x)
        return self._columns(used) @ x[used]

    def _adjoint(self, y: Array) -> Array:
        return ((self._leading * (y - y.mean())) @ self._rows.T)[self._pairs] / self._lengths

    def _columns(self, indices: Array) -> Array:
        first, second = (self._rows[side[indices]] for side in self._pairs)
        products = (first * second).T
        return (products - products.mean(axis=0)) / self._lengths[indices]

    def _column_norms(self) -> Array:
        return np.ones(self.in_shape)
