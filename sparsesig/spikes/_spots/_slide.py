"""Slide positions, amplitudes and background together to a stationary point.

Only spikes whose gradient is large move, with their neighbours, in small groups that each take
their own Newton step. Work so goes where the frame is hard, and grows linearly with its area.
Groups are formed anew for each step, so no cut between two of them lasts.

The constants set the time taken, and not what counts as a solution.
"""

import numpy as np

from ..._core.arrays import Array
from ..._core.threads import run_in_ranges
from ._fit import SpikeFit
from ._graph import disjoint, form_groups, with_neighbours
from ._information import Layout, mimicking_sizes
from ._newton import largest_gradients, propose_moves
from ._windows import try_moves

# Distances, in widths.
COINCIDENT = 0.02  # closer spikes are one
_COUPLED = 3.0  # closer spikes move together
_IN_TOUCH = 4.5  # farther spots hardly feel each other

_LARGEST_GROUP = 128


def slide(fit: SpikeFit, lam: float, tolerance: float, max_steps: int) -> None:
    """Step until no gradient, per width, exceeds `tolerance`."""
    problem = fit.problem
    pairs, distances = links(fit)
    while len(twins := _twins(fit, pairs[: np.searchsorted(distances, COINCIDENT)])):
        fit.merge(twins)
        pairs, distances = links(fit)
    coupled = pairs[: np.searchsorted(distances, _COUPLED)]
    moments = np.empty((len(fit), problem.n_terms))
    slopes_end = 1 + len(problem.widths)
    alive = np.ones(len(fit), bool)
    stale = alive.copy()
    # Without a penalty, a gradient is judged against the noise under its own spike.
    tolerances = tolerance * (1 if lam or problem.poisson else np.sqrt(fit.weights_under()))
    n_unconverged = work = 0
    for _ in range(max_steps):
        fit.project(fit.residual, fit.weights, np.flatnonzero(stale), (0, slopes_end), moments)
        gradients = largest_gradients(moments, fit.coordinates, problem.widths, problem.limits, lam)
        unconverged = alive & (gradients > tolerances)
        n_unconverged = int(np.count_nonzero(unconverged))
        # The background's step assumes that most spikes have answered its last one.
        if not n_unconverged or n_unconverged <= 0.2 * len(fit) <= work:
            work = 0
            if _move_background(fit, tolerance, alive, pairs):
                stale = alive
                continue
        if not n_unconverged:
            if stale is alive:
                break
            stale = alive
            continue
        members, starts = form_groups(
            alive & with_neighbours(unconverged, coupled), pairs, fit.control.group_size
        )
        fit.project(fit.residual, fit.weights, members, (slopes_end, problem.n_terms), moments)
        moved = _newton_step(fit, lam, members, starts, moments)
        work += len(members)
        alive[moved] = fit.amplitudes[moved] > 0
        stale = with_neighbours(moved, pairs)
    if n_unconverged > 0.4 * len(fit):  # the cuts between groups are holding everything back
        fit.control.group_size = min(2 * fit.control.group_size, _LARGEST_GROUP)
    fit.drop_dead()


def links(fit: SpikeFit) -> tuple[Array, Array]:
    """The pairs of spikes whose atoms overlap, closest first, and their distances."""
    return fit.problem.pairs(fit.coordinates, _IN_TOUCH)


def layout(fit: SpikeFit, weights: Array) -> Layout:
    problem = fit.problem
    return fit.atoms, fit.origins, problem.offsets, problem.sides, problem.frame_shape, weights


def _twins(fit: SpikeFit, pairs: Array) -> Array:
    return disjoint(pairs[fit.amplitudes[pairs].all(axis=1)]) if len(pairs) else pairs


def _newton_step(fit: SpikeFit, lam: float, members: Array, starts: Array, moments: Array) -> Array:
    """Move each group if that helps, adapt the damping, and return which spikes moved."""
    problem = fit.problem
    coordinates, amplitudes = fit.coordinates[members], fit.amplitudes[members]
    spikes = fit.coordinates, fit.amplitudes, moments, fit.damping
    geometry, stored = (problem.widths, problem.limits), layout(fit, fit.stiffness())

    def propose(first: int, stop: int) -> None:
        part = starts[first : stop + 1]
        propose_moves(stored, members, part, spikes, geometry, lam, coordinates, amplitudes)

    run_in_ranges(propose, len(starts) - 1, 100 * len(members) * len(problem.offsets))
    new = (*problem.expand(coordinates, fit.signs[members]), amplitudes)
    old = fit.atoms, fit.origins, fit.amplitudes
    frames = fit.residual, fit.weights, problem.counts
    taken = try_moves(*frames, problem.offsets, lam, members, starts, old, new, fit.scratch)
    damping = fit.damping[members]
    relaxed, stiffened = np.maximum(damping / 10, 1e-12), np.clip(10 * damping, 1e-5, 1e6)
    fit.damping[members] = np.where(taken, relaxed, stiffened)
    fit.coordinates[members[taken]] = coordinates[taken]
    moved = np.zeros(len(fit), bool)
    moved[members] = taken
    return moved


def _move_background(fit: SpikeFit, tolerance: float, alive: Array, pairs: Array) -> bool:
    """Step the background, if it is off, foreseeing how much the spikes will give back.

    In a crowded frame the spikes can imitate most of a smooth change, so fitting the two in turn
    would crawl. Only the part that they cannot imitate sets the step's length.
    """
    problem, stiffness = fit.problem, fit.stiffness()
    if problem.spline is None:
        return False
    plain, control = fit.background_step(), fit.control
    if np.abs(plain * stiffness).max() * problem.atom_mass <= tolerance:
        return False
    if control.last_step is not None:
        overshot = plain @ control.last_step < -0.7 * control.last_step @ control.last_step
        control.damping = (
            min(4 * control.damping, 1.0) if overshot else max(control.damping / 1.5, 0.005)
        )
    count = int(np.count_nonzero(alive))
    if control.uncovered is None or abs(count - control.covering) > 0.03 * count:
        moments = fit.moments(problem.observed, stiffness, 1 + problem.d)
        groups = form_groups(alive, pairs, 2 * control.group_size)
        sizes = mimicking_sizes(layout(fit, stiffness), *groups, problem.widths, moments)
        control.uncovered, control.covering = (1 - fit.render(sizes)) ** 2, count
    smooth = fit.smoother(problem.spline, stiffness * (control.uncovered + control.damping))
    step = smooth(fit.weights * fit.residual)
    # Until the spikes answer, a long step could press a mean count against zero and jam there.
    is_too_long = problem.poisson and (step * fit.weights).min() < -0.5
    fit.raise_background(plain if is_too_long else step)
    control.last_step = plain
    return True
