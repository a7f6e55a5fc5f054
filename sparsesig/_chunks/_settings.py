"""Settle on a sample what a method would otherwise choose anew for each chunk."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._core.arrays import Array
from .._core.gaps import fill_smoothly
from .._core.threads import single_threaded_blas
from ..dictionary import Dictionary
from ..dictionary._patch_grid import PatchGrid, at_least_a_patch, patch_size
from ..dictionary._restoration import _DENOISING_PIXELS, _learn_from_noisy
from ..operators import Operator
from ..reconstruction._convex import Convex
from ..reconstruction._data_term import DataTerm
from ..reconstruction._plan import Plan

_logger = logging.getLogger(__name__)


def dictionary_for(noisy: Array) -> Dictionary:
    """The atoms that denoising learns from a stack with unit noise."""
    size = patch_size(noisy.shape, None, _DENOISING_PIXELS)
    noisy = at_least_a_patch(noisy, size)
    with single_threaded_blas():
        rows = _learn_from_noisy(PatchGrid(noisy.shape, size), noisy, np.random.default_rng(0))
    return Dictionary(np.moveaxis(rows.reshape(len(rows), len(noisy), *size), 1, -1))


def with_shared_lam(
    plan: Plan,
    windows: list[Array],
    operator: Callable[[Array], Operator],
    restore: Callable[[Array, Plan], Array],
) -> Plan:
    """Give a convex method one weight, from pilot restorations of `windows` in the plan's units."""
    if plan.method not in ("tv", "wavelet") or plan.lam is not None or not plan.sigma:
        return plan
    convex, weights = Convex(plan.method, 0, plan.nonnegative, 0), []
    for window in windows:
        pilot = restore(window, replace(plan, method="auto", reweightings=0).checked(window.shape))
        term = DataTerm(operator(window), np.zeros(window.shape, np.float32), counts=plan.counts)
        weights.append(convex.weight(term, fill_smoothly(pilot, np.isnan(pilot)), plan.sigma))
    if not weights:
        return plan
    # A weight goes with the pilot's mean squared slope to the power -1/4, and those means add.
    least = min(weights)
    lam = least * float(np.mean((least / np.array(weights)) ** 4)) ** -0.25
    _logger.info("chose lam=%.4g", lam)
    return replace(plan, lam=lam)
