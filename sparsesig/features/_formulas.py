"""Sparse symbolic regression."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, as_array, read_only
from .._core.checks import as_choice, as_integer
from .._core.immutable import Immutable
from .._core.warnings import InputWarning, warn
from ._term_search import EXACT_FIT, TermSearch
from ._terms import FUNCTIONS, Factor, Terms, factors_of

_MOST_PAIRED_FACTORS = 1000


class _FormulaFit(NamedTuple):
    products: tuple[tuple[Factor, ...], ...]
    coefs: Array
    intercept: float
    error: float
    n_variables: int


class Formula(Immutable):
    """``intercept + sum(coefs * terms)``. Printing it gives the formula, to four digits.

    Only `find_formulas` makes one.

    Attributes
    ----------
    terms : tuple of str
        The most influential first. They are text to read, and are never evaluated.
    coefs : ndarray
        The factor of each term.
    intercept : float
        Zero unless the data call for one.
    error : float
        The root mean square residual of the fit, in the units of y.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> X = np.linspace(1, 4, 20)[:, None]
    >>> formula = ss.features.find_formulas(X, 3 * np.log(X[:, 0])).best
    >>> formula.terms, formula.predict([[np.e]]).round(6)
    (('log(x0)',), array([3.]))
    """

    def __init__(self, fit: _FormulaFit, /) -> None:
        self._products, self.coefs, self.intercept, self.error, self._n_variables = fit
        self.terms = tuple(" * ".join(map(str, product)) for product in self._products)

    def predict(self, X: ArrayLike) -> Array:
        """The formula's value for each row of `X`.

        Where a function is undefined, as a log is below zero, it warns and takes the nearest value
        of that variable that the fit saw.

        Parameters
        ----------
        X : array of shape (samples, variables)
            New samples.

        Returns
        -------
        ndarray of shape (samples,)
        """
        data = _as_table(X)
        if data.shape[1] != self._n_variables:
            raise ValueError(
                f"X has {data.shape[1]} variables, but the fit had {self._n_variables}"
            )
        columns = _columns(self._products, data.astype(float, copy=False))
        return (self.intercept + columns @ self.coefs).astype(data.dtype)

    def __str__(self) -> str:
        parts = [(self.intercept, "")] if self.intercept or not self._products else []
        parts += [(coef, f" * {term}") for coef, term in zip(self.coefs, self.terms, strict=True)]
        (first, text), *rest = parts
        signed = (f" {'-' if coef < 0 else '+'} {abs(coef):.4g}{term}" for coef, term in rest)
        return f"{first:.4g}{text}" + "".join(signed)

    def __repr__(self) -> str:
        return f"<Formula: {self}>"


class Formulas(Immutable):
    """Formulas from simple to accurate, which can be indexed, iterated over and printed.

    Only `find_formulas` makes them.

    Attributes
    ----------
    best : Formula
        The one with the lowest BIC, once each term has paid for being picked from so many.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> X = np.linspace(1, 4, 20)
    >>> [formula.terms for formula in ss.features.find_formulas(X, 3 * np.log(X))]
    [(), ('log(x0)',)]
    """

    def __init__(self, formulas: Iterable[Formula], best: Formula, /) -> None:
        self._all, self.best = tuple(formulas), best

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, index: int) -> Formula:
        return self._all[index]

    def __iter__(self) -> Iterator[Formula]:
        return iter(self._all)

    def __str__(self) -> str:
        lines = (f"{'*' if f is self.best else ' '} {f.error:<10.4g} {f}" for f in self)
        return "\n".join([f"  {'error':<10} formula", *lines])

    def __repr__(self) -> str:
        return f"<Formulas: {len(self)}, the best being {self.best}>"


def find_formulas(
    X: ArrayLike,
    y: ArrayLike,
    *,
    names: Iterable[str] | None = None,
    functions: Iterable[str] | None = None,
    interactions: bool = True,
    max_terms: int = 8,
) -> Formulas:
    """Find short sums of elementary functions, and of their products in pairs, that fit `y`.

    Parameters
    ----------
    X : array or data frame
        A row for each sample, and a column for each variable. A 1-D array is one variable.
    y : 1-D array
        A target for each sample.
    names : list of str, optional
        By default a data frame's column names, or else x0, x1 and so on. A name that is not an
        identifier appears between backticks.
    functions : list of str, optional
        Which of "square", "cube", "sqrt", "reciprocal", "abs", "log", "exp", "sin" and "cos" to try
        beside the variables themselves; by default all. Each is applied only to variables on whose
        whole range it is defined.
    interactions : bool
        Also try products of two factors. That allows 1,000 factors: about 110 variables with all
        the functions.
    max_terms : int
        The most terms in a formula. It never exceeds half the number of samples.

    Returns
    -------
    Formulas

    Notes
    -----
    This is symbolic regression along the lasso's path, as in FFX. Here the terms are never stored,
    and each set on the path is improved by exchanges.

    References
    ----------
    McConaghy, "FFX: fast, scalable, deterministic symbolic regression technology", in Genetic
    Programming Theory and Practice IX, Springer, 2011.

    Examples
    --------
    >>> import numpy as np, sparsesig as ss
    >>> X = np.random.default_rng(0).uniform(0.1, 4, (100, 10))
    >>> print(ss.features.find_formulas(X, 2 * np.sqrt(X[:, 3]) * X[:, 9] - 1).best)
    -1 + 2 * sqrt(x3) * x9
    """
    data = _as_table(X).astype(float, copy=False)
    target = as_array(y, "y", shape=data.shape[:1], real=True).astype(float)
    most = min(as_integer(max_terms, "max_terms"), (len(data) - 1) // 2)
    labels = _as_names(getattr(X, "columns", None) if names is None else names, data.shape[1])
    factors = factors_of(data, labels, _as_functions(functions))
    if interactions and len(factors) > _MOST_PAIRED_FACTORS:
        raise ValueError(
            f"X gives {len(factors)} factors, but at most {_MOST_PAIRED_FACTORS} can be paired: "
            "use fewer functions, or interactions=False"
        )
    terms = Terms(data, factors, interactions)
    if not (terms.in_shape[0] and np.ptp(target)):
        constant = _fitted([], data, target)
        return Formulas([constant], constant)
    centred = target - target.mean()
    search = TermSearch(terms, centred / np.linalg.norm(centred))
    supports = search.supports(most)
    best, formulas = min(supports, key=search.score), {}
    lowest = math.inf
    for support in supports:
        if (squares := max(search.squares(support), EXACT_FIT)) < lowest or support == best:
            lowest = squares
            formulas[support] = _fitted([terms.factors(j) for j in support], data, target)
    return Formulas(formulas.values(), formulas[best])


def _fitted(products: list[tuple[Factor, ...]], X: Array, y: Array) -> Formula:
    """Least squares, without an intercept if BIC prefers that."""
    columns, fits = _columns(products, X), []
    floor = max(EXACT_FIT * float(y.var()), np.finfo(float).tiny)
    for has_intercept in (False, True) if products else (True,):
        means, mean = has_intercept * columns.mean(axis=0), has_intercept * y.mean()
        scales = np.abs(columns - means).max(axis=0)
        coefs = np.linalg.lstsq((columns - means) / scales, y - mean)[0] / scales
        variance = float(np.mean(((columns - means) @ coefs - (y - mean)) ** 2))
        score = len(y) * math.log(max(variance, floor)) + has_intercept * math.log(len(y))
        fits.append((score, coefs, float(mean - means @ coefs), variance))
    _, coefs, intercept, variance = min(fits, key=lambda fit: fit[0])
    order = np.argsort(-np.abs(coefs) * np.ptp(columns, axis=0), kind="stable")
    ranked = tuple(products[j] for j in order)
    return Formula(
        _FormulaFit(ranked, read_only(coefs[order]), intercept, variance**0.5, X.shape[1])
    )


def _columns(products: Iterable[tuple[Factor, ...]], X: Array) -> Array:
    columns = []
    for product in products:
        columns.append(np.ones(len(X)))
        for factor in product:
            values, undefined = factor.values(X)
            if undefined:
                warn(
                    f"{factor} is undefined for some of X: using the nearest value that was fitted",
                    InputWarning,
                )
            columns[-1] *= values
    return np.reshape(columns, (len(columns), len(X))).T


def _as_table(X: ArrayLike) -> Array:
    data = as_array(X, "X", real=True)
    if data.ndim not in (1, 2):
        raise ValueError(f"X must have shape (samples, variables), not {data.shape}")
    return data.reshape(len(data), -1)


def _as_names(names: Iterable[str] | None, count: int) -> list[str]:
    labels = [f"x{j}" for j in range(count)] if names is None else [str(name) for name in names]
    if isinstance(names, str) or len(labels) != count or len(set(labels)) < count:
        raise ValueError(f"names must list a different name for each of the {count} variables")
    return labels


def _as_functions(functions: Iterable[str] | None) -> list[str]:
    if functions is None:
        return list(FUNCTIONS)
    given = [functions] if isinstance(functions, str) else functions
    wanted = {as_choice(name, "entry of functions", FUNCTIONS) for name in given}
    return [name for name in FUNCTIONS if name in wanted or name == "identity"]
