"""Block coordinate descent on a quadratic model of the loss, plus a penalty."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array
from ..._core.jit import inlined, kernel
from ...penalties._internal import GROUP, shrink, shrink_group


class QuadraticModel(NamedTuple):
    """The Hessian on a working set, whose entries are each a stored vector and a task.

    The vectors are columns of A, and the state is the Hessian of the loss times the change in the
    prediction. Or they are columns of the Gram matrix, and the state is the change in the gradient.
    """

    data: Array
    indices: Array  # empty if the vectors are dense
    begins: Array
    ends: Array
    is_gram: bool
    vectors: Array  # for each entry
    tasks: Array
    diagonal: Array  # (tasks, samples), or no samples if it is one
    coupling: Array  # (tasks, samples), or no samples if there is none
    means: Array  # (entries, rank): what an intercept removes from the Hessian


class State(NamedTuple):
    rows: Array  # one for each task, and a last one for the coupling
    means: Array


@kernel
def _dot(data: Array, indices: Array, begin: int, end: int, weights: Array, row: Array) -> float:
    total, values = 0.0, data[begin:end]
    if len(indices):
        places = indices[begin:end]
        for i in range(len(values)):
            place = np.uint64(places[i])
            total += values[i] * row[place] * (weights[place] if len(weights) else 1.0)
    elif len(weights):
        for i in range(len(values)):
            total += values[i] * row[i] * weights[i]
    else:
        for i in range(len(values)):
            total += values[i] * row[i]
    return total


@kernel
def _add(
    data: Array, indices: Array, begin: int, end: int, weights: Array, row: Array, scale: float
) -> None:
    values = data[begin:end]
    if len(indices):
        places = indices[begin:end]
        for i in range(len(values)):
            place = np.uint64(places[i])
            row[place] += scale * values[i] * (weights[place] if len(weights) else 1.0)
    elif len(weights):
        for i in range(len(values)):
            row[i] += scale * values[i] * weights[i]
    else:
        for i in range(len(values)):
            row[i] += scale * values[i]


@inlined
def _read(model: QuadraticModel, state: State, entry: int) -> float:
    """How much the gradient at `entry` has changed."""
    vector, task = model.vectors[entry], model.tasks[entry]
    begin, end, row = model.begins[vector], model.ends[vector], state.rows[task]
    if model.is_gram:
        change = row[vector]
    else:
        change = _dot(model.data, model.indices, begin, end, row[:0], row)
    if model.coupling.shape[1]:
        change -= _dot(model.data, model.indices, begin, end, model.coupling[task], state.rows[-1])
    for k in range(len(state.means)):
        change -= model.means[entry, k] * state.means[k]
    return change


@inlined
def _move(model: QuadraticModel, state: State, entry: int, amount: float) -> None:
    vector, task = model.vectors[entry], model.tasks[entry]
    begin, end = model.begins[vector], model.ends[vector]
    _add(model.data, model.indices, begin, end, model.diagonal[task], state.rows[task], amount)
    if model.coupling.shape[1]:
        _add(model.data, model.indices, begin, end, model.coupling[task], state.rows[-1], amount)
    for k in range(len(state.means)):
        state.means[k] += amount * model.means[entry, k]


@kernel
def move_along(model: QuadraticModel, state: State, direction: Array) -> None:
    for entry in range(len(direction)):
        if direction[entry] != 0:
            _move(model, state, entry, direction[entry])


@kernel
def read_where(model: QuadraticModel, state: State, wanted: Array, out: Array) -> None:
    for entry in range(len(wanted)):
        out[entry] = _read(model, state, entry) if wanted[entry] != 0 else 0.0


@kernel
def block_curvatures(model: QuadraticModel, blank: State, starts: Array, out: Array) -> None:
    """Gershgorin's bound on the largest eigenvalue of each block's Hessian."""
    for block in range(len(out)):
        out[block], entry = 0.0, starts[block]
        if (
            model.is_gram
            and starts[block + 1] == entry + 1
            and not len(model.indices) + len(blank.means)
        ):
            out[block] = model.data[model.begins[model.vectors[entry]] + model.vectors[entry]]
            continue
        for entry in range(starts[block], starts[block + 1]):
            _move(model, blank, entry, 1.0)
            total = removed = 0.0
            for other in range(starts[block], starts[block + 1]):
                if model.tasks[other] == model.tasks[entry] or model.coupling.shape[1]:
                    total += abs(_read(model, blank, other))
            for k in range(len(blank.means)):
                removed += blank.means[k] ** 2
                blank.means[k] = 0.0
            if total > 1e-13 * removed:  # else the intercept explains the column, to rounding
                out[block] = max(out[block], total)
            begin, end = model.begins[model.vectors[entry]], model.ends[model.vectors[entry]]
            for row in blank.rows[model.tasks[entry]], blank.rows[-1]:
                if len(model.indices):
                    for i in range(begin, end):
                        row[model.indices[i]] = 0.0
                else:
                    for i in range(len(row)):
                        row[i] = 0.0


@kernel
def sweep(
    model: QuadraticModel,
    state: State,
    gradient: Array,
    curvatures: Array,
    starts: Array,
    strengths: Array,
    code: int,
    parameters: Array,
    history: Array,
    accuracy: float,
) -> float:
    """Fill each row of `history` by one pass from the row before, and return the last violation.

    It returns early, with the answer in the last row, once that is within `accuracy`.
    """
    x, v, worst = history[-1], np.empty(history.shape[1]), 0.0
    for i in range(len(x)):
        x[i] = history[0, i]
    for epoch in range(1, len(history)):
        worst = 0.0
        for block in range(len(curvatures)):
            first, last, curvature = starts[block], starts[block + 1], curvatures[block]
            for i in range(first, last):
                slope = gradient[i] + _read(model, state, i)
                v[i] = x[i] - slope / curvature if curvature > 0 else 0.0
            if curvature > 0 and code == GROUP:
                shrink_group(v[first:last], strengths[block] / curvature, parameters[0])
            elif curvature > 0:
                magnitude = max(v[first], 0.0) if parameters[2] else abs(v[first])
                size = shrink(
                    code, magnitude, 1 / curvature, strengths[block], parameters[0], parameters[1]
                )
                v[first] = math.copysign(size, v[first]) if size else 0.0
            for i in range(first, last):
                if v[i] != x[i]:
                    worst = max(worst, curvature * abs(v[i] - x[i]))
                    _move(model, state, i, v[i] - x[i])
                    x[i] = v[i]
        if worst <= accuracy:
            break
        for i in range(len(x)):
            history[epoch, i] = x[i]
    return worst
