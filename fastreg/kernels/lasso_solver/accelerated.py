"""FISTA with restarts, for supports too large to factor cheaply.

Beck and Teboulle (2009), with their backtracking; O'Donoghue and Candès (2015) for the restart.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted
from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import copy, norm
from ..linalg.products import matvec
from ..linalg.row_sums import combine, find_support
from ..proximal.step import momentum
from ..simd import LANES, load, store, total, zeros
from ..simd.workspace import Arena, padded, take
from .gap import duality_gap, good_enough
from .problem import Problem, slack

_STEPS_BETWEEN_GAPS = 5
# The least factor by which a step that proved too long is shortened.
_BACKTRACK = 1.25


class Momentum(NamedTuple):
    point: Array  # where the next step starts
    point_correlation: Array
    trial: Array
    moved: Array  # trial − anchor
    change: Array  # XᵀX·moved
    fit: Array  # X·moved
    places: Array


@inline
def take_momentum(memory: Arena, n: int, p: int, like: Array) -> Momentum:
    rows, fit = take(memory, (5, padded(p, like))), take(memory, padded(n, like))
    places = take(memory, padded(p, like), np.uint32)
    return Momentum(rows[0], rows[1], rows[2], rows[3], rows[4], fit, places)


@helper
def accelerate(
    problem: Problem,
    gram: Array,
    columns: Array,
    state: Momentum,
    tol: float,
    budget: int,
    control: Array,
) -> tuple[int, bool]:
    """Step until the gap meets `tol`. Returns the steps taken, and whether more would not help.

    Products use `gram` or, if that is empty, `columns`, which holds X's columns as rows.
    """
    size = len(gram) or len(columns)
    width, zero = padded(size, gram), zeros(gram)
    copy(problem.w[:width], state.point)
    copy(problem.correlation[:width], state.point_correlation)
    error_scale, t, lipschitz = problem.tally[0].error_scale, 1.0, 1.0
    for steps in range(1, budget + 1):
        while True:
            problem.structure.propose(problem, state, size, lipschitz)
            for j in range(0, width, LANES):
                store(load(zero, state.trial, j) - load(zero, problem.anchor_w, j), state.moved, j)
            multiply(gram, columns, state, width)
            curvature, length, turn = _measure(problem, state, width)
            if not curvature > lipschitz * length * length + slack(problem) * length:
                break
            lipschitz = max(_BACKTRACK * lipschitz, curvature / (length * length))
        t, repeat = momentum(1.0 if turn > 0 else t)
        distance = zero
        for j in range(0, width, LANES):
            w = load(zero, state.trial, j)
            correlation = load(zero, problem.anchor_correlation, j) - load(zero, state.change, j)
            store(w + repeat * (w - load(zero, problem.w, j)), state.point, j)
            ahead = correlation + repeat * (correlation - load(zero, problem.correlation, j))
            store(ahead, state.point_correlation, j)
            store(w, problem.w, j)
            store(correlation, problem.correlation, j)
            distance += abs(load(zero, state.moved, j))
        problem.tally[0].error_scale = error_scale + total(distance)
        if steps % _STEPS_BETWEEN_GAPS == 0:
            # A step of about one rounding error of w cannot be improved on.
            lost = not length > problem.tally[0].noise * norm(problem.w[:width]) / 8
            if (
                lost
                or good_enough(problem, duality_gap(problem, size), tol)
                or interrupted(control)
            ):
                return steps, True
    return budget, False


@inline
def multiply(gram: Array, columns: Array, state: Momentum, width: int) -> None:
    places = state.places[: find_support(state.moved[:width], state.places)]
    rows, out = (
        (gram, state.change[:width]) if len(gram) else (columns, state.fit[: columns.shape[1]])
    )
    combine(rows, state.moved, places, out)
    if not len(gram):
        store(zeros(gram), state.change, width - LANES)
        matvec(columns, out, state.change)


@inline
def _measure(problem: Problem, state: Momentum, width: int) -> tuple[float, float, float]:
    """For the proposed step d: ‖Xd‖², ‖d‖, and how far it turns against the last move."""
    curvature = squares = turn = zero = zeros(problem.w)
    for j in range(0, width, LANES):
        w = load(zero, state.trial, j)
        step = w - load(zero, state.point, j)
        correlation = load(zero, problem.anchor_correlation, j) - load(zero, state.change, j)
        curvature += step * (load(zero, state.point_correlation, j) - correlation)
        squares += step * step
        turn -= step * (w - load(zero, problem.w, j))
    return total(curvature), np.sqrt(total(squares)), total(turn)
