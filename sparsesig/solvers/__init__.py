"""Solvers of ``minimise loss(A x) + penalty(x)``, which say how close they came."""

from ._first_order.stochastic import stochastic_gradient
from ._framework.driver import Result
from ._learned.learned_ista import LearnedISTA, learn_ista
from ._model_selection.lam_max import lam_max
from ._model_selection.paths import Path, grid_path, lasso_path
from ._model_selection.refit import fit_pilot, refit
from ._model_selection.selection import Selection, choose_lam
from ._model_selection.stability import Stability, stability
from ._pursuits.basis_pursuit import basis_pursuit
from ._pursuits.greedy import matching_pursuit, orthogonal_matching_pursuit
from ._solve import active_set, fista, primal_dual, reweighted_l1, solve

__all__ = [
    "LearnedISTA",
    "Path",
    "Result",
    "Selection",
    "Stability",
    "active_set",
    "basis_pursuit",
    "choose_lam",
    "fista",
    "fit_pilot",
    "grid_path",
    "lam_max",
    "lasso_path",
    "learn_ista",
    "matching_pursuit",
    "orthogonal_matching_pursuit",
    "primal_dual",
    "refit",
    "reweighted_l1",
    "solve",
    "stability",
    "stochastic_gradient",
]
