"""Where Newton steps start: the fit at w = 0, or the caller's w0."""

from typing import Any

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..design.dense import Design, row_count, total_weight
from ..linalg.arrays import copy, dot, fill
from ..linalg.row_sums import combine, find_support
from ..simd import LANES, largest, load, maximum, store, where, zeros
from .active_set import STALE
from .basis import Basis
from .rounds import Newton
from .rows import Totals, fit_intercept, load_rows, total_loss, width_of
from .separation import may_separate
from .solver import Progress, anchor_at_residual, start_of
from .units import Target, normalise
from .working_set import fetch_columns

# At first a row's η may move by this many times its distance from the loss's minimum. The damping
# then decays to a share of that, unless it is what holds the steps back.
_FIRST_RADIUS, _USUAL_DAMPING = 4.0, 1e-2
# One figure serves all columns, so a nearly constant one must not make the others look dependent.
_MOST_MAGNIFICATION = 100.0


@helper
def fit_null_model(newton: Newton, y: Array, offset: Array, design: Design, target: Target) -> None:
    """As `scale_target`, with the residual of the fit at w = 0 for a target."""
    loss, rows, state, width = newton.loss, newton.rows, newton.model.state[0], width_of(design)
    out, facts = target.scaled, target.facts[0]
    if not load_rows(loss, y, offset, design, rows):
        facts.scale = np.nan
        return
    facts.mean, sums, exists = fit_intercept(loss, design, rows)
    for i in range(0, width, LANES):
        store(
            load(zeros(out), rows.root, i) * load(zeros(out), rows.slope, i) * (-1.0 * exists),
            out,
            i,
        )
    normalise(target, row_count(design))
    _take_bearings(newton, design, facts, sums)
    state.stray_share, state.column_error = 0.0, 2 * _magnification(design)
    state.uniform, state.outdated, state.unbounded = True, True, not exists


@helper
def _take_bearings(newton: Newton, design: Design, facts: Any, sums: Totals) -> None:
    """The deviance, the damping and the mean curvature, from the present η."""
    loss, rows, state = newton.loss, newton.rows, newton.model.state[0]
    null_loss = total_loss(loss, rows, rows.eta[: width_of(design)])[1]
    facts.deviance = 2 * null_loss / facts.scale / facts.scale
    if not (facts.deviance < np.inf and sums.curvature < np.inf):
        facts.scale = np.nan
    # Either ratio is one over a typical distance from the minimum.
    by_loss = sums.steepness / null_loss if null_loss else 0.0
    state.damping = max(by_loss, sums.curvature / sums.steepness) / _FIRST_RADIUS
    state.usual_damping = _USUAL_DAMPING * state.damping
    state.curvature = max(sums.curvature, state.damping * sums.steepness) / total_weight(design)
    state.scale, state.intercept, state.null_deviance = facts.scale, facts.mean, facts.deviance
    facts.curvature = sums.curvature / total_weight(design)


@inline
def _magnification(design: Design) -> float:
    """Of a column's rounding by centring, at worst."""
    zero = worst = zeros(design.norm)
    for j in range(0, len(design.norm), LANES):
        norm = load(zero, design.norm, j)
        worst = maximum(where(norm > 0, abs(load(zero, design.mean, j)) / norm, 0), worst)
    if not design.summary[0].centred:
        return 1.0
    return min(1 + largest(worst) * np.sqrt(total_weight(design)), _MOST_MAGNIFICATION)


@helper
def warm_start(newton: Newton, X: Array, basis: Basis, target: Target, w0: Array) -> Progress:
    """Move to a start in the caller's units, unless it is worse than 0 at these penalties.

    Where constraints rule out 0, a feasible point takes the place of both.
    """
    loss, full, rows, model, step = newton.loss, newton.full, newton.rows, newton.model, newton.step
    members, state, design = newton.solver.working.members, model.state[0], basis.design
    width, zero, facts = width_of(design), zeros(full.w), target.facts[0]
    forced = full.structure.make_feasible(full) > 0
    # From far along a direction of separation, no step would show that it is one.
    if not (forced or state.unbounded or may_separate(full, rows, width)):
        for j in range(len(w0)):
            full.w[j] = start_of(full, j, w0[j] * design.norm[j] / facts.scale)
        full.structure.make_feasible(full)
    penalty = full.structure.rise(full, len(w0))
    for j in range(len(w0)):
        penalty += full.l1[j] * abs(full.w[j]) + 0.5 * full.l2[j] * full.w[j] ** 2
    if not (forced or dot(full.w, full.w)):
        fill(full.w, 0.0)
        return Progress(len(basis.gram), 0)
    size, null_eta, eta = len(basis.gram), step.fit[:width], rows.eta[:width]
    copy(full.w, step.moved)
    if not size:
        size = find_support(full.w, members)
        fetch_columns(X, basis, members[:size], model.unweighted[:size])
        for k in range(len(full.w)):
            step.moved[k] = full.w[members[k]] if k < size else 0.0
    copy(eta, null_eta)
    combine(model.unweighted, step.moved, step.places[: find_support(step.moved, step.places)], eta)
    for i in range(0, width, LANES):
        root = load(zero, rows.root, i)
        change = where(root > 0, state.scale * load(zero, eta, i) / root, 0)
        store(load(zero, null_eta, i) + change, eta, i)
    shift, sums, _ = fit_intercept(loss, design, rows)
    gain = total_loss(loss, rows, null_eta)[0] - total_loss(loss, rows, eta)[0]
    if not (forced or gain / state.scale / state.scale > penalty):
        fill(full.w, 0.0)
        copy(null_eta, eta)
        state.intercept += fit_intercept(loss, design, rows)[0]
        return Progress(len(basis.gram), 0)
    state.intercept += shift
    state.uniform, residual = False, newton.solver.residual
    for i in range(0, width, LANES):
        store(load(zero, rows.root, i) * load(zero, rows.slope, i) / -state.scale, residual, i)
    anchor_at_residual(X, basis, full, residual)
    if forced and not facts.squares:  # the fit at w = 0 is exact, and gave no scale
        facts.squares, facts.mean = (
            full.tally[0].anchor_squares * (not state.unbounded),
            state.intercept,
        )
        _take_bearings(newton, design, facts, sums)
    return Progress(size, STALE)
