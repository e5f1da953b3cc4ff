"""The quadratic model of a loss on the working set, which is a plain lasso problem.

Its rows are multiplied by the roots of their curvatures. Its columns are then centred and scaled
to length 1 again, as the solver expects. It serves for as many Newton steps as it does well.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..design.dense import Design, total_weight
from ..linalg.arrays import EPS, fill
from ..linalg.products import matvec
from ..losses import Loss
from ..simd import LANES, load, maximum, minimum, sqrt, store, total, where, zeros
from ..simd.workspace import Arena, padded, take
from .problem import HUGE, TALLY, Problem, take_problem
from .rows import Rows, weight_at, width_of

STATE = np.dtype(
    [
        ("scale", float),  # of the target: objectives are divided by its square
        ("null_deviance", float),
        ("intercept", float),
        ("curvature", float),  # the model's mean
        ("damping", float),  # no row's curvature is below this times its |slope|
        ("usual_damping", float),  # what that decays to
        ("constant_length", float),  # of the intercept's column, before scaling
        ("rounding", float),  # what the rounding of η does to the objective
        ("stray_share", float),  # at the last call of `separates`
        ("column_error", float),  # in roundings of X, which centring magnifies
        ("uniform", bool),  # every row has the mean curvature
        ("outdated", bool),
        ("unbounded", bool),  # no finite optimum exists
    ],
    align=True,
)
# As a share of the mean. Lower curvatures change no sum, and their squares would underflow.
_LEAST_CURVATURE = 1e-30
# Roundings that η and the slope may hold.
_ROUNDINGS = 4


class Model(NamedTuple):
    problem: Problem
    state: Array  # one record of STATE
    unweighted: Array  # the members' columns as `fetch_columns` gives them
    # By member:
    lengths: Array  # what its column was divided by
    shifts: Array  # the multiple of `constant` taken off before that
    # By row:
    root: Array  # of the curvature
    constant: Array  # the intercept's column; 0 without one
    to_residual: Array  # from minus a slope to the model's residual
    to_eta: Array  # from a change in the model's fit to one in η


@inline
def take_model(
    memory: Arena, n: int, p: int, unweighted: Array, low: float, structure: Any
) -> Model:
    problem = take_problem(memory, p, take(memory, 1, TALLY), low, structure)
    state = take(memory, 1, STATE)
    members, rows = take(memory, (2, len(problem.w))), take(memory, (4, padded(n, problem.w)))
    return Model(
        problem, state, unweighted, members[0], members[1], rows[0], rows[1], rows[2], rows[3]
    )


@helper
def weigh_rows(loss: Loss, design: Design, rows: Rows, model: Model) -> None:
    """Take the curvatures at the present η."""
    state, width = model.state[0], width_of(design)
    zero = curvatures = rounding = zeros(rows.y)
    for i in range(0, width, LANES):
        eta, y, root = load(zero, rows.eta, i), load(zero, rows.y, i), load(zero, rows.root, i)
        curvature = zero + state.curvature
        if not state.uniform:
            curvature = maximum(loss.curvature(eta, y), _LEAST_CURVATURE * state.curvature)
        rounding += weight_at(rows, i) * curvature * (eta * eta + minimum(y * y, 1))
        if not state.uniform:
            curvature = maximum(state.damping * abs(load(zero, rows.slope, i)), curvature)
        curvatures += weight_at(rows, i) * curvature
        factor = sqrt(curvature)
        to_eta = where(root > 0, state.scale / (factor * root), 0)
        store(factor, model.root, i)
        store(to_eta, model.to_eta, i)
        store((root / state.scale) * (root / state.scale) * to_eta, model.to_residual, i)
    state.curvature = total(curvatures) / total_weight(design)
    state.constant_length = math.sqrt(total(curvatures))
    state.rounding = (_ROUNDINGS * EPS / state.scale) ** 2 * total(rounding)
    for i in range(0, width, LANES):
        column = load(zero, model.root, i) * load(zero, rows.root, i)
        store(column * (design.summary[0].centred / state.constant_length), model.constant, i)


@helper
def weigh_columns(model: Model, out: Array, spare: Array, old: int, size: int) -> None:
    """The model's columns for the members from `old` to `size`. `spare` has the rows' width."""
    zero, width, centred = zeros(out), len(spare), model.constant[0] != 0
    fill(model.shifts[old:size], 0.0)
    if centred:
        for i in range(0, width, LANES):
            store(load(zero, model.root, i) * load(zero, model.constant, i), spare, i)
        matvec(model.unweighted[old:size, :width], spare, model.shifts[old:size])
    # Each column is scaled one turn late, so that the root of its squares is not waited for.
    for k in range(old, size + 1):
        if k < size:
            shift, squares = model.shifts[k], zero
            for i in range(0, width, LANES):
                column = load(zero, model.root, i) * load(zero, model.unweighted, (k, i))
                column -= shift * load(zero, model.constant, i)
                store(column, out, (k, i))
                squares = column * column + squares
            for i in range(width, out.shape[1], LANES):
                store(zero, out, (k, i))
            model.lengths[k] = math.sqrt(total(squares)) or 1.0
        if k > old:
            share = 1 / model.lengths[k - 1]
            for i in range(0, width, LANES):
                store(share * load(zero, out, (k - 1, i)), out, (k - 1, i))


@helper
def restrict(full: Problem, members: Array, model: Model) -> None:
    """Give the model the members' coefficients and penalties, in its own units."""
    part = model.problem
    for k in range(len(members)):
        j, share = members[k], 1 / model.lengths[k]
        part.w[k] = full.w[j] * model.lengths[k]
        part.l1[k], part.l2[k] = min(full.l1[j] * share, HUGE), min(full.l2[j] * share**2, HUGE)
    for k in range(len(members), padded(len(members), part.w)):
        part.w[k], part.correlation[k], part.l1[k], part.l2[k] = 0.0, 0.0, 1.0, 0.0
        model.lengths[k], model.shifts[k] = 1.0, 0.0
    full.structure.restrict(part, members, model.lengths)
