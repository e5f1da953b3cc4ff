"""Telling from a Newton step that no finite optimum exists.

That is so if the free columns can move some η towards a loss of 0, and none in any other way
(Albert and Anderson, 1984). Newton steps then line up with that direction and keep their width,
while their gain dies away.
"""

from ..compiler.jit import Array, helper
from ..simd import LANES, any_lane, largest, load, maximum, store, total, where, zeros
from .model import Model
from .problem import Problem
from .rows import Rows
from .steps import Step, fit_of

#: A move of η this wide is no sign of convergence, however little it gains.
WIDE = 0.1
# Once a wide step gains under `_NO_GAIN` of the null deviance, it shows separation even if a share
# `_STRAY` of that gain is in rows that move in another way.
_NO_GAIN, _STRAY = 1e-10, 1e-6


@helper
def may_separate(full: Problem, rows: Rows, width: int) -> bool:
    """Whether some coefficient can grow at no cost, and some row's loss has no minimum."""
    zero, free, endless = zeros(rows.y), False, False
    for j in range(0, len(full.w), LANES):
        free |= any_lane(full.structure.unopposed(full, j, zero + 1) != 0)
        free |= any_lane(full.structure.unopposed(full, j, zero - 1) != 0)
    if free:
        for i in range(0, width, LANES):
            endless |= any_lane(load(zero, rows.least, i) == 0)
            endless |= any_lane(load(zero, rows.most, i) == 0)
    return endless


@helper
def separates(rows: Rows, model: Model, columns: Array, width: int, step: Step) -> bool:
    """Judge the part of a step on a new model that nothing opposes."""
    part, zero, fits = model.problem, zeros(rows.y), step.slopes[:width]
    for k in range(0, len(columns), LANES):
        store(part.structure.unopposed(part, k, load(zero, step.moved, k)), step.moved, k)
    if not part.structure.permits(step.moved[: len(columns)]):
        return False
    fit_of(model, columns, step, fits)
    widest = widest_stray = gain = stray_gain = zero
    for i in range(0, width, LANES):
        fit = load(zero, fits, i)
        move = fit * load(zero, model.to_eta, i)
        limit = where(move > 0, load(zero, rows.most, i), load(zero, rows.least, i))
        endless, stray = where(limit == 0, abs(move), 0), where(limit == 0, 0, abs(move))
        widest, widest_stray = maximum(endless, widest), maximum(stray, widest_stray)
        gain += where(endless > WIDE, fit * fit, 0)
        stray_gain += where(stray > 0, fit * fit, 0)
    if largest(widest_stray) <= part.tally[0].noise * largest(widest):
        return largest(widest) > WIDE
    state = model.state[0]
    before, state.stray_share = state.stray_share, total(stray_gain) / total(gain)
    spent = total(gain) <= _NO_GAIN * state.null_deviance
    # One far outlier in X also leads steps of this kind, but then the other rows' share grows.
    return spent and state.stray_share <= min(_STRAY, before)
